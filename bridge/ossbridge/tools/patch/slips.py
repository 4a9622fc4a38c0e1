"""Mends a hunk whose old lines are not in the file: takes out our line numbers, and undoes doubled escapes."""

import re
from dataclasses import replace

from ossbridge.errors import ToolError
from ossbridge.tools.patch.lines import Lines
from ossbridge.tools.patch.parser import Hunk
from ossbridge.workspace.files.spelling import folded

_NUMBER = re.compile(r"([ +-]) ?(\d{1,9}):(.*)", re.DOTALL)
_DOUBLED = re.compile(r'\\([\\"])')
_ESCAPE = re.compile(r'\\.?|"')


def mended(file: Lines, hunk: Hunk) -> Hunk:
    known = set(file.folded)
    return _unescaped(_unnumbered(hunk, known), known)


def _unnumbered(hunk: Hunk, known: set[str]) -> Hunk:
    found = [None if line[0] != "+" and folded(line[1:]) in known else _NUMBER.fullmatch(line) for line in hunk.lines]
    old = [each for line, each in zip(hunk.lines, found, strict=True) if line[0] != "+"]
    if not (numbers := [(index, int(each[2])) for index, each in enumerate(old) if each]):
        return hunk
    # A new line may begin with a number of its own, but hardly with one of these.
    plausible = range(numbers[0][1] - len(hunk.lines), numbers[-1][1] + len(hunk.lines) + 1)
    lines = (
        each[1] + each[3] if each and int(each[2]) in plausible else line
        for line, each in zip(hunk.lines, found, strict=True)
    )
    return replace(hunk, lines=tuple(lines), number=numbers[0][1] - numbers[0][0])


def _unescaped(hunk: Hunk, known: set[str]) -> Hunk:
    """The file shows which old lines are doubled. The new lines must show it themselves."""
    old = (line for line in hunk.lines if line[0] != "+")
    doubled = {line for line in old if folded(line[1:]) not in known and folded(_single(line[1:])) in known}
    if not doubled:
        return hunk
    added = [line for line in hunk.lines if line[0] == "+"]
    theirs, ours = (set(_ESCAPE.findall("\n".join(lines))) for lines in (doubled, added))
    quote = '\\"' if '\\"' in theirs or ('"' not in theirs and '"' not in ours) else '"'
    if ours - {'"'} and ours <= {"\\\\", quote}:
        if '\\"' not in ours and not any(line[0] == "-" for line in doubled):
            raise ToolError("has doubled escapes in its context, and perhaps in its new lines. Write them once.")
        doubled.update(added)
    return replace(hunk, lines=tuple(_single(line) if line in doubled else line for line in hunk.lines))


def _single(line: str) -> str:
    return _DOUBLED.sub(r"\1", line)
