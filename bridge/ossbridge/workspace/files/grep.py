"""Finds lines in files.

ripgrep, where it is installed, only names the files that are worth opening. The lines always come from the one matcher
here, so the results and their order are the same without it.
"""

import codecs
import os
import re
import shutil
import subprocess
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from math import prod
from os.path import dirname
from pathlib import Path

import anyio
import anyio.from_thread
import anyio.to_thread

from ossbridge.errors import ToolError
from ossbridge.workspace.files.content import MAX_FILE_BYTES, Text, Unreadable, lines_of, read_bytes
from ossbridge.workspace.files.notebook import seen
from ossbridge.workspace.files.paths import Roots
from ossbridge.workspace.ignore import IGNORE_FILES, Ignores

SEARCH_SECONDS = 60
REGEX_SECONDS = 1
"""A pattern gets this long for each file, and as long again for each megabyte of it."""
MAX_REPEATS = 10_000
MAX_LISTING_BYTES = 32_000_000
FEW_FILES = 2000
FAIR_SHARE = 3
EXCERPT_CHARACTERS = 240

_RIPGREP_OPTIONS = (
    *("--no-config", "--files-with-matches", "--null", "--no-messages", "--no-ignore-messages"),
    *("--hidden", "--glob=!.git", "--no-require-git", "--no-ignore-global"),
    *("--crlf", "--encoding=utf-8", f"--max-filesize={MAX_FILE_BYTES}"),
)
_SPECIAL = re.compile(r"[\\.+*?()|\[\]{}^$]")
_SURELY_REGEX = re.compile(r"\\[bdswBDSW.(\[]|\.[*+]|^\^|\$$|\w\|\w|\(\?")
_PERHAPS_REGEX = re.compile(r"[\\+*?|\[{^$]")
_GREP_SPECIAL = re.compile(r"\\.|[(){}|+?]")
_NOTEBOOK = r'"cell_type"\s*:'
_NOT_UTF8 = r"\x{FFFD}"
_RECURSION = re.compile(r"\(\?(?:R|[+-]?\d|&|P[>&])")

Filter = Callable[[str], bool]
"""Whether to search the file at this path on disk."""


@dataclass(frozen=True)
class MatchedLine:
    line: int
    excerpt: str


@dataclass(frozen=True)
class Matches:
    """The matching lines of one file."""

    path: str
    hits: list[MatchedLine]
    """The first of the `count` lines that match."""
    count: int


class Query:
    """Text to find as it stands and, if there is a `pattern`, a regular expression too."""

    def __init__(self, text: str, pattern: str = "") -> None:
        self.text = text
        self.sources = [_SPECIAL.sub(r"\\\g<0>", text)]
        self._pattern = None
        # `regex` unrolls counted repeats as it compiles and recurses on the heap, and its timeout bounds neither.
        repeats = prod(int(count) or 1 for count in re.findall(r"\{\s*(\d+)", pattern))
        if pattern and repeats <= MAX_REPEATS and not _RECURSION.search(pattern):
            import regex

            with suppress(regex.error, RecursionError, OverflowError, ValueError, KeyError):
                self._pattern = regex.compile(f"{self.sources[0]}|{pattern}", regex.MULTILINE)
                self.sources.append(pattern)

    def matches(self, path: str, text: str, most: int) -> Matches:
        hits, count = [], 0
        if self._find(text) >= 0:
            for number, line in enumerate(lines_of(text), 1):
                anyio.from_thread.check_cancelled()
                if (column := self._find(line)) >= 0 and (count := count + 1) <= most:
                    hits.append(MatchedLine(number, _excerpt(line, column)))
        return Matches(path, hits, count)

    def _find(self, text: str) -> int:
        if self._pattern is None:
            return text.find(self.text)
        try:
            found = self._pattern.search(text, timeout=REGEX_SECONDS * (1 + len(text) / 10**6), concurrent=True)
        except (TimeoutError, MemoryError):
            raise ToolError("That regular expression takes too long. Search for a simpler one, or for text.") from None
        return found.start() if found else -1


