"""Progress for one call: at once, on each change, and often enough that no client or proxy takes it for dead."""

from collections.abc import Awaitable, Callable
from typing import NoReturn, TypeVar

import anyio
from mcp.server import ServerRequestContext

from ossbridge.racing import race
from ossbridge.text import scrub

T = TypeVar("T")

HEARTBEAT_SECONDS = 5


class ProgressReporter:
    def __init__(self, context: ServerRequestContext) -> None:
        self._session = context.session
        self._count = 0
        self._activity = ""

    async def report(self, activity: str) -> None:
        self._count += 1
        self._activity = activity or self._activity
        await self._session.report_progress(self._count, message=scrub(self._activity))

    async def during(self, activity: str, work: Callable[[], Awaitable[T]]) -> T:
        await self.report(activity)
        return await race(work, self._beat)

    async def _beat(self) -> NoReturn:
        while True:
            await anyio.sleep(HEARTBEAT_SECONDS)
            await self.report(self._activity)
