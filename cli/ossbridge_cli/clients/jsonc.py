"""Sets one value in JSON with comments and trailing commas, and leaves every other character as it is."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

_STRING = r'"(?:[^"\\]|\\.)*+"'
_COMMENTS = re.compile(rf"({_STRING})|//[^\r\n]*|/\*.*?\*/", re.DOTALL)
_TRAILING_COMMAS = re.compile(rf"({_STRING})|,(?=\s*[\]}}])", re.DOTALL)
_PUNCTUATION = re.compile(r"[\s:,]*")


@dataclass(frozen=True)
class _MemberSpan:
    key_start: int
    start: int
    end: int


def loads(text: str) -> Any:
    """A file that holds only comments, or nothing, is an empty object."""
    plain = _plain(text)
    return json.loads(plain) if plain.strip() else {}


def put(text: str, path: Sequence[str], value: Any) -> str:
    """Every part of `path` that exists, but the last, must be an object."""
    newline = "\r\n" if "\r\n" in text else "\n"
    if not _plain(text).strip():
        text += f"{newline if text and text[-1] != chr(10) else ''}{{}}{newline}"
    plain = _plain(text)
    indent = found[1] if (found := re.search(r'^([ \t]+)"', plain, re.MULTILINE)) else "  "

    def written(value: Any, margin: str) -> str:
        return json.dumps(value, indent=indent, ensure_ascii=False).replace("\n", newline + margin)

    start, (key, *rest) = plain.index("{"), path
    while key in (members := _members(plain, start)):
        member = members[key]
        if not rest:
            return text[: member.start] + written(value, _margin(text, member.key_start)) + text[member.end :]
        start, (key, *rest) = member.start, rest
    for name in reversed(rest):
        value = {name: value}
    # It goes first, where it needs no comma after someone else's value; a comment on the brace's line stays there.
    margin = _margin(text, start)
    blank = re.compile(r"[ \t]*(?=\r?\n)").match(plain, start + 1)
    at = blank.end() if blank and "/*" not in text[start : blank.end()] else start + 1
    added = f"{newline}{margin}{indent}{json.dumps(key)}: {written(value, margin + indent)}{',' if members else ''}"
    if text[at] == "}":
        added += newline + margin
    return text[:at] + added + text[at:]


def _plain(text: str) -> str:
    """Strict JSON in which everything has the position that it has in `text`."""
    for pattern in (_COMMENTS, _TRAILING_COMMAS):
        text = pattern.sub(lambda found: found[1] or re.sub(r"[^\r\n]", " ", found[0]), text)
    return text


def _members(plain: str, start: int) -> dict[str, _MemberSpan]:
    """Of the object that opens at `start`. Of two equal keys the last counts, as it does for the file's reader."""

    def skip(position: int) -> int:
        found = _PUNCTUATION.match(plain, position)
        return found.end() if found else position

    members, decoder, position = {}, json.JSONDecoder(), skip(start + 1)
    while plain[position] != "}":
        key, key_end = decoder.raw_decode(plain, position)
        _, end = decoder.raw_decode(plain, value_start := skip(key_end))
        members[key] = _MemberSpan(position, value_start, end)
        position = skip(end)
    return members


def _margin(text: str, position: int) -> str:
    line = text[text.rfind("\n", 0, position) + 1 : position]
    return line[: len(line) - len(line.lstrip(" \t"))]
