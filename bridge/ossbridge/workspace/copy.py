"""A copy of the user's files with a change set laid over them. `private.py` has the one that a task works in."""

from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, aclosing, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

import anyio
from anyio import from_thread, to_thread

from ossbridge.errors import BadInput
from ossbridge.workspace.changes import AllowedPaths, ChangeReport, ChangeSet, ChangeStore, WatchedAction
from ossbridge.workspace.changes.changeset import NO_CHANGES
from ossbridge.workspace.changes.merge import Rebased, rebase
from ossbridge.workspace.changes.report import report
from ossbridge.workspace.changes.write import overwrite
from ossbridge.workspace.commands.runner import Commands
from ossbridge.workspace.commits import Git
from ossbridge.workspace.copies.copies import Copies
from ossbridge.workspace.copies.replica import Replica
from ossbridge.workspace.workspace import USERS_FILES, Origin, Workspace


@dataclass(frozen=True)
class Services:
    """What all workspaces of a Bridge share."""

    commands: Commands
    changes: ChangeStore
    copies: Copies

    def scratch(
        self, root: Path, session_id: str, origin: Origin = USERS_FILES
    ) -> AbstractAsyncContextManager["ScratchWorkspace"]:
        replica = self.copies.replica(root, session_id, origin.sources, is_scratch=True)
        return aclosing(ScratchWorkspace(replica, session_id, 0, self, origin))


class CopyWorkspace(Workspace):
    """It has no files before `fill`."""

    is_private = True

    def __init__(
        self,
        replica: Replica,
        session_id: str,
        seq: int,
        services: Services,
        origin: Origin,
        allowed: AllowedPaths | None = None,
    ) -> None:
        changes = services.changes
        tracker = changes.tracker(replica.disk, session_id, seq, copy_of=replica.layout.seen)
        blobs = changes.unapplied(session_id).blobs
        super().__init__(replica.layout, session_id, services.commands, tracker, blobs, allowed)
        self.base = Rebased()
        """What the last `fill` laid over the user's files. Where that conflicts, the copy has it as it was given."""
        self.copied = ""
        """The fingerprint of the user's files at the last `fill`."""
        self._replica = replica
        self._services = services
        self.origin = origin

    async def fill(self, base: ChangeSet = NO_CHANGES) -> None:
        """Make it hold the user's files as they are now, with `base` laid over them, and nothing else."""
        if not await self.sandboxed():
            raise BadInput(
                "A private copy needs a sandbox, or its check could run on the original files. "
                "None works here (see `ossbridge doctor`): mend that, or set `apply` to direct."
            )
        abilities = await self._commands.abilities()
        await self.stop_jobs()
        await self.runner.aclose()

        def work() -> None:
            copies, replica = self._services.copies, self._replica
            self.copied = copies.between_merges(lambda: replica.fill(abilities, from_thread.check_cancelled))
            if self.origin.commit:
                Git.around(self.root).reset_copy(self.disk, self.origin.commit)
            fitted = rebase(base, self._original, self.blobs)
            forced = base.narrow(set(fitted.conflicts).__contains__)
            self.base = Rebased(fitted.changes.compose(forced), fitted.conflicts)
            self._lay(self.base.changes)

        await to_thread.run_sync(work)
        self.layout = self._replica.layout
        self.runner = self._commands.runner(self.layout, self._session_id)

    async def fingerprint(self) -> str:
        """Return a digest of the user's files now, to compare with `copied`."""
        abilities = await self._commands.abilities()
        return await to_thread.run_sync(self._replica.fingerprint, abilities, from_thread.check_cancelled)

    async def report_since(self, earlier: Sequence[int]) -> ChangeReport:
        return await to_thread.run_sync(report, await self.work(earlier), self.blobs)

    @asynccontextmanager
    async def scratch(self) -> AsyncIterator["ScratchWorkspace"]:
        async with self._services.scratch(self.root, self._session_id, self.origin) as scratch:
            await scratch.fill(await self._laid_over())
            yield scratch

    @property
    def _original(self) -> Path:
        """The folder with the files that change sets are fitted to. A commit's are only in the copy itself."""
        return self.disk if self.origin.commit else self.origin.sources or self.root

    async def _give_back(self) -> None:
        with anyio.CancelScope(shield=True):
            await to_thread.run_sync(self._replica.give_back)

    async def _before_command(self) -> None:
        if self.layout.overlays:
            await to_thread.run_sync(self._replica.before_command)

    async def _laid_over(self) -> ChangeSet:
        """Return all that the copy has beyond the user's files."""
        return self.base.changes

    def _lay(self, changes: ChangeSet) -> None:
        overwrite(self.disk, {path: step.after for path, step in changes.items()}, self.blobs)


class ScratchWorkspace(CopyWorkspace):
    """A copy in which nothing is recorded or kept."""

    @asynccontextmanager
    async def watching(self, *, is_check: bool = False) -> AsyncIterator[WatchedAction]:
        await self._before_command()
        yield WatchedAction()

    async def work(self, earlier: Sequence[int] = ()) -> ChangeSet:
        return NO_CHANGES

    async def report(self) -> ChangeReport:
        return ChangeReport()

    async def aclose(self) -> None:
        await super().aclose()
        await self._give_back()
