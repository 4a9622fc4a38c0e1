"""Finds the lines of a long output that add nothing, so that they are cut even where there is room for them."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise, takewhile

from ossbridge.findings.signs import LINE_START

WHOLE_WARNINGS = 2
"""Of one kind of warning, this many keep their source and advice."""
LONGEST_TABLE = 8
"""A table of test cases with more lines than this is cut."""

_WARNING = re.compile(r"(?:\S+?(?::\d+){1,2}: )?warning(?:\[\w+\])?: (.*)")  # rustc, gcc, clang
_PLACE = re.compile(r" *--> ")
_QUOTED_SOURCE = re.compile(r" *\d* *\|| +(?:= |:::|--> )| {8}|\.\.\.$")
_PARTICULARS = re.compile(r"`[^`]*`|'[^']*'|‘[^’]*’|\d+")
_SECTION = re.compile(r"_{3,} (?:ERROR at \w+ of )?(.+) _{3,}$|={3,} ")  # pytest
_TABLE = re.compile(r"( +)@(?:pytest\.)?mark\.parametrize\(")
_NUMBER = re.compile(r"\d+")


def needless(lines: Sequence[str]) -> set[int]:
    """Their indexes."""
    starts = [line[:LINE_START] for line in lines]
    return {*_repeated_warnings(starts), *_repeated_failures(lines), *_case_tables(starts)}


def _repeated_warnings(lines: Sequence[str]) -> Iterator[int]:
    """Every warning keeps its message and its place."""
    seen: Counter[str] = Counter()
    for index, line in enumerate(lines):
        if warning := _WARNING.match(line):
            kind = _PARTICULARS.sub("", warning[1])
            seen[kind] += 1
            if seen[kind] > WHOLE_WARNINGS:
                body = takewhile(lambda other: _QUOTED_SOURCE.match(lines[other]), range(index + 1, len(lines)))
                yield from (other for other in body if not _PLACE.match(lines[other]))


def _repeated_failures(lines: Sequence[str]) -> Iterator[int]:
    """A report that is an earlier one but for the test's name and line keeps its heading and its error."""
    headings = [(index, found[1]) for index, line in enumerate(lines) if (found := _SECTION.match(line[:LINE_START]))]
    seen = set()
    for (start, name), (stop, _) in pairwise(headings):
        body = range(start + 1, stop)
        errors = {index for index in body if lines[index].startswith("E ")}
        if not name or not errors:
            continue
        report = tuple(_without_place(lines[index].replace(name, "")) for index in body)
        if report in seen:
            yield from (index for index in body if index not in errors)
        seen.add(report)


def _without_place(line: str) -> str:
    return _NUMBER.sub("", line) if ".py" in line and not line.startswith("E ") else line


def _case_tables(lines: Sequence[str]) -> Iterator[int]:
    """pytest quotes all the cases with each one that fails, and has named that one's values above."""
    start: int | None = None
    end: tuple[str, ...] = ()
    for index, line in enumerate(lines):
        if start is not None and (line.startswith(end) or line[:1] not in (" ", "")):
            if line.startswith(end) and index - start > LONGEST_TABLE:
                yield from range(start + 1, index)
            start = None
        if table := _TABLE.match(line):
            start, end = index, (f"{table[1]}@", f"{table[1]}def ", f"{table[1]}async def ")