async def search(
    roots: Roots, start: Path, text: str, count: int, content: str | None = None, include: Filter = bool
) -> list[Matches]:
    """Return the files that match, under the folder `start` or else in its `content`.

    It stops once they have more than `count` lines, where no file counts for more than `FAIR_SHARE`.
    """
    with anyio.move_on_after(SEARCH_SECONDS):
        queries = await anyio.to_thread.run_sync(_readings, text)
        ignores = await anyio.to_thread.run_sync(Ignores, roots.disk, roots.on_disk(start))
        # One run of ripgrep serves every reading, unless it names too many files.
        widest = await _ripgrep(roots, ignores, queries) if content is None else b""
        for query in queries:
            enough = query is queries[-1] or (widest is not None and widest.count(0) <= FEW_FILES)
            listing = widest if enough else await _ripgrep(roots, ignores, [query])
            files = _texts(ignores, listing, include) if content is None else [(str(ignores.start), content)]
            hits = await anyio.to_thread.run_sync(_first_hits, query, files, count, abandon_on_cancel=True)
            if hits:
                return hits
        return []
    raise ToolError(f"The search was stopped after {SEARCH_SECONDS} s. Search in a smaller folder.")


def _readings(text: str) -> list[Query]:
    """Return the queries to try. Plain text comes first: as a regex, `[tool.ruff]` matches nearly everything."""
    if _SURELY_REGEX.search(text):
        readings = [Query(text, text)]
    elif _PERHAPS_REGEX.search(text) and "||" not in text:
        readings = [Query(text), Query(text, text)]
    else:
        readings = [Query(text)]
    # An empty alternative would match every line.
    if "\\|" in text and all(map(str.strip, text.split("\\|"))):
        # grep's `\(` opens a group, and its `(` is text. Models also mix its `\|` into other regexes.
        patterns = dict.fromkeys((_GREP_SPECIAL.sub(_from_grep, text), text.replace("\\|", "|")))
        readings += [query for pattern in patterns if (query := Query(text, pattern)).sources[1:]]
    return readings


def _from_grep(found: re.Match[str]) -> str:
    if len(special := found[0]) == 1:
        return f"\\{special}"
    return special[1] if special[1] in "(){}|+?" else "\\b" if special[1] in "<>" else special


def _first_hits(query: Query, files: Iterable[tuple[str, str]], count: int) -> list[Matches]:
    found, shares = [], 0
    for path, text in files:
        if (matches := query.matches(path, text, count)).count:
            found.append(matches)
            if (shares := shares + min(matches.count, FAIR_SHARE)) > count and found[1:]:
                break
    return found


def _excerpt(line: str, column: int) -> str:
    start = max(0, min(column - EXCERPT_CHARACTERS // 3, len(line) - EXCERPT_CHARACTERS))
    stop = start + EXCERPT_CHARACTERS
    return f"{'…' if start else ''}{line[start:stop]}{'…' if stop < len(line) else ''}"


def _texts(ignores: Ignores, listing: bytes | None, include: Filter) -> Iterator[tuple[str, str]]:
    """Return the path and text of each file in ripgrep's `listing`, or without one of every file."""
    if listing is None:
        paths = ignores.walk()
    else:
        # With NUL for the slash, plain sorting gives the order of the walk.
        keys = sorted(name.replace("/", "\0") for name in os.fsdecode(listing).split("\0")[:-1])
        named = (str(ignores.start / key.replace("\0", "/")) for key in keys)
        paths = (path for path in named if not (ignores.ignored(path) or ignores.in_other_checkout(dirname(path))))
    for path in filter(include, paths):
        anyio.from_thread.check_cancelled()
        with suppress(OSError, Unreadable):
            # ripgrep takes a NUL for a sign of a binary file, except in UTF-16 that says what it is.
            if b"\0" not in (data := read_bytes(path)) or _is_marked_utf16(data):
                yield path, seen(path, Text.decode(data)).shown


def _is_marked_utf16(data: bytes) -> bool:
    return data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) and not data.startswith(codecs.BOM_UTF32_LE)


async def _ripgrep(roots: Roots, ignores: Ignores, queries: list[Query]) -> bytes | None:
    """Return the files that ripgrep names, or None if there is no ripgrep or it does not take the queries."""
    program = shutil.which("rg")
    # It runs outside the sandbox, so it must not be one that a command could have planted, say in `.venv/bin`.
    if not program or any(
        roots.holds(roots.from_disk(Path(form(program)))) for form in (os.path.abspath, os.path.realpath)
    ):
        return None
    # ripgrep sees neither a notebook's source nor the characters of other encodings, so it names all such files.
    sources = {_NOTEBOOK, *(source for query in queries for source in query.sources)}
    if any(query.sources[1:] or not query.text.isascii() for query in queries):
        sources.add(_NOT_UTF8)
    argv = [os.path.abspath(program), *_RIPGREP_OPTIONS, *(f"--regexp={source}" for source in sources)]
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
