"""Looks up an answer's citations: what stands at each, and whether the model can have known that."""

import os
import re
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import takewhile
from pathlib import Path

from ossbridge.checks.answers.references import Reference, is_file_name, references_in
from ossbridge.checks.answers.values import strings_in
from ossbridge.checks.verdict import Objection, doubt
from ossbridge.errors import ToolError
from ossbridge.events import Notice, Record, Reply, Steer, TaskEnded
from ossbridge.receipt import Citation
from ossbridge.text import one_line
from ossbridge.warning import TaskWarning
from ossbridge.workspace.changes import named
from ossbridge.workspace.commands.masking import Secrets
from ossbridge.workspace.files.content import Text, lines_of, read_bytes
from ossbridge.workspace.files.notebook import seen
from ossbridge.workspace.files.paths import Roots
from ossbridge.workspace.ignore import Ignores

SECONDS = 2.0
SLACK = 3
"""A citation may be this many lines away from what it means."""
LINE_CHARACTERS = 200
NONE_CITED = TaskWarning("no_citation", "The answer cites no `path:line`, so nothing in it was checked.")
LOOK_AGAIN = "Read those places with a tool call, and answer again. Cite only lines that you saw. Quote them exactly."
_WORD = re.compile(r"\w+")


@dataclass(frozen=True)
class _CitedFile:
    path: str
    lines: Sequence[str] | None
    """None if it is not text, or too large. Nothing is then held against a citation of it."""


def cited(roots: Roots, answer: object, log: Iterable[Record]) -> tuple[list[Citation], list[Objection]]:
    """The answer is prose, or the value that a schema asked for. This blocks, and opens nothing outside the project."""
    project, shown = _CitableFiles(roots), _shown_in(log)
    citations, wrong, outside = list[Citation](), set[str](), set[str]()
    for reference in references_in(answer):
        files = next(filter(None, map(project.files, reference.readings)), None)
        if files:
            # Of several files with the cited name, the one that fits best is meant.
            faults = [(_fault(reference, file, shown), file) for file in files]
            fault, file = min(faults, key=lambda pair: bool(pair[0]))
            citations += _citations(reference, file)
            wrong.update([f"{reference} ({fault})"] if fault else [])
        elif reference.names_a_file and project.inside(reference.readings[0]):
            wrong.add(f"{reference} (no such file)")
        elif reference.names_a_file:
            outside.add(str(reference))
    objections = []
    if wrong:
        objections.append(doubt("bad_citation", f"These citations are wrong: {named(wrong)}.", LOOK_AGAIN))
    if outside:
        sentence = f"These citations lead outside the workspace and were not checked: {named(outside)}."
        objections.append(Objection(TaskWarning("outside_citation", sentence)))
    if isinstance(answer, str) and not (citations or objections):
        objections.append(Objection(NONE_CITED))
    return list(dict.fromkeys(citations)), objections


def _shown_in(log: Iterable[Record]) -> str:
    """All that the model was given or wrote to a file. The other events hold its own words, or repeat them."""
    events = (record.event for record in log if not isinstance(record.event, (Reply, Steer, Notice, TaskEnded)))
    return "\n".join(text for event in events for text in strings_in(asdict(event)))


def _citations(reference: Reference, file: _CitedFile) -> Iterable[Citation]:
    for first, _ in reference.ranges:
        if file.lines is None:
            yield Citation(file.path, first)
        elif 1 <= first <= len(file.lines):
            yield Citation(file.path, first, one_line(file.lines[first - 1], LINE_CHARACTERS))


def _fault(reference: Reference, file: _CitedFile, shown: str) -> str:
    if file.lines is None:
        return ""
    if not all(1 <= line <= len(file.lines) for both in reference.ranges for line in both):
        return f"the file ends at line {len(file.lines)}"
    reach = SLACK + reference.quote.count("\n")
    near = [line for first, last in reference.ranges for line in file.lines[max(first - 1 - SLACK, 0) : last + reach]]
    if not _is_quoted(reference.quote, near, file.lines):
        return f"`{one_line(reference.quote, 60)}` is not there"
    # A tool cuts a long line, so a piece of one is enough. A short line, such as a brace, is in every file.
    pieces = {line.strip()[start : start + 40] for line in near for start in range(0, min(len(line), 4_000), 40)} - {""}
    telling = [piece for piece in pieces if len(piece) >= 8] or pieces
    was_shown = os.path.basename(file.path) in shown and (not telling or any(piece in shown for piece in telling))
    return "" if was_shown else "never read"


def _is_quoted(quote: str, near: Sequence[str], whole: Sequence[str]) -> bool:
    """A quotation may leave things out, so its words need only stand there in their order.

    A name, such as `Table.insert()`, may be that of what the line belongs to. It need only be somewhere in the file.
    """
    if name := re.fullmatch(r"(?:\w+(?:\.|::))*(\w+)(?:\(.*\))?", quote):
        return any(name[1] in line for line in whole)
    # A block is often copied with its line numbers, and given comments.
    code = re.sub(r"(?m)^ *L?\d+[:|\t ]|(?:^|\s)(?:#|//) .*", "", quote)
    words = iter(_WORD.findall("\n".join(near)))
    return all(word in words for word in _WORD.findall(code))


class _CitableFiles:
    def __init__(self, roots: Roots) -> None:
        self._roots = roots
        self._secrets = Secrets.of(roots.root)
        self._read: dict[Path, _CitedFile] = {}

    def inside(self, path: str) -> Path | None:
        """Return the resolved path, unless it leads out of the project."""
        with suppress(ToolError):
            if not path.startswith("~") and self._roots.holds(resolved := self._roots.resolve(path)):
                return resolved
        return None

    def files(self, path: str) -> list[_CitedFile]:
        """The file at `path`, or else those whose paths end in it: models often give only a file's name."""
        if (exact := self.inside(path)) is None:
            return []
        if os.path.isfile(self._roots.on_disk(exact)):
            return [self._file(exact)]
        same_name = self._by_name.get(os.path.basename(path), ()) if is_file_name(path) else ()
        fitting = [file for file in same_name if file.endswith(f"/{path}")][:50]
        return [self._file(self._roots.from_disk(Path(file))) for file in fitting]

    def _file(self, path: Path) -> _CitedFile:
        if path not in self._read:
            name, lines = self._roots.show(path), None
            with suppress(OSError, ToolError):
                text = seen(name, Text.decode(read_bytes(self._roots.on_disk(path))))
                lines = lines_of(self._secrets.masked(text.shown))
            self._read[path] = _CitedFile(name, lines)
        return self._read[path]

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        deadline, found = time.monotonic() + SECONDS, defaultdict(list)
        for file in takewhile(lambda _: time.monotonic() < deadline, Ignores(self._roots.disk).walk()):
            found[os.path.basename(file)].append(file)
        return found
