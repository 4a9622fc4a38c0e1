"""Thins an output as it arrives, so that an excerpt can be chosen from a bounded amount."""

from collections import deque

from ossbridge.findings.signs import Sign, signs_in
from ossbridge.workspace.commands.excerpt import cut_within, gap

BLOCK_CHARACTERS = 4_000
END_CHARACTERS = 24_000
"""Each end is kept to this length, or to the limit if that is more."""
ROOM: dict[Sign, int] = {"summary": 128_000, "failure": 128_000, "error": 32_000}
"""How much of the middle is kept for each sign."""
SEARCHED_CHARACTERS = 8_000_000
"""Further on, the middle is dropped unread: reading takes time from every task of this process."""


class Thinner:
    """Keeps both ends, and of the middle the blocks that have a sign in them, each with its neighbours."""

    def __init__(self, limit: int) -> None:
        self._end = max(limit, END_CHARACTERS)
        self._kept: list[str] = []
        self._tail: deque[str] = deque()
        self._open = ""
        self._tail_characters = self._passed = 0
        self._room = dict(ROOM)
        self._previous = ""
        """The last block to leave the tail, if it was not kept: the next may want it."""
        self._wants_next = False
        self._line = 1
        """The number of the line at which the kept text ends."""
        self._cut_lines = self._cut_characters = 0

    def add(self, text: str) -> None:
        """Cut the text into blocks. They end with a line where they can, and do not depend on how the text arrives."""
        text, start = self._open + text, 0
        while len(text) - start > BLOCK_CHARACTERS:
            stop = text.rfind("\n", start, start + BLOCK_CHARACTERS) + 1 or start + BLOCK_CHARACTERS
            self._tail.append(text[start:stop])
            self._tail_characters += stop - start
            start = stop
            while self._tail_characters - len(self._tail[0]) >= self._end:
                self._tail_characters -= len(self._tail[0])
                self._thin(self._tail.popleft())
        self._open = text[start:]

    def text(self) -> str:
        """Return what was kept, with a note in the place of each cut. Call it once, at the end."""
        self._keep(self._previous + "".join(self._tail) + self._open)
        return "".join(self._kept)

    def _thin(self, block: str) -> None:
        in_head = self._passed < self._end
        self._passed += len(block)
        signs = signs_in(block) if self._passed < SEARCHED_CHARACTERS else set()
        paying = next((sign for sign in ROOM if sign in signs and self._room[sign] > 0), None)
        if paying:
            self._room[paying] -= len(self._previous) + len(block)
        if paying or in_head or self._wants_next:
            self._keep(self._previous + block)
            self._previous = ""
        else:
            self._cut_lines += self._previous.count("\n")
            self._cut_characters += len(self._previous)
            self._previous = block
        self._wants_next = paying == "failure"

    def _keep(self, text: str) -> None:
        if self._cut_lines:
            # A line that is longer than a block may have lost its end.
            broken = not self._kept[-1].endswith("\n")
            first, last = self._line + broken, self._line + self._cut_lines - 1
            self._kept += ["[...]\n"] * broken + [gap(first, last) + "\n"] * (first <= last)
        elif self._cut_characters:
            self._kept.append(cut_within(self._cut_characters))
        self._kept.append(text)
        self._line += self._cut_lines + text.count("\n")
        self._cut_lines = self._cut_characters = 0
