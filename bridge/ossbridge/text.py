"""Small operations on text that every layer needs."""

import dataclasses
import json
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar, cast

from ossbridge.warning import TaskWarning

T = TypeVar("T")

_SURROGATE = re.compile("[\ud800-\udfff]")
_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*+[ -/]*+[@-~]|\][^\x07\x1b\n]*+(?:\x07|\x1b\\)|[ -/]*+[0-~])")
_TO_LINE_START = re.compile(r"\x1b\[[01]?G")


def scrub(value: T) -> T:
    """Replace lone surrogates anywhere in `value` with U+FFFD.

    They stand for bytes that are not UTF-8, in file names and contents, and no protocol can carry them.
    Call it where text is stored, sent or received, and not on the way there.
    """
    return with_strings(value, lambda text: text if text.isascii() else _SURROGATE.sub("\ufffd", text))


def with_strings(value: T, change: Callable[[str], str]) -> T:
    """Return `value` with `change` applied to every string in it, through lists, mappings and dataclasses."""

    def visit(part: Any) -> Any:
        if isinstance(part, str):
            return TaskWarning(part.kind, change(part)) if isinstance(part, TaskWarning) else change(part)
        if part is None or isinstance(part, (int, float)):
            return part
        if isinstance(part, (list, tuple)):
            return type(part)(map(visit, part))
        if isinstance(part, Mapping):
            return {visit(key): visit(item) for key, item in part.items()}
        if dataclasses.is_dataclass(part) and not isinstance(part, type):
            return type(part)(**{field.name: visit(getattr(part, field.name)) for field in dataclasses.fields(part)})
        return part

    return cast(T, visit(value))


def without_escapes(output: str) -> str:
    """Return the output as a terminal would leave it, with no colours and no lines that were written over."""
    if "\x1b" in output:
        output = _ESCAPE.sub("", _TO_LINE_START.sub("\r", output))
    if "\r" in output:
        output = "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in output.split("\n"))
    return output


def clip(text: str, limit: int, hint: str = "") -> str:
    """Cut the middle out of `text` so that about `limit` characters remain. `hint` says how to get the rest."""
    if len(text) <= limit:
        return text
    half = limit // 2
    note = f"[... {len(text) - 2 * half:,} characters cut{'; ' + hint if hint else ''} ...]"
    return f"{text[:half]}\n{note}\n{text[len(text) - half :]}"


def tail(text: str, limit: int) -> str:
    """Return the last `limit` characters, with a mark if any were dropped."""
    return text if len(text) <= limit else f"[... {len(text) - limit:,} characters cut ...]\n{text[-limit:]}"


def one_line(text: str, limit: int = 100) -> str:
    """Return `text` on one line of at most `limit` characters."""
    line = " ".join(text[: limit * 8].split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def first_few(names: Sequence[str], most: int = 8) -> str:
    """Join the first names for a sentence, and count the rest."""
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def code_block(text: str, language: str = "") -> str:
    """Return `text` as a Markdown block of code, whose fence nothing in it can close."""
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}{language}\n{text}\n{fence}"


def fenced(title: str, text: str, language: str = "") -> str:
    """Return `text` as a block of code below its title."""
    return f"{one_line(title, 300)}\n{code_block(text, language)}"


def json_or_text(text: str) -> Any:
    """Return the JSON value that `text` holds, or else `text` itself."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text
