"""The stdio transport. Unlike the SDK's, its child dies even if we are killed, and its stderr is ours to redact."""

import json
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import anyio
from anyio.abc import ObjectReceiveStream, ObjectSendStream
from anyio.streams.buffered import BufferedByteReceiveStream
from mcp.shared.message import SessionMessage
from mcp_types import jsonrpc_message_adapter

from ossbridge.text import scrub
from ossbridge.workspace.commands.processes import ChildProcess, child

LARGEST_MESSAGE = 16 * 2**20
KEPT_STDERR = 16_384
GRACE_SECONDS = 1


@dataclass
class Program:
    """One run of a server. `on_exit` is called when it can no longer answer."""

    command: Sequence[str]
    cwd: Path
    env: Mapping[str, str]
    on_exit: Callable[[], None]
    exit_reason: str = ""
    stderr: bytes = b""

    @asynccontextmanager
    async def transport(self) -> AsyncIterator[Any]:
        to_session, incoming = anyio.create_memory_object_stream[SessionMessage]()
        outgoing, from_session = anyio.create_memory_object_stream[SessionMessage]()
        with to_session, incoming, outgoing, from_session:
            async with (
                child(self.command, cwd=self.cwd, env=self.env, grace=GRACE_SECONDS) as process,
                anyio.create_task_group() as pumps,
            ):
                pumps.start_soon(self._read, process, to_session)
                pumps.start_soon(self._write, process, from_session)
                pumps.start_soon(self._keep_stderr, process)
                yield incoming, outgoing
                pumps.cancel_scope.cancel()

    async def _read(self, process: ChildProcess, session: ObjectSendStream[SessionMessage]) -> None:
        assert process.stdout
        lines = BufferedByteReceiveStream(process.stdout)
        async with session:
            try:
                while True:
                    line = await lines.receive_until(b"\n", LARGEST_MESSAGE)
                    if message := _parsed(line):
                        await session.send(message)
            except anyio.DelimiterNotFound:
                self.exit_reason = f"it sent a message of over {LARGEST_MESSAGE >> 20} MiB"
            except anyio.IncompleteRead:
                with anyio.move_on_after(GRACE_SECONDS):
                    await process.wait()
                code = process.returncode
                self.exit_reason = "it closed its output" if code is None else f"it exited with code {code}"
            except (anyio.BrokenResourceError, anyio.ClosedResourceError):
                return
        self.on_exit()

    async def _write(self, process: ChildProcess, session: ObjectReceiveStream[SessionMessage]) -> None:
        assert process.stdin
        with suppress(anyio.ClosedResourceError):
            async for sent in session:
                # If the program has gone, `_read` reports it.
                with suppress(anyio.BrokenResourceError):
                    line = sent.message.model_dump_json(by_alias=True, exclude_unset=True)
                    await process.stdin.send(f"{line}\n".encode())

    async def _keep_stderr(self, process: ChildProcess) -> None:
        assert process.stderr
        async for chunk in process.stderr:
            self.stderr = (self.stderr + chunk)[-KEPT_STDERR:]


def _parsed(line: bytes) -> SessionMessage | None:
    """None for a banner or a log line. JavaScript servers cut strings in the middle of a surrogate pair."""
    try:
        value = scrub(json.loads(line.decode("utf-8-sig", errors="replace")))
        return SessionMessage(jsonrpc_message_adapter.validate_python(value, by_name=False))
    except (ValueError, RecursionError):
        return None
