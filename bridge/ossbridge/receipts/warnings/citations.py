"""Checks that the `path:line` citations in an answer point at something."""

import os
import re
import stat
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, takewhile
from pathlib import Path

from ossbridge.errors import ToolError
from ossbridge.warning import TaskWarning
from ossbridge.workspace.changes import named
from ossbridge.workspace.files.paths import Roots
from ossbridge.workspace.ignore import Ignores

MAX_CITATIONS = 1_000
MAX_COUNTED_BYTES = 64 << 20
SECONDS = 2.0
NONE_CITED = TaskWarning("no_citation", "The answer cites no `path:line`, so nothing in it was checked.")

# GPT-OSS writes non-breaking hyphens and narrow spaces, in file names too, and escapes underscores for Markdown.
_PLAIN = str.maketrans({"\u2010": "-", "\u2011": "-", "\u202f": " ", "\xa0": " ", "\u200b": None})
_URL = re.compile(r"\b(?!file:)[a-z]{2,10}://\S+")
_RANGE = r"L?\d{1,9}(?: ?[-–—] ?L?\d{1,9})?"
_PLACE = re.compile(
    rf"[`*]{{0,3}}(?::|†|#(?=L)|,? \(?(?i:lines?) )(?P<lines>{_RANGE}(?:,{_RANGE})*)(?!\w|\.\d)",
)
_PATH = re.compile(r"[\w./@+~$()\[\]-]+$")
_FILE_NAME = re.compile(r"\.[A-Za-z]\w{0,9}$|(?:^|/)(?:[A-Z][a-z]+file|justfile|LICENSE|README)$")
_HOST = re.compile(r"^[\w.@-]+\.(?:com|org|net|io|dev|ai|local|internal|lan|edu|gov|svc)$")
_OPENERS = "`\"'【"


@dataclass(frozen=True)
class _Citation:
    readings: tuple[str, ...]
    """What the path may be, the likeliest first: prose does not show where one begins."""
    lines: str

    @property
    def numbers(self) -> list[int]:
        return [int(number) for number in re.findall(r"\d+", self.lines)]


def citation_doubts(roots: Roots, answer: str) -> list[TaskWarning]:
    """Blocks. Nothing outside the workspace is opened."""
    workspace, wrong, outside, cited = _Workspace(roots), set(), set(), False
    for citation in dict.fromkeys(_citations(answer)):
        path = citation.readings[0]
        found = next(filter(None, map(workspace.files, citation.readings)), None)
        if not found and (not _FILE_NAME.search(path) or _HOST.match(path)):
            continue
        cited, shown = True, f"{path}:{citation.lines}"
        if found:
            length = max(map(workspace.length, found))
            if min(citation.numbers) < 1 or max(citation.numbers) > length:
                wrong.add(f"{shown} (the file ends at line {length})")
        elif workspace.inside(path) is None:
            outside.add(shown)
        else:
            wrong.add(f"{shown} (no such file)")
    warnings = [] if cited else [NONE_CITED]
    if wrong:
        warnings.append(TaskWarning("bad_citation", f"These citations do not exist: {named(wrong)}."))
    if outside:
        sentence = f"These citations lead outside the workspace and were not checked: {named(outside)}."
        warnings.append(TaskWarning("outside_citation", sentence))
    return warnings


def _citations(answer: str) -> Iterator[_Citation]:
    text = _URL.sub(" ", answer.translate(_PLAIN).replace("\\_", "_")).replace("file://", "")
    for place in islice(_PLACE.finditer(text), MAX_CITATIONS):
        before = text[max(place.start() - 300, 0) : place.start()].rpartition("\n")[2]
        if not (word := _PATH.search(before.rpartition(" ")[2])):
            continue
        bare = word[0].rpartition("](")[2]
        words = before[max(map(before.rfind, _OPENERS)) + 1 :].split(" ")
        with_spaces = (" ".join(words[-count:]) for count in range(2, min(len(words), 5) + 1))
        readings = (bare.lstrip("(["), bare, bare.rpartition("(")[2], *with_spaces)
        yield _Citation(tuple(filter(None, dict.fromkeys(readings))) or (word[0],), place["lines"].replace("L", ""))


class _Workspace:
    def __init__(self, roots: Roots) -> None:
        self._roots = roots
        self._lengths: dict[Path, int] = {}

    def inside(self, path: str) -> Path | None:
        """Where it is on disk."""
        with suppress(ToolError):
            if not path.startswith("~") and self._roots.holds(resolved := self._roots.resolve(path)):
                return self._roots.on_disk(resolved)
        return None

    def files(self, path: str) -> list[Path]:
        """The file at `path`, or else those whose paths end in it: models often give only a file's name."""
        if (exact := self.inside(path)) is None:
            return []
        if os.path.isfile(exact):
            return [exact]
        if not _FILE_NAME.search(path):
            return []
        return [Path(file) for file in self._by_name.get(os.path.basename(path), ()) if file.endswith(f"/{path}")][:50]

    def length(self, file: Path) -> int:
        """In lines. A file that is too large to count, or cannot be read, is taken to be long enough."""
        if file not in self._lengths:
            try:
                status = file.lstat()
                data = (
                    file.read_bytes() if stat.S_ISREG(status.st_mode) and status.st_size <= MAX_COUNTED_BYTES else None
                )
            except OSError:
                data = None
            self._lengths[file] = 10**9 if data is None else _count_lines(data)
        return self._lengths[file]

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        deadline, found = time.monotonic() + SECONDS, dict[str, list[str]]()
        for file in takewhile(lambda _: time.monotonic() < deadline, Ignores(self._roots.disk).walk()):
            found.setdefault(os.path.basename(file), []).append(file)
        return found


def _count_lines(data: bytes) -> int:
    return (data.count(b"\n") or data.count(b"\r")) + (bool(data) and not data.endswith((b"\n", b"\r")))
