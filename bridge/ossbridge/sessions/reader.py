"""Reads past sessions without a `Bridge`, and so without importing all that runs a task."""

from pathlib import Path

from ossbridge.events import Record
from ossbridge.host import Host
from ossbridge.receipt import Receipt
from ossbridge.receipts.items import is_group
from ossbridge.receipts.stored import stored_receipt
from ossbridge.sessions.access import Access
from ossbridge.settings import Settings
from ossbridge.store.database import Database
from ossbridge.store.sessions import Session, Sessions
from ossbridge.store.stats import Stats


class SessionReader:
    """Close it after use. Its methods are those of a `Bridge` for a local caller."""

    def __init__(self, settings: Settings) -> None:
        self._store = Sessions(Database(settings.state_dir))
        self._access = Access(settings, self._store)

    def close(self) -> None:
        self._store.database.close()

    def session(self, session_id: str) -> Session:
        return self._store.get(session_id)

    def sessions(self, cwd: str | Path | None = None, limit: int = 100, offset: int = 0) -> list[Session]:
        return self._access.recent(cwd, limit, offset, Host())

    def matching_sessions(self, prefix: str) -> list[Session]:
        return list(self._store.matching(prefix))

    def stats(self, cwd: str | Path | None = None, since: float = 0) -> Stats:
        return self._access.stats(cwd, since, Host())

    def records(self, session_id: str, *, task: int | None = None) -> list[Record]:
        return self._store.log(self._store.get(session_id), task)

    def receipt(self, session_id: str, *, task: int | None = None) -> Receipt | None:
        """Return what `Bridge.wait` would, or None where the log alone cannot tell.

        That is for a task without an ending, a session in use, a batch, and held work, whose merge may be cut off.
        """
        session = self._store.get(session_id)
        if self._store.lock(session.id).is_taken() or is_group(self._store, session.id):
            return None
        found = stored_receipt(self._store, self._store.task(session, task))
        return found if found and found.applied is not False else None
