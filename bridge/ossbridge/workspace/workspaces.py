"""Lends workspaces to tasks, and keeps what is stored for each session between them."""

from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager, aclosing
from functools import partial
from pathlib import Path

from anyio import to_thread
from anyio.abc import TaskGroup

from ossbridge.receipt import Change
from ossbridge.settings import Settings
from ossbridge.store.database import Database
from ossbridge.store.queues import Queues
from ossbridge.store.sessions import Sessions
from ossbridge.workspace.changes import ChangeSet, ChangeStore
from ossbridge.workspace.changes.unapplied import Unapplied
from ossbridge.workspace.commands.runner import Commands
from ossbridge.workspace.copies.copies import Copies
from ossbridge.workspace.copy import ScratchWorkspace
from ossbridge.workspace.direct import DirectWorkspace
from ossbridge.workspace.private import PrivateWorkspace
from ossbridge.workspace.workspace import USERS_FILES, Lease, Origin, Waiter


class Workspaces:
    """Lends workspaces. A Bridge has one, and creating it opens no file and no connection.

    `seq` is that of a task's `TaskStarted`. A workspace is leased while the task runs, or later, to act on its work.
    """

    def __init__(self, settings: Settings, database: Database, queues: Queues, background: TaskGroup) -> None:
        self.commands = Commands(settings, background, Sessions(database).exists)
        self.changes = ChangeStore(settings, database)
        self._copies = Copies(settings)
        self._lease = partial(Lease, self.commands, self.changes, self._copies)
        self._queues = queues

    def lease(
        self, root: Path, session_id: str, seq: int, waiter: Waiter | None = None, allowed_paths: Sequence[str] = ()
    ) -> AbstractAsyncContextManager[DirectWorkspace]:
        """Lend the user's own folder."""
        return aclosing(DirectWorkspace(self._lease(root, session_id, seq, allowed_paths), self._queues, waiter))

    def lease_private(
        self, root: Path, session_id: str, seq: int, allowed_paths: Sequence[str] = (), origin: Origin = USERS_FILES
    ) -> AbstractAsyncContextManager[PrivateWorkspace]:
        """Lend the session's private copy. It has no files yet, unless a killed task left them."""
        return aclosing(PrivateWorkspace(self._lease(root, session_id, seq, allowed_paths, origin)))

    def lease_scratch(
        self, root: Path, session_id: str, origin: Origin = USERS_FILES
    ) -> AbstractAsyncContextManager[ScratchWorkspace]:
        """Lend a copy in which nothing is kept. It has no files yet."""
        return aclosing(ScratchWorkspace(self._lease(root, session_id, origin=origin)))

    def unapplied(self, session_id: str) -> Unapplied:
        return self.changes.unapplied(session_id)

    async def changes_so_far(self, root: Path, session_id: str, seq: int, *, is_private: bool) -> tuple[Change, ...]:
        """Return what a running task has changed. This is quick, and true in any process."""
        return await self.changes.tracker(root, session_id, seq, root if is_private else None).changes_so_far()

    async def record(self, root: Path, session_id: str, seq: int, changes: ChangeSet) -> None:
        """Keep changes that landed elsewhere than in the user's files, for the task's diff."""
        await self.changes.tracker(root, session_id, seq).record(changes)

    def sessions_with_copies(self) -> set[str]:
        """Return the sessions that have a copy or write a merge, or were killed while they did."""
        return self._copies.sessions()

    def is_unsettled(self, session_id: str) -> bool:
        held = self.unapplied(session_id).load()
        return bool(held and held.merging) or session_id in self._copies.sessions()

    async def remove_copies(self, session_id: str) -> None:
        await to_thread.run_sync(self._copies.remove, session_id)

    async def aclose(self) -> None:
        await self.commands.aclose()
        await self.changes.aclose()
