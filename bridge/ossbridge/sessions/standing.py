"""The tasks of a session that stand: those that have ended, and were not undone."""

from collections.abc import Iterable
from dataclasses import replace

from ossbridge.events import Applied, Record, TaskEnded, TaskStarted, Undone
from ossbridge.receipt import Change, Receipt
from ossbridge.receipts.stored import is_undone
from ossbridge.store.sessions import Sessions, TaskId
from ossbridge.text import scrub
from ossbridge.warning import TaskWarning
from ossbridge.workspace.changes import Changes

EVENTS = (TaskStarted, TaskEnded, Undone, Applied)
LEFT_OUT = TaskWarning("unapplied", "This diff leaves out the unapplied work, which the task's own diff has.")


def standing(records: Iterable[Record]) -> dict[int, Receipt]:
    """By the `seq` of each task's start, given the whole log's `EVENTS`. Their `changes` are those that stand."""
    receipts: dict[int, Receipt] = {}
    changes: dict[int, tuple[Change, ...]] = {}
    seq = number = 0
    for record in records:
        match event := record.event:
            case TaskStarted():
                seq, number = record.seq, number + 1
            case TaskEnded():
                receipts[seq] = replace(event.receipt, task=number)
                # Of work in a private copy, only what was merged is in the user's files.
                if event.receipt.applied is None:
                    changes[seq] = event.receipt.changes
            case Applied():
                changes[event.task] = (*changes.get(event.task, ()), *event.changes)
            case Undone(discarded=False, partial=True):
                gone = set(event.paths)
                changes[event.task] = tuple(one for one in changes.get(event.task, ()) if one.path not in gone)
            case Undone(discarded=False):
                changes.pop(event.task, None)
    return {seq: replace(receipt, changes=changes[seq]) for seq, receipt in receipts.items() if seq in changes}


async def with_session_diff(receipt: Receipt, store: Sessions, changes: Changes) -> Receipt:
    """`receipt` with the net change of its session up to its task. A fork's begins where it was forked."""
    tasks = [
        seq
        for seq, earlier in standing(store.records(receipt.session_id, kinds=EVENTS)).items()
        if earlier.changes and earlier.session_id == receipt.session_id and (earlier.task or 0) <= (receipt.task or 0)
    ]
    unapplied = receipt.applied is False and not is_undone(
        store, receipt.session_id, store.start_of(TaskId(receipt.session_id, receipt.task or 0))
    )
    if unapplied and not tasks:
        return receipt
    net = await changes.net_report(receipt.session_id, tasks)
    warnings = tuple(dict.fromkeys((*receipt.warnings, *net.warnings, *[LEFT_OUT] * unapplied)))
    return scrub(replace(receipt, changes=net.changes, diff=net.diff, warnings=warnings))
