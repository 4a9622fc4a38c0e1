"""The limits on an incoming message, which are the same on both transports."""

import json
import re
from typing import Any

from mcp_types import INVALID_REQUEST, PARSE_ERROR, ErrorData, JSONRPCError

from ossbridge.text import scrub

MAX_MESSAGE_BYTES = 8 * 2**20
MAX_NESTING = 64
EDGE_BYTES = 256

_VERSION = rb'"jsonrpc"\s*:\s*"2\.0"'
_ID = rb'"id"\s*:\s*(0|-?[1-9]\d{0,17}|"[\w .:/-]*")'
_FIRST_ID = re.compile(rb"\s*\{\s*(?:%s\s*,\s*)?%s\s*[,}]" % (_VERSION, _ID))
_LAST_ID = re.compile(rb"%s\s*(?:,\s*%s\s*)?\}\s*\Z" % (_ID, _VERSION))


class Refused(Exception):
    """A message that will not be served, with the reply to it."""

    def __init__(self, raw: bytes, code: int, message: str) -> None:
        # Without its id the client would wait for ever. SDKs write it first or last, where no parser is needed.
        found = _FIRST_ID.match(raw[:EDGE_BYTES]) or _LAST_ID.search(raw[-EDGE_BYTES:])
        error = ErrorData(code=code, message=message)
        self.reply = JSONRPCError(jsonrpc="2.0", id=json.loads(found[1]) if found else None, error=error)


def decode(raw: bytes) -> Any:
    """Lone surrogates, which JavaScript clients send when they cut a string, become U+FFFD."""
    if len(raw) > MAX_MESSAGE_BYTES:
        cure = "Put the bulk in a file, and name that in the prompt."
        raise Refused(raw, INVALID_REQUEST, f"The message is over {MAX_MESSAGE_BYTES >> 20} MiB. {cure}")
    try:
        value = json.loads(raw)
        _check_nesting(value)
    except RecursionError:
        raise Refused(raw, INVALID_REQUEST, f"The message nests deeper than {MAX_NESTING} levels.") from None
    except ValueError as error:
        raise Refused(raw, PARSE_ERROR, f"The message is not JSON in UTF-8: {error}.") from None
    return scrub(value)


def _check_nesting(value: Any, depth: int = 1) -> None:
    if isinstance(value, dict | list):
        if depth > MAX_NESTING:
            raise RecursionError
        for item in value.values() if isinstance(value, dict) else value:
            _check_nesting(item, depth + 1)
