"""How a group's items ended, summed up by cause."""

import re
from collections import defaultdict
from dataclasses import dataclass, field

from ossbridge.checks.verdict import Verdict
from ossbridge.groups.group import Group
from ossbridge.receipt import Item
from ossbridge.receipts.items import item_of
from ossbridge.text import one_line
from ossbridge.warning import TaskWarning

ALIKE_FAILURES = 5
CAUSES_SHOWN = 5
ALIKE = (
    f"The first {ALIKE_FAILURES} items failed in the same way, so the rest were not started. "
    "The prompt or the check may be wrong: correct that in a follow-up."
)
GO_ON = "The group has stopped. Once that is mended, a follow-up runs only the unfinished items."


def verdict_on(group: Group) -> Verdict:
    """A group is `completed` if all its items are. Its error counts the others by cause, the most frequent first."""
    if group.stopped and group.stopped.cause:
        return Verdict("failed", f"{group.stopped.cause} {GO_ON}", cause=group.stopped.cause)
    by_cause = defaultdict(list)
    for name, state in group.items.items():
        if not state.is_done:
            item = item_of(group.keeper.store, name, state)
            reason = _reason(item)
            cause = reason.kind if isinstance(reason, TaskWarning) else _without_particulars(reason, name)
            by_cause[item.status, cause].append(item)
    if not by_cause:
        return Verdict("completed")
    causes = sorted(by_cause.values(), key=len, reverse=True)
    lines = [f"{sum(map(len, causes))} of {len(group.items)} items are not done."]
    for items in causes[:CAUSES_SHOWN]:
        first = items[0]
        such_as = f"such as {one_line(first.item, 60)}" if items[1:] else one_line(first.item, 60)
        lines.append(f"{len(items)} {first.status} ({such_as}) {one_line(_reason(first), 200)}".rstrip())
    if rest := sum(map(len, causes[CAUSES_SHOWN:])):
        lines.append(f"{rest} for other causes.")
    return Verdict("partial", "\n".join((group.stopped.error, *lines) if group.stopped else lines))


@dataclass
class FirstFailures:
    """Notices when the first items of a group all fail alike."""

    _endings: dict[str, str] = field(default_factory=dict)

    def add(self, group: Group, name: str) -> Verdict | None:
        """Note how an item's first task has ended, and return why the group should stop, if it should."""
        item, receipt = item_of(group.keeper.store, name, group.items[name]), group.receipt(name)
        output = receipt.check.output if receipt and receipt.check else ""
        self._endings[name] = f"{item.status} {_reason(item)}\n{output}"
        if len(self._endings) != ALIKE_FAILURES:
            return None
        # A check that all items share names the others too.
        all_alike = len({_without_particulars(ending, *self._endings) for ending in self._endings.values()}) == 1
        none_done = item.status != "completed" and not any(state.is_done for state in group.items.values())
        any_waiting = any(not state.session_id for state in group.items.values())
        return Verdict("partial", ALIKE) if all_alike and none_done and any_waiting else None


def _reason(item: Item) -> str:
    """The gravest warning says why an item needs a review, or is blocked."""
    is_objected_to = item.status in ("needs_review", "blocked") and item.warnings
    return item.error.partition("\n")[0] or (item.warnings[0] if is_objected_to else "")


def _without_particulars(text: str, *names: str) -> str:
    any_name = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    return re.sub(r"\d+", "0", re.sub(rf"(?<!\w)(?:{any_name})(?!\w)", "", text))
