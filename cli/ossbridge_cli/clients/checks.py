"""Tries what the clients have registered. Only the user's own files are read, never a project's."""

import json
import os
import shlex
import subprocess
import tempfile
from contextlib import suppress
from typing import Any

import anyio
from anyio.streams.buffered import BufferedByteReceiveStream

from ossbridge import Finding, __version__
from ossbridge.text import one_line
from ossbridge_cli.clients import skill
from ossbridge_cli.clients.config import registered
from ossbridge_cli.clients.known import CLIENTS, NAME, skill_file

START_SECONDS = 60
EXIT_SECONDS = 3
MAX_REPLY_BYTES = 1 << 20
CALLER = {"name": f"{NAME}-doctor", "version": __version__}
HANDSHAKES = {
    "mcp": ({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": CALLER}, "serverInfo"),
    "acp": ({"protocolVersion": 1, "clientCapabilities": {}, "clientInfo": CALLER}, "agentInfo"),
}
"""The parameters of `initialize`, and the field in which the reply names its sender."""


class _NoStart(Exception):
    """The message finishes a sentence about the command."""


async def findings(name: str) -> list[Finding]:
    """Of one client. If it has no entry, or its entry is a URL, there is no command to try."""
    found = [await _command_finding(name), _skill_finding() if name == "claude-code" else None]
    return [finding for finding in found if finding]


async def _command_finding(name: str) -> Finding | None:
    client, cure = CLIENTS[name], f"Run `ossbridge setup {name} --write`"
    try:
        entry = registered(client)
    except (OSError, ValueError, RecursionError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        return Finding("client", "warning", f"Cannot read {client.title}'s {client.file()}: {cause}. Mend that file.")
    if entry is None or "url" in entry:
        return None
    arguments, variables = entry.get("args", []), entry.get("env") or {}
    command: list[Any] = [entry.get("command"), *arguments] if isinstance(arguments, list) else [None]
    if not isinstance(variables, dict) or not all(isinstance(word, str) for word in (*command, *variables.values())):
        return Finding(
            "client", "failed", f"The entry in {client.file()} has a bad `command`, `args` or `env`. {cure}."
        )
    starts = f"{client.title} starts `{one_line(shlex.join(command), 200)}`"
    try:
        version = await _version(command, variables, client.protocol)
    except _NoStart as error:
        return Finding("client", "failed", f"{starts}, which {error}. {cure}, or mend {client.file()}.")
    if version != __version__:
        return Finding("client", "warning", f"{starts}, which is version {version}, not {__version__}. {cure}.")
    return Finding("client", "ok", f"{starts}, which answers.")


async def _version(command: list[str], variables: dict[str, str], protocol: str) -> str:
    parameters, sender = HANDSHAKES[protocol]
    request = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": parameters}
    # A handshake is no reason to load a model.
    environment = {**os.environ, **variables, "OSSBRIDGE_LAUNCH": "false"}
    with tempfile.TemporaryFile() as errors:
        try:
            line = await _first_reply(command, environment, json.dumps(request).encode() + b"\n", errors.fileno())
        except FileNotFoundError:
            raise _NoStart("has moved or is gone") from None
        except TimeoutError:
            raise _NoStart(f"did not answer in {START_SECONDS} s") from None
        except (OSError, ValueError, subprocess.SubprocessError) as error:
            raise _NoStart(f"cannot be started: {getattr(error, 'strerror', error)}") from None
        if line is None:
            errors.seek(max(errors.seek(0, os.SEEK_END) - 2000, 0))
            last = errors.read().decode(errors="replace").strip().rpartition("\n")[2].removesuffix(".")
            raise _NoStart(f"ended without an answer{': ' if last else ''}{one_line(last, 400)}")
    with suppress(ValueError, KeyError, TypeError, RecursionError):
        if (program := json.loads(line)["result"][sender])["name"] == NAME:
            return one_line(str(program["version"]), 40)
    raise _NoStart(f"does not answer as ossbridge does over {protocol.upper()}")


async def _first_reply(command: list[str], environment: dict[str, str], request: bytes, errors: int) -> bytes | None:
    process = await anyio.open_process(command, env=environment, stderr=errors, cwd="/")
    assert process.stdin and process.stdout
    try:
        with anyio.fail_after(START_SECONDS):
            with suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
                await process.stdin.send(request)
            return await BufferedByteReceiveStream(process.stdout).receive_until(b"\n", MAX_REPLY_BYTES)
    except anyio.IncompleteRead:
        return None
    except anyio.DelimiterNotFound:
        return b""
    finally:
        # Closing its input asks it to end. When this scope runs out, it is killed.
        with anyio.move_on_after(EXIT_SECONDS, shield=True):
            await process.aclose()


def _skill_finding() -> Finding | None:
    file, cure = skill_file(), "`ossbridge setup claude-code --write`"
    try:
        state = skill.state()
    except OSError as error:
        return Finding("skill", "warning", f"Cannot read {file}: {error.strerror}. Mend that file.")
    if state == "outdated":
        return Finding("skill", "warning", f"{file} is out of date. Run {cure}.")
    if state == "edited":
        return Finding("skill", "warning", f"Kept {file}, which was edited. To replace it, delete it and run {cure}.")
    return Finding("skill", "ok", f"{file} is up to date.") if state == "current" else None
