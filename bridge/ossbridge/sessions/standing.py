"""The tasks of a session that stand: those that have ended, and were not undone."""

from collections.abc import Iterable
from dataclasses import replace

from ossbridge.events import Applied, Record, TaskEnded, TaskStarted, Undone
from ossbridge.receipt import Change, Receipt
from ossbridge.store.sessions import Sessions
from ossbridge.text import scrub
from ossbridge.workspace.changes import Changes

EVENTS = (TaskStarted, TaskEnded, Undone, Applied)


def standing(records: Iterable[Record]) -> dict[int, Receipt]:
    """By the `seq` of each task's start, given the whole log's `EVENTS`."""
    receipts: dict[int, Receipt] = {}
    merged: dict[int, tuple[Change, ...]] = {}
    seq = number = 0
    for record in records:
        match event := record.event:
            case TaskStarted():
                seq, number = record.seq, number + 1
            case TaskEnded():
                receipts[seq] = replace(event.receipt, task=number)
            case Applied():
                merged[event.task] = (*merged.get(event.task, ()), *event.changes)
            case Undone(discarded=False):
                receipts.pop(event.task, None)
    # Of work in a private copy, only what was merged is in the user's files.
    return {
        seq: receipt if receipt.applied is None else replace(receipt, changes=merged[seq])
        for seq, receipt in receipts.items()
        if receipt.applied is None or seq in merged
    }


async def with_session_diff(receipt: Receipt, store: Sessions, changes: Changes) -> Receipt:
    """`receipt` with the net change of its session up to its task. A fork's begins where it was forked."""
    tasks = [
        seq
        for seq, earlier in standing(store.records(receipt.session_id, kinds=EVENTS)).items()
        if earlier.changes and earlier.session_id == receipt.session_id and (earlier.task or 0) <= (receipt.task or 0)
    ]
    net = await changes.net_report(receipt.session_id, tasks)
    warnings = tuple(dict.fromkeys((*receipt.warnings, *net.warnings)))
    return scrub(replace(receipt, changes=net.changes, diff=net.diff, warnings=warnings))
