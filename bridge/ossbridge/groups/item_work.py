"""The work that a group's items still hold themselves, when a caller applies or undoes the group."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from anyio import to_thread

from ossbridge.delivery.destination import is_named, relative
from ossbridge.delivery.held import refuse_unchanged
from ossbridge.errors import BadInput, NothingToUndo, SessionBusy, UndoRefused
from ossbridge.events import ItemEnded
from ossbridge.host import Host
from ossbridge.receipt import Receipt
from ossbridge.receipts.items import item_of, item_states
from ossbridge.sessions.keeper import SessionKeeper
from ossbridge.sessions.undo import undo
from ossbridge.store.sessions import Session
from ossbridge.text import one_line, scrub
from ossbridge.warning import TaskWarning
from ossbridge.workspace.changes import ChangeSet, named
from ossbridge.workspace.changes.blobs import Blobs
from ossbridge.workspace.changes.changeset import NO_CHANGES
from ossbridge.workspace.changes.merge import rebase


async def take_over(keeper: SessionKeeper, group: Session, names: Sequence[str]) -> list[str]:
    """Add the work of finished items to the group's, and return the paths that the caller's `names` stand for.

    A name is an item or a path. Without any, only completed items are taken, such as those of a cancelled group.
    """
    store, unapplied = keeper.store, keeper.unapplied(group.id)
    async with keeper.hold(group, Host()) as journal:
        states, held = item_states(store, group.id), unapplied.load()
        changes, taken = held.changes if held else NO_CHANGES, []
        paths = list(relative(group.cwd, [name for name in names if name not in states]))
        of_items = {name: state.ended.paths for name, state in states.items() if state.ended and state.place == "held"}
        for name, state in states.items():
            own = keeper.unapplied(state.session_id).load() if state.session_id else None
            is_named_item = own and (name in names or (paths and any(is_named(path, paths) for path in own.changes)))
            statuses = ("completed", "needs_review") if is_named_item else () if names else ("completed",)
            if own and item_of(store, name, state).status in statuses:
                changes = await to_thread.run_sync(_joined, changes, name, own.changes, unapplied.blobs)
                of_items[name] = tuple(scrub(own.changes.files))
                taken.append(ItemEnded(name, "completed", "", store.get(state.session_id).tasks, of_items[name]))
        if not changes:
            raise BadInput("No item has finished work to apply. Name one that needs a review, or use its session_id.")
        asked = [path for name in names for path in of_items.get(name) or [name]]
        refuse_unchanged(changes, relative(group.cwd, asked))
        if taken:
            seq = held.seq if held else store.start_of(store.task(store.get(group.id)))
            await to_thread.run_sync(unapplied.put, seq, changes)
        for event in taken:
            await journal.emit(event)
            keeper.unapplied(states[event.item].session_id).discard()
    # An item goes whole, also if only one of its files was named.
    return asked and [*asked, *(path for event in taken for path in event.paths)]


def _joined(changes: ChangeSet, name: str, own: ChangeSet, blobs: Blobs) -> ChangeSet:
    fitted = rebase(own, None, blobs, changes, unite=True)
    if fitted.conflicts:
        raise BadInput(
            f"Nothing was applied, because `{one_line(name, 60)}` and another item changed the same places in "
            f"{named(fitted.conflicts)}. Follow up to have that redone."
        )
    return changes.compose(fitted.changes)


async def undo_group(keeper: SessionKeeper, group: Session, host: Host, paths: Sequence[str]) -> Receipt:
    """Undo the group's latest work. Without `paths`, also what its items hold, or have applied by themselves."""
    receipts, refusals = [], []
    try:
        receipts.append(await undo(keeper, group, host, paths=paths))
    except NothingToUndo:
        if paths:
            raise
    items = [] if paths else sorted(keeper.store.descendants(group.id), key=lambda item: -item.updated)
    discarded = 0
    for item in items:
        try:
            with suppress(NothingToUndo):
                while True:
                    is_held = bool(keeper.unapplied(item.id))
                    receipt = await undo(keeper, item, host)
                    receipts.append(replace(receipt, undone=(), warnings=()) if is_held else receipt)
                    discarded += is_held and not keeper.unapplied(item.id)
        except (UndoRefused, SessionBusy) as error:
            refusals.append(TaskWarning("not_undone", f"Session {item.id} ({one_line(item.title, 60)}): {error}"))
    if not receipts:
        nothing = NothingToUndo("This session has no changes to undo. To undo another job, give its session's id.")
        raise UndoRefused(" ".join(refusals[:3])) if refusals else nothing
    note = TaskWarning("discarded", f"The unapplied work of {discarded} of the items was discarded.")
    warnings = (*(warning for one in receipts for warning in one.warnings), *[note] * bool(discarded), *refusals)
    return replace(
        receipts[0],
        status=group.status or receipts[0].status,
        session_id=group.id,
        undone=tuple(change for one in receipts for change in one.undone),
        warnings=tuple(dict.fromkeys(warnings)),
    )
