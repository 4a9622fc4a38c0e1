"""Reads JSON as models write it. It forgives what surrounds a whole value, and never completes one that is cut off."""

import ast
import json
import re
import warnings
from typing import Any

MAX_NESTING = 64

_FENCE = re.compile(r"```\w*\n(.*)\n```", re.DOTALL)
_STRAY_END = re.compile(r"[\s\]})\"'`;,]*(<\|\w+\|>\s*)*")
# After a string, GPT-OSS may close the array that it was trained to write there: `"]}`.
_ARRAY_END = re.compile(r'"\s*\]\s*(?=\}$|,\s*"\w+"\s*:\s*[\w"./]+\s*\}$)')
_TOKEN = re.compile(r""""(?:[^"\\]|\\.)*+"?|'(?:[^'\\]|\\.)*+'?|\b(?:True|False|None)\b|[{}]""", re.DOTALL)
_DECODER = json.JSONDecoder(strict=False, parse_constant=str)


def json_object(text: str) -> dict[str, Any] | None:
    """The whole JSON object that `text` is, through a fence, a second encoding or a stray closing bracket."""
    value = json_value(text)
    if isinstance(value, str):
        value = json_value(value)
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    return value if isinstance(value, dict) else None


def json_value(text: str) -> Any:
    """None if `text` is not one value that can be stored and sent back."""
    text = text.strip()
    if fenced := _FENCE.fullmatch(text):
        text = fenced[1]
    for candidate in (text, _ARRAY_END.sub('"', text)):
        if (found := leading_json(candidate, 0)) and _STRAY_END.fullmatch(candidate, found[1]):
            return found[0]
    return None


def leading_json(text: str, start: int) -> tuple[Any, int] | None:
    """The value that begins at `start`, or after blanks there, and where it ends."""
    try:
        value, end = _decoded(text, len(text) - len(text[start:].lstrip()))
        json.dumps(value, allow_nan=False)
    except (ValueError, SyntaxError, RecursionError):
        return None
    return (value, end) if _depth(value) <= MAX_NESTING else None


def _decoded(text: str, start: int) -> tuple[Any, int]:
    try:
        return _DECODER.raw_decode(text, start)
    except json.JSONDecodeError as error:
        if text.startswith("{", start) and text.startswith(("'", "True", "False", "None"), error.pos):
            return _python_object(text, start)
        raise


def _python_object(text: str, start: int) -> tuple[Any, int]:
    """JSON but for single quotes, `True`, `False` and `None`. A model copies those if its template shows tools so."""

    def respelt(token: re.Match[str]) -> str:
        return token[0] if token[0][0] in '"{}' else json.dumps(ast.literal_eval(token[0]))

    depth = 0
    for token in _TOKEN.finditer(text, start):
        if not 0 < (depth := depth + (token[0] == "{") - (token[0] == "}")) <= MAX_NESTING:
            with warnings.catch_warnings(action="ignore"):
                return _DECODER.decode(_TOKEN.sub(respelt, text[start : token.end()])), token.end()
    raise ValueError("it is cut off")


def _depth(value: Any) -> int:
    depth, level = 0, [value]
    while level := [item for item in level if isinstance(item, (dict, list))]:
        depth += 1
        level = [child for item in level for child in (item.values() if isinstance(item, dict) else item)]
    return depth
