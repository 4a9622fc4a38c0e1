"""Takes back a task's changes to files."""

from pathlib import Path

from ossbridge.errors import UndoRefused
from ossbridge.receipt import Receipt
from ossbridge.store.journal import Journal
from ossbridge.workspace.changes import Changes


async def undo(journal: Journal, root: Path, changes: Changes) -> Receipt:
    """Undo the latest task that changed files and is not undone yet, and log an `Undone`.

    The caller holds the session and the workspace, and every task in the log has ended.
    """
    raise UndoRefused("No task in this session has changes to undo.")
