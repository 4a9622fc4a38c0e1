"""Finds the task that an undo means, and has the destination of its work take that back."""

from collections.abc import Sequence
from dataclasses import replace

from ossbridge.delivery import destination_for
from ossbridge.delivery.destination import Undoing, relative
from ossbridge.delivery.held import HeldStore
from ossbridge.errors import NothingToUndo
from ossbridge.host import Host
from ossbridge.receipt import Receipt
from ossbridge.receipts.stored import ended_tasks
from ossbridge.sessions.keeper import SessionKeeper
from ossbridge.store.sessions import Session
from ossbridge.workspace.changes import named
from ossbridge.workspace.workspace import Waiter


async def undo(
    keeper: SessionKeeper,
    session: Session,
    host: Host,
    waiter: Waiter | None = None,
    task: int | None = None,
    paths: Sequence[str] = (),
) -> Receipt:
    """Undo the latest task that stands and changed files or folders. With the number `task`, no other than that one.

    With `paths`, the latest that changed any of them, and of it only those. Without a `waiter` it refuses while
    another task writes in the workspace.
    """
    wanted = relative(session.cwd, paths)
    async with keeper.hold(session, host) as journal:
        for ended in reversed(ended_tasks(keeper.store, session.id)):
            if task not in (None, ended.id.number):
                continue
            landed = ended.landed()
            undoing = Undoing(journal, ended.seq, replace(ended.logged_receipt, changes=landed or ()), wanted, waiter)
            undone = await HeldStore(ended.started, session, keeper.workspaces).undo(undoing)
            if not undone and landed is not None:
                undone = await destination_for(ended.started, session, keeper.workspaces).undo(undoing)
            if undone:
                return undone
    raise NothingToUndo(f"No task in this session has changes to undo{f' in {named(wanted)}' if wanted else ''}.")
