"""A copy of the user's files with a change set laid over them. `private.py` has the one that a task works in."""

from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing, asynccontextmanager
from dataclasses import replace
from pathlib import Path

import anyio
from anyio import from_thread, to_thread

from ossbridge.errors import BadInput
from ossbridge.workspace.changes import ChangeReport, ChangeSet, WatchedAction
from ossbridge.workspace.changes.changeset import NO_CHANGES
from ossbridge.workspace.changes.merge import Rebased, rebase
from ossbridge.workspace.changes.report import report
from ossbridge.workspace.changes.write import overwrite
from ossbridge.workspace.commits import Git
from ossbridge.workspace.workspace import Lease, Workspace


class CopyWorkspace(Workspace):
    """A workspace in a copy of the user's files. It has no files before `fill`."""

    def __init__(self, lease: Lease, *, is_scratch: bool) -> None:
        self._replica = lease.copies.replica(lease.root, lease.session_id, lease.origin.sources, is_scratch)
        super().__init__(lease, self._replica.layout)
        self.base = Rebased()
        """What the last `fill` laid over the user's files. Where that conflicts, the copy has it as it was given."""
        self.copied = ""
        """The fingerprint of the user's files at the last `fill`."""
        self._has_uncollected_work = False

    async def fill(self, base: ChangeSet = NO_CHANGES) -> None:
        """Make it hold the user's files as they are now, with `base` laid over them, and nothing else."""
        if not await self.sandboxed():
            raise BadInput(
                "A private copy needs a sandbox, or its check could run on the original files. "
                "None works here (see `ossbridge doctor`): mend that, or set `apply` to direct."
            )
        abilities = await self._lease.commands.abilities()
        await self.stop_jobs()
        await self.runner.aclose()

        def work() -> None:
            copies, replica = self._lease.copies, self._replica
            self.copied = copies.between_merges(lambda: replica.fill(abilities, from_thread.check_cancelled))
            if self.origin.commit:
                Git.around(self.root).reset_copy(self.disk, self.origin.commit)
            fitted = rebase(base, self._original, self.blobs)
            forced = base.narrow(set(fitted.conflicts).__contains__)
            self.base = Rebased(fitted.changes.compose(forced), fitted.conflicts)
            self._lay(self.base.changes)

        await to_thread.run_sync(work)
        self.layout = self._replica.layout
        self.runner = self._lease.commands.runner(self.layout, self._lease.session_id)

    async def fingerprint(self) -> str:
        """Return a digest of the user's files now, to compare with `copied`."""
        abilities = await self._lease.commands.abilities()
        return await to_thread.run_sync(self._replica.fingerprint, abilities, from_thread.check_cancelled)

    async def report_since(self, earlier: Sequence[int]) -> ChangeReport:
        return await to_thread.run_sync(report, await self.work(earlier), self.blobs)

    @asynccontextmanager
    async def scratch(self) -> AsyncIterator["ScratchWorkspace"]:
        async with aclosing(ScratchWorkspace(self._lease)) as scratch:
            await scratch.fill(await self._laid_over())
            yield scratch

    async def aclose(self) -> None:
        """Remove the copy. If its work could not be collected, it stays for the next process."""
        await super().aclose()
        if not self._has_uncollected_work:
            with anyio.CancelScope(shield=True):
                await to_thread.run_sync(self._replica.give_back)

    @property
    def _original(self) -> Path:
        """Return the folder with the files that change sets are fitted to. A commit's are only in the copy itself."""
        return self.disk if self.origin.commit else self.origin.sources or self.root

    async def _laid_over(self) -> ChangeSet:
        """Return all that the copy has beyond the user's files."""
        return self.base.changes

    def _lay(self, changes: ChangeSet) -> None:
        overwrite(self.disk, {path: step.after for path, step in changes.items()}, self.blobs)


class ScratchWorkspace(CopyWorkspace):
    """A copy in which nothing is recorded or kept."""

    def __init__(self, lease: Lease) -> None:
        super().__init__(replace(lease, seq=0, allowed_paths=()), is_scratch=True)

    @asynccontextmanager
    async def watching(self, *, is_check: bool = False) -> AsyncIterator[WatchedAction]:
        await to_thread.run_sync(self._replica.before_command)
        yield WatchedAction()

    async def work(self, earlier: Sequence[int] = ()) -> ChangeSet:
        return NO_CHANGES

    async def report(self) -> ChangeReport:
        return ChangeReport()
