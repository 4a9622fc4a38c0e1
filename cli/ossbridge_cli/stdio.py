"""Standard input and output as lines, for both protocols. The SDKs' own transports read in ways that cannot stop."""

import os
import stat
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from contextlib import aclosing, suppress

import anyio
from anyio.lowlevel import checkpoint
from anyio.streams.memory import MemoryObjectReceiveStream

from ossbridge import Bridge, Settings
from ossbridge_cli.serving import run_server

CHUNK_BYTES = 2**16
EDGE_BYTES = 1024
WAITING_LINES = 256
"""A client that reads slowly holds the task back, once this many wait for it."""
DRAIN_SECONDS = 5

Serve = Callable[[Bridge, AsyncIterator[bytes], Callable[[bytes], Awaitable[None]]], Awaitable[None]]


def serve_stdio(settings: Settings, serve: Serve, limit: int, unread: bytes = b"") -> None:
    """Serve until a signal comes, the input ends or nobody reads the output.

    `limit` is in bytes a line. `unread` was taken from the input already, and comes first.
    """
    run_server(settings, lambda bridge, stop: stop.unless_stopped(lambda: _serve(bridge, serve, limit, unread)))


async def _serve(bridge: Bridge, serve: Serve, limit: int, unread: bytes) -> None:
    source, sink = _claim_descriptors()
    # One task does all the writing, so that a sender who is cancelled leaves no half of a line.
    outbox, waiting = anyio.create_memory_object_stream[bytes](WAITING_LINES)

    async def send(line: bytes) -> None:
        try:
            try:
                # Without yielding, so that a round's messages leave in one write.
                outbox.send_nowait(line + b"\n")
            except anyio.WouldBlock:
                await outbox.send(line + b"\n")
        except (anyio.ClosedResourceError, anyio.BrokenResourceError):
            raise ConnectionError("The client has gone.") from None

    async def write() -> None:
        with waiting, suppress(OSError):
            await _write_all(sink, waiting)
        group.cancel_scope.cancel()

    async with anyio.create_task_group() as group:
        group.start_soon(write)
        async with outbox, aclosing(_lines(source, limit, unread)) as lines:
            await serve(bridge, lines, send)
        group.cancel_scope.deadline = anyio.current_time() + DRAIN_SECONDS


def _claim_descriptors() -> tuple[int, int]:
    """Move the protocol to private descriptors, for good: no `print` and no child can reach it."""
    source, sink = os.dup(0), os.dup(1)
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    return source, sink


async def _lines(source: int, limit: int, chunk: bytes) -> AsyncGenerator[bytes, None]:
    """Those that are not blank. One over the limit stays over it, and keeps its two ends, where its id is."""
    # A file or /dev/null cannot be watched by the event loop, and is always ready.
    watchable, line = _is_pipe(source) or os.isatty(source), bytearray()
    with suppress(OSError):
        while True:
            *ends, rest = chunk.split(b"\n")
            for end in ends:
                if (whole := bytes(line + end)).strip():
                    yield whole
                line.clear()
            line += rest
            del line[limit + EDGE_BYTES : -EDGE_BYTES]
            await (anyio.wait_readable(source) if watchable else checkpoint())
            if not (chunk := os.read(source, CHUNK_BYTES)):
                break
    if line.strip():
        yield bytes(line)


async def _write_all(sink: int, waiting: MemoryObjectReceiveStream[bytes]) -> None:
    os.set_blocking(sink, not _is_pipe(sink))
    async for first in waiting:
        more = [waiting.receive_nowait() for _ in range(waiting.statistics().current_buffer_used)]
        data = memoryview(b"".join([first, *more]))
        while data:
            try:
                data = data[os.write(sink, data) :]
            except BlockingIOError:
                await anyio.wait_writable(sink)


def _is_pipe(descriptor: int) -> bool:
    mode = os.fstat(descriptor).st_mode
    return stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)
