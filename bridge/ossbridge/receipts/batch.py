"""A batch's receipt, which is made from the receipts of its items as they read today."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ossbridge.events import Delegated, Notice, Planned, Record, TaskStarted
from ossbridge.receipt import Change, Item, Receipt, Status, Usage
from ossbridge.receipts.stored import stored_receipt
from ossbridge.store.journal import latest_task
from ossbridge.store.sessions import Sessions, TaskId
from ossbridge.warning import TaskWarning, kind_of
from ossbridge.workspace.changes.report import MAX_DIFF_CHARACTERS

NOT_BEGUN = "It was not begun."


def plan_in(records: Sequence[Record]) -> Planned | None:
    """None unless the latest task among `records` is a batch."""
    return next((record.event for record in latest_task(records) if isinstance(record.event, Planned)), None)


def items_in(store: Sessions, records: Sequence[Record]) -> list[Item]:
    return [_item(name, handed, receipt, "interrupted") for name, handed, receipt in _outcomes(store, records)]


def succeeded(item: Item, plan: Planned) -> bool:
    """Work that is in the user's files counts, also if the caller applied it although it had failed."""
    if item.applied:
        return True
    return item.status == "completed" and (
        item.applied is None or (plan.options.get("apply") == "manual" and is_sound(item))
    )


def is_sound(item: Item) -> bool:
    """Whether its work may be applied with the rest, without a look at it."""
    return "undone" not in map(kind_of, item.warnings)


def work_receipt(store: Sessions, session_id: str) -> Receipt | None:
    """Of an item's latest task. A question about it afterwards does not count."""
    latest = store.latest_task(session_id)
    for task in (TaskId(session_id, number) for number in range(latest.number if latest else 0, 0, -1)):
        if task.number == 1 or not any(
            getattr(record.event, "question", False) for record in store.task_records(task, TaskStarted)
        ):
            return stored_receipt(store, task)
    return None


def current_receipt(store: Sessions, task: TaskId) -> Receipt | None:
    """As `stored_receipt`. A batch's items may have been applied, undone or continued since it ended."""
    receipt = stored_receipt(store, task)
    if not (receipt and receipt.items):
        return receipt
    records = store.task_records(task)
    # What the items shared when it ended may hold no longer.
    own = tuple(record.event.text for record in records if isinstance(record.event, Notice))
    return with_items(replace(receipt, warnings=tuple(one for one in receipt.warnings if one in own)), store, records)


def with_items(receipt: Receipt, store: Sessions, records: Sequence[Record]) -> Receipt:
    """`receipt` itself, unless it is a batch's. Its changes are those of the items that were, or would be, applied."""
    if (plan := plan_in(records)) is None:
        return receipt
    items, changes, diffs, usages, room = [], dict[str, Change](), [], [], MAX_DIFF_CHARACTERS
    for name, handed, own in _outcomes(store, records):
        items.append(_item(name, handed, own, "running" if receipt.status == "running" else "interrupted"))
        if own and own.usage and handed and not handed.earlier:
            usages.append(own.usage)
        if own and (own.applied or succeeded(items[-1], plan)):
            changes |= {change.path: _added(changes.get(change.path), change) for change in own.changes}
            diffs += [own.diff] if (room := room - len(own.diff)) >= 0 else []
    counts = Counter(warning for item in items for warning in set(item.warnings))
    shared = [warning for warning in items[0].warnings if counts[warning] == len(items) > 1]
    cut = [TaskWarning("diff_cut", "The diff leaves out the last items. Read each in its own session.")] * (room < 0)
    return replace(
        receipt,
        items=tuple(replace(item, warnings=tuple(one for one in item.warnings if one not in shared)) for item in items),
        warnings=tuple(dict.fromkeys((*shared, *receipt.warnings, *cut))),
        changes=tuple(changes.values()),
        diff="".join(diffs),
        applied=None if plan.options.get("question") else all(item.applied for item in items),
        usage=_total(usages, receipt.usage.seconds if receipt.usage else 0),
    )


def _outcomes(store: Sessions, records: Sequence[Record]) -> Iterator[tuple[str, Delegated | None, Receipt | None]]:
    plan = plan_in(records)
    handed = {record.event.item: record.event for record in latest_task(records) if isinstance(record.event, Delegated)}
    for name in plan.items if plan else ():
        yield name, handed.get(name), work_receipt(store, handed[name].session_id) if name in handed else None


def _item(name: str, handed: Delegated | None, receipt: Receipt | None, unended: Status) -> Item:
    if receipt:
        return Item(
            name,
            receipt.session_id,
            receipt.status,
            receipt.applied,
            receipt.answer,
            receipt.data,
            receipt.warnings,
            _why(receipt),
        )
    if handed and handed.refusal:
        return Item(name, handed.session_id, "failed", error=handed.refusal)
    return Item(
        name, handed.session_id if handed else "", unended, error="" if handed or unended == "running" else NOT_BEGUN
    )


def _why(receipt: Receipt) -> str:
    if receipt.status == "check_failed" and receipt.check:
        return f"The check failed: {receipt.check.summary}" if receipt.check.summary else ""
    return receipt.error or (f"Conflicts: {', '.join(receipt.conflicts)}" if receipt.conflicts else "")


def _added(first: Change | None, second: Change) -> Change:
    if first is None:
        return second
    return replace(first, added=first.added + second.added, removed=first.removed + second.removed)


def _total(usages: Sequence[Usage], seconds: float) -> Usage:
    costs = [usage.cost_usd for usage in usages if usage.cost_usd is not None]
    return Usage(
        turns=sum(usage.turns for usage in usages),
        input_tokens=sum(usage.input_tokens for usage in usages),
        cached_tokens=sum(usage.cached_tokens for usage in usages),
        output_tokens=sum(usage.output_tokens for usage in usages),
        seconds=seconds,
        cost_usd=round(sum(costs), 6) if costs else None,
    )
