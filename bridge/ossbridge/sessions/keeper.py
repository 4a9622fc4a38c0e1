"""Holding a session, which is the right to write its log, and the short operations that need only that."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import anyio
from anyio import to_thread

from ossbridge.checks.verdict import Verdict
from ossbridge.delivery import destination_for
from ossbridge.errors import BadInput, BridgeError, SessionBusy, UnknownSession
from ossbridge.events import Applied, Rewound, TaskEnded, TaskStarted, events_in
from ossbridge.host import Host
from ossbridge.receipts.earlier import EarlierWork
from ossbridge.receipts.from_log import final_receipt
from ossbridge.store.journal import Journal, conversation
from ossbridge.store.sessions import Session, Sessions, TaskId
from ossbridge.workspace.changes.unapplied import Unapplied
from ossbridge.workspace.workspaces import Workspaces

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
        """Lock the session and yield its log, in which every task has then ended. Raises `SessionBusy`."""
        lock = self.store.lock(session.id)
        for _ in range(PROBE_TRIES):
            if lock.try_acquire():
                break
            await anyio.sleep(0.01)
        else:
            raise busy(session.id)
        try:
            await self._recover(session)
            yield Journal(self.store, session.id, host)
        finally:
            # What cannot be released now only takes room until the session is next held.
            with anyio.CancelScope(shield=True), suppress(BridgeError, OSError):
                await to_thread.run_sync(self.unapplied(session.id).release)
            lock.release()

    async def settle(self, session: Session) -> None:
        """Finish what a killed process left in the session, as holding it does. Raises `SessionBusy`."""
        async with self.hold(session, Host()):
            pass

    def unapplied(self, session_id: str) -> Unapplied:
        """Return the session's unapplied work. It is false if there is none."""
        return self.workspaces.unapplied(session_id)

    def started(self, session_id: str, seq: int) -> TaskStarted:
        """Return the event with which a task began at `seq`."""
        return events_in(self.store.records(session_id, seq, seq + 1), TaskStarted)[0]

    async def create(self, root: Path, parent: str | None = None) -> Session:
        async with self.store.database.writing():
            return self.store.create(root, parent)

    async def fork(self, session: Session, root: Path) -> Session:
        async with self.hold(session, Host()):
            return await self.store.fork(session.id, root)

    async def rewind(self, session: Session, number: int, host: Host) -> None:
        seq = self.store.start_of(self.store.task(session, number))
        async with self.hold(session, host) as journal:
            if not any(record.seq == seq for record in conversation(journal.whole(TaskStarted, Rewound))):
                raise BadInput(f"Task {number} of session {session.id} has been rewound already.")
            await journal.emit(Rewound(seq))

    async def delete(self, *sessions: Session) -> None:
        """Delete the sessions with their items, tries and unapplied work, and then what was kept for them."""
        for session in sessions:
            await self.delete_log(session, force=True)
        await self.workspaces.changes.prune()

    async def delete_log(self, session: Session, *, force: bool) -> None:
        """Delete the session with its items and tries, all or none. Without `force`, unapplied work is `BadInput`."""
        async with self.hold(session, Host()):
            # This keeps the work of a killed task as unapplied. Holding all at once could use up the descriptors.
            for child in self.store.descendants(session.id):
                await self.settle(child)
            async with self.store.database.writing():
                children = self.store.descendants(session.id)
                if any(child.status == "running" for child in children):
                    raise busy(session.id)
                held = [] if force else [one.id for one in (session, *children) if self.unapplied(one.id)]
                if held:
                    where = "" if held[0] == session.id else f" in {len(held)} of its items, such as {held[0]}"
                    cure = "Apply it, undo it, or use --force."
                    raise BadInput(f"Session {session.id} has unapplied work{where}. {cure}")
                for one in (*children, session):
                    self.store.delete(one.id)

    async def sweep(self) -> None:
        """Settle each session whose process was killed while it had a private copy, or was merging one."""
        for session_id in self.workspaces.sessions_with_copies():
            if not self.store.lock(session_id).is_taken():
                try:
                    await self.settle(self.store.get(session_id))
                except UnknownSession:
                    await self.workspaces.remove_copies(session_id)
                except (BridgeError, OSError):
                    # It is another session's trouble, and whoever opens that one is told.
                    continue

    async def _recover(self, session: Session) -> None:
        """If the session's process died, make its merge whole, end its task as `interrupted`, and remove its copy."""
        had_copy, held = self.workspaces.is_unsettled(session.id), self.unapplied(session.id).load()
        if held and held.merging:
            destination = destination_for(self.started(session.id, held.seq), session, self.workspaces)
            if self.store.records(session.id, held.merging.seq, kinds=[Applied]):
                await destination.save(held.without(held.merging.settles))
            else:
                await destination.settle(Journal(self.store, session.id, Host()), held)
        if (task := self.store.latest_task(session.id)) and not self.store.logged_status(task):
            await self._end(session, task)
        if had_copy:
            await self.workspaces.remove_copies(session.id)

    async def _end(self, session: Session, task: TaskId) -> None:
        for child in self.store.children(session.id):
            with suppress(SessionBusy):
                await self.settle(child)
        journal = Journal(self.store, session.id, Host())
        records, earlier = journal.task, EarlierWork.before(self.store, task)
        lease = self.workspaces.lease if journal.started.apply == "direct" else self.workspaces.lease_private
        async with lease(session.cwd, session.id, records[0].seq) as workspace:
            receipt = await final_receipt(task, journal, workspace, earlier, Verdict("interrupted"), records[-1].time)
        await journal.emit(TaskEnded(receipt))
