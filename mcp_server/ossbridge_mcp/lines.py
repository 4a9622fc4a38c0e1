"""MCP as one JSON message a line, which is how it travels on stdio."""

import json
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import suppress

import anyio
from mcp.shared.message import SessionMessage
from mcp_types import INVALID_REQUEST, JSONRPCMessage, JSONRPCNotification, JSONRPCRequest, jsonrpc_message_adapter
from pydantic import ValidationError

from ossbridge import Bridge
from ossbridge.text import scrub
from ossbridge_mcp.messages import Refused, decode
from ossbridge_mcp.server import open_server

DRAIN_SECONDS = 1


async def serve_lines(
    bridge: Bridge,
    lines: AsyncIterator[bytes],
    send: Callable[[bytes], Awaitable[None]],
    replay: Sequence[bytes] = (),
) -> None:
    """Serve the client that started this process, until `lines` ends or `send` raises ConnectionError.

    `replay` are earlier messages, which the client has had its answers to.
    """
    to_server, incoming = anyio.create_memory_object_stream[SessionMessage | Exception]()
    outgoing, from_server = anyio.create_memory_object_stream[SessionMessage]()
    unanswered: set[object] = set()

    async def read() -> None:
        async for line in lines:
            try:
                message = _message(line)
            except Refused as refused:
                await send(_line(refused.reply))
                continue
            if isinstance(message, JSONRPCRequest):
                unanswered.add(message.id)
            await to_server.send(SessionMessage(message))
        # `cat requests | ossbridge mcp` closes the pipe before the replies are written.
        with anyio.move_on_after(DRAIN_SECONDS):
            while unanswered:
                await anyio.sleep(0.01)

    async def write() -> None:
        # Closed at once, or the SDK would wait for a reader of its parting errors.
        with from_server, suppress(ConnectionError):
            async for item in from_server:
                await send(_line(item.message))
                if not isinstance(item.message, JSONRPCRequest | JSONRPCNotification):
                    unanswered.discard(item.message.id)
        group.cancel_scope.cancel()

    with to_server, incoming, outgoing, from_server:
        async with anyio.create_task_group() as group, open_server(bridge, local=True) as server:
            group.start_soon(server.run, incoming, outgoing, server.create_initialization_options())
            for message in map(_message, replay):
                await to_server.send(SessionMessage(message))
                if isinstance(message, JSONRPCRequest):
                    await from_server.receive()
            group.start_soon(write)
            with suppress(anyio.BrokenResourceError, ConnectionError):
                await read()
            group.cancel_scope.cancel()


def _line(message: JSONRPCMessage) -> bytes:
    fields = scrub(message.model_dump(by_alias=True, exclude_unset=True))
    return json.dumps(fields, ensure_ascii=False, separators=(",", ":")).encode()


def _message(line: bytes) -> JSONRPCMessage:
    value = decode(line)
    with suppress(ValidationError):
        message = jsonrpc_message_adapter.validate_python(value, by_name=False)
        # A request whose id is of a wrong type would otherwise pass for a notification, and get no reply.
        if not (isinstance(message, JSONRPCNotification) and value.get("id") is not None):
            return message
    raise Refused(line, INVALID_REQUEST, "The message is not a JSON-RPC 2.0 request, response or notification.")
