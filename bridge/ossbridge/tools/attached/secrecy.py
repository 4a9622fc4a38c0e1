"""Keeps a server's `env` and `headers` out of messages and logs."""

import json
import logging
import re
from collections.abc import Callable
from contextvars import ContextVar

from ossbridge.secret_names import names_a_secret
from ossbridge.settings import McpServer
from ossbridge.store.exports.redaction import REDACTED, SHORTEST

SDK_LOGGERS = ("client", "httpx2", "mcp.client.sse", "mcp.client.streamable_http", "mcp.shared.jsonrpc_dispatcher")

_muted = ContextVar("muted", default=False)


def hider(server: McpServer) -> Callable[[str], str]:
    """Replaces the server's configured values in a text. Use it before cutting: half a secret is not recognised."""
    values = set()
    for name, secret in (*server.env.items(), *server.headers.items()):
        value = secret.get_secret_value().strip()
        # `env` also holds switches such as "1" and "true", and hiding those would ruin the text.
        shortest = 4 if name in server.headers or names_a_secret(name) else SHORTEST
        spellings = (value, json.dumps(value)[1:-1], re.sub(r"(?i)^(bearer|basic|token) +", "", value))
        values |= {spelling for spelling in spellings if len(spelling) >= shortest}
    pattern = re.compile("|".join(map(re.escape, sorted(values, key=len, reverse=True))) or "(?!)")
    return lambda text: pattern.sub(REDACTED, text)


def mute_sdk() -> None:
    """For this task and those that it starts. The SDK logs URLs, raw messages and tracebacks; we report faults once."""
    _muted.set(True)
    for name in SDK_LOGGERS:
        logging.getLogger(name).addFilter(_is_audible)


def _is_audible(record: logging.LogRecord) -> bool:
    return not _muted.get()
