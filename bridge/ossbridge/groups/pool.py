"""Runs many things side by side, and says how far they are."""

import time
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field
from typing import TypeVar

import anyio

from ossbridge.errors import ungrouped
from ossbridge.events import Activity

T = TypeVar("T")


async def in_parallel(
    entries: Iterable[T],
    work: Callable[[T], Awaitable[object]],
    at_once: int,
    *,
    is_ready: Callable[[T], bool] = lambda entry: True,
    until: Callable[[], object] = lambda: False,
) -> None:
    """Begin the work on each entry in order, as soon as it is ready. None begins once `until` is true."""
    waiting, running, one_ended = list(entries), 0, anyio.Event()

    async def run(entry: T) -> None:
        nonlocal running
        await work(entry)
        running -= 1
        one_ended.set()

    with ungrouped():
        async with anyio.create_task_group() as tasks:
            while waiting and not until():
                index = next((index for index, entry in enumerate(waiting) if is_ready(entry)), None)
                if index is None or running >= at_once:
                    await one_ended.wait()
                    one_ended = anyio.Event()
                else:
                    running += 1
                    tasks.start_soon(run, waiting.pop(index))


@dataclass
class Progress:
    """Counts what is done, and estimates the time to go from what has been done since it was made."""

    noun: str
    total: int
    done_before: int = 0
    _began: float = field(default_factory=time.monotonic)

    def at(self, done: int, note: str = "") -> Activity:
        parts = [f"{done} of {self.total} {self.noun} done", note]
        if self.done_before < done < self.total:
            seconds = (time.monotonic() - self._began) / (done - self.done_before) * (self.total - done)
            parts.append(f"about {seconds:.0f} s to go" if seconds < 100 else f"about {seconds / 60:.0f} min to go")
        return Activity(", ".join(filter(None, parts)), done=done, total=self.total)
