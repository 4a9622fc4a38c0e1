"""Waits for the first of several things."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

import anyio

from ossbridge.errors import ungrouped

T = TypeVar("T")


async def race(work: Callable[[], Awaitable[T]], rival: Callable[[], Awaitable[T]]) -> T:
    """Run both, return the result of the one that ends first, and cancel the other."""
    results = []

    async def run(function: Callable[[], Awaitable[T]]) -> None:
        results.append(await function())
        group.cancel_scope.cancel()

    with ungrouped():
        async with anyio.create_task_group() as group:
            group.start_soon(run, rival)
            await run(work)
    return results[0]
