"""Sessions and their append-only logs."""

import json
import os
import secrets
import time
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from ossbridge.errors import BadInput, StoreError, UnknownSession
from ossbridge.events import Compacted, Record, Rewound, StoredEvent, TaskStarted, events_in
from ossbridge.receipt import Status
from ossbridge.store import codec
from ossbridge.store.database import Database
from ossbridge.store.locks import FileLock
from ossbridge.text import one_line

TITLE_CHARACTERS = 80
SELECT = """
    SELECT id, cwd, title, created,
        coalesce((SELECT time FROM events WHERE session_id = id ORDER BY seq DESC LIMIT 1), created) AS updated,
        latest.status, coalesce((SELECT control.activity FROM control WHERE session_id = id), ''), preferences,
        coalesce(latest.number, 0), parent,
        (SELECT NOT coalesce(json_extract(body, '$.partial'), 0) AND type = 'undone' FROM events
            WHERE session_id = id AND seq > latest.seq AND type IN ('undone', 'applied')
            AND json_extract(body, '$.task') = latest.seq ORDER BY seq DESC LIMIT 1)
    FROM sessions LEFT JOIN tasks AS latest
        ON latest.session_id = id AND latest.number = (SELECT max(number) FROM tasks WHERE session_id = id)
"""
END = 1 << 62
"""A `seq` beyond any log."""


@dataclass(frozen=True)
class TaskId:
    session_id: str
    number: int
    """Tasks count from 1, in the order of the log. A rewound task keeps its number."""


@dataclass(frozen=True)
class Session:
    id: str
    cwd: Path
    title: str
    created: float
    updated: float
    status: Status | None
    """The status of its latest task, or None before the first."""
    activity: str
    preferences: Mapping[str, str]
    """Whatever a front end wants remembered with the session."""
    tasks: int = 0
    """How many it has had, which is the number of the latest."""
    parent: str | None = None
    """The session of the group that it works for."""
    undone: bool = False
    """Whether its latest task has been undone, whole. `status` still says how that task had ended."""


