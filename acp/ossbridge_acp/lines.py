"""ACP as one JSON message a line, which is how it travels on stdio."""

import json
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress

import anyio
import pydantic_core

from ossbridge import Bridge
from ossbridge_acp.agent import open_agent
from ossbridge_acp.transport import Message, refusal

MAX_MESSAGE_BYTES = 16 * 2**20
DRAIN_SECONDS = 5

Send = Callable[[bytes], Awaitable[None]]


async def serve_lines(bridge: Bridge, lines: AsyncIterator[bytes], send: Send) -> None:
    """Serve the editor that started this process, until `lines` ends. `send` raises ConnectionError if it has gone."""
    async with open_agent(bridge, LineTransport(lines, send), remote=False) as agent:
        await agent.client.connection.main_loop()
        with anyio.move_on_after(DRAIN_SECONDS):
            await agent.client.transport.drain()


class LineTransport:
    """A `Transport`. It answers, by itself, a line that holds no message."""

    def __init__(self, lines: AsyncIterator[bytes], send: Send) -> None:
        self._lines = lines
        self._send = send

    async def send(self, message: Message) -> None:
        await self._send(pydantic_core.to_json(message, inf_nan_mode="null"))

    async def receive(self) -> Message | None:
        with suppress(ConnectionError):
            async for line in self._lines:
                message = await (self._too_long(line) if len(line) > MAX_MESSAGE_BYTES else self._parse(line))
                if message:
                    return message
        return None

    async def close(self) -> None:
        """The lines belong to whoever lent them."""

    async def _parse(self, line: bytes) -> Message | None:
        try:
            message = json.loads(line.decode("utf-8-sig"))
        except (ValueError, RecursionError):
            await self.send(refusal(-32700, "This line is not JSON in UTF-8, or is nested too deeply."))
            return None
        if isinstance(message, dict) and message:
            return message
        await self.send(refusal(-32600, "Send one JSON-RPC object a line. Batches are not supported."))
        return None

    async def _too_long(self, line: bytes) -> Message | None:
        """Refuse a line that is too long. Whoever waits on its id, the client or this agent, gets an error."""
        start: Message = {}
        with suppress(ValueError, TypeError):
            start = dict(pydantic_core.from_json(line[:1000], allow_partial=True))
        text = f"The message is over the limit of {MAX_MESSAGE_BYTES >> 20} MiB. Put the bulk in a file and name that."
        error = refusal(-32600, text, start.get("id"))
        if "result" in start:
            return error
        await self.send(error)
        return None
