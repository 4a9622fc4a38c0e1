"""MCP on this process's stdin and stdout. The SDK's own transport has no limit on a line, and cannot be stopped."""

import json
import os
import select
import stat
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from io import FileIO

import anyio
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from mcp.shared.message import SessionMessage
from mcp_types import INVALID_REQUEST, JSONRPCMessage, JSONRPCNotification, jsonrpc_message_adapter
from pydantic import ValidationError

from ossbridge import Bridge, scrub
from ossbridge_mcp.messages import EDGE_BYTES, MAX_MESSAGE_BYTES, Refused, decode
from ossbridge_mcp.server import open_server

CHUNK_BYTES = 2**16
DRAIN_SECONDS = 1


async def serve_stdio(bridge: Bridge) -> None:
    """Serve until the client closes either pipe. Descriptors 0 and 1 stay diverted for the rest of the process."""
    wire = _Wire()
    to_server, incoming = anyio.create_memory_object_stream[SessionMessage | Exception]()
    outgoing, from_server = anyio.create_memory_object_stream[SessionMessage]()

    async def write() -> None:
        await wire.write(from_server)
        group.cancel_scope.cancel()

    with to_server, incoming, outgoing, from_server:
        async with anyio.create_task_group() as group, open_server(bridge, local=True) as server:
            group.start_soon(server.run, incoming, outgoing, server.create_initialization_options())
            group.start_soon(write)
            with suppress(anyio.BrokenResourceError):
                await wire.read(to_server, outgoing)
            group.cancel_scope.cancel()


class _Wire:
    """Private copies of the two descriptors, so that neither a stray print nor a child process can touch them."""

    def __init__(self) -> None:
        self._input, self._output = os.dup(0), os.dup(1)
        with FileIO(os.devnull) as nothing:
            os.dup2(nothing.fileno(), 0)
        os.dup2(2, 1)
        self._unanswered: set[object] = set()

    async def read(
        self, server: MemoryObjectSendStream[SessionMessage | Exception], client: MemoryObjectSendStream[SessionMessage]
    ) -> None:
        async for line in self._lines():
            try:
                message = _message(line)
            except Refused as refused:
                self._unanswered.add(refused.reply.id)
                await client.send(SessionMessage(refused.reply))
                continue
            if hasattr(message, "method") and hasattr(message, "id"):
                self._unanswered.add(message.id)
            await server.send(SessionMessage(message))
        # `cat requests | ossbridge mcp` closes the pipe before the replies are written.
        with anyio.move_on_after(DRAIN_SECONDS):
            while self._unanswered:
                await anyio.sleep(0.01)

    async def write(self, server: MemoryObjectReceiveStream[SessionMessage]) -> None:
        with server, suppress(OSError):
            async for item in server:
                fields = item.message.model_dump(by_alias=True, exclude_unset=True)
                data = memoryview(f"{json.dumps(scrub(fields), ensure_ascii=False, separators=(',', ':'))}\n".encode())
                while data:
                    await _until_ready(self._output, anyio.wait_writable)
                    # A pipe that is ready takes this much without blocking.
                    data = data[os.write(self._output, data[: select.PIPE_BUF]) :]
                if "method" not in fields:
                    self._unanswered.discard(fields.get("id"))

    async def _lines(self) -> AsyncIterator[bytes]:
        """A line over the limit loses its middle, and stays over the limit."""
        line = bytearray()
        while chunk := await self._chunk():
            *ends, rest = chunk.split(b"\n")
            for end in ends:
                if whole := bytes(line + end).strip():
                    yield whole
                line.clear()
            line += rest
            del line[MAX_MESSAGE_BYTES + EDGE_BYTES : -EDGE_BYTES]
        if line.strip():
            yield bytes(line)

    async def _chunk(self) -> bytes:
        await _until_ready(self._input, anyio.wait_readable)
        try:
            return os.read(self._input, CHUNK_BYTES)
        except ConnectionError:
            return b""


async def _until_ready(descriptor: int, wait: Callable[[int], Awaitable[None]]) -> None:
    """Not in a thread, which would hold up our exit. A file or /dev/null cannot be watched, and is always ready."""
    mode = os.fstat(descriptor).st_mode
    if stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode) or os.isatty(descriptor):
        await wait(descriptor)
    else:
        await anyio.lowlevel.checkpoint()


def _message(line: bytes) -> JSONRPCMessage:
    value = decode(line)
    with suppress(ValidationError):
        message = jsonrpc_message_adapter.validate_python(value, by_name=False)
        # A request whose id is of a wrong type would otherwise pass for a notification, and get no reply.
        if not (isinstance(message, JSONRPCNotification) and value.get("id") is not None):
            return message
    raise Refused(line, INVALID_REQUEST, "The message is not a JSON-RPC 2.0 request, response or notification.")
