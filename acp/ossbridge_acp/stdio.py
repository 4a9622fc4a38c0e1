"""ACP on standard input and output: one JSON message a line."""

import json
import os
import signal
from contextlib import suppress
from typing import BinaryIO

import anyio
import pydantic_core
from anyio import to_thread

from ossbridge import Bridge
from ossbridge_acp.agent import Agent
from ossbridge_acp.link import Message, refusal

MAX_MESSAGE_BYTES = 16 * 2**20
WAITING_MESSAGES = 256
"""A client that reads slowly holds the task back, once this many wait for it."""
DRAIN_SECONDS = 5


async def serve_stdio(bridge: Bridge) -> None:
    """Serve until the input ends or a signal comes. Tasks that still run are left to `bridge`."""
    pipes = Pipes(*_claim_stdio())
    async with anyio.create_task_group() as group:
        group.start_soon(_stop_on_signal, group.cancel_scope)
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


async def _stop_on_signal(scope: anyio.CancelScope) -> None:
    with anyio.open_signal_receiver(signal.SIGTERM, signal.SIGINT, signal.SIGHUP) as signals:
        await anext(signals)
        scope.cancel()


def _claim_stdio() -> tuple[BinaryIO, int]:
    """Move the protocol to private descriptors, for good: no `print` and no child can reach it."""
    source, sink = os.dup(0), os.dup(1)
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    os.set_blocking(source, True)
    os.set_blocking(sink, True)
    return open(source, "rb", closefd=False), sink


class Pipes:
    """Reads and writes in threads, because the event loop cannot watch a file or /dev/null."""

    def __init__(self, source: BinaryIO, sink: int) -> None:
        self._source = source
        self._sink = sink
        self._outbox, self._waiting = anyio.create_memory_object_stream[bytes](WAITING_MESSAGES)

    async def send(self, message: Message) -> None:
        try:
            await self._outbox.send(pydantic_core.to_json(message, inf_nan_mode="null") + b"\n")
        except (anyio.ClosedResourceError, anyio.BrokenResourceError):
            raise ConnectionError("The client has gone.") from None

    async def receive(self) -> Message | None:
        with suppress(OSError):
            while line := await self._line():
                if len(line) > MAX_MESSAGE_BYTES and not line.endswith(b"\n"):
                    message = await self._too_long(line[:1000])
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
                await to_thread.run_sync(self._write, b"".join([first, *more]), abandon_on_cancel=True)
        serving.cancel()

    def _write(self, data: bytes) -> None:
        with open(self._sink, "wb", closefd=False) as sink:
            sink.write(data)

    async def _line(self) -> bytes:
        return await to_thread.run_sync(self._source.readline, MAX_MESSAGE_BYTES + 1, abandon_on_cancel=True)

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

    async def _too_long(self, head: bytes) -> Message | None:
        """Skip the line. Whoever waits on its id, the client or we, gets an error."""
        start: Message = {}
        with suppress(ValueError, TypeError):
            start = dict(pydantic_core.from_json(head, allow_partial=True))
        text = f"The message is over the limit of {MAX_MESSAGE_BYTES >> 20} MiB. Put the bulk in a file and name that."
        error = refusal(-32600, text, start.get("id"))
        if "result" not in start:
            await self.send(error)
        while (rest := await self._line()) and not rest.endswith(b"\n"):
            pass
        return error if "result" in start else None
