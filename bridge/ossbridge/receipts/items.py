"""A group's items, as its log and their own receipts show them today."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

from ossbridge.events import Applied, Delegated, ItemEnded, Planned, Record, StoredEvent, Undone
from ossbridge.receipt import Item, Receipt
from ossbridge.receipts.stored import SINCE_UNDONE, stored_receipt
from ossbridge.store.sessions import Sessions, TaskId

EVENTS = (Planned, Delegated, ItemEnded, Applied, Undone)


@dataclass
class ItemState:
    session_id: str = ""
    ended: ItemEnded | None = None
    place: Literal["held", "applied", "undone"] | None = None
    """Where its work is, once the group has taken it over."""
    applied_by: int | None = None
    """The `seq` of the group's task whose undo takes that work back."""

    @property
    def is_done(self) -> bool:
        return self.place in ("held", "applied")


class ItemStates(dict[str, ItemState]):
    """By name, the state of each item of the latest plan, given the `EVENTS` of a group's whole log."""

    def __init__(self, records: Iterable[Record]) -> None:
        self.plan: Planned | None = None
        for record in records:
            self.add(record.event)

    def add(self, event: StoredEvent) -> None:
        match event:
            case Planned():
                self.plan, kept = event, {name: self[name] for name in event.kept}
                self.clear()
                self.update({name: kept.get(name) or ItemState() for name in event.items})
            case Delegated(item=str(name)):
                self[name] = ItemState(
                    event.session_id, ItemEnded(name, "failed", event.refusal) if event.refusal else None
                )
            case ItemEnded():
                self[event.item].ended = event
                self[event.item].place = "held" if event.status == "completed" else None
            case Applied():
                written = {change.path for change in event.changes}
                for state in self.values():
                    if state.ended and state.place == "held" and (not event.partial or written >= {*state.ended.paths}):
                        state.place, state.applied_by = "applied", event.task
            case Undone():
                for state in self.values():
                    is_of_task = state.place == "held" if event.discarded else state.applied_by == event.task
                    if state.ended and is_of_task and (not event.partial or {*event.paths} & {*state.ended.paths}):
                        state.place = "undone"


def is_group(store: Sessions, session_id: str) -> bool:
    """Whether the session has items. Its first task then logs a plan before all else."""
    return bool(store.task_records(TaskId(session_id, 1), Planned))


def item_states(store: Sessions, session_id: str) -> ItemStates:
    return ItemStates(store.records(session_id, kinds=EVENTS) if is_group(store, session_id) else ())


def work_receipt(store: Sessions, session_id: str) -> Receipt | None:
    """Return the receipt of an item's latest task. A later question about an item that edits does not count."""
    asks = [started.question for started in store.starts(session_id)][::-1]
    numbers = [number for number, is_question in enumerate(asks, 1) if is_question == asks[0]]
    return stored_receipt(store, TaskId(session_id, numbers[-1])) if numbers else None


def item_checks(store: Sessions, states: ItemStates) -> list[str]:
    """Return the checks that passed on the work which the group has taken over from its items."""
    if states.plan is None or states.plan.options.get("each_failure"):
        return []
    receipts = (work_receipt(store, state.session_id) for state in states.values() if state.place == "held")
    return list(dict.fromkeys(one.check.command for one in receipts if one and one.check and one.check.passed))


def current_receipt(store: Sessions, task: TaskId) -> Receipt | None:
    """Return the stored receipt, with what has become of a group's items, or of an item's work in its group."""
    receipt = stored_receipt(store, task)
    if receipt and receipt.applied is False and (parent := store.get(task.session_id).parent):
        own = (state for state in item_states(store, parent).values() if state.session_id == task.session_id)
        if any(state.place == "applied" and state.ended and state.ended.task_number == task.number for state in own):
            receipt = replace(receipt, applied=True)
    return receipt and with_items(receipt, store)


def with_items(receipt: Receipt, store: Sessions) -> Receipt:
    """Add the items to a group's receipt. A warning that all of them have moves to the receipt, and is said once."""
    task = TaskId(receipt.session_id, receipt.task or 0)
    if not store.task_records(task, Planned):
        return receipt
    end = store.end_of(task)
    states = ItemStates(store.records(task.session_id, 0, end, EVENTS))
    for later in store.records(task.session_id, end, kinds=(Applied, Undone)):
        states.add(later.event)
    items = [item_of(store, name, state, is_running=receipt.status == "running") for name, state in states.items()]
    # A checker may have findings left in files whose items are all done.
    is_by_items = not (states.plan and states.plan.options.get("each_failure"))
    if receipt.status == "partial" and is_by_items and all(item.applied for item in items):
        receipt = replace(receipt, status="completed", error="")
    counts = Counter(warning for item in items for warning in dict.fromkeys(item.warnings))
    shared = [warning for warning, count in counts.items() if count == len(items) > 1]
    return replace(
        receipt,
        items=tuple(replace(item, warnings=tuple(one for one in item.warnings if one not in shared)) for item in items),
        warnings=tuple(dict.fromkeys((*shared, *receipt.warnings))),
    )


def item_of(store: Sessions, name: str, state: ItemState, *, is_running: bool = False) -> Item:
    """Return the item as a receipt shows it. The group's verdict on its latest task overrides that task's own."""
    own, ended = work_receipt(store, state.session_id), state.ended
    if own:
        item = Item(name, own.session_id, own.status, own.applied, own.answer, own.data, own.warnings, _why(own))
    else:
        item = Item(
            name, state.session_id, "running" if is_running else "interrupted" if state.session_id else "skipped"
        )
    if not ended or (own and not state.place and (own.task or 0) > ended.task_number):
        return item
    applied = None if item.applied is None else item.applied or state.place == "applied"
    warnings = (*[SINCE_UNDONE] * (state.place == "undone"), *item.warnings)
    return replace(item, status=ended.status, error=ended.error, applied=applied, warnings=warnings)


def _why(receipt: Receipt) -> str:
    if receipt.status == "check_failed" and receipt.check:
        return f"The check failed: {receipt.check.summary}" if receipt.check.summary else ""
    return receipt.error or (f"Conflicts: {', '.join(receipt.conflicts)}" if receipt.conflicts else "")
