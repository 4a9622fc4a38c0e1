"""Runs fewer requests at once on a server whose slots share one pool of context, as llama-server's do by default."""

import math
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

import anyio

from ossbridge.model.failures import PoolFull

T = TypeVar("T")

FORGET_SECONDS = 300
"""After such a pause the next requests belong to other work, which may have shorter prompts."""


class Throttle:
    def __init__(self) -> None:
        self._running = anyio.CapacityLimiter(math.inf)
        self._last_used = time.monotonic()

    @property
    def limit(self) -> float:
        """How many requests may run at once. It is infinite until the pool has been full."""
        if not self._running.borrowed_tokens and time.monotonic() - self._last_used > FORGET_SECONDS:
            self._running.total_tokens = math.inf
        return self._running.total_tokens

    async def run(self, request: Callable[[], Awaitable[T]]) -> T:
        """Raises `PoolFull` only if the request ran alone, and so another client filled the pool."""
        while True:
            async with self._running:
                limit = self._running.total_tokens
                try:
                    return await request()
                except PoolFull:
                    if limit == 1:
                        raise
                    # The server fails all its requests together, and only the first to hear of it lowers the limit.
                    if limit == self._running.total_tokens:
                        self._running.total_tokens = max(1, self._running.borrowed_tokens // 2)
                finally:
                    self._last_used = time.monotonic()
