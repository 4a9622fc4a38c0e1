"""What has become of the work of a session's tasks: which of it has landed, and was not undone."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from ossbridge.events import Applied, Record, TaskEnded, TaskStarted, Undone
from ossbridge.receipt import Change, Receipt
from ossbridge.receipts.stored import is_undone
from ossbridge.store.sessions import Sessions, TaskId
from ossbridge.text import scrub
from ossbridge.warning import TaskWarning
from ossbridge.workspace.changes import ChangeStore
from ossbridge.workspace.commands.masking import Secrets

EVENTS = (TaskStarted, TaskEnded, Undone, Applied)
LEFT_OUT = TaskWarning("unapplied", "This diff leaves out the unapplied work, which the task's own diff has.")


@dataclass
class EndedTask:
    seq: int
    started: TaskStarted
    receipt: Receipt
    landed: tuple[Change, ...] | None
    """Its changes that stand at its destination. None if none ever landed, or the task was undone."""


def ended_tasks(records: Iterable[Record]) -> list[EndedTask]:
    """Return a session's ended tasks, the oldest first, given the `EVENTS` of its whole log."""
    starts: list[tuple[int, TaskStarted]] = []
    receipts: dict[int, Receipt] = {}
    landed: dict[int, tuple[Change, ...]] = {}
    for record in records:
        match event := record.event:
            case TaskStarted():
                starts.append((record.seq, event))
            case TaskEnded():
                receipts[starts[-1][0]] = replace(event.receipt, task=len(starts))
                # Of work in a private copy, only what was merged is in the user's files.
                if event.receipt.applied is None:
                    landed[starts[-1][0]] = event.receipt.changes
            case Applied():
                landed[event.task] = (*landed.get(event.task, ()), *event.changes)
            case Undone(discarded=False, partial=True):
                gone = set(event.paths)
                landed[event.task] = tuple(one for one in landed.get(event.task, ()) if one.path not in gone)
            case Undone(discarded=False):
                landed.pop(event.task, None)
    return [EndedTask(seq, started, receipts[seq], landed.get(seq)) for seq, started in starts if seq in receipts]


async def with_session_diff(receipt: Receipt, store: Sessions, changes: ChangeStore) -> Receipt:
    """`receipt` with the net change of its session up to its task. A fork's begins where it was forked."""
    tasks = [
        one.seq
        for one in ended_tasks(store.records(receipt.session_id, kinds=EVENTS))
        if one.landed
        and one.receipt.session_id == receipt.session_id
        and (one.receipt.task or 0) <= (receipt.task or 0)
    ]
    unapplied = receipt.applied is False and not is_undone(
        store, receipt.session_id, store.start_of(TaskId(receipt.session_id, receipt.task or 0))
    )
    if unapplied and not tasks:
        return receipt
    net = await changes.net_report(receipt.session_id, tasks)
    warnings = tuple(dict.fromkeys((*receipt.warnings, *net.warnings, *[LEFT_OUT] * unapplied)))
    diff = Secrets.of(Path(receipt.cwd)).masked(net.diff)
    return scrub(replace(receipt, changes=net.changes, diff=diff, warnings=warnings))
