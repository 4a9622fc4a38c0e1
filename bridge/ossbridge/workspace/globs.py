"""Patterns as callers and models write them. They are those of `.gitignore`, with braces and with real names."""

import os
import re
from collections.abc import Iterator
from itertools import islice, product
from pathlib import Path

from ossbridge.errors import BadInput
from ossbridge.text import one_line
from ossbridge.workspace.files.spelling import stored_name

MAX_ALTERNATIVES = 200
MAX_PATTERN_CHARACTERS = 1_000

_BRACES = re.compile(r"(?<!\\)\{([^{}]*,[^{}]*)\}")
_BRACKET = re.compile(r"(?<!\\)[\[\]]")
_SPECIAL = re.compile(r"[\\*?\[\]{}!# ]")


def escaped(path: str) -> str:
    """Return a pattern that matches only this path."""
    return _SPECIAL.sub(r"\\\g<0>", path)


def ignore_lines(pattern: str, folder: Path | None = None) -> str:
    """Return the lines of an ignore file in `folder` that say what `pattern` means.

    `{a,b}` is either. A path that exists means itself, as in `app/[id]/page.tsx`. Where it does not exist yet,
    brackets are both a name and a set of characters.
    """
    if len(pattern) > MAX_PATTERN_CHARACTERS:
        raise BadInput(f"The pattern {one_line(pattern, 60)!r} is over {MAX_PATTERN_CHARACTERS:,} characters long.")
    sign = "!" if pattern.startswith("!") else ""
    globs = list(islice(_alternatives(pattern.removeprefix(sign), folder), MAX_ALTERNATIVES + 1))
    if len(globs) > MAX_ALTERNATIVES:
        raise BadInput(f"The pattern {one_line(pattern, 60)!r} has over {MAX_ALTERNATIVES} alternatives.")
    return "\n".join(sign + glob for glob in globs)


def _alternatives(glob: str, folder: Path | None) -> Iterator[str]:
    parts = glob.split("/")
    real = list(_existing(parts, folder)) if folder else []
    rest = parts[len(real) :]
    if braces := _BRACES.search(tail := "/".join(rest)):
        for choice in braces[1].split(","):
            chosen = tail[: braces.start()] + choice + tail[braces.end() :]
            yield from _alternatives("/".join([*parts[: len(real)], chosen]), folder)
    else:
        readings = (dict.fromkeys([part, _BRACKET.sub(r"\\\g<0>", part)]) for part in rest)
        yield from ("/".join([*map(escaped, real), *each]) for each in product(*readings))


def _existing(parts: list[str], folder: Path) -> Iterator[str]:
    """Yield the leading parts that exist, as they are stored. A `*` stays a wildcard even if a file has that name."""
    for part in parts:
        name = stored_name(folder, part)
        if "*" in name or not os.path.lexists(folder := folder / name):
            return
        yield name
