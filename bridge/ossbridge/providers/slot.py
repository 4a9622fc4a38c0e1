"""A place on the model server."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import ExitStack, asynccontextmanager

from ossbridge.events import Activity
from ossbridge.store.queues import Queues, Slots


class Slot:
    """Held for an agent's whole attempt, so that the server keeps that prompt cached.

    It is the task's `Waiter` too: nobody waits for a workspace in a slot, which the workspace's holder may need.
    """

    def __init__(self, queues: Queues, announce: Callable[[Activity], Awaitable[None]]) -> None:
        self._queues = queues
        self._announce = announce
        self._wanted: Slots | None = None
        self._held = ExitStack()

    @asynccontextmanager
    async def among(self, slots: Slots | None) -> AsyncIterator[None]:
        """With None there is nothing to wait for."""
        self._wanted = slots
        try:
            await self._take()
            yield
        finally:
            self._wanted = None
            self._held.close()

    async def wait_began(self, activity: str) -> None:
        self._held.close()
        await self._announce(Activity(activity, held_up=True))

    async def wait_ended(self) -> None:
        await self._take()

    async def _take(self) -> None:
        if slots := self._wanted:
            waiting = Activity(f"Waiting for a free slot on the model server, which has {slots.count}", held_up=True)
            self._held = await self._queues.slot(slots, lambda: self._announce(waiting))
