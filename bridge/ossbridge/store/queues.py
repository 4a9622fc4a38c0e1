"""Waiting in line for a lock that all processes share."""

import hashlib
import os
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from dataclasses import dataclass

import anyio

from ossbridge.store.database import Database
from ossbridge.store.locks import FileLock

POLL_SECONDS = 0.05

Take = Callable[[], ExitStack | None]
"""Tries to get some locks. Closing the result lets them go."""


@dataclass(frozen=True)
class Slots:
    """Something that only `count` may use at once, such as a model server."""

    name: str
    count: int


class Queues:
    """First come, first served within a process. Between processes, whoever finds the lock free."""

    def __init__(self, database: Database, *, nested: bool) -> None:
        self._database = database
        # An ossbridge below another works for it, and would wait for ever for what that one holds.
        self._level = "nested" if nested else "top"
        self._lines: dict[str, anyio.Lock] = {}
        self._waiting: Counter[str] = Counter()

    def lock(self, kind: str, name: str) -> FileLock:
        return self._database.lock(f"{kind}-{self._level}-{hashlib.sha256(os.fsencode(name)).hexdigest()[:24]}")

    async def acquire(self, name: str, take: Take, on_wait: Callable[[], Awaitable[None]]) -> ExitStack:
        """Wait in the line `name` until `take` succeeds. `on_wait` is called first, if there is any waiting."""
        if name not in self._lines and (held := take()):
            return held
        line = self._lines.setdefault(name, anyio.Lock())
        self._waiting[name] += 1
        try:
            await on_wait()
            async with line:
                while not (held := take()):
                    await anyio.sleep(POLL_SECONDS)
                return held
        finally:
            self._waiting[name] -= 1
            if not self._waiting[name]:
                del self._lines[name], self._waiting[name]

    async def slot(self, slots: Slots, on_wait: Callable[[], Awaitable[None]]) -> ExitStack:
        def take() -> ExitStack | None:
            for number in range(slots.count):
                lock = self.lock("slot", f"{slots.name} {number}")
                if lock.try_acquire():
                    held = ExitStack()
                    held.callback(lock.release)
                    return held
            return None

        return await self.acquire(slots.name, take, on_wait)
