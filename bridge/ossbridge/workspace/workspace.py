"""A folder as one task has it. Nothing else pairs a command with the tracker, or takes the write lock."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from contextlib import AbstractAsyncContextManager, ExitStack, asynccontextmanager, nullcontext
from pathlib import Path
from typing import Protocol

from ossbridge.errors import SessionBusy
from ossbridge.receipt import Change
from ossbridge.settings import Settings
from ossbridge.store.database import Database
from ossbridge.store.queues import Queues
from ossbridge.workspace.changes import Changes, Report
from ossbridge.workspace.changes.restore import Restored
from ossbridge.workspace.commands.runner import CommandResult, Commands, Confinement
from ossbridge.workspace.lock import take_folder

WAITING = "Waiting for another task in this workspace"


class Waiter(Protocol):
    """Whoever leases a workspace and is ready to wait for its write lock."""

    async def wait_began(self, activity: str) -> None: ...

    async def wait_ended(self) -> None: ...


class Workspace:
    """Get one from `Workspaces.lease`."""

    def __init__(
        self,
        root: Path,
        session_id: str,
        seq: int,
        *,
        commands: Commands,
        changes: Changes,
        queues: Queues,
        waiter: Waiter | None,
    ) -> None:
        self.root = root
        """The resolved path that the model sees, and that receipts name."""
        self.disk = root
        """Where its files are."""
        self._commands = commands
        self._tracker = changes.tracker(self.disk, session_id, seq)
        self._queues = queues
        self._waiter = waiter
        self._lock: ExitStack | None = None

    async def lock(self) -> None:
        """Take the write lock until the lease ends. If it is taken and the lease has no waiter, raise `SessionBusy`."""
        waited = False

        async def on_wait() -> None:
            nonlocal waited
            if self._waiter is None:
                raise SessionBusy(f"A task is writing in {self.root}. Wait for it, or cancel it, and try again.")
            waited = True
            await self._waiter.wait_began(WAITING)

        if self._lock is None:
            self._lock = await self._queues.acquire(
                str(self.disk), lambda: take_folder(self._queues, self.disk), on_wait
            )
        if waited and self._waiter:
            await self._waiter.wait_ended()

    async def sandboxed(self) -> bool:
        """Whether a command can be confined."""
        return await self._commands.sandbox() is not None

    async def run(
        self,
        argv: Sequence[str],
        *,
        workdir: Path,
        confinement: Confinement,
        seconds: float,
        limit: int,
        on_output: Callable[[str], Awaitable[None]],
    ) -> CommandResult:
        """Run a command, and count what it changes as the task's."""
        # Watching begins with a snapshot of the workspace, which a task that only reads should not pay for.
        async with nullcontext() if confinement == "read" else self.watching():
            return await self._commands.run(
                argv,
                root=self.disk,
                workdir=workdir,
                confinement=confinement,
                seconds=seconds,
                limit=limit,
                on_output=on_output,
            )

    def editing(self, paths: Iterable[Path]) -> AbstractAsyncContextManager[None]:
        """Wrap a write to these resolved paths. They count as the task's even if they are ignored."""
        return self._tracker.editing(paths)

    def watching(self) -> AbstractAsyncContextManager[None]:
        """Wrap the work of a program that we do not run ourselves: another agent, or an attached server."""
        return self._tracker.watching()

    async def report(self) -> Report:
        """The task's net changes, once it has ended or died."""
        return await self._tracker.report()

    async def changed_folders(self) -> tuple[Change, ...]:
        """What `report` leaves out."""
        return await self._tracker.folders()

    async def revert(self) -> Restored:
        """Put the task's files back, or raise `UndoRefused`. The caller has taken the lock."""
        return await self._tracker.restore()

    async def aclose(self) -> None:
        if self._lock:
            self._lock.close()


class Workspaces:
    """What the workspaces of one Bridge share. Creating it touches neither disk nor network."""

    def __init__(self, settings: Settings, database: Database, queues: Queues) -> None:
        self.commands = Commands(settings)
        self.changes = Changes(settings, database)
        self._queues = queues

    @asynccontextmanager
    async def lease(
        self, root: Path, session_id: str, seq: int, waiter: Waiter | None = None
    ) -> AsyncIterator[Workspace]:
        """For the task whose `TaskStarted` has that `seq`: while it runs, or later, to report on it or revert it."""
        workspace = Workspace(
            root, session_id, seq, commands=self.commands, changes=self.changes, queues=self._queues, waiter=waiter
        )
        try:
            yield workspace
        finally:
            await workspace.aclose()

    async def aclose(self) -> None:
        await self.commands.aclose()
        await self.changes.aclose()
