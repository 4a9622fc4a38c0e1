"""Compares and merges lines in bounded time, which difflib alone does not."""

import bisect
import difflib
import io
import time
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

SMALL = 40_000
"""difflib's time can be cubic, so it gets only stretches whose lengths multiply to less."""
MERGE_SECONDS = 1.0


class Span(NamedTuple):
    """The old lines from `start` to `end`, and the new lines that stand in their place."""

    start: int
    end: int
    new_start: int
    new_end: int


def split(content: bytes) -> list[bytes]:
    """Split into lines as git does, where only a line feed ends one."""
    return io.BytesIO(content).readlines()


def differences(old: Sequence[bytes], new: Sequence[bytes], deadline: float) -> list[Span]:
    """Return a patience diff. Past the `time.thread_time` deadline it is still right, but no longer short."""
    found: list[Span] = []
    open_spans = [Span(0, len(old), 0, len(new))]
    while open_spans:
        start, end, new_start, new_end = open_spans.pop()
        while start < end and new_start < new_end and old[start] == new[new_start]:
            start, new_start = start + 1, new_start + 1
        while start < end and new_start < new_end and old[end - 1] == new[new_end - 1]:
            end, new_end = end - 1, new_end - 1
        left, right = old[start:end], new[new_start:new_end]
        in_time = bool(left and right) and time.thread_time() < deadline
        if in_time and len(left) * len(right) <= SMALL:
            found += (
                Span(start + a, start + b, new_start + c, new_start + d)
                for tag, a, b, c, d in difflib.SequenceMatcher(None, left, right, autojunk=False).get_opcodes()
                if tag != "equal"
            )
        elif in_time and (anchors := _anchors(left, right)):
            a = c = 0
            for b, d in (*anchors, (len(left), len(right))):
                if a < b or c < d:
                    open_spans.append(Span(start + a, start + b, new_start + c, new_start + d))
                a, c = b + 1, d + 1
        elif left or right:
            found.append(Span(start, end, new_start, new_end))
    return sorted(found)


def _anchors(old: Sequence[bytes], new: Sequence[bytes]) -> list[tuple[int, int]]:
    """Return the longest run, in order on both sides, of lines that occur equally often on each, the rarest that do."""
    in_old, in_new = Counter(old), Counter(new)
    rarity = min((count for line, count in in_old.items() if in_new[line] == count), default=0)
    places: dict[bytes, list[int]] = {}
    for index in reversed(range(len(new))):
        if in_old[new[index]] == in_new[new[index]] == rarity:
            places.setdefault(new[index], []).append(index)
    pairs = [(index, places[line].pop()) for index, line in enumerate(old) if line in places]
    ends: list[int] = []
    previous: list[int] = []
    for number, (_, place) in enumerate(pairs):
        length = bisect.bisect_left(ends, place, key=lambda end: pairs[end][1])
        previous.append(ends[length - 1] if length else -1)
        ends[length : length + 1] = [number]
    run, number = [], ends[-1] if ends else -1
    while number >= 0:
        run.append(pairs[number])
        number = previous[number]
    return run[::-1]


def merge(base: bytes, one: bytes, other: bytes, unite: bool = False) -> bytes | None:
    """Return `base` with the edits of both sides, or None if they overlap or touch.

    Edits that touch may depend on each other: a line added to a function that the other side deletes would end up in
    the function above. With `unite`, lines that both only add at one place are all kept, those of `one` first.
    """
    if base in (one, other):
        return other if base == one else one
    if b"\0" in base:
        return None
    lines, deadline = split(base), time.thread_time() + MERGE_SECONDS
    edits = dict.fromkeys(
        (span.start, span.end, b"".join(side[span.new_start : span.new_end]))
        for side in (split(one), split(other))
        for span in differences(lines, side, deadline)
    )
    merged: list[bytes] = []
    last_start = done = 0
    for start, end, replacement in sorted(edits, key=lambda edit: edit[:2]):
        if merged and start <= done and not (unite and last_start == end and merged[-1].endswith(b"\n")):
            return None
        merged += [*lines[done:start], replacement]
        last_start, done = start, end
    return b"".join(merged + lines[done:])
