"""Turns a patch's text into operations. It forgives what has only one meaning, and looks at no file."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from ossbridge.errors import ToolError
from ossbridge.text import one_line
from ossbridge.workspace.files.content import normalised

FORMAT = """\
The format is:
*** Begin Patch
*** Update File: path
@@ optional line above, such as a def
 unchanged line
-old line
+new line
*** Add File: path
+line
*** Delete File: path
*** End Patch"""

_MARKER = re.compile(
    r"\*\*\* ?(?:(?P<bare>begin patch|end patch|end of file)[ *]*"
    r"|(?P<name>(?:add|update|delete) file|move to|environment id):(?P<value>.*))",
    re.IGNORECASE | re.ASCII,
)
_OPENER = re.compile(r"```\w*|(?:apply_?patch *)?<<-? *['\"]?(\w+)['\"]?|apply_?patch")
_NUMBERS = re.compile(r"-(\d{1,9})(?:,\d+)? \+\d+(?:,\d+)?(?: @@.*)?")
_UNMARKED_CONTEXT = re.compile(r"\d{1,9}:|(?:\.\.\.|…)\s*$")
_NO_NEWLINE = "\\ No newline at end of file"


class HunkChange(NamedTuple):
    """Some `-` lines and the `+` lines after them. Either may be none."""

    old: range
    """Indexes into `Hunk.old`."""
    new: tuple[str, ...]


@dataclass(frozen=True)
class Hunk:
    lines: tuple[str, ...]
    """Each begins with a space, `-` or `+`."""
    anchors: tuple[str, ...] = ()
    """Lines somewhere above it, the outermost first."""
    number: int | None = None
    """Where a unified diff's header says that it starts."""
    at_end: bool = False

    @cached_property
    def old(self) -> list[str]:
        return [line[1:] for line in self.lines if line[0] != "+"]

    @cached_property
    def new(self) -> list[str]:
        return [line[1:] for line in self.lines if line[0] != "-"]

    @cached_property
    def changes(self) -> list[HunkChange]:
        changes, index = [], 0
        for run in re.finditer(r" |(-+|(?=\+))(\+*)", "".join(line[0] for line in self.lines)):
            start, index = index, index + (1 if run[0] == " " else len(run[1]))
            if run[0] != " ":
                changes.append(
                    HunkChange(range(start, index), tuple(line[1:] for line in self.lines[slice(*run.span(2))]))
                )
        return changes


@dataclass(frozen=True)
class Add:
    path: str
    content: str


@dataclass(frozen=True)
class Delete:
    path: str


@dataclass(frozen=True)
class Update:
    path: str
    hunks: tuple[Hunk, ...]
    move_to: str | None = None


Operation = Add | Delete | Update


class _Line(NamedTuple):
    number: int
    text: str
    marker: str = ""
    value: str = ""

    def refused(self, why: str) -> ToolError:
        return ToolError(f"Line {self.number} of the patch, `{one_line(self.text)}`, {why} {FORMAT}")


def parse(patch: str) -> list[Operation]:
    sections: list[list[_Line]] = []
    is_open = False
    for line in _lines(patch):
        if line.marker.endswith(("add file", "update file", "delete file")):
            sections.append([line])
            is_open = True
        elif line.marker in ("begin patch", "end patch", "environment id"):
            is_open = False
        elif is_open:
            sections[-1].append(line)
        elif line.text.strip():
            raise line.refused("is not a file's header.")
    if not sections:
        raise ToolError(f"The patch names no file. {FORMAT}")
    return [_operation(header, body) for header, *body in sections]


