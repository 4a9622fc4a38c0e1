"""The event loop of every command, and what stops it."""

import signal
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import contextmanager
from functools import partial, wraps
from typing import TYPE_CHECKING, TypeVar

import anyio

from ossbridge import Settings
from ossbridge.racing import race

if TYPE_CHECKING:
    from ossbridge import Bridge

T = TypeVar("T")


def with_bridge(settings: Settings, work: Callable[["Bridge"], Awaitable[T]]) -> T:
    # It brings in the whole package, which a command that only reads may turn out not to need.
    from ossbridge import Bridge

    async def main() -> T:
        async with Bridge(settings) as bridge:
            return await work(bridge)

    return anyio.run(main, backend_options={"use_uvloop": True})


def on_a_bridge(work: Callable[..., Awaitable[int | None]]) -> Callable[..., None]:
    """Make a command's function of one that takes an open Bridge first, and returns the exit code."""

    @wraps(work)
    def command(**flags: object) -> None:
        sys.exit(with_bridge(Settings.load(launch=flags.pop("launch", None)), partial(work, **flags)))

    return command


class Interrupts:
    """Ctrl-C, `kill` and a closed terminal. One that arrives outside `unless_stopped` is kept for its next call."""

    def __init__(self, signals: AsyncIterator[signal.Signals]) -> None:
        self.received: signal.Signals | None = None
        self._signals = signals

    async def unless_stopped(self, work: Callable[[], Awaitable[T]]) -> T | None:
        """The result of `work`, or None if a signal cancelled it."""

        async def watch() -> None:
            self.received = await anext(self._signals)

        return await race(work, watch)


@contextmanager
def interrupts() -> Iterator[Interrupts]:
    under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    with anyio.open_signal_receiver(
        signal.SIGINT, signal.SIGTERM, *([] if under_nohup else [signal.SIGHUP])
    ) as signals:
        yield Interrupts(signals)
