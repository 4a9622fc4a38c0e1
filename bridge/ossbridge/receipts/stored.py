"""The receipt of a task that has ended, as it reads today."""

from dataclasses import replace

from ossbridge.events import TaskEnded, Undone
from ossbridge.receipt import Receipt
from ossbridge.store.sessions import Sessions, TaskId
from ossbridge.warning import TaskWarning

SINCE_UNDONE = TaskWarning("undone", "These changes have since been undone.")


def stored_receipt(store: Sessions, task: TaskId) -> Receipt | None:
    ending = next((record.event for record in store.task_records(task, TaskEnded)), None)
    if not isinstance(ending, TaskEnded):
        return None
    undone = [SINCE_UNDONE] * is_undone(store, task.session_id, store.start_of(task))
    # A fork's log holds the receipts of the session that it was copied from, and format 1 stored no number.
    return replace(
        ending.receipt, session_id=task.session_id, task=task.number, warnings=(*undone, *ending.receipt.warnings)
    )


def is_undone(store: Sessions, session_id: str, seq: int) -> bool:
    """Of the task that began at `seq`."""
    undos = (record.event for record in store.records(session_id, seq, kinds=[Undone]))
    return any(isinstance(undo, Undone) and undo.task == seq for undo in undos)
