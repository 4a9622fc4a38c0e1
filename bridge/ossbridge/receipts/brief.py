"""Fits a receipt into a caller's context. What is cut says so, and can be paged through."""

import json
import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import partial
from typing import Any, Literal

from ossbridge.errors import BadInput
from ossbridge.receipt import CheckResult, Item, Receipt
from ossbridge.receipts.digest import Digest, digest
from ossbridge.receipts.digest_parts import files_of
from ossbridge.text import clip, one_line
from ossbridge.warning import TaskWarning, kind_of

LIMIT = 9_800
"""Characters, as JSON in any spelling or as text."""
INLINE_DIFF = 4_000
FEW_ITEMS = 12
"""A group that edits with more items than this shows only those that need a look, however much room there is."""
Part = Literal["diff", "transcript", "answer", "steps"]

SEE_DIFF = 'get_task with include="diff"'
SEE_TRANSCRIPT = 'get_task with include="transcript"'
SEE_ANSWER = 'get_task with include="answer"'
_LISTS = {
    "warnings": "warnings",
    "changes": "changed files",
    "undone": "undone files",
    "conflicts": "conflicts",
    "earlier_changes": "earlier changes",
    "steps": "steps",
    "citations": "citations",
    "commits": "commits",
}


@dataclass(frozen=True)
class _Room:
    """What each part of a receipt may take: characters, but for `items`, which is a count."""

    rest: int = LIMIT
    digest: int = LIMIT
    success: int = LIMIT
    """The words of a batch's item that succeeded."""
    failure: int = LIMIT
    items: int = LIMIT
    data: bool = True
    """Whether `data` is shown. It is never cut, since it would no longer be JSON."""

    def given(self, part: str, size: int) -> "_Room":
        return _Room(**{**vars(self), part: size})


def brief(receipt: Receipt) -> Receipt:
    """Fit the receipt into `LIMIT`. A long diff becomes a digest, and the parts give way in the order of `_cuts`."""
    receipt = _without_repeats(receipt)
    is_long_job = receipt.applied is not None and len(receipt.items) > FEW_ITEMS
    if len(receipt.diff) <= INLINE_DIFF and _fits(receipt) and not is_long_job:
        return receipt
    short = digest(receipt.diff)
    if receipt.diff:
        note = f"[{len(receipt.diff):,} characters, not shown: use {SEE_DIFF}]"
        receipt = replace(receipt, diff=note)
    room = _Room(data=_fits(_shrunk(receipt, _Room(500, 300, 1, 1, 0), short)))
    if is_long_job:
        room = replace(room, rest=1_000, digest=700, items=_notable(receipt.items))

    def within(part: str, size: int) -> Receipt:
        return _shrunk(receipt, room.given(part, size), short)

    for part, least in _cuts(receipt):
        least = min(least, getattr(room, part))
        if _fits(within(part, least)):
            return _largest(partial(within, part), LIMIT, least, getattr(room, part))
        room = room.given(part, least)
    return _shrunk(receipt, room, short)


def _without_repeats(receipt: Receipt) -> Receipt:
    """A few items are all shown, so the group's `error` need not quote them. A failed check outweighs an answer."""
    if not 0 < len(receipt.items) <= FEW_ITEMS:
        return receipt
    texts = (text for item in receipt.items for text in (item.error, *item.warnings) if text)
    reasons = tuple(one_line(text.partition("\n")[0], 200) for text in texts)
    count, *causes = receipt.error.split("\n")
    error = "\n".join((count, *(cause for cause in causes if not cause.endswith(reasons))))
    items = (
        replace(item, answer=clip(item.answer, 300, f"use {SEE_TRANSCRIPT}")) if item.status == "check_failed" else item
        for item in receipt.items
    )
    return replace(receipt, error=error, items=tuple(items))


def _cuts(receipt: Receipt) -> Iterator[tuple[str, int]]:
    """Yield each part of `_Room` in the order in which it gives way, with the size that it may shrink to."""
    yield "rest", 2_000
    yield "digest", 1_500
    yield "items", _notable(receipt.items)
    yield "success", 200
    yield "items", sum(not _succeeded(item) and item.status not in ("running", "skipped") for item in receipt.items)
    yield "failure", 200
    yield "rest", 500
    yield "items", 0
    yield "digest", 300
    yield "rest", 1
    yield "digest", 0


