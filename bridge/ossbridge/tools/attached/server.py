"""One server of one session. It starts when it is needed, and again if it has stopped."""

import importlib
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import anyio
from anyio.abc import TaskGroup

from ossbridge.settings import McpServer, Settings
from ossbridge.tools.attached.offers import Offers, ServerFault, ServerGone
from ossbridge.tools.attached.secrecy import mute_sdk

if TYPE_CHECKING:
    from ossbridge.tools.attached.client import McpConnection

T = TypeVar("T")

START_SECONDS = 120
"""Long enough for `npx` or `uvx` to download it. No task waits that long to begin."""
STOP_SECONDS = 2


@dataclass
class _Run:
    """A connection must be left by the task that entered it, so each has a task of its own."""

    scope: anyio.CancelScope = field(default_factory=anyio.CancelScope)
    settled: anyio.Event = field(default_factory=anyio.Event)
    done: anyio.Event = field(default_factory=anyio.Event)
    connection: "McpConnection | None" = None
    fault: str = "it was disconnected"

    @property
    def is_over(self) -> bool:
        return (
            self.done.is_set() or self.scope.cancel_called or bool(self.connection and self.connection.ended.is_set())
        )


class Server:
    def __init__(self, config: McpServer, settings: Settings, cwd: Path, root: Path, background: TaskGroup) -> None:
        self.config = config
        self.offers: Offers | None = None
        """As first listed: tools that came and went would cost the model server its cache."""
        self.fault = ""
        """Why it could not start, the last time."""
        self.death = ""
        """Why it stopped by itself, the last time."""
        self._place = (settings, cwd, root)
        self._background = background
        self._run: _Run | None = None
        self._retired = False

    def start(self) -> _Run:
        if self._run is None or self._run.is_over:
            self._run = _Run()
            self._background.start_soon(self._own, self._run)
        return self._run

    async def settled(self) -> None:
        if self._run:
            await self._run.settled.wait()

    def stop(self, *, for_good: bool) -> anyio.Event | None:
        """The event is set once it has gone."""
        run, self._run, self._retired = self._run, None, for_good
        if run and run.connection:
            # Leaving in good order lets an HTTP server free its session.
            run.connection.ended.set()
            run.scope.deadline = anyio.current_time() + STOP_SECONDS
        elif run:
            run.scope.cancel()
        return run.done if run else None

    async def use(self, request: Callable[["McpConnection"], Awaitable[T]], *, again: bool = True) -> T:
        """Raises `ServerFault`. A request that may have had an effect is never repeated."""
        if self._retired:
            raise ServerFault("it is no longer attached")
        run = self.start()
        await run.settled.wait()
        if not run.connection:
            raise ServerFault(run.fault)
        try:
            return await request(run.connection)
        except ServerGone as gone:
            run.connection.ended.set()
            if gone.untouched and again:
                return await self.use(request, again=False)
            self.death = str(gone)
            raise

    async def _own(self, run: _Run) -> None:
        mute_sdk()
        try:
            with run.scope:
                run.scope.deadline = anyio.current_time() + START_SECONDS
                await self._serve(run)
            if not run.connection and run is self._run:
                raise ServerFault(f"it did not start in {START_SECONDS} s")
        except ServerFault as fault:
            if run.connection:
                self.death = str(fault)
            else:
                self.fault = run.fault = str(fault)
        finally:
            run.settled.set()
            run.done.set()

    async def _serve(self, run: _Run) -> None:
        # Importing the SDK takes a second, for which the event loop must not stand still.
        await anyio.to_thread.run_sync(importlib.import_module, "ossbridge.tools.attached.client")
        from ossbridge.tools.attached.client import McpConnection

        connection = McpConnection(self.config, *self._place)
        async with connection.connected() as offers:
            self.offers, self.fault, run.connection = self.offers or offers, "", connection
            run.scope.deadline = float("inf")
            run.settled.set()
            await connection.ended.wait()
            self.death = connection.exit_reason() or self.death
            run.scope.deadline = anyio.current_time() + STOP_SECONDS
