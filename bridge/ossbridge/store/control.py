"""How other processes see what a task or a compaction is doing, send it messages, and ask it to stop."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import anyio

from ossbridge.store.database import Database

WATCH_SECONDS = 0.25

Column = Literal["activity", "cancel", "messages"]
Subject = int | Literal["compaction"]
"""A task's number, or the compaction that a caller asked for."""


@dataclass(frozen=True)
class Control:
    """One subject's row in the control table. The start or end of a task clears its session's rows."""

    database: Database
    session_id: str
    subject: Subject

    def activity(self) -> str:
        return str(self._read("activity") or "")

    async def request_cancel(self) -> None:
        await self._set("cancel", True)

    def send(self, message: str) -> bool:
        """Queue a message, inside `database.writing()`. Return False if the task is stopping and will not read it."""
        sql = """INSERT INTO control (session_id, subject, messages) VALUES (?, ?, json_array(?))
            ON CONFLICT (session_id, subject) DO UPDATE SET messages = json_insert(messages, '$[#]', ?)
            WHERE NOT cancel RETURNING 1"""
        return bool(self.database.execute(sql, *self._key, message, message))

    async def receive(self, *, last: bool = False) -> list[str]:
        """Take the messages that were sent. After the `last` call no more are accepted."""
        if not (last or self._messages()):
            return []
        async with self.database.writing():
            messages = self._messages()
            self._write("messages", "[]")
            if last:
                self._write("cancel", True)
        return messages

    async def clear(self) -> None:
        async with self.database.writing():
            self.database.execute("DELETE FROM control WHERE session_id = ? AND subject = ?", *self._key)

    async def publish(self, activity: str) -> None:
        await self._set("activity", activity)

    async def until_cancelled(self, activity: Callable[[], str]) -> None:
        """Keep publishing `activity`, and return once some process asks for a stop."""
        while not self._read("cancel"):
            if activity() != self.activity():
                await self.publish(activity())
            await anyio.sleep(WATCH_SECONDS)

    @property
    def _key(self) -> tuple[str, Subject]:
        return self.session_id, self.subject

    def _read(self, column: Column) -> Any:
        """Return the column's value, or None if the subject has no row."""
        rows = self.database.execute(f"SELECT {column} FROM control WHERE session_id = ? AND subject = ?", *self._key)
        return rows[0][0] if rows else None

    def _messages(self) -> list[str]:
        return list(json.loads(self._read("messages") or "[]"))

    async def _set(self, column: Column, value: str | bool) -> None:
        async with self.database.writing():
            self._write(column, value)

    def _write(self, column: Column, value: str | bool) -> None:
        sql = f"""INSERT INTO control (session_id, subject, {column}) VALUES (?, ?, ?)
            ON CONFLICT (session_id, subject) DO UPDATE SET {column} = excluded.{column}"""
        self.database.execute(sql, *self._key, value)
