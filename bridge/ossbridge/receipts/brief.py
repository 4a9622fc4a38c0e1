"""Fits a receipt into a caller's context. What is cut says so, and can be paged through."""

import json
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Literal

from ossbridge.errors import BadInput
from ossbridge.events import (
    AgentChosen,
    Notice,
    Record,
    Reply,
    Steer,
    TaskEnded,
    TaskStarted,
    ToolFinished,
    ToolStarted,
)
from ossbridge.receipt import Receipt
from ossbridge.text import clip, tail
from ossbridge.warning import TaskWarning, kind_of

LIMIT = 9_800
"""Characters, as JSON in any spelling or as text."""
INLINE_DIFF = 4_000
Part = Literal["diff", "transcript"]

SEE_DIFF = 'get_task with include="diff"'
SEE_TRANSCRIPT = 'get_task with include="transcript"'


def brief(receipt: Receipt) -> Receipt:
    """The receipt within the limit. The diff goes first, then the rest shrinks evenly."""
    if len(receipt.diff) <= INLINE_DIFF and _fits(receipt):
        return receipt
    if receipt.diff:
        note = f"[{len(receipt.diff):,} characters, not shown: use {SEE_DIFF}]"
        receipt = replace(receipt, diff=note)
    return _largest(lambda size: _shrunk(receipt, size), LIMIT)


def page(receipt: Receipt, part: Part, text: str, offset: int) -> Receipt:
    """As much of `text` from `offset` on as fits, with `next_offset` if there is more.

    The first page may be all that a caller sees of the ending, so it has the check's verdict and the warnings too.
    """
    if not 0 <= offset <= len(text):
        raise BadInput(f"`offset` must be from 0 to {len(text)}, the length of the {part}.")
    head = Receipt(receipt.status, receipt.session_id, receipt.cwd, receipt.agent, receipt.model, receipt.activity)
    head = replace(head, error=clip(receipt.error, 500), task=receipt.task)
    if offset == 0:
        whole = replace(head, check=receipt.check and replace(receipt.check, output=""), warnings=receipt.warnings)
        head = _largest(lambda size: _shrunk(whole, size), LIMIT // 2)

    def cut(size: int) -> Receipt:
        end = offset + size
        if end < len(text) and (line_end := text.rfind("\n", offset + size * 9 // 10, end)) >= 0:
            end = line_end + 1
        paged = replace(head, next_offset=end if end < len(text) else None)
        return replace(paged, diff=text[offset:end]) if part == "diff" else replace(paged, transcript=text[offset:end])

    return _largest(cut, LIMIT)


def transcript(task: Sequence[Record]) -> str:
    """A task as plain text, with everything that `brief` may cut but the diff. It only ever grows at its end."""
    return "".join(f"{line}\n" for record in task for line in _lines(record))


def _lines(record: Record) -> Iterator[str]:
    match event := record.event:
        case TaskStarted():
            yield f"[user] {event.prompt}"
        case AgentChosen():
            yield f"[agent] {event.agent} ({event.model})"
        case Steer() | Notice(slip=None):
            yield f"[ossbridge] {event.text}"
        case Reply() if event.text:
            yield f"[model] {event.text}"
        case ToolStarted():
            yield f"[call] {event.title}"
        case ToolFinished():
            yield f"[{'result' if event.ok else 'error'}] {event.output}"
        case TaskEnded():
            yield f"[receipt]\n{replace(event.receipt, diff='', answer='').to_text()}"


def _fits(receipt: Receipt, limit: int = LIMIT) -> bool:
    return max(len(json.dumps(receipt.to_dict())), len(receipt.to_text())) <= limit


def _largest(make: Callable[[int], Receipt], limit: int) -> Receipt:
    low, high = 1, limit
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if _fits(make(middle), limit) else (low, middle - 1)
    return make(low)


def _varied(warnings: Sequence[str]) -> list[str]:
    """The first of each kind, then the second of each."""
    seen: Counter[str] = Counter()

    def rank(warning: str) -> int:
        seen[kind := kind_of(warning)] += 1
        return seen[kind]

    return sorted(warnings, key=rank)


def _shrunk(receipt: Receipt, size: int) -> Receipt:
    """No part longer than about `size` characters."""
    changes, undone, shown = receipt.changes[: size // 100], receipt.undone[: size // 100], size // 300 + 1
    warnings = [
        TaskWarning(kind_of(warning), clip(warning, max(size // 4, 100)))
        for warning in _varied(receipt.warnings)[:shown]
    ]
    left_out = {
        "warnings": len(receipt.warnings) - len(warnings),
        "changed files": len(receipt.changes) - len(changes),
        "undone files": len(receipt.undone) - len(undone),
    }
    warnings += [
        TaskWarning("cut", f"{count:,} more {what} are not shown: use {SEE_TRANSCRIPT}.")
        for what, count in left_out.items()
        if count
    ]
    check = receipt.check
    return replace(
        receipt,
        answer=clip(receipt.answer, size, f"use {SEE_TRANSCRIPT}"),
        error=clip(receipt.error, size // 2),
        check=check
        and replace(check, command=clip(check.command, size // 4), output=tail(check.output, size // 2 + 1)),
        changes=changes,
        undone=undone,
        warnings=tuple(warnings),
    )