def _lines(patch: str) -> Iterator[_Line]:
    """The lines up to the last end marker, without a heredoc or code fence around them."""
    # A patch that was escaped twice arrives as one line.
    if "\n" not in patch.strip():
        with suppress(ValueError):
            patch = json.loads(f'"{patch.strip()}"', strict=False)
    lines = normalised(patch).rstrip().split("\n")
    first = next((index for index, line in enumerate(lines) if line.strip()), 0)
    if opener := _OPENER.fullmatch(lines[first].strip()):
        first += 1
        if len(lines) > first and lines[-1].strip() in (opener[1], "```"):
            lines.pop()
    while lines and not lines[-1].strip():
        lines.pop()
    # After the lines of a new file, the end marker often gets a `+` too.
    if len(lines) <= first or _marked(0, lines.pop().removeprefix("+")).marker != "end patch":
        raise ToolError(f"The patch does not end with `*** End Patch`, so it may have been cut short. {FORMAT}")
    lines = lines[first:]
    indent = lines[0].removesuffix(lines[0].lstrip()) if lines else ""
    if all(line.startswith(indent) for line in lines if line):
        lines = [line.removeprefix(indent) for line in lines]
    in_hunk = False
    for number, text in enumerate(lines, first + 1):
        # A file may itself be about patches: in a hunk, a marker after one space is a line of context.
        line = _Line(number, text) if in_hunk and text.startswith(" *") else _marked(number, text)
        in_hunk = line.marker == "update file" or (in_hunk and line.marker in ("", "move to"))
        yield line


def _marked(number: int, text: str) -> _Line:
    if not (found := _MARKER.fullmatch(text.strip())):
        return _Line(number, text)
    value = (found["value"] or "").removesuffix("***").strip()
    return _Line(number, text, (found["bare"] or found["name"]).lower(), value)


def _operation(header: _Line, body: list[_Line]) -> Operation:
    if not header.value:
        raise header.refused("names no path.")
    body = [line for line in body if line.text != _NO_NEWLINE]
    while body and not body[-1].text:
        body.pop()
    if header.marker == "add file":
        return Add(header.value, _content(body))
    if header.marker == "delete file":
        if stray := next((line for line in body if line.text and not line.text.startswith(("-", "@@"))), None):
            raise stray.refused("follows a Delete File, which takes no lines.")
        return Delete(header.value)
    move = body.pop(0) if body and body[0].marker == "move to" else None
    if move and not move.value:
        raise move.refused("names no path.")
    if [line.text[:3] for line in body[:3]] == ["---", "+++", "@@ "]:
        del body[:2]
    hunks = tuple(_hunks(body))
    if not move and not any(line[0] != " " for hunk in hunks for line in hunk.lines):
        raise header.refused("is followed by no line that begins with `-` or `+`.")
    return Update(header.value, hunks, move.value if move else None)


def _content(body: list[_Line]) -> str:
    if body and body[0].text.startswith("@@"):
        body = body[1:]
    if body and body[-1].marker == "end of file":
        body = body[:-1]
    if stray := next((line for line in body if line.text[:1] not in ("+", "")), None):
        raise stray.refused("must begin with `+`, like every line of a new file.")
    return "".join(line.text[1:] + "\n" for line in body)


def _hunks(body: list[_Line]) -> Iterator[Hunk]:
    headers: list[str] = []
    lines: list[str] = []
    for line in body:
        is_header, at_end = line.text.startswith("@@"), line.marker == "end of file"
        if (is_header or at_end) and any(lines):
            yield _hunk(headers, lines, at_end)
            headers, lines = [], []
        if is_header:
            headers.append(line.text[2:].removeprefix(" "))
        elif line.text[:1] in ("", " ", "-", "+") and not line.marker:
            lines.append(line.text)
        elif _UNMARKED_CONTEXT.match(line.text):
            lines.append(f" {line.text}")
        elif not at_end:
            raise line.refused("must begin with a space, `-`, `+` or `@@`.")
    if any(lines):
        yield _hunk(headers, lines, at_end=False)


def _hunk(headers: list[str], lines: list[str], at_end: bool) -> Hunk:
    """A wholly empty line is blank context, or at either end mere spacing."""
    filled = [index for index, line in enumerate(lines) if line]
    anchors, number = [], None
    for header in headers:
        if numbers := _NUMBERS.fullmatch(header.strip()):
            number = int(numbers[1])
        elif (anchor := header.removesuffix("@@").rstrip()).strip(" .…"):
            anchors.append(anchor)
    return Hunk(tuple(line or " " for line in lines[filled[0] : filled[-1] + 1]), tuple(anchors), number, at_end)
