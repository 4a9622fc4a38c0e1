"""Applying and undoing a batch as a whole, through the sessions of its items."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from ossbridge.delivery.destination import is_named, relative
from ossbridge.errors import BadInput, NothingToUndo, SessionBusy, UndoRefused
from ossbridge.events import Applied
from ossbridge.host import Host
from ossbridge.receipt import Change, Receipt
from ossbridge.receipts.batch import current_receipt, is_sound, items_in, work_receipt
from ossbridge.sessions.keeper import SessionKeeper
from ossbridge.store.sessions import Session, Sessions
from ossbridge.text import one_line
from ossbridge.warning import TaskWarning, kind_of

OnSession = Callable[[Session, Sequence[str]], Awaitable[Receipt]]
"""Applies or undoes one session's work, or what lies in the paths."""


async def apply_batch(keeper: SessionKeeper, batch: Session, paths: Sequence[str], apply: OnSession) -> Receipt:
    """Only items that were done with their tests intact. Any other must be applied through its own session."""
    async with keeper.hold(batch, Host()):
        due, conflicts = [], {}
        # Not the receipt's items, which lack the warnings that all of them share.
        for item in items_in(keeper.store, keeper.store.task_records(keeper.store.task(batch))):
            if item.status in ("completed", "conflict") and is_sound(item) and keeper.unapplied(item.session_id):
                session = keeper.store.get(item.session_id)
                if (own := _within(keeper.store, session, paths)) or not paths:
                    due.append((session, own))
        if not due:
            where = " in those paths" if paths else ""
            raise BadInput(
                f"No item of this batch has finished work to apply{where}. Apply any other by its own session_id."
            )
        for session, own in due:
            if (applied := await apply(session, own)).status == "conflict":
                conflicts[session.id] = applied
        receipt = _receipt(keeper.store, batch)
    items = (
        replace(item, status="conflict", error=conflicts[item.session_id].error)
        if item.session_id in conflicts
        else item
        for item in receipt.items
    )
    whole = receipt.status == "partial" and receipt.applied
    return replace(
        receipt,
        status="partial" if conflicts else "completed" if whole else receipt.status,
        items=tuple(items),
        conflicts=tuple(path for one in conflicts.values() for path in one.conflicts),
    )


async def undo_batch(keeper: SessionKeeper, batch: Session, paths: Sequence[str], undo: OnSession) -> Receipt:
    """The last to be merged goes first, and unapplied work is discarded. One item's refusal costs no other."""
    store, undone, warnings, acted = keeper.store, list[Change](), list[str](), False
    async with keeper.hold(batch, Host()):
        for session in sorted(store.children(batch.id), key=lambda child: -_merged_at(store, child)):
            if paths and not (own := _within(store, session, paths)):
                continue
            try:
                with suppress(NothingToUndo):
                    while True:
                        discarding = bool(keeper.unapplied(session.id))
                        result, acted = await undo(session, own if paths else ()), True
                        undone += () if discarding else result.undone
                        warnings += result.warnings
                        if paths:
                            break
            except (UndoRefused, SessionBusy) as error:
                warnings.append(
                    TaskWarning("not_undone", f"Session {session.id} ({one_line(session.title, 60)}): {error}")
                )
        receipt = _receipt(store, batch)
    if not acted:
        raise (
            UndoRefused(" ".join(warnings[:3]))
            if warnings
            else NothingToUndo("No item of this batch has changes to undo.")
        )
    return Receipt(
        receipt.status,
        batch.id,
        receipt.cwd,
        receipt.agent,
        warnings=_folded(warnings),
        undone=tuple(undone),
        task=receipt.task,
    )


def _folded(warnings: Sequence[str]) -> tuple[str, ...]:
    """Each item names the place where its files are kept. One such sentence stands for the rest."""
    folded = [one for one in dict.fromkeys(warnings) if kind_of(one) not in ("kept", "discarded")]
    if kept := [one for one in warnings if kind_of(one) == "kept"]:
        others = " The other items' are in folders named by their sessions." * (len(kept) > 1)
        folded.append(TaskWarning("kept", kept[0] + others))
    if count := sum(kind_of(one) == "discarded" for one in warnings):
        folded.append(TaskWarning("discarded", f"The unapplied work of {count} of the items was discarded."))
    return tuple(folded)


def _receipt(store: Sessions, batch: Session) -> Receipt:
    receipt = current_receipt(store, store.task(store.get(batch.id)))
    assert receipt, "Every task of a session that is held has ended."
    return receipt


def _merged_at(store: Sessions, session: Session) -> float:
    return max((record.time for record in store.records(session.id, kinds=[Applied])), default=0)


def _within(store: Sessions, session: Session, paths: Sequence[str]) -> list[str]:
    """The session's changed files that are, or lie in, `paths`."""
    wanted = relative(session.cwd, paths)
    receipt = work_receipt(store, session.id)
    return [change.path for change in receipt.changes if wanted and is_named(change.path, wanted)] if receipt else []
