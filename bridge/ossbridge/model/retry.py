"""Waits out an outage."""

import random
from collections.abc import Awaitable, Callable
from typing import TypeVar

import anyio

from ossbridge.events import Activity
from ossbridge.model.failures import Loading, Outage
from ossbridge.model.messages import Sink
from ossbridge.text import one_line

T = TypeVar("T")

FIRST_PAUSE = 0.25
LONGEST_PAUSE = 15.0
LOADING_PAUSE = 1.0
LOADING_FACTOR = 5
"""A server that says it is loading is known to be on its way, and large weights take minutes."""


async def retrying(
    attempt: Callable[[], Awaitable[T]], seconds: float, sink: Sink, *, fatal: tuple[type[Outage], ...] = ()
) -> T:
    """Repeat `attempt` for up to `seconds` from its first failure, with growing pauses."""
    began, pause = None, min(FIRST_PAUSE, seconds / 50)
    while True:
        try:
            return await attempt()
        except fatal:
            raise
        except Outage as outage:
            began = began or anyio.current_time()
            loading = isinstance(outage, Loading)
            left = began + seconds * (LOADING_FACTOR if loading else 1) - anyio.current_time()
            if left <= outage.wait:
                raise
            # The jitter keeps tasks that failed together from coming back together.
            wait = min(max(pause * random.uniform(0.75, 1), outage.wait), left)
            pause = min(pause * 2, LOADING_PAUSE if loading else LONGEST_PAUSE)
            then = "" if loading else f"; trying again in {wait:.1f} s"
            await sink(Activity(f"The model server {one_line(outage.what)}{then}", held_up=True))
        await anyio.sleep(wait)
