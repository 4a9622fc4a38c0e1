"""ACP over streamable HTTP and WebSocket, which the protocol has not settled yet."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

import anyio
from acp.experimental.negotiation import AgentProtocolRouter
from acp.http.asgi import create_asgi_app
from anyio.abc import TaskGroup
from anyio.lowlevel import checkpoint
from starlette.types import ASGIApp

from ossbridge import Bridge
from ossbridge_acp.agent import open_agent
from ossbridge_acp.transport import Transport


@asynccontextmanager
async def http_app(bridge: Bridge) -> AsyncIterator[ASGIApp]:
    """The app that answers at `/acp`. It checks no token, Origin or size: whoever serves it must."""
    async with anyio.create_task_group() as connections:
        yield create_asgi_app(ConnectionRouter(bridge, connections))
        connections.cancel_scope.cancel()


class ConnectionRouter(AgentProtocolRouter):
    """Gives each connection its own agent. Only to a router does the SDK's server hand a bare transport."""

    def __init__(self, bridge: Bridge, connections: TaskGroup) -> None:
        self._bridge = bridge
        self._connections = connections

    def connect(self, input_stream: Any, *arguments: Any, **options: Any) -> Any:
        connection = RemoteConnection()
        self._connections.start_soon(connection.serve, self._bridge, input_stream)
        return connection


class RemoteConnection:
    """One connection, as the SDK's server holds it."""

    def __init__(self) -> None:
        self._listening = anyio.CancelScope()
        self._ended = anyio.Event()

    async def serve(self, bridge: Bridge, transport: Transport) -> None:
        try:
            async with open_agent(bridge, transport, remote=True) as agent:
                # The SDK logs what breaks a connection, and that must not end the server.
                with self._listening, suppress(Exception):
                    await agent.client.connection.main_loop()
                # Unless it is the server that stops, which leaves tasks interrupted.
                await checkpoint()
                await agent.close_sessions()
        finally:
            self._ended.set()

    async def listen(self) -> None:
        await self._ended.wait()

    async def close(self) -> None:
        self._listening.cancel()
        await self._ended.wait()
