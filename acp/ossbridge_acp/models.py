"""The models on offer, as last seen. A slow or absent server never holds up a session."""

from contextlib import suppress

import anyio
from anyio.abc import TaskGroup

from ossbridge import Bridge, BridgeError, ModelInfo

PATIENCE_SECONDS = 2


class Models:
    def __init__(self, bridge: Bridge, background: TaskGroup) -> None:
        self._bridge = bridge
        self._background = background
        self._known: tuple[ModelInfo, ...] = ()
        self._looking: anyio.Event | None = None

    def of(self, agent: str) -> list[ModelInfo]:
        return [model for model in self._known if model.agent == agent]

    async def look(self) -> None:
        """Ask again. An answer that is slow goes on in the background."""
        if self._looking is None:
            self._looking = anyio.Event()
            self._background.start_soon(self._fetch, self._looking)
        with anyio.move_on_after(PATIENCE_SECONDS):
            await self.settled()

    async def settled(self) -> None:
        if self._looking:
            await self._looking.wait()

    async def _fetch(self, done: anyio.Event) -> None:
        # Whatever is wrong with the server, the next prompt says it.
        with suppress(BridgeError, OSError):
            self._known = (await self._bridge.models()).models
        self._looking = None
        done.set()
