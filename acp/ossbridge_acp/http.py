"""ACP over streamable HTTP and WebSocket, which the protocol has not settled yet."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

import anyio

from ossbridge import Bridge

if TYPE_CHECKING:
    from starlette.types import ASGIApp


@asynccontextmanager
async def http_app(bridge: Bridge) -> AsyncIterator["ASGIApp"]:
    """The app that answers at `/acp`. It checks no token, Origin or size: whoever serves it must."""
    # These take as long again as the rest of the SDK to import, and stdio needs neither.
    from acp.http.asgi import create_asgi_app

    from ossbridge_acp.remote import ConnectionRouter

    async with anyio.create_task_group() as connections:
        yield create_asgi_app(ConnectionRouter(bridge, connections))
        connections.cancel_scope.cancel()
