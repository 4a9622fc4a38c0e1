"""Answers the handshake, `ping` and the lists on stdio without the SDK, which most conversations never need.

The answers are the SDK's own, recorded by `just answers`. Only a message that is plainly valid is answered here. At
any other the SDK takes over, so every error is the SDK's too.
"""

import json
import os
import select
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

ANSWERS = Path(__file__).with_name("answers.json")
MAX_LINE_BYTES = 2**14
VERSION, CLIENT, CAPABILITIES = (
    f"io.modelcontextprotocol/{key}" for key in ("protocolVersion", "clientInfo", "clientCapabilities")
)
INITIALIZED = {"jsonrpc": "2.0", "method": "notifications/initialized"}

# A shape is a type, a list of one shape, or an object's shapes by key. `...` is any key, and `!` marks a required one.
_OPEN: object = {...: (str, bool, int, [str], {...: (str, bool, int, [str], {})})}
_ICON = {"src!": str, "mimeType": str, "sizes": [str]}
_CLIENT = {"name!": str, "version!": str, "title": str, "description": str, "websiteUrl": str, "icons": [_ICON]}
_CAPABILITIES = {
    "roots": {"listChanged": bool},
    "sampling": {"context": _OPEN, "tools": _OPEN},
    "elicitation": {"form": _OPEN, "url": _OPEN},
    "experimental": {...: _OPEN},
    "extensions": {...: _OPEN},
    "tasks": {"list": {}, "cancel": {}, "requests": {"sampling": {"createMessage": {}}, "elicitation": {"create": {}}}},
}
_META = {"progressToken": (str, int)}
_INITIALIZE = {"protocolVersion!": str, "capabilities!": _CAPABILITIES, "clientInfo!": _CLIENT, "_meta": _META}
_MODERN = {"_meta!": {f"{VERSION}!": str, f"{CAPABILITIES}!": _CAPABILITIES, CLIENT: _CLIENT, **_META}}
_REQUEST = {"jsonrpc!": str, "id!": (str, int), "method!": str, "params": object}


@dataclass
class Idle:
    answers: dict[str, Any] = field(default_factory=lambda: json.loads(ANSWERS.read_bytes()))
    """`replies`, and for each protocol version of either era, each method's place among them."""
    replay: list[bytes] = field(default_factory=list)
    """What was answered here, and must be told to the SDK to bring it into the same state."""
    unread: bytes = b""
    _era: str = ""
    _version: str = ""

    def serve(self, *, until_listed: bool) -> bool:
        """True once the SDK is needed, and False if the client has gone. `until_listed` needs it after `tools/list`."""
        with suppress(OSError):
            while True:
                line, newline, rest = self.unread.partition(b"\n")
                if len(line) > MAX_LINE_BYTES:
                    return True
                if not newline:
                    select.select([0], [], [])
                    if not (chunk := os.read(0, MAX_LINE_BYTES)):
                        return bool(line.strip())
                    self.unread += chunk
                    continue
                if (method := self._take(line) if line.strip() else "") is None:
                    return True
                self.unread = rest
                if until_listed and method == "tools/list":
                    self.replay.append(line)
                    return True
        return False

    def _take(self, line: bytes) -> str | None:
        """The message's method, or None if it is left to the SDK."""
        try:
            message = json.loads(line)
        except (ValueError, RecursionError):
            return None
        if self._version and message in (INITIALIZED, INITIALIZED | {"params": {}}, INITIALIZED | {"params": None}):
            self.replay.append(line)
            return ""
        if not (_fits(message, _REQUEST) and message["jsonrpc"] == "2.0" and str(message["id"]).isascii()):
            return None
        method: str = message["method"]
        params = {} if message.get("params") is None else message["params"]
        if method == "initialize" and self._era == "modern" and _fits(params, _INITIALIZE):
            # Claude Code sends this if its `server/discover` was answered late. It is refused, and goes on.
            return method if self._answer(message, self.answers["refused"].get(params["protocolVersion"])) else None
        if method == "initialize" and not self._version and _fits(params, _INITIALIZE):
            era, version = "handshake", params["protocolVersion"]
        elif method != "initialize" and _fits(params, {"_meta": _META}):
            era, version = "handshake", self._version
        elif _fits(params, _MODERN):
            era, version = "modern", params["_meta"][VERSION]
        else:
            return None
        if self._era not in ("", era) or not self._answer(message, self.answers[era].get(version, {}).get(method)):
            return None
        # The first request settles the connection's era.
        if not self._era or method == "initialize":
            self.replay.append(line)
        self._era, self._version = era, version
        return method

    def _answer(self, request: dict[str, Any], place: int | None) -> bool:
        if place is not None:
            _write({"jsonrpc": "2.0", "id": request["id"], **self.answers["replies"][place]})
        return place is not None


def _fits(value: object, shape: Any) -> bool:
    if isinstance(shape, tuple):
        return any(_fits(value, one) for one in shape)
    if isinstance(shape, list):
        return isinstance(value, list) and all(_fits(item, shape[0]) for item in value)
    if not isinstance(shape, dict):
        return shape is object or type(value) is shape
    if not isinstance(value, dict) or any(key[:-1] not in value for key in shape if str(key).endswith("!")):
        return False
    shapes = {key if key is ... else key.removesuffix("!"): one for key, one in shape.items()}
    return all(_fits(item, shapes.get(key, shapes.get(...))) for key, item in value.items())


def _write(reply: dict[str, Any]) -> None:
    data = json.dumps(reply, ensure_ascii=False, separators=(",", ":")).encode() + b"\n"
    while data:
        select.select([], [1], [])
        with suppress(BlockingIOError):
            data = data[os.write(1, data) :]
