"""Text and diffs as the protocol's content blocks."""

import operator
from itertools import takewhile

from acp import schema

from ossbridge import events
from ossbridge.text import code_block

MAX_DIFF_CHARACTERS = 1_000_000
"""For all files of one call together. Some clients hang up on a large message."""
CONTEXT_LINES = 3

ToolContent = schema.ContentToolCallContent | schema.FileEditToolCallContent | schema.TerminalToolCallContent


def text(words: str) -> schema.TextContentBlock:
    return schema.TextContentBlock(text=words)


def note(words: str) -> schema.ContentToolCallContent:
    return schema.ContentToolCallContent(content=text(words))


def fenced(words: str) -> str:
    return code_block(words.removesuffix("\n"))


def diff(change: events.FileDiff, path: str, room: int) -> ToolContent:
    """Whole texts if they fit in `room`, else the part that differs."""
    old, new = change.old, change.new or ""
    if old is not None and len(old) + len(new) > room:
        old, new = _differing(old.splitlines(keepends=True), new.splitlines(keepends=True))
    if (size := len(old or "") + len(new)) > room:
        return note(f"The change to {path} is too large to show: {size:,} characters.")
    return schema.FileEditToolCallContent(path=path, old_text=old, new_text=new)


def _differing(old: list[str], new: list[str]) -> tuple[str, str]:
    start = _needless(old, new)
    old, new = old[start:], new[start:]
    end = _needless(old[::-1], new[::-1])
    return "".join(old[: len(old) - end]), "".join(new[: len(new) - end])


def _needless(old: list[str], new: list[str]) -> int:
    """How many leading lines are the same, and too far from a change to be its context."""
    same = sum(takewhile(bool, map(operator.eq, old, new)))
    return max(same - CONTEXT_LINES, 0)
