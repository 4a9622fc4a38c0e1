"""Takes back a task's changes to files."""

from collections.abc import Sequence

import anyio

from ossbridge.errors import NothingToUndo, UndoRefused
from ossbridge.events import Undone
from ossbridge.host import Host
from ossbridge.receipt import Change, Receipt
from ossbridge.sessions.apply import discard
from ossbridge.sessions.keeper import SessionKeeper
from ossbridge.sessions.standing import EVENTS, standing
from ossbridge.store.journal import Journal
from ossbridge.store.sessions import Session
from ossbridge.text import scrub
from ossbridge.workspace.workspace import Waiter, Workspace


async def undo(
    keeper: SessionKeeper, session: Session, host: Host, waiter: Waiter | None = None, task: int | None = None
) -> Receipt:
    """Undo the latest task that stands and changed files or folders. With `task`, no other than that one.

    Without a `waiter` it refuses while another task writes in the workspace.
    """
    async with keeper.hold(session, host) as journal:
        if discarded := await discard(keeper.workspaces, keeper.store, journal, session, task=task):
            return discarded
        for seq, receipt in reversed(standing(journal.whole(*EVENTS)).items()):
            if task in (None, receipt.task):
                async with keeper.workspaces.lease(session.cwd, receipt.session_id, seq, waiter) as workspace:
                    if made := receipt.changes or await workspace.changed_folders():
                        return await _revert(journal, workspace, seq, receipt, made)
    raise NothingToUndo("No task in this session has changes to undo.")


async def _revert(
    journal: Journal, workspace: Workspace, seq: int, receipt: Receipt, made: Sequence[Change]
) -> Receipt:
    if receipt.session_id != journal.session_id:
        raise UndoRefused(
            f"This session is a fork with no changes of its own to undo. The rest belong to {receipt.session_id}."
        )
    # The wait for the lock can be cancelled, and what follows cannot.
    await workspace.lock()
    with anyio.CancelScope(shield=True):
        restored = await workspace.revert()
        skipped = {scrub(path) for path in restored.skipped}
        undone = tuple(_reversed(change) for change in made if change.path not in skipped)
        await journal.emit(Undone(seq, tuple(change.path for change in undone)))
    return Receipt(
        receipt.status,
        journal.session_id,
        receipt.cwd,
        receipt.agent,
        receipt.model,
        warnings=scrub(restored.warnings),
        limit=receipt.limit,
        undone=undone,
        task=receipt.task,
    )


def _reversed(change: Change) -> Change:
    kind = change.kind
    return Change(
        change.path,
        "deleted" if kind == "added" else "added" if kind == "deleted" else kind,
        change.removed,
        change.added,
    )
