"""What the log keeps of an edit. Both whole texts would make it grow with the file, and not with the change."""

import operator
import time
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

from anyio import to_thread

from ossbridge.events import FileDiff, ToolStarted
from ossbridge.text import clip, scrub
from ossbridge.workspace.diff.lines import differences, split

WHOLE_CHARACTERS = 16_000
"""A file up to this size is kept whole."""
MAX_CHARACTERS = 60_000
"""Each side of an excerpt is cut to this length."""
CONTEXT_LINES = 3
CONTEXT_CHARACTERS = 1_000
SECONDS = 0.2


async def for_the_log(started: ToolStarted) -> ToolStarted | None:
    """Return the event with excerpts in place of its long diffs, or None if it can be stored as it is."""
    if not any(map(_is_long, started.diffs)):
        return None
    return replace(started, diffs=await to_thread.run_sync(lambda: tuple(map(_excerpt, started.diffs))))


def _is_long(diff: FileDiff) -> bool:
    return max(len(diff.old or ""), len(diff.new or "")) > WHOLE_CHARACTERS


def _excerpt(diff: FileDiff) -> FileDiff:
    if not _is_long(diff):
        return diff
    old, new = scrub(diff.old), scrub(diff.new)
    if old is not None and new is not None:
        old, new = _changed_lines(split(old.encode()), split(new.encode()))
        if max(len(old), len(new)) > MAX_CHARACTERS:
            old, new = _changed_characters(old, new)
    return FileDiff(diff.path, old and clip(old, MAX_CHARACTERS), new and clip(new, MAX_CHARACTERS))


def _changed_lines(old: Sequence[bytes], new: Sequence[bytes]) -> tuple[str, str]:
    """Return both sides with only the changed lines. The same note stands on both for each run that is left out."""
    before: list[bytes] = []
    after: list[bytes] = []
    done = 0
    for span in differences(old, new, time.thread_time() + SECONDS):
        same = _context(old[done : span.start], CONTEXT_LINES if before or after else 0, CONTEXT_LINES)
        before += (*same, *old[span.start : span.end])
        after += (*same, *new[span.new_start : span.new_end])
        done = span.end
    same = _context(old[done:], CONTEXT_LINES, 0)
    return b"".join((*before, *same)).decode(), b"".join((*after, *same)).decode()


def _context(same: Sequence[bytes], head: int, tail: int) -> Sequence[bytes]:
    if (left_out := len(same) - head - tail) < 2:
        return same
    return [*same[:head], f"[... {left_out:,} unchanged lines ...]\n".encode(), *same[len(same) - tail :]]


def _changed_characters(old: str, new: str) -> tuple[str, str]:
    """Cut the start and the end that both sides share. This is for very long lines, as in a minified file."""
    start = _needless(old, new)
    old, new = old[start:], new[start:]
    end = _needless(old[::-1], new[::-1])
    head, tail = (f"[... {count:,} unchanged characters ...]" if count else "" for count in (start, end))
    return head + old[: len(old) - end] + tail, head + new[: len(new) - end] + tail


def _needless(old: str, new: str) -> int:
    """Return how many leading characters are the same, and too far from a change to be its context."""
    return max(sum(takewhile(bool, map(operator.eq, old, new))) - CONTEXT_CHARACTERS, 0)