def narrowed(receipt: Receipt, paths: Sequence[str]) -> Receipt:
    """Keep only these files in `changes` and `diff`. A path may also be a folder or a glob, and may be absolute."""
    if not paths:
        return receipt
    files = files_of(receipt.diff)
    changed = {change.path for change in receipt.changes} | {file.path for file in files}
    kept = set[str]()
    for given in paths:
        path = os.path.relpath(os.path.join(receipt.cwd, given), receipt.cwd)
        found = {one for one in changed if path in (one, ".") or one.startswith(f"{path}/")}
        if not (found := found or {one for one in changed if fnmatchcase(one, path)}):
            raise BadInput(f"No changed file matches `{one_line(given, 200)}`. Give paths from `cwd`, as in `changes`.")
        kept |= found
    return replace(
        receipt,
        changes=tuple(change for change in receipt.changes if change.path in kept),
        diff="".join(file.text for file in files if file.path in kept),
    )


def page(receipt: Receipt, part: Part, text: str, offset: int) -> Receipt:
    """Return as much of `text` from `offset` on as fits, with `next_offset` if there is more.

    For `steps`, the text has a step on each line.
    The first page may be all that a caller sees of the ending, so it has the check's verdict and the warnings too.
    """
    if not 0 <= offset <= len(text):
        raise BadInput(f"`offset` must be from 0 to {len(text)}, the length of the {part}.")
    head = Receipt(receipt.status, receipt.session_id, receipt.cwd, receipt.agent, receipt.model, receipt.activity)
    head = replace(head, error=clip(receipt.error, 500), task=receipt.task, applied=receipt.applied)
    if offset == 0:
        check, suite = (one and replace(one, output="") for one in (receipt.check, receipt.regression_check))
        whole = replace(head, check=check, regression_check=suite, last_test=receipt.last_test)
        whole = replace(whole, warnings=receipt.warnings, conflicts=receipt.conflicts)
        head = _largest(lambda size: _shrunk(whole, _Room(size), Digest()), LIMIT // 2)

    def cut(size: int) -> Receipt:
        end = offset + size
        if end < len(text) and (line_end := text.rfind("\n", offset + (part != "steps") * size * 9 // 10, end)) >= 0:
            end = line_end + 1
        piece = text[offset:end]
        shown: dict[str, Any] = {part: tuple(filter(None, piece.split("\n"))) if part == "steps" else piece}
        return replace(head, next_offset=end if end < len(text) else None, **shown)

    return _largest(cut, LIMIT)


def _fits(receipt: Receipt, limit: int = LIMIT) -> bool:
    return max(len(json.dumps(receipt.to_dict())), len(receipt.to_text())) <= limit


def _largest(make: Callable[[int], Receipt], limit: int, low: int = 1, high: int = LIMIT) -> Receipt:
    # A part that is whole needs no note, so it may fit where a slightly smaller one does not.
    if _fits(whole := make(high), limit):
        return whole
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if _fits(make(middle), limit) else (low, middle - 1)
    return make(low)


def _varied(warnings: Sequence[str]) -> list[str]:
    """Sort the warnings so that the first of each kind comes before the second of any."""
    seen: Counter[str] = Counter()

    def rank(warning: str) -> int:
        seen[kind := kind_of(warning)] += 1
        return seen[kind]

    return sorted(warnings, key=rank)


def _shrunk(receipt: Receipt, room: _Room, short: Digest) -> Receipt:
    size = room.rest
    files = size // 100
    shown = replace(
        receipt,
        answer=clip(receipt.answer, size, f"use {SEE_ANSWER}"),
        error=clip(receipt.error, size // 2),
        activity=one_line(receipt.activity, 200),
        changes=receipt.changes[:files],
        undone=receipt.undone[:files],
        conflicts=receipt.conflicts[:files],
        earlier_changes=receipt.earlier_changes[:files],
        citations=receipt.citations[: size // 200],
        commits=receipt.commits[: size // 400],
        steps=tuple(one_line(step, 200) for step in receipt.steps[-(files + 1) :]),
        warnings=_shrunk_warnings(receipt.warnings, size),
        items=_shrunk_items(receipt.items, room),
        digest=short.text(room.digest) or clip(receipt.digest, room.digest) if room.digest else "",
        check=_cut_check(receipt.check, size),
        regression_check=_cut_check(receipt.regression_check, size),
    )
    if test := receipt.last_test:
        shown = replace(shown, last_test=replace(test, command=clip(test.command, size // 4)))
    cut = (
        TaskWarning("cut", f"{count:,} more {what} are not shown: use {SEE_TRANSCRIPT}.")
        for name, what in _LISTS.items()
        if (count := len(getattr(receipt, name)) - len(getattr(shown, name)))
    )
    notes = [*cut, *_items_left_out(receipt.items, shown.items)]
    if receipt.data is not None and not room.data:
        shown, notes = replace(shown, data=None), [*notes, _data_left_out(receipt.data)]
    return replace(shown, warnings=(*shown.warnings, *notes))


def _shrunk_warnings(warnings: Sequence[str], size: int) -> tuple[TaskWarning, ...]:
    shown = _varied(warnings)[: size // 300 + 1]
    return tuple(TaskWarning(kind_of(warning), clip(warning, max(size // 4, 100))) for warning in shown)


def _data_left_out(data: object) -> TaskWarning:
    size = len(json.dumps(data, ensure_ascii=False))
    return TaskWarning("cut", f"`data` has {size:,} characters and is left out: use {SEE_TRANSCRIPT}.")


def _succeeded(item: Item) -> bool:
    return item.status == "completed" and item.applied is not False


def _gist(item: Item) -> str:
    """Return what alike items share. In a sweep, the hits are the answers that differ from the usual ones."""
    if item.data is not None:
        values = item.data.values() if isinstance(item.data, dict) else [item.data]
        return str([bool(value) for value in values])
    if item.applied is not None:
        return str(sorted(map(kind_of, item.warnings)))
    sentence = re.split(r"\.\s|\n", item.answer.replace(item.item, "").strip().lower())[0]
    first_word = re.findall(r"[^\W\d]+", sentence)[:1]
    is_denial = re.search(r"\b(?:no|not|none|nothing|never)\b|n't", sentence)
    return str([first_word, bool(is_denial), bool(re.search(r":\d", item.answer))])


def _ranks(items: Sequence[Item]) -> list[int]:
    """Return 0 for an item that failed, and for any other how many are like it. Those that run come last."""
    gists = [_gist(item) if _succeeded(item) else "" for item in items]
    counts = Counter(gists)
    return [
        len(items) if item.status in ("running", "skipped") else counts[gist] * bool(gist)
        for item, gist in zip(items, gists, strict=True)
    ]


def _notable(items: Sequence[Item]) -> int:
    """Count the failures, and the successes that are not of the most usual sort."""
    ranks = _ranks(items)
    usual = max((rank for rank, item in zip(ranks, items, strict=True) if _succeeded(item)), default=1)
    return sum(rank < usual for rank in ranks)


def _shrunk_items(items: Sequence[Item], room: _Room) -> tuple[Item, ...]:
    """Return the items that fit, in their order. Failures are dropped last, and unusual successes before them."""
    ranked = sorted(range(len(items)), key=_ranks(items).__getitem__)
    # No more than this could fit, and a batch may have 500.
    kept = (items[at] for at in sorted(ranked[: min(room.items, LIMIT // 40)]))
    return tuple(_shrunk_item(one, min(room.rest, room.success if _succeeded(one) else room.failure)) for one in kept)


def _shrunk_item(item: Item, size: int) -> Item:
    warnings = _shrunk_warnings(item.warnings, max(size, 600))
    if more := len(item.warnings) - len(warnings):
        warnings += (TaskWarning("cut", f"{more:,} more warnings are not shown."),)
    if item.data is not None and len(json.dumps(item.data, ensure_ascii=False)) > size:
        item, warnings = replace(item, data=None), (*warnings, _data_left_out(item.data))
    answer, error = clip(item.answer, size, f"use {SEE_TRANSCRIPT}"), clip(item.error, size)
    return replace(item, item=clip(item.item, 200), answer=answer, error=error, warnings=warnings)


def _items_left_out(items: Sequence[Item], shown: Sequence[Item]) -> Iterator[TaskWarning]:
    if statuses := Counter(item.status for item in items) - Counter(item.status for item in shown):
        counts = ", ".join(f"{count:,} {status}" for status, count in statuses.items())
        how = f"Use {SEE_TRANSCRIPT}, which lists every item, and pass each `next_offset` as `offset`."
        yield TaskWarning("cut", f"{statuses.total():,} more items are not shown ({counts}). {how}")


def _cut_check(check: CheckResult | None, size: int) -> CheckResult | None:
    """Shorten a check's texts. The output keeps its start, which has the new findings, and its end."""
    if check is None:
        return None
    command, summary, before = (clip(text, size // 4) for text in (check.command, check.summary, check.before))
    return replace(check, command=command, summary=summary, before=before, output=clip(check.output, size // 2 + 2))
