"""The event loop of every command."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

import anyio

from ossbridge import Bridge, Settings

T = TypeVar("T")


def with_bridge(settings: Settings, work: Callable[[Bridge], Awaitable[T]]) -> T:
    async def main() -> T:
        async with Bridge(settings) as bridge:
            return await work(bridge)

    return anyio.run(main, backend_options={"use_uvloop": True})
