"""ACP on standard input and output: one JSON message a line."""

import json
import os
import stat
from contextlib import suppress

import anyio
import pydantic_core
from anyio.lowlevel import checkpoint

from ossbridge import Bridge
from ossbridge_acp.agent import Agent
from ossbridge_acp.link import Message, refusal

MAX_MESSAGE_BYTES = 16 * 2**20
WAITING_MESSAGES = 256
"""A client that reads slowly holds the task back, once this many wait for it."""
DRAIN_SECONDS = 5


async def serve_stdio(bridge: Bridge) -> None:
    """Serve until the input ends or nobody reads the output. Tasks that still run are left to `bridge`."""
    pipes = Pipes(*_claim_stdio())
    async with anyio.create_task_group() as group:
        group.start_soon(pipes.write_all, group.cancel_scope)
        async with anyio.create_task_group() as background:
            agent = Agent(bridge, pipes, background, remote=False)
            try:
                await agent.client.connection.main_loop()
                with anyio.move_on_after(DRAIN_SECONDS):
                    await agent.client.link.drain()
            finally:
                with anyio.CancelScope(shield=True):
                    await agent.client.close()
            background.cancel_scope.cancel()
        group.cancel_scope.deadline = anyio.current_time() + DRAIN_SECONDS


def _claim_stdio() -> tuple[int, int]:
    """Move the protocol to private descriptors, for good: no `print` and no child can reach it."""
    source, sink = os.dup(0), os.dup(1)
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    return source, sink


def _is_pipe(descriptor: int) -> bool:
    mode = os.fstat(descriptor).st_mode
    return stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)


class Pipes:
    """Either end may also be a file or /dev/null, which the event loop cannot watch and which is always ready."""

    def __init__(self, source: int, sink: int) -> None:
        os.set_blocking(sink, not _is_pipe(sink))
        self._source = source
        self._sink = sink
        self._watchable = _is_pipe(source) or os.isatty(source)
        self._unread = bytearray()
        self._outbox, self._waiting = anyio.create_memory_object_stream[bytes](WAITING_MESSAGES)

    async def send(self, message: Message) -> None:
        try:
            await self._outbox.send(pydantic_core.to_json(message, inf_nan_mode="null") + b"\n")
        except (anyio.ClosedResourceError, anyio.BrokenResourceError):
            raise ConnectionError("The client has gone.") from None

    async def receive(self) -> Message | None:
        with suppress(OSError):
            while line := await self._line():
                if len(line) > MAX_MESSAGE_BYTES:
                    message = await self._too_long(line)
                else:
                    message = await self._parse(line) if line.strip() else None
                if message:
                    return message
        return None

    async def close(self) -> None:
        self._outbox.close()

    async def write_all(self, serving: anyio.CancelScope) -> None:
        """Serving ends when all is written, or when nobody reads any more."""
        with self._waiting, suppress(OSError):
            async for first in self._waiting:
                more = [self._waiting.receive_nowait() for _ in range(self._waiting.statistics().current_buffer_used)]
                await self._write(memoryview(b"".join([first, *more])))
        serving.cancel()

    async def _write(self, data: memoryview) -> None:
        while data:
            try:
                data = data[os.write(self._sink, data) :]
            except BlockingIOError:
                await anyio.wait_writable(self._sink)

    async def _line(self) -> bytearray:
        """The next line, or as much of it as shows that it is too long. Empty at the end of the input."""
        searched = 0
        while (end := self._unread.find(b"\n", searched)) < 0 and (searched := len(self._unread)) <= MAX_MESSAGE_BYTES:
            await (anyio.wait_readable(self._source) if self._watchable else checkpoint())
            if not (chunk := os.read(self._source, 2**16)):
                break
            self._unread += chunk
        line = self._unread[: end + 1 or None]
        del self._unread[: len(line)]
        return line

    async def _parse(self, line: bytearray) -> Message | None:
        try:
            message = json.loads(line.decode("utf-8-sig"))
        except (ValueError, RecursionError):
            await self.send(refusal(-32700, "This line is not JSON in UTF-8, or is nested too deeply."))
            return None
        if isinstance(message, dict) and message:
            return message
        await self.send(refusal(-32600, "Send one JSON-RPC object a line. Batches are not supported."))
        return None

    async def _too_long(self, line: bytearray) -> Message | None:
        """Skip the line. Whoever waits on its id, the client or we, gets an error."""
        start: Message = {}
        with suppress(ValueError, TypeError):
            start = dict(pydantic_core.from_json(line[:1000], allow_partial=True))
        text = f"The message is over the limit of {MAX_MESSAGE_BYTES >> 20} MiB. Put the bulk in a file and name that."
        error = refusal(-32600, text, start.get("id"))
        if "result" not in start:
            await self.send(error)
        while line and not line.endswith(b"\n"):
            line = await self._line()
        return error if "result" in start else None
