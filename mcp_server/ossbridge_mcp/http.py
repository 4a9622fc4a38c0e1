"""MCP over stateful streamable HTTP."""

import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ossbridge import Bridge
from ossbridge_mcp.messages import MAX_MESSAGE_BYTES, Refused, decode
from ossbridge_mcp.server import open_server


@asynccontextmanager
async def http_app(bridge: Bridge) -> AsyncIterator[ASGIApp]:
    """An ASGI app for any path. It checks no token, Host or Origin: whoever mounts it must."""

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "websocket":
            await send({"type": "websocket.close"})
            return
        if scope["method"] != "POST":
            await sessions.handle_request(scope, receive, send)
            return
        with suppress(ClientDisconnect):
            raw = await _body(Request(scope, receive))
            try:
                body = json.dumps(decode(raw), ensure_ascii=False).encode()
            except Refused as refused:
                status = 413 if len(raw) > MAX_MESSAGE_BYTES else 400
                await JSONResponse(refused.reply.model_dump(exclude_unset=True), status)(scope, receive, send)
            else:
                await sessions.handle_request(scope, _replay(body, receive), send)

    async with open_server(bridge, local=False) as server:
        sessions = StreamableHTTPSessionManager(server, max_request_body_size=4 * MAX_MESSAGE_BYTES)
        async with sessions.run():
            yield app


async def _body(request: Request) -> bytes:
    """No more of it than shows that it is over the limit."""
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_MESSAGE_BYTES:
            break
    return bytes(body)


def _replay(body: bytes, receive: Receive) -> Receive:
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay
