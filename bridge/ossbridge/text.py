"""Small operations on text that every layer needs."""

import dataclasses
import re
from collections.abc import Mapping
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
    return cast(T, _scrub(value))


def _scrub(value: Any) -> Any:
    if isinstance(value, str):
        clean = value if value.isascii() else _SURROGATE.sub("\ufffd", value)
        return TaskWarning(value.kind, clean) if isinstance(value, TaskWarning) else clean
    if value is None or isinstance(value, (int, float)):
        return value
    if isinstance(value, (list, tuple)):
        return type(value)(map(_scrub, value))
    if isinstance(value, Mapping):
        return {_scrub(key): _scrub(item) for key, item in value.items()}
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return type(value)(**{field.name: _scrub(getattr(value, field.name)) for field in dataclasses.fields(value)})
    return value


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
    """The last `limit` characters, marked if any were dropped."""
    return text if len(text) <= limit else f"[... {len(text) - limit:,} characters cut ...]\n{text[-limit:]}"


def one_line(text: str, limit: int = 100) -> str:
    """`text` on one line of at most `limit` characters."""
    line = " ".join(text[: limit * 8].split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def fenced(title: str, text: str, language: str = "") -> str:
    """`text` as a block of code below its title. Nothing in it can close the fence."""
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{one_line(title, 300)}\n{fence}{language}\n{text}\n{fence}"
