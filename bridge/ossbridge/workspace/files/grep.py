"""Finds lines in files.

ripgrep, where it is installed, only names the files that are worth opening. The lines always come from the one matcher
here, so the results and their order are the same without it.
"""

import os
import re
import shutil
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from math import prod
from pathlib import Path

import anyio
import anyio.from_thread
import anyio.to_thread

from ossbridge.errors import ToolError
from ossbridge.workspace.files.content import MAX_FILE_BYTES, Text, Unreadable, lines_of, read_bytes
from ossbridge.workspace.files.paths import Roots
from ossbridge.workspace.ignore import IGNORE_FILES, Ignores

SEARCH_SECONDS = 60
REGEX_SECONDS = 1
"""For each file, and as much again for each megabyte of it."""
MAX_REPEATS = 10_000
MAX_LISTING_BYTES = 32_000_000
FEW_FILES = 2000
EXCERPT_CHARACTERS = 240

_RIPGREP_OPTIONS = (
    *("--no-config", "--files-with-matches", "--null", "--no-messages", "--no-ignore-messages"),
    *("--hidden", "--glob=!.git", "--no-require-git", "--no-ignore-global"),
    *("--crlf", "--encoding=utf-8", f"--max-filesize={MAX_FILE_BYTES}"),
)
_SPECIAL = re.compile(r"[\\.+*?()|\[\]{}^$]")
_SURELY_REGEX = re.compile(r"\\[bdswBDSW.(\[]|\.[*+]|^\^|\$$|\w\|\w|\(\?")
_PERHAPS_REGEX = re.compile(r"[\\+*?|\[{^$]")
_RECURSION = re.compile(r"\(\?(?:R|[+-]?\d|&|P[>&])")


@dataclass(frozen=True)
class Hit:
    path: str
    line: int
    excerpt: str


class Query:
    """Text to find as it stands and, if `as_regex`, as a regular expression too."""

    def __init__(self, text: str, *, as_regex: bool = False) -> None:
        self.text = text
        self.sources = [_SPECIAL.sub(r"\\\g<0>", text)]
        self._pattern = None
        # `regex` unrolls counted repeats as it compiles and recurses on the heap, and its timeout bounds neither.
        repeats = prod(int(count) or 1 for count in re.findall(r"\{\s*(\d+)", text))
        if as_regex and repeats <= MAX_REPEATS and not _RECURSION.search(text):
            import regex

            with suppress(regex.error, RecursionError, OverflowError, ValueError, KeyError):
                self._pattern = regex.compile(f"{self.sources[0]}|{text}", regex.MULTILINE)
                self.sources.append(text)

    def hits(self, path: str, text: str) -> Iterator[Hit]:
        if self._find(text) >= 0:
            for number, line in enumerate(lines_of(text), 1):
                anyio.from_thread.check_cancelled()
                if (column := self._find(line)) >= 0:
                    yield Hit(path, number, _excerpt(line, column))

    def _find(self, text: str) -> int:
        if self._pattern is None:
            return text.find(self.text)
        try:
            found = self._pattern.search(text, timeout=REGEX_SECONDS * (1 + len(text) / 10**6), concurrent=True)
        except (TimeoutError, MemoryError):
            raise ToolError("That regular expression takes too long. Search for a simpler one, or for text.") from None
        return found.start() if found else -1


async def search(roots: Roots, start: Path, text: str, count: int, content: str | None = None) -> list[Hit]:
    """The first `count` lines that match, under the folder `start` or else in its `content`."""
    with anyio.move_on_after(SEARCH_SECONDS):
        queries = await anyio.to_thread.run_sync(_readings, text)
        ignores = await anyio.to_thread.run_sync(Ignores, roots.disk, roots.on_disk(start))
        # The last reading takes in the first, so one run of ripgrep serves both, unless it names too many files.
        widest = await _ripgrep(roots, ignores, queries[-1]) if content is None else b""
        for query in queries:
            enough = query is queries[-1] or (widest is not None and widest.count(0) <= FEW_FILES)
            listing = widest if enough else await _ripgrep(roots, ignores, query)
            files = _texts(ignores, listing) if content is None else [(str(ignores.start), content)]
            if hits := await anyio.to_thread.run_sync(_first_hits, query, files, count, abandon_on_cancel=True):
                return hits
        return []
    raise ToolError(f"The search was stopped after {SEARCH_SECONDS} s. Search in a smaller folder.")


def _readings(text: str) -> list[Query]:
    """Code such as `[tool.ruff]` is a regex too, and one that matches nearly everything, so text comes first."""
    if _SURELY_REGEX.search(text):
        return [Query(text, as_regex=True)]
    if _PERHAPS_REGEX.search(text) and "||" not in text:
        return [Query(text), Query(text, as_regex=True)]
    return [Query(text)]


def _first_hits(query: Query, files: Iterable[tuple[str, str]], count: int) -> list[Hit]:
    return list(islice((hit for path, text in files for hit in query.hits(path, text)), count))


def _excerpt(line: str, column: int) -> str:
    start = max(0, min(column - EXCERPT_CHARACTERS // 3, len(line) - EXCERPT_CHARACTERS))
    stop = start + EXCERPT_CHARACTERS
    return f"{'…' if start else ''}{line[start:stop]}{'…' if stop < len(line) else ''}"


def _texts(ignores: Ignores, listing: bytes | None) -> Iterator[tuple[str, str]]:
    """The path and text of each file in ripgrep's `listing`, or without one of every file."""
    if listing is None:
        paths = ignores.walk()
    else:
        # With NUL for the slash, plain sorting gives the order of the walk.
        keys = sorted(name.replace("/", "\0") for name in os.fsdecode(listing).split("\0")[:-1])
        paths = (path for key in keys if not ignores.ignored(path := str(ignores.start / key.replace("\0", "/"))))
    for path in paths:
        anyio.from_thread.check_cancelled()
        with suppress(OSError, Unreadable):
            yield path, Text.decode(read_bytes(path)).shown


async def _ripgrep(roots: Roots, ignores: Ignores, query: Query) -> bytes | None:
    """None if there is no ripgrep, or it does not take this query."""
    program = shutil.which("rg")
    # It runs outside the sandbox, so it must not be one that a command could have planted, say in `.venv/bin`.
    if not program or any(
        roots.holds(roots.from_disk(Path(form(program)))) for form in (os.path.abspath, os.path.realpath)
    ):
        return None
    argv = [os.path.abspath(program), *_RIPGREP_OPTIONS, *(f"--regexp={source}" for source in query.sources)]
    # ripgrep would climb past the top, perhaps to a `*` in the home folder. Too many names do no harm; too few would.
    if any(os.path.lexists(folder / name) for folder in ignores.top.parents for name in IGNORE_FILES):
        argv.append("--no-ignore-parent")
    listing = bytearray()
    try:
        process = await anyio.open_process([*argv, "."], stdin=subprocess.DEVNULL, cwd=ignores.start, env={})
    except OSError:
        return None
    async with process:
        assert process.stdout and process.stderr
        async for chunk in process.stdout:
            listing += chunk
            if len(listing) > MAX_LISTING_BYTES:
                return None
        # A file that cannot be read also makes it exit with 2, but in silence.
        complained = any([chunk async for chunk in process.stderr])
        return None if complained or await process.wait() not in (0, 1, 2) else bytes(listing)
