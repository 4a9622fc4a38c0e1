"""Takes our own unified diff apart: into files, and each file into runs of changed lines."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass

CONTEXT = 2
_FILE = re.compile(r"^(?=diff --git )", re.MULTILINE)
_HUNK = re.compile(r"^@@ -\S+ \+(\d+).*\n", re.MULTILINE)


@dataclass(frozen=True)
class ChangedLines:
    """Changed lines with no unchanged one between them. Each keeps its mark."""

    line: int
    lines: tuple[str, ...]
    above: tuple[str, ...]
    below: tuple[str, ...]

    def side(self, mark: str) -> tuple[str, ...]:
        return tuple(line[1:] for line in self.lines if line[0] == mark)


@dataclass(frozen=True)
class DiffSection:
    path: str
    text: str

    @property
    def head(self) -> str:
        """The lines about the file as a whole."""
        return self.text.partition("\n@@ ")[0].partition("\n")[2]

    def runs(self) -> Iterator[ChangedLines]:
        pieces = _HUNK.split(self.text)
        for start, body in zip(pieces[1::2], pieces[2::2], strict=True):
            # Only a newline ends a line: a form feed or a carriage return is part of it.
            lines, number, at = body.removesuffix("\n").split("\n"), max(int(start), 1), 0
            while at < len(lines):
                end = at
                while end < len(lines) and lines[end].startswith(("-", "+", "\\")):
                    end += 1
                if end > at:
                    above, below = lines[max(at - CONTEXT, 0) : at], lines[end : end + CONTEXT]
                    yield ChangedLines(number, tuple(lines[at:end]), tuple(above), tuple(below))
                number += sum(line[0] == "+" for line in lines[at:end]) + 1
                at = end + 1


def files_of(diff: str) -> list[DiffSection]:
    return [DiffSection(_path(text), text) for text in _FILE.split(diff) if text.startswith("diff --git ")]


def _path(text: str) -> str:
    """Both names in the first line are the same, since a rename is a deletion and an addition."""
    names = text[len("diff --git ") : text.find("\n")]
    name = names[len(names) // 2 + 1 :]
    if name.startswith('"'):
        name = codecs.decode(name[1:-1], "unicode_escape").encode("latin-1").decode(errors="replace")
    return name[2:]
