"""Takes back a task's changes to files."""

from collections.abc import Sequence
from pathlib import Path

import anyio

from ossbridge.errors import BadInput, NothingToUndo, UndoRefused
from ossbridge.events import Undone
from ossbridge.host import Host
from ossbridge.receipt import Change, Receipt
from ossbridge.sessions.apply import discard, located, opposite
from ossbridge.sessions.keeper import SessionKeeper
from ossbridge.sessions.standing import EVENTS, standing
from ossbridge.store.journal import Journal
from ossbridge.store.sessions import Session
from ossbridge.text import one_line, scrub
from ossbridge.workspace.changes import named
from ossbridge.workspace.changes.moves import and_above, lies_in
from ossbridge.workspace.workspace import Waiter, Workspace


async def undo(
    keeper: SessionKeeper,
    session: Session,
    host: Host,
    waiter: Waiter | None = None,
    task: int | None = None,
    paths: Sequence[str] = (),
) -> Receipt:
    """Undo the latest task that stands and changed files or folders. With `task`, no other than that one.

    With `paths`, the latest that changed any of them, and of it only those. Without a `waiter` it refuses while
    another task writes in the workspace.
    """
    wanted = _relative(session.cwd, paths)
    async with keeper.hold(session, host) as journal:
        if discarded := await discard(keeper.workspaces, keeper.store, journal, session, wanted, task):
            return discarded
        for seq, receipt in reversed(standing(journal.whole(*EVENTS)).items()):
            if task in (None, receipt.task):
                async with keeper.workspaces.lease(session.cwd, receipt.session_id, seq, waiter) as workspace:
                    folders = await workspace.changed_folders()
                    if _has_all(receipt, (*receipt.changes, *folders), wanted):
                        return await _revert(journal, workspace, seq, receipt, folders, wanted)
    raise NothingToUndo(f"No task in this session has changes to undo{f' in {named(wanted)}' if wanted else ''}.")


def _relative(root: Path, paths: Sequence[str]) -> list[str]:
    """Spelt as in a receipt. Empty for all of the workspace."""
    if isinstance(paths, str):
        raise BadInput('`paths` must be a list, such as ["src/app.py"].')
    relative = []
    for path in paths:
        whole = located(root, path)
        if not (path and whole.is_relative_to(root)):
            raise BadInput(f"`{one_line(scrub(path), 200)}` is no path in {root}. Name paths as the receipt does.")
        relative.append(scrub(str(whole.relative_to(root))))
    return [] if "." in relative else relative


def _has_all(receipt: Receipt, made: Sequence[Change], paths: Sequence[str]) -> bool:
    """False if it has none. One task is undone at a time, so only some of them are refused."""
    reached = {path for change in made for path in and_above(change.path.rstrip("/"))}
    if not (missing := set(paths) - reached):
        return bool(made)
    if missing == set(paths):
        return False
    raise BadInput(
        f"Nothing was undone. Task {receipt.task}, the latest to change any of these paths, has no change to undo in "
        f"{named(missing)}. Correct that, or undo it in a call of its own."
    )


async def _revert(
    journal: Journal, workspace: Workspace, seq: int, receipt: Receipt, folders: Sequence[Change], paths: Sequence[str]
) -> Receipt:
    if receipt.session_id != journal.session_id:
        raise UndoRefused(
            f"This session is a fork with no changes of its own to undo. The rest belong to {receipt.session_id}."
        )
    # The wait for the lock can be cancelled, and what follows cannot.
    await workspace.lock()
    with anyio.CancelScope(shield=True):
        restored = await workspace.revert(paths or None)
        skipped, reached = set(map(scrub, restored.skipped)), {*map(scrub, restored.paths)}

        def taken_back(changes: Sequence[Change]) -> list[Change]:
            asked = (c for c in changes if not paths or c.path.rstrip("/") in reached or lies_in(c.path, paths))
            return [change for change in asked if change.path not in skipped]

        made = {c.path: c for c in (*restored.moves, *(taken_back(receipt.changes) or taken_back(folders)))}
        undone = tuple(opposite(made[path]) for path in sorted(made))
        await journal.emit(Undone(seq, tuple(change.path for change in undone), partial=restored.partial))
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
