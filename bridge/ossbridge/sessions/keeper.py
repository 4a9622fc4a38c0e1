"""Holding a session, which is the right to write its log, and the short operations that need only that."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

import anyio

from ossbridge.errors import BadInput, SessionBusy
from ossbridge.events import Rewound, TaskEnded, TaskStarted
from ossbridge.host import Host
from ossbridge.receipts.earlier import EarlierWork
from ossbridge.receipts.from_log import Ending, final_receipt
from ossbridge.store.journal import Journal, conversation, latest_task
from ossbridge.store.sessions import Session, Sessions
from ossbridge.workspace.workspace import Workspaces

PROBE_TRIES = 10
"""Whoever reads a session's status holds its lock for an instant, which is no reason to refuse a task."""


def busy(session_id: str) -> SessionBusy:
    return SessionBusy(f"Session {session_id} is running a task. Wait for it or cancel it, or start a new session.")


@dataclass(frozen=True)
class SessionKeeper:
    store: Sessions
    workspaces: Workspaces

    @asynccontextmanager
    async def hold(self, session: Session, host: Host) -> AsyncIterator[Journal]:
        """The session's log, in which every task has then ended. Raises `SessionBusy`."""
        lock = self.store.lock(session.id)
        for _ in range(PROBE_TRIES):
            if lock.try_acquire():
                break
            await anyio.sleep(0.01)
        else:
            raise busy(session.id)
        try:
            await self._settle(session)
            yield Journal(self.store, session.id, host)
        finally:
            lock.release()

    async def create(self, root: Path, parent: str | None = None) -> Session:
        async with self.store.database.writing():
            return self.store.create(root, parent)

    async def fork(self, session: Session, root: Path) -> Session:
        async with self.hold(session, Host()), self.store.database.writing():
            return self.store.fork(session.id, root)

    async def rewind(self, session: Session, seq: int, host: Host) -> None:
        async with self.hold(session, host) as journal:
            if not any(record.seq == seq for record in conversation(journal.whole(TaskStarted, Rewound))):
                raise BadInput(
                    f"The conversation of session {session.id} has no prompt at {seq}. Give a `TaskStarted`'s seq."
                )
            await journal.emit(Rewound(seq))

    async def delete(self, session: Session) -> None:
        async with self.hold(session, Host()), self.store.database.writing():
            self.store.delete(session.id)
        await self.workspaces.changes.prune()

    async def _settle(self, session: Session) -> None:
        """End the latest task as `interrupted` if its process died."""
        task = self.store.latest_task(session.id)
        if task is None or self.store.logged_status(task):
            return
        journal = Journal(self.store, session.id, Host())
        records = latest_task(journal.records)
        async with self.workspaces.lease(session.cwd, session.id, records[0].seq) as workspace:
            receipt = await final_receipt(
                task, journal, workspace, EarlierWork.before(self.store, task), Ending("interrupted"), records[-1].time
            )
        await journal.emit(TaskEnded(receipt))
