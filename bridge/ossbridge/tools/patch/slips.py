"""Other readings of a hunk that does not match: without our line numbers, and with doubled escapes undone."""

import re
from collections.abc import Iterator
from dataclasses import replace

from ossbridge.tools.patch.parser import Hunk

_NUMBER = re.compile(r"([ +-]) ?(\d{1,9}):(.*)", re.DOTALL)
_DOUBLED = re.compile(r'\\([\\"])')


def readings(hunk: Hunk) -> Iterator[Hunk]:
    """The hunk as it was written comes first."""
    yield hunk
    if (bare := _unnumbered(hunk)) != hunk:
        yield bare
    if (single := _unescaped(bare)) != bare:
        yield single


def _unnumbered(hunk: Hunk) -> Hunk:
    found = [_NUMBER.fullmatch(line) for line in hunk.lines]
    old = [each for line, each in zip(hunk.lines, found, strict=True) if line[0] != "+"]
    numbers = [(index, int(each[2])) for index, each in enumerate(old) if each]
    if not numbers or [number for _, number in numbers] != sorted(number for _, number in numbers):
        return hunk
    # A new line may begin with a number of its own, but hardly with one of these.
    plausible = range(numbers[0][1] - len(hunk.lines), numbers[-1][1] + len(hunk.lines) + 1)
    lines = (
        each[1] + each[3] if each and int(each[2]) in plausible else line
        for line, each in zip(hunk.lines, found, strict=True)
    )
    return replace(hunk, lines=tuple(lines), number=numbers[0][1] - numbers[0][0])


def _unescaped(hunk: Hunk) -> Hunk:
    """New lines are read like the old ones, where anything shows that they were or were not written alike."""

    def written(sign: str) -> str:
        return "\n".join(line for line in hunk.lines if line[0] == sign)

    def is_doubled(text: str) -> bool:
        return bool(_DOUBLED.search(text)) and "\\" not in _DOUBLED.sub("", text)

    signs = "".join(sign for sign in " -+" if is_doubled(written(sign)))
    if signs in ("+", " +"):
        return hunk
    lines = (_DOUBLED.sub(r"\1", line) if line[0] in signs else line for line in hunk.lines)
    return replace(hunk, lines=tuple(lines))
