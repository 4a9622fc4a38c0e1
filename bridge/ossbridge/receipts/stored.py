"""The receipt of a task that has ended, as it reads today."""

from dataclasses import replace

from ossbridge.events import Applied, TaskEnded, Undone
from ossbridge.receipt import Receipt
from ossbridge.store.sessions import Sessions, TaskId
from ossbridge.text import one_line
from ossbridge.warning import TaskWarning, kind_of

SINCE_UNDONE = TaskWarning("undone", "These changes have since been undone.")


def stored_receipt(store: Sessions, task: TaskId) -> Receipt | None:
    ending = next((record.event for record in store.task_records(task, TaskEnded)), None)
    if not isinstance(ending, TaskEnded):
        return None
    undos = _undos(store, task.session_id, store.start_of(task))
    undone = [SINCE_UNDONE] * any(not undo.partial for undo in undos)
    if undos and not undone:
        paths = one_line(", ".join(path for undo in undos for path in undo.paths), 600)
        partly = [TaskWarning("partly_undone", f"Of these changes, those to {paths} have since been undone.")]
    else:
        partly = []
    receipt = ending.receipt
    landings = merges(store, task.session_id, store.start_of(task))
    receipt = replace(receipt, commits=tuple(commit for one in landings for commit in one.commits))
    if receipt.applied is False and any(not one.partial for one in landings):
        solved, passed = receipt.status == "conflict", receipt.check if receipt.check and receipt.check.passed else None
        warnings = tuple(warning for warning in receipt.warnings if kind_of(warning) != "held_back")
        receipt = replace(receipt, applied=True, conflicts=(), warnings=warnings)
        receipt = replace(receipt, status="completed", error="", check=passed) if solved else receipt
    receipt = replace(receipt, applied=False) if receipt.applied and undone else receipt
    # A fork's log holds the receipts of the session that it was copied from, and format 1 stored no number.
    return replace(
        receipt, session_id=task.session_id, task=task.number, warnings=(*undone, *partly, *receipt.warnings)
    )


def merges(store: Sessions, session_id: str, seq: int) -> list[Applied]:
    """Of the work of the task that began at `seq`."""
    found = (record.event for record in store.records(session_id, seq, kinds=[Applied]))
    return [event for event in found if isinstance(event, Applied) and event.task == seq]


def is_undone(store: Sessions, session_id: str, seq: int) -> bool:
    """Whether all of the task that began at `seq` is."""
    return any(not undo.partial for undo in _undos(store, session_id, seq))


def _undos(store: Sessions, session_id: str, seq: int) -> list[Undone]:
    found = (record.event for record in store.records(session_id, seq, kinds=[Undone]))
    return [event for event in found if isinstance(event, Undone) and event.task == seq]
