"""Reads past sessions, without importing all that runs a task. A `Bridge` is a reader too."""

import os
from itertools import islice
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
from ossbridge.store.stats import Stats, stats

NOBODY = Host()


class SessionReader:
    """It opens the store on first use. Close it afterwards."""

    def __init__(self, settings: Settings) -> None:
        self._store = Sessions(Database(settings.state_dir))
        self._access = Access(settings, self._store)

    def close(self) -> None:
        self._store.database.close()

    def session(self, session_id: str, *, host: Host = NOBODY) -> Session:
        return self._access.session(session_id, host)

    def sessions(
        self, cwd: str | Path | None = None, limit: int = 100, offset: int = 0, *, host: Host = NOBODY
    ) -> list[Session]:
        """Return the sessions that have had a task, the most recently active first."""
        found = self._store.recent(Path(os.path.realpath(cwd)) if cwd else None)
        return list(islice((one for one in found if self._access.allows(one.cwd, host)), offset, offset + limit))

    def matching_sessions(self, prefix: str, *, host: Host = NOBODY) -> list[Session]:
        """Return the sessions whose id begins with `prefix`, a batch's items included, the latest active first."""
        return [one for one in self._store.matching(prefix) if self._access.allows(one.cwd, host)]

    def stats(self, cwd: str | Path | None = None, since: float = 0, *, host: Host = NOBODY) -> Stats:
        """Sum up the tasks that ended after the Unix time `since`, in `cwd` and below it."""
        folder, allows = Path(os.path.realpath(cwd or "/")), self._access.allows
        return stats(self._store.database, since, lambda root: root.is_relative_to(folder) and allows(root, host))

    def records(self, session_id: str, *, task: int | None = None, host: Host = NOBODY) -> list[Record]:
        """Return the whole log, or with `task` that task's part. `conversation` leaves out what was rewound."""
        session, store = self._access.session(session_id, host), self._store
        return store.records(session.id) if task is None else store.task_records(store.task(session, task))

    def receipt(self, session_id: str, *, task: int | None = None, host: Host = NOBODY) -> Receipt | None:
        """Return what `Bridge.wait` would, or None where the log alone cannot tell.

        That is for a task without an ending, a session in use, a batch, and held work, whose merge may be cut off.
        """
        session = self._access.session(session_id, host)
        if self._store.lock(session.id).is_taken() or is_group(self._store, session.id):
            return None
        found = stored_receipt(self._store, self._store.task(session, task))
        return found if found and found.applied is not False else None
