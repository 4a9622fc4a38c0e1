"""How a command that serves a protocol runs, and ends."""

import gc
import signal
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from functools import partial

from ossbridge import Bridge, Settings
from ossbridge_cli.runtime import interrupts, with_bridge


@contextmanager
def long_lived() -> Iterator[None]:
    """For importing an SDK: its classes are never garbage, and searching them for cycles slows the start."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def serve_until_stopped(settings: Settings, serve: Callable[[Bridge], Awaitable[None]]) -> None:
    """Returns when `serve` does, or at a signal. Tasks that still run are left `interrupted`."""

    async def work(bridge: Bridge) -> None:
        with interrupts() as signals:
            await signals.unless_stopped(partial(serve, bridge))
        # Claude Code follows SIGINT with SIGTERM after 0.1 s, while the Bridge still records what its tasks changed.
        signal.signal(signal.SIGTERM, lambda *_: None)

    with_bridge(settings, work)