class Sessions:
    """Call `create`, `append` and `delete` inside `database.writing()`, since they are parts of larger changes."""

    def __init__(self, database: Database) -> None:
        self.database = database

    def create(self, cwd: Path, parent: str | None = None, session_id: str = "") -> Session:
        session_id = session_id or secrets.token_hex(6)
        sql = "INSERT INTO sessions (id, cwd, created, parent) VALUES (?, ?, ?, ?)"
        self.database.execute(sql, session_id, os.fsencode(cwd), time.time(), parent)
        return self.get(session_id)

    def get(self, session_id: str) -> Session:
        rows = self.database.execute(f"{SELECT} WHERE id = ?", session_id)
        if not rows:
            raise UnknownSession(
                f"There is no session {one_line(session_id, 60)!r}. Take an id from a receipt or from "
                "`ossbridge sessions`."
            )
        return self._session(rows[0])

    def exists(self, session_id: str) -> bool:
        return bool(self.database.execute("SELECT 1 FROM sessions WHERE id = ?", session_id))

    def recent(self, cwd: Path | None = None) -> Iterator[Session]:
        """Yield the sessions that have had a task and have no parent, the most recently active first."""
        sql = f"{SELECT} WHERE title != '' AND parent IS NULL AND cwd = coalesce(?, cwd) ORDER BY updated DESC"
        return map(self._session, self.database.execute(sql, os.fsencode(cwd) if cwd else None))

    def matching(self, prefix: str) -> Iterator[Session]:
        """Yield the sessions whose id begins with `prefix`, items and tries included, the latest active first."""
        sql = f"{SELECT} WHERE id >= ?1 AND id < ?1 || '~' ORDER BY updated DESC"
        return map(self._session, self.database.execute(sql, prefix))

    def idle_since(self, moment: float) -> list[Session]:
        """Return the sessions without a parent that, with their descendants, have been idle since that Unix time."""
        old = map(self._session, self.database.execute(f"{SELECT} WHERE parent IS NULL AND updated < ?", moment))
        return [one for one in old if all(child.updated < moment for child in self.descendants(one.id))]

    def children(self, session_id: str) -> list[Session]:
        return [*map(self._session, self.database.execute(f"{SELECT} WHERE parent = ? ORDER BY created", session_id))]

    def descendants(self, session_id: str) -> list[Session]:
        """Return the session's children, and theirs."""
        return [one for child in self.children(session_id) for one in (child, *self.descendants(child.id))]

    async def fork(self, session_id: str, cwd: Path) -> Session:
        async with self.database.writing():
            fork_id = self.create(cwd).id
            self.database.execute(
                "INSERT INTO events SELECT ?, seq, time, type, body FROM events WHERE session_id = ? ORDER BY seq",
                fork_id,
                session_id,
            )
            sql = """UPDATE sessions SET (title, preferences) = (SELECT title, preferences FROM sessions WHERE id = ?)
                WHERE id = ?"""
            self.database.execute(sql, session_id, fork_id)
        return self.get(fork_id)

    def delete(self, session_id: str) -> None:
        self.database.execute("DELETE FROM sessions WHERE id = ?", session_id)

    async def remember(self, session_id: str, preferences: Mapping[str, str]) -> None:
        async with self.database.writing():
            sql = "UPDATE sessions SET preferences = ? WHERE id = ?"
            self.database.execute(sql, json.dumps(preferences), session_id)

    def records(
        self, session_id: str, start: int = 0, end: int = END, kinds: Collection[type[StoredEvent]] = ()
    ) -> list[Record]:
        """Return the records whose `seq` is from `start` up to `end`, of all kinds unless some are named."""
        return self._read(session_id, kinds, "seq >= ? AND seq < ? ORDER BY seq", start, end)

    def task(self, session: Session, number: int | None = None) -> TaskId:
        """Return the task of that number, or else the latest. Raises `BadInput` if there is none."""
        if not session.tasks:
            raise BadInput(f"Session {session.id} has had no task yet. Give it a prompt first.")
        if number is not None and not 1 <= number <= session.tasks:
            raise BadInput(f"Session {session.id} has no task {number}. Give a number from 1 to {session.tasks}.")
        return TaskId(session.id, number or session.tasks)

    def latest_task(self, session_id: str) -> TaskId | None:
        return self.task_at(session_id, END)

    def task_at(self, session_id: str, seq: int) -> TaskId | None:
        """Return the last task that began at or before `seq`."""
        sql = "SELECT number FROM tasks WHERE session_id = ? AND seq <= ? ORDER BY number DESC LIMIT 1"
        return next((TaskId(session_id, number) for (number,) in self.database.execute(sql, session_id, seq)), None)

    def start_of(self, task: TaskId) -> int:
        """Return the `seq` of the task's `TaskStarted`, or `END` if there is no such task yet."""
        sql = "SELECT seq FROM tasks WHERE session_id = ? AND number = ?"
        return next((seq for (seq,) in self.database.execute(sql, task.session_id, task.number)), END)

    def end_of(self, task: TaskId) -> int:
        """Return the `seq` at which the next task begins, or `END` if there is none yet."""
        return self.start_of(TaskId(task.session_id, task.number + 1))

    def task_records(self, task: TaskId, *kinds: type[StoredEvent]) -> list[Record]:
        """Return the records from the task's start up to the next task's."""
        return self.records(task.session_id, self.start_of(task), self.end_of(task), kinds)

    def starts(self, session_id: str) -> Iterator[TaskStarted]:
        """Yield the start of each task, the latest first. One is read only when it is asked for."""
        for (seq,) in self.database.execute("SELECT seq FROM tasks WHERE session_id = ? ORDER BY seq DESC", session_id):
            yield from events_in(self.records(session_id, seq, seq + 1), TaskStarted)

    def status(self, task: TaskId) -> Status:
        """Return the task's status. It is `interrupted` if its process has died and no ending is logged yet."""
        if status := self.logged_status(task):
            return status
        if self.lock(task.session_id).is_taken():
            return "running"
        # Read again: the task may have ended meanwhile.
        return self.logged_status(task) or "interrupted"

    def logged_status(self, task: TaskId) -> Status | None:
        sql = "SELECT status FROM tasks WHERE session_id = ? AND number = ?"
        return next((status for (status,) in self.database.execute(sql, task.session_id, task.number)), None)

    def summarised_before(self, session_id: str) -> int:
        """Return the `seq` of the task before which a summary stands in for the conversation, or 0 if none does."""
        before = END
        while found := self._read(session_id, (Compacted, Rewound), "seq < ? ORDER BY seq DESC LIMIT 1", before):
            match found[0].event:
                case Compacted(summary=summary, kept_from=kept_from) if summary and kept_from:
                    task = self.task_at(session_id, kept_from)
                    return self.start_of(task) if task else 0
                case Rewound(task=first_forgotten):
                    before = first_forgotten
                case _:
                    before = found[0].seq
        return 0

    def append(self, session_id: str, seq: int, event: StoredEvent) -> Record:
        """Add an event to the log. Only the holder of the session's lock may do so."""
        record = Record(seq, time.time(), event)
        if isinstance(event, TaskStarted):
            title = one_line(event.prompt.strip(), TITLE_CHARACTERS)
            self.database.execute("UPDATE sessions SET title = ? WHERE id = ? AND title = ''", title, session_id)
        self.database.execute(
            "INSERT INTO events VALUES (?, ?, ?, ?, ?)", session_id, seq, record.time, *codec.encode(event)
        )
        return record

    def lock(self, session_id: str) -> FileLock:
        """Return the lock that is held by whoever runs a task in the session or otherwise writes its log."""
        return self.database.lock(f"session-{session_id}")

    def _read(self, session_id: str, kinds: Collection[type[StoredEvent]], rest: str, *values: int) -> list[Record]:
        names = [codec.NAMES[kind] for kind in kinds]
        of_kind = f"type IN ({', '.join('?' * len(names))}) AND" if names else ""
        sql = f"SELECT seq, time, type, body FROM events WHERE session_id = ? AND {of_kind} {rest}"
        rows = self.database.execute(sql, session_id, *names, *values)
        try:
            return [Record(seq, when, codec.decode(name, body)) for seq, when, name, body in rows]
        except (KeyError, ValidationError) as error:
            raise StoreError(
                f"Session {session_id} in {self.database.path} holds an event that cannot be read. "
                "Upgrade ossbridge if a newer one wrote it; otherwise start a new session."
            ) from error

    def _session(self, row: tuple[Any, ...]) -> Session:
        session_id, cwd, title, created, updated, status, activity, preferences, tasks, parent, undone = row
        if tasks and not status:
            status = self.status(TaskId(session_id, tasks))
        path, chosen = Path(os.fsdecode(cwd)), json.loads(preferences)
        return Session(session_id, path, title, created, updated, status, activity, chosen, tasks, parent, bool(undone))
