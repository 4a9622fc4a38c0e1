"""The user's own folder, in which one task at a time may write."""

from collections.abc import AsyncIterator, Sequence
from contextlib import ExitStack, aclosing, asynccontextmanager
from pathlib import Path

from anyio import to_thread

from ossbridge.errors import SessionBusy
from ossbridge.receipt import Change
from ossbridge.store.queues import Queues
from ossbridge.workspace.changes import ChangeReport, ChangeSet
from ossbridge.workspace.changes.undoing import Restored
from ossbridge.workspace.changes.write import write
from ossbridge.workspace.commands.layout import Layout
from ossbridge.workspace.copy import ScratchWorkspace
from ossbridge.workspace.lock import take_folder
from ossbridge.workspace.workspace import Lease, Waiter, Workspace

WAITING = "Waiting for another task in this workspace"


def being_written(root: Path) -> SessionBusy:
    return SessionBusy(f"A task is writing in {root}. Wait for it, or cancel it, and try again.")


class DirectWorkspace(Workspace):
    def __init__(self, lease: Lease, queues: Queues, waiter: Waiter | None) -> None:
        super().__init__(lease, Layout(lease.root, lease.root))
        self._queues = queues
        self._waiter = waiter
        self._lock: ExitStack | None = None

    async def lock(self) -> None:
        """Take the write lock until the lease ends. If it is taken and the lease has no waiter, raise `SessionBusy`."""
        waited = False

        async def on_wait() -> None:
            nonlocal waited
            if self._waiter is None:
                raise being_written(self.root)
            waited = True
            await self._waiter.wait_began(WAITING)

        if self._lock is None:
            self._lock = await self._queues.acquire(
                str(self.root), lambda: take_folder(self._queues, self.root), on_wait
            )
        if waited and self._waiter:
            await self._waiter.wait_ended()

    async def preload(self) -> None:
        # Only a task that may write here has the lock.
        if self._lock:
            await self._tracker.preload()

    async def work(self, earlier: Sequence[int] = ()) -> ChangeSet:
        return await self._tracker.work(earlier)

    async def report_since(self, earlier: Sequence[int]) -> ChangeReport:
        return await self._tracker.report_so_far(earlier)

    async def report(self) -> ChangeReport:
        await self.stop_jobs()
        return await self._tracker.report()

    @asynccontextmanager
    async def scratch(self) -> AsyncIterator[ScratchWorkspace]:
        async with aclosing(ScratchWorkspace(self._lease)) as scratch:
            await scratch.fill()
            yield scratch

    async def merge(self, changes: ChangeSet) -> None:
        """Write changes from a private copy, all or none, and count them as the task's. Raises `OSError`."""

        def work() -> None:
            with self._lease.copies.merging(self._lease.session_id):
                write(self.root, changes, self.blobs)

        await self._tracker.settle_dead()
        with self.runner.editing([self.root / path for path in changes]):
            await to_thread.run_sync(work)
        await self._tracker.record(changes)

    async def changed_folders(self) -> tuple[Change, ...]:
        """Return the changes that `report` leaves out: those to folders, and moves of ignored paths."""
        return await self._tracker.folders()

    async def revert(self, paths: Sequence[str] | None = None) -> Restored:
        """Put the task's files back, or only `paths`, or raise `UndoRefused`. The caller has taken the lock."""
        with self.runner.editing([self.root]):
            return await self._tracker.restore(paths)

    async def aclose(self) -> None:
        await super().aclose()
        if self._lock:
            self._lock.close()
