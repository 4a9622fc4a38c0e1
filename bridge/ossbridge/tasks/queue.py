"""Turns at a workspace and at the model server, among all processes."""

import hashlib
import os
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, contextmanager
from pathlib import Path

import anyio

from ossbridge.errors import SessionBusy
from ossbridge.events import Activity
from ossbridge.providers.base import Slots
from ossbridge.store.database import Database
from ossbridge.store.locks import FileLock

POLL_SECONDS = 0.05
Announce = Callable[[Activity], Awaitable[None]]


class Queues:
    """First come, first served within a process. Between processes, whoever finds the lock free."""

    def __init__(self, database: Database, *, nested: bool) -> None:
        self._database = database
        # An ossbridge below another works for it, and would wait for ever for what that one holds.
        self._level = "nested" if nested else "top"
        self._lines: dict[str, anyio.Lock] = {}
        self._waiting: defaultdict[str, int] = defaultdict(int)

    @asynccontextmanager
    async def workspace(self, root: Path, announce: Announce) -> AsyncIterator[None]:
        """The right to write in `root`. A folder inside it, or around it, is the same workspace."""
        waiting = Activity("Waiting for another task in this workspace", held_up=True)
        with await self._turn(str(root), lambda: self._take_workspace(root), lambda: announce(waiting)):
            yield

    @contextmanager
    def workspace_now(self, root: Path) -> Iterator[None]:
        held = self._take_workspace(root)
        if held is None:
            raise SessionBusy(f"A task is writing in {root}. Wait for it, or cancel it, and try again.")
        with held:
            yield

    @asynccontextmanager
    async def seat(self, slots: Slots | None, announce: Announce) -> AsyncIterator[None]:
        """Held for a whole task, so that the server keeps that task's prompt cached."""
        if slots is None:
            yield
            return
        waiting = Activity(f"Waiting for a free slot on the model server, which has {slots.count}", held_up=True)
        with await self._turn(slots.name, lambda: self._take_seat(slots), lambda: announce(waiting)):
            yield

    async def _turn(
        self, name: str, take: Callable[[], ExitStack | None], announce: Callable[[], Awaitable[None]]
    ) -> ExitStack:
        if name not in self._lines and (held := take()):
            return held
        line = self._lines.setdefault(name, anyio.Lock())
        self._waiting[name] += 1
        try:
            await announce()
            async with line:
                while not (held := take()):
                    await anyio.sleep(POLL_SECONDS)
                return held
        finally:
            self._waiting[name] -= 1
            if not self._waiting[name]:
                del self._lines[name], self._waiting[name]

    def _take_workspace(self, root: Path) -> ExitStack | None:
        with ExitStack() as held:
            for folder in (root, *root.parents):
                lock = self._lock("workspace", str(folder))
                if not lock.try_acquire(shared=folder != root):
                    return None
                held.callback(lock.release)
            return held.pop_all()

    def _take_seat(self, slots: Slots) -> ExitStack | None:
        for number in range(slots.count):
            lock = self._lock("slot", f"{slots.name} {number}")
            if lock.try_acquire():
                held = ExitStack()
                held.callback(lock.release)
                return held
        return None

    def _lock(self, kind: str, name: str) -> FileLock:
        return self._database.lock(f"{kind}-{self._level}-{hashlib.sha256(os.fsencode(name)).hexdigest()[:24]}")


class Turns:
    """What one task holds. It never waits for its workspace in a seat, which the workspace's holder may need."""

    def __init__(self, queues: Queues, root: Path, announce: Announce) -> None:
        self._queues = queues
        self._root = root
        self._announce = announce
        self._slots: Slots | None = None
        self._seat, self._workspace = AsyncExitStack(), AsyncExitStack()

    async def take_workspace(self) -> None:
        """Until `aclose`."""
        await self._seat.aclose()
        await self._workspace.enter_async_context(self._queues.workspace(self._root, self._announce))
        await self._sit()

    @asynccontextmanager
    async def seat(self, slots: Slots | None) -> AsyncIterator[None]:
        self._slots = slots
        try:
            await self._sit()
            yield
        finally:
            self._slots = None
            await self._seat.aclose()

    async def aclose(self) -> None:
        await self._workspace.aclose()

    async def _sit(self) -> None:
        await self._seat.enter_async_context(self._queues.seat(self._slots, self._announce))
