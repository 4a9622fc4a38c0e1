"""Takes back a task's changes to files."""

from collections.abc import Sequence
from pathlib import Path

import anyio

from ossbridge.errors import UndoRefused
from ossbridge.events import Record, TaskEnded, TaskStarted, Undone
from ossbridge.receipt import Change, Receipt
from ossbridge.store.journal import Journal
from ossbridge.text import scrub
from ossbridge.workspace.changes import Changes


async def undo(journal: Journal, root: Path, changes: Changes) -> Receipt:
    """Undo the latest task that changed files or folders and is not undone yet, and log an `Undone`.

    The caller holds the session and the workspace, and every task in the log has ended.
    """
    task, receipt, made = await _latest_change(journal.records, changes)
    if receipt.session_id != journal.session_id:
        raise UndoRefused(
            f"This session is a fork with no changes of its own to undo. The rest belong to {receipt.session_id}."
        )
    with anyio.CancelScope(shield=True):
        restored = await changes.restore(root, journal.session_id, task)
        skipped = {scrub(path) for path in restored.skipped}
        undone = tuple(_reversed(change) for change in made if change.path not in skipped)
        await journal.emit(Undone(task, tuple(change.path for change in undone)))
    return Receipt(
        receipt.status,
        journal.session_id,
        receipt.cwd,
        receipt.agent,
        receipt.model,
        warnings=scrub(restored.warnings),
        limit=receipt.limit,
        undone=undone,
    )


async def _latest_change(records: Sequence[Record], changes: Changes) -> tuple[int, Receipt, Sequence[Change]]:
    for task, receipt in reversed(_standing(records).items()):
        if made := receipt.changes or await changes.folders(receipt.session_id, task):
            return task, receipt, made
    raise UndoRefused("No task in this session has changes to undo.")


def _standing(records: Sequence[Record]) -> dict[int, Receipt]:
    standing: dict[int, Receipt] = {}
    task = 0
    for record in records:
        match event := record.event:
            case TaskStarted():
                task = record.seq
            case TaskEnded():
                standing[task] = event.receipt
            case Undone():
                standing.pop(event.task, None)
    return standing


def _reversed(change: Change) -> Change:
    kind = change.kind
    return Change(
        change.path,
        "deleted" if kind == "added" else "added" if kind == "deleted" else kind,
        change.removed,
        change.added,
    )
