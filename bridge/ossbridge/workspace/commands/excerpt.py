"""Chooses the lines of a long output that tell what happened: the summary, failures and errors, then both ends."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, groupby, islice, zip_longest

from ossbridge.findings.repeats import needless
from ossbridge.findings.signs import HEADING, PASSED, Sign, sign_of
from ossbridge.text import without_escapes

_BAR = re.compile(r"[━█▉▊▋▌▍▎▏░▒▓╸╺]{5}|\[[=#]{3,}+[> .-]*+\]|\|#{3}|#{10}")
_PROGRESS = re.compile(r"\bETA\b|\beta \d|(?:B|it)/s\b|s/it\b")
_GAP = re.compile(r"\[\.\.\. lines? (\d{1,12})(?:-(\d{1,12}))? cut(?:, like the one above)? \.\.\.\]")
_CUT_WITHIN = re.compile(r"\[\.\.\. ([\d,]{1,15}) characters cut \.\.\.\]")
_NUMBER = re.compile(r"\b[0-9a-f]{7,}\b|\d+")
_WORKING = re.compile(r"\s*(Compiling|Checking|Download(?:ing|ed)|Collecting|Requirement already|go: downloading) ")
_ATTACHED = re.compile(
    r"\s|$|[-+>E] |\d+ *\||Caused by|During handling|The above exception|goroutine \d|[\w./*()]+\(.*\)$"
)

GAP_CHARACTERS = 36
"""What is set aside for a line that stands for those that were cut."""
SHORTEST_RUN = 5
"""Fewer like lines than this are not folded."""
FIRST_FAILURES = 10
"""This many lines of failure share the room evenly. The later ones get what is left."""
PASSAGE_LINES = 60
LOOSE_LINES = 3
"""A passage goes on through a stack or quoted source, and through this many other lines on each side."""


@dataclass(frozen=True, slots=True)
class _Row:
    """A line, or a note that stands for the lines from `first` to `last`."""

    first: int
    last: int
    text: str
    sign: Sign | None = None
    is_gap: bool = False


def plain(output: str) -> str:
    """Return the output as a terminal would leave it, without colours and progress bars."""
    output = without_escapes(output)
    if any(word in output for word in ("/s", "s/it", "ETA", "eta ")) and _BAR.search(output):
        output = "\n".join(line for line in output.split("\n") if not (_BAR.search(line) and _PROGRESS.search(line)))
    return output


def gap(first: int, last: int, *, alike: bool = False) -> str:
    """Return the line that stands for these lines of the whole output."""
    lines = f"line {first}" if first == last else f"lines {first}-{last}"
    return f"[... {lines} cut{', like the one above' if alike else ''} ...]"


def cut_within(characters: int) -> str:
    return f"[... {characters:,} characters cut ...]"


def telling_part(output: str, limit: int) -> str:
    """Return at most `limit` characters of `output`, in whole lines where they fit. What fits is only made `plain`.

    Each cut names its lines in the whole output, also when an excerpt is cut again.
    """
    output = plain(output)
    if len(output) <= limit:
        return output
    lines = output.removesuffix("\n").split("\n")
    numbered = _numbered(lines, width=max(limit // 6, limit * 3 // 4 // len(lines), 2 * GAP_CHARACTERS))
    rows = list(_folded(_without(numbered, needless(lines))))
    choice = _Choice(rows, limit)
    for wanted, share in _by_worth(rows):
        choice.take(wanted, round(limit * share))
    return (choice.text() + ("\n" if output.endswith("\n") else ""))[:limit]


def _numbered(lines: Iterable[str], width: int) -> Iterator[_Row]:
    number = 1
    for line in lines:
        if (earlier := _GAP.fullmatch(line)) and int(earlier[1]) == number:
            row = _Row(number, int(earlier[2] or number), line, is_gap=True)
        else:
            row = _Row(number, number, _narrowed(line, width), sign_of(line))
        number = row.last + 1
        yield row


def _narrowed(line: str, width: int) -> str:
    if len(line) <= width:
        return line
    half = (width - GAP_CHARACTERS) // 2
    start, stop, missing = half, len(line) - half, 0
    for earlier in _CUT_WITHIN.finditer(line):
        start, stop = min(start, earlier.start()), max(stop, earlier.end())
        missing += int("0" + earlier[1].replace(",", "")) - len(earlier[0])
    return line[:start] + cut_within(stop - start + missing) + line[stop:]


def _without(rows: Iterable[_Row], indexes: set[int]) -> Iterator[_Row]:
    for cut, group in groupby(enumerate(rows), lambda each: each[0] in indexes and each[1].sign in (None, "error")):
        run = [row for _, row in group]
        if cut and sum(len(row.text) for row in run) > GAP_CHARACTERS:
            run = [_Row(run[0].first, run[-1].last, gap(run[0].first, run[-1].last), is_gap=True)]
        yield from run


def _shape(row: _Row) -> object:
    """Return a key that is equal for lines which differ only in their numbers, or in the name of what passed."""
    if row.is_gap or row.sign == "summary":
        return row.first
    if row.sign is None and PASSED.search(row.text):
        return PASSED
    working = _WORKING.match(row.text)
    return working[1] if working else _NUMBER.sub("0", row.text)


def _folded(rows: Iterable[_Row]) -> Iterator[_Row]:
    """Keep only the first two and the last of each run of like lines."""
    for _, group in groupby(rows, _shape):
        run = list(group)
        if len(run) >= SHORTEST_RUN:
            first, last = run[2].first, run[-2].last
            run[2:-1] = [_Row(first, last, gap(first, last, alike=True), is_gap=True)]
        yield from run


def _by_worth(rows: Sequence[_Row]) -> Iterator[tuple[Iterable[int], float]]:
    """Yield groups of rows, the most wanted first, each with the share of the limit that it may take."""
    forwards = range(len(rows))
    summaries, failures, errors = (
        [index for index in forwards if rows[index].sign == sign] for sign in ("summary", "failure", "error")
    )
    failures, errors = _unlike_first(rows, failures), _unlike_first(rows, errors)
    yield reversed(summaries), 0.3
    yield islice(reversed(forwards), 3), 0.2
    for first in (failures or errors)[:1]:
        yield _passage(rows, first), 0.4
    yield failures, 0.2
    yield forwards[:3], 0.1
    yield errors, 0.1
    yield reversed(summaries), 0.2
    for length in (8, 24):
        yield chain.from_iterable(islice(_passage(rows, index), length) for index in failures[:FIRST_FAILURES]), 1
    yield chain.from_iterable(_passage(rows, index) for index in failures), 1
    yield chain.from_iterable(islice(_passage(rows, index), 5) for index in errors), 0.2
    yield forwards, 0.2 if failures else 0.4
    yield reversed(forwards), 1
    yield forwards, 1


def _unlike_first(rows: Sequence[_Row], indexes: Sequence[int]) -> list[int]:
    """Put the first row of each shape before the repeats, so that one error does not crowd out another."""
    firsts = {_shape(rows[index]): index for index in reversed(indexes)}
    return list(dict.fromkeys([*sorted(firsts.values()), *indexes]))


def _passage(rows: Sequence[_Row], index: int) -> Iterator[int]:
    """Yield a row, and then the rows that belong to it, the nearest first."""

    def side(indexes: range) -> Iterator[int]:
        loose = 0
        for other in indexes[:PASSAGE_LINES]:
            row = rows[other]
            loose += not (row.sign == "failure" or _ATTACHED.match(row.text))
            if loose > LOOSE_LINES or (row.sign is None and PASSED.search(row.text)):
                return
            yield other

    yield index
    above = range(0) if HEADING.match(rows[index].text) else range(index - 1, -1, -1)
    pairs = zip_longest(side(range(index + 1, len(rows))), side(above))
    yield from (other for pair in pairs for other in pair if other is not None)


class _Choice:
    """The rows taken so far, and the room that they and the notes between them leave."""

    def __init__(self, rows: Sequence[_Row], limit: int) -> None:
        self._rows = rows
        self._gap = len(gap(rows[-1].last + 1, rows[-1].last)) + 1
        self._room = limit - self._gap
        self._taken: set[int] = set()

    def take(self, wanted: Iterable[int], allowance: int) -> None:
        """Take the wanted rows, up to the first that does not fit."""
        for index in wanted:
            if index in self._taken:
                continue
            open_sides = sum(
                0 <= other < len(self._rows) and other not in self._taken for other in (index - 1, index + 1)
            )
            # Between two open sides it splits a gap, and with none it closes one.
            cost = len(self._rows[index].text) + 1 + (open_sides - 1) * self._gap
            if cost > self._room or allowance <= 0:
                return
            self._taken.add(index)
            self._room -= cost
            allowance -= cost

    def text(self) -> str:
        lines = []
        for shown, group in groupby(enumerate(self._rows), lambda each: each[0] in self._taken and not each[1].is_gap):
            indexes, run = zip(*group, strict=True)
            if shown or (len(run) == 1 and indexes[0] in self._taken):
                lines += [row.text for row in run]
            else:
                lines.append(gap(run[0].first, run[-1].last))
        return "\n".join(lines)
