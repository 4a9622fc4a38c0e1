"""Keeps control-token strings in text from becoming control tokens.

Servers tokenise a prompt as one string, so `<|end|>` in a file would end the message and could forge the next. A
zero-width space after the `<` prevents that. One is added even where the text already has some, and one is taken
away from what the model writes, so an edit gets back exactly the bytes that were read.
"""

import re
from typing import Any

MARK = "\u200b"

SPELLINGS = (
    r"[|｜][\w▁]{1,64}[|｜]",  # Harmony, ChatML, Llama, DeepSeek. The operators `<|` and `<|>` are none.
    r"(?:start|end)_of_turn",  # Gemma
    r"/?(?:tool_call|tool_response|think)",  # Qwen
)

_REST = f"(?={MARK}*(?:{'|'.join(SPELLINGS)})>)"
_PLAIN = re.compile(f"<{_REST}")
_ESCAPED = re.compile(f"<{MARK}{_REST}")
_UNFINISHED = re.compile(rf"<(?:{MARK}{{1,8}}[/|｜\w▁]{{0,66}})?\Z")


def escape(text: str) -> str:
    """It changes no character that JSON quotes, so it may be applied to encoded JSON as well."""
    return _PLAIN.sub(f"<{MARK}", text)


def unescape(value: Any) -> Any:
    """Undo `escape` in every string of a JSON value that the model wrote."""
    if isinstance(value, str):
        return _ESCAPED.sub("<", value) if MARK in value else value
    if isinstance(value, list):
        return [unescape(item) for item in value]
    if isinstance(value, dict):
        return {unescape(key): unescape(item) for key, item in value.items()}
    return value


def whole_part(text: str) -> int:
    """How much of a stream's text can be unescaped now: all but an escaped string that has only begun."""
    unfinished = _UNFINISHED.search(text, max(len(text) - 80, 0))
    return unfinished.start() if unfinished else len(text)
