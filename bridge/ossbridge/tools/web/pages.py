"""A page as numbered lines, shown a screenful at a time in the layout of GPT-OSS's own browser."""

import re
from dataclasses import dataclass
from typing import Self

from ossbridge.errors import ToolError
from ossbridge.text import one_line

MOST_MATCHES = 50
_PIECE = re.compile(r".{1,400}(?:\s|$)|.{400}")
_HEADER = re.compile(r"\[(\d{1,9})\] .*?(?: \((https?://\S+)\))?\n\*\*viewing lines ")


@dataclass(frozen=True)
class PageLine:
    """A line of a page that is open."""

    cursor: int
    line: int


Link = str | PageLine
"""A string is a URL."""


@dataclass(frozen=True)
class Page:
    title: str
    url: str
    """Empty for a list of results or matches."""
    lines: tuple[str, ...]
    links: tuple[Link, ...] = ()

    @classmethod
    def of(cls, title: str, url: str, text: str, links: tuple[Link, ...] = ()) -> Self:
        """Long lines are broken, so that every part of a page can be reached."""
        lines = tuple(piece for line in text.splitlines() for piece in _PIECE.findall(line) or [""])
        return cls(one_line(title, 150) or "Untitled", url, lines or ("",), links)

    def view(self, cursor: int, start: int, count: int | None, limit: int) -> str:
        """At most `count` lines from `start`, in at most `limit` characters."""
        last = len(self.lines) - 1
        if start > last:
            raise ToolError(f"The page ends at line {last}.")
        header = f"[{cursor}] {self.title}" + (f" ({self.url})" if 0 < len(self.url) <= limit // 4 else "")
        shown: list[str] = []
        room = limit - len(header) - 60
        for number, line in enumerate(self.lines[start : count and start + count], start):
            room -= len(text := f"L{number}: {line}") + 1
            if room < 0 and shown:
                break
            shown.append(text)
        return "\n".join([header, f"**viewing lines [{start} - {start + len(shown) - 1}] of {last}**", "", *shown])

    def find(self, pattern: str) -> list[int]:
        """The lines on which `pattern` starts, in any case. One more than `MOST_MATCHES` means that there are more."""
        wanted, found = " ".join(pattern.casefold().split()), []
        for number, line in enumerate(self.lines):
            following = self.lines[number + 1] if number + 1 < len(self.lines) else ""
            # The next line is included because `of` may have broken this one in the middle of a match.
            both = " ".join((line + following if len(line) > 200 else line).casefold().split())
            if 0 <= both.find(wanted) < len(" ".join(line.casefold().split())):
                found.append(number)
                if len(found) > MOST_MATCHES:
                    break
        return found


def shown_in(output: str) -> tuple[int, str] | None:
    """The cursor and URL of the view that `output` is, if it is one."""
    found = _HEADER.match(output)
    return (int(found[1]), found[2] or "") if found else None
