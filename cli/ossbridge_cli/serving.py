"""How a command that serves a protocol runs, and ends."""

import gc
import signal
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager

from pydantic import BaseModel

from ossbridge import Bridge, Settings
from ossbridge_cli.runtime import Interrupts, interrupts, with_bridge


@contextmanager
def importing_an_sdk() -> Iterator[None]:
    """An SDK defines hundreds of models, of which a session uses a few, so each is built when it is first used.

    Its classes are never garbage, and searching them for cycles would slow the start.
    """
    usual = BaseModel.model_config
    BaseModel.model_config = usual | {"defer_build": True}
    gc.disable()
    try:
        yield
    finally:
        BaseModel.model_config = usual
        gc.freeze()
        gc.enable()


def run_server(settings: Settings, serve: Callable[[Bridge, Interrupts], Awaitable[None]]) -> None:
    """Returns when `serve` does, which it must at a signal. Tasks that still run are left `interrupted`."""

    async def work(bridge: Bridge) -> None:
        with interrupts() as stop:
            await serve(bridge, stop)
        # Claude Code follows SIGINT with SIGTERM after 0.1 s, while the Bridge still records what its tasks changed.
        signal.signal(signal.SIGTERM, lambda *_: None)

    with_bridge(settings, work)
