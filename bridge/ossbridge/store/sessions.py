"""Sessions and their append-only logs."""

import json
import os
import secrets
import time
from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from ossbridge.errors import StoreError, UnknownSession
from ossbridge.events import Record, StoredEvent, TaskStarted
from ossbridge.receipt import Status
from ossbridge.store import codec
from ossbridge.store.database import Database
from ossbridge.store.locks import FileLock
from ossbridge.text import one_line, scrub

TITLE_CHARACTERS = 80
SELECT = """
    SELECT id, cwd, title, created,
        coalesce((SELECT time FROM events WHERE session_id = id ORDER BY seq DESC LIMIT 1), created) AS updated,
        (SELECT CASE type WHEN 'task_ended' THEN json_extract(body, '$.receipt.status') ELSE 'running' END
         FROM events WHERE session_id = id AND type IN ('task_started', 'task_ended') ORDER BY seq DESC LIMIT 1),
        activity, preferences
    FROM sessions
"""


@dataclass(frozen=True)
class Session:
    id: str
    cwd: Path
    title: str
    created: float
    updated: float
    status: Status | None
    """That of its latest task; None before the first."""
    activity: str
    preferences: Mapping[str, str]
    """Whatever a front end wants remembered with the session."""


class Sessions:
    def __init__(self, database: Database) -> None:
        self.database = database

    def create(self, cwd: Path) -> Session:
        session_id = secrets.token_hex(6)
        self.database.execute(
            "INSERT INTO sessions (id, cwd, created) VALUES (?, ?, ?)", session_id, os.fsencode(cwd), time.time()
        )
        return self.get(session_id)

    def get(self, session_id: str) -> Session:
        rows = self.database.execute(f"{SELECT} WHERE id = ?", scrub(session_id))
        if not rows:
            raise UnknownSession(
                f"There is no session {one_line(session_id, 60)!r}. Take an id from a receipt or from "
                "`ossbridge sessions`."
            )
        return self._session(rows[0])

    def exists(self, session_id: str) -> bool:
        return bool(self.database.execute("SELECT 1 FROM sessions WHERE id = ?", session_id))

    def recent(self, cwd: Path | None = None) -> Iterator[Session]:
        """Sessions that have had a task, the most recently active first."""
        sql = f"{SELECT} WHERE title != '' AND cwd = coalesce(?, cwd) ORDER BY updated DESC"
        return map(self._session, self.database.execute(sql, os.fsencode(cwd) if cwd else None))

    def fork(self, session_id: str, cwd: Path) -> Session:
        with self.database.transaction():
            original, copy = self.get(session_id), self.create(cwd)
            self.database.execute(
                "INSERT INTO events SELECT ?, seq, time, type, body FROM events WHERE session_id = ?",
                copy.id,
                session_id,
            )
            self.database.execute("UPDATE sessions SET title = ? WHERE id = ?", original.title, copy.id)
            self.remember(copy.id, original.preferences)
        return self.get(copy.id)

    def delete(self, session_id: str) -> None:
        self.database.execute("DELETE FROM sessions WHERE id = ?", session_id)

    def remember(self, session_id: str, preferences: Mapping[str, str]) -> None:
        self.database.execute("UPDATE sessions SET preferences = ? WHERE id = ?", json.dumps(preferences), session_id)

    def records(self, session_id: str, start: int = 0) -> list[Record]:
        rows = self.database.execute(
            "SELECT seq, time, type, body FROM events WHERE session_id = ? AND seq >= ? ORDER BY seq", session_id, start
        )
        try:
            return [Record(seq, when, codec.decode(name, body)) for seq, when, name, body in rows]
        except (KeyError, ValidationError) as error:
            raise StoreError(
                f"Session {session_id} in {self.database.path} holds an event that cannot be read. "
                "Upgrade ossbridge if a newer one wrote it; otherwise start a new session."
            ) from error

    def latest_task(self, session_id: str) -> list[Record]:
        """The records from the latest `TaskStarted` on."""
        rows = self.database.execute(
            "SELECT seq FROM events WHERE session_id = ? AND type = 'task_started' ORDER BY seq DESC LIMIT 1",
            session_id,
        )
        return self.records(session_id, rows[0][0]) if rows else []

    def append(self, session_id: str, seq: int, event: StoredEvent) -> Record:
        """Only the holder of the session's lock may append."""
        record = Record(seq, time.time(), event)
        # A kill must not leave a session that has a title, and so is listed, but no task.
        with self.database.transaction() if isinstance(event, TaskStarted) else nullcontext():
            if isinstance(event, TaskStarted):
                self.database.execute(
                    "UPDATE sessions SET cancel = 0, activity = '', "
                    "title = CASE title WHEN '' THEN ? ELSE title END WHERE id = ?",
                    one_line(event.prompt.strip(), TITLE_CHARACTERS),
                    session_id,
                )
            self.database.execute(
                "INSERT INTO events VALUES (?, ?, ?, ?, ?)", session_id, seq, record.time, *codec.encode(event)
            )
        return record

    def lock(self, session_id: str) -> FileLock:
        """Held by whoever runs a task in the session or otherwise writes its log."""
        return self.database.lock(f"session-{session_id}")

    def set_activity(self, session_id: str, activity: str) -> None:
        self.database.execute("UPDATE sessions SET activity = ? WHERE id = ?", activity, session_id)

    def request_cancel(self, session_id: str, wanted: bool = True) -> None:
        self.database.execute("UPDATE sessions SET cancel = ? WHERE id = ?", wanted, session_id)

    def cancel_requested(self, session_id: str) -> bool:
        return bool(self.database.execute("SELECT 1 FROM sessions WHERE id = ? AND cancel", session_id))

    def _session(self, row: tuple[Any, ...]) -> Session:
        session_id, cwd, title, created, updated, status, activity, preferences = row
        if status == "running":
            lock = self.lock(session_id)
            if lock.try_acquire(shared=True):
                # Read again under the lock: the task may have ended since the row was read.
                try:
                    status = self.database.execute(f"{SELECT} WHERE id = ?", session_id)[0][5]
                finally:
                    lock.release()
                status = "interrupted" if status == "running" else status
        path = Path(os.fsdecode(cwd))
        return Session(session_id, path, title, created, updated, status, activity, json.loads(preferences))
