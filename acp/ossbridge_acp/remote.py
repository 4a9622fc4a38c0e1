"""Gives each connection of the SDK's HTTP server an agent of its own."""

from contextlib import suppress
from typing import Any

import anyio
from acp.experimental.negotiation import AgentProtocolRouter
from anyio.abc import TaskGroup
from anyio.lowlevel import checkpoint

from ossbridge import Bridge
from ossbridge_acp.agent import AcpAgent
from ossbridge_acp.transport import Transport


class ConnectionRouter(AgentProtocolRouter):
    """A router is the one thing to which the SDK's server hands a bare transport."""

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
        async with anyio.create_task_group() as background:
            agent = AcpAgent(bridge, transport, background, remote=True)
            try:
                # The SDK logs what breaks a connection, and that must not end the server.
                with self._listening, suppress(Exception):
                    await agent.client.connection.main_loop()
                # Unless it is the server that stops, which leaves tasks interrupted.
                await checkpoint()
                await agent.close_sessions()
            finally:
                with anyio.CancelScope(shield=True), suppress(Exception):
                    await agent.client.close()
                self._ended.set()
            background.cancel_scope.cancel()

    async def listen(self) -> None:
        await self._ended.wait()

    async def close(self) -> None:
        self._listening.cancel()
        await self._ended.wait()
