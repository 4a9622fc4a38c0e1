"""What a test file lost between two versions. What turns up in another file was moved, and is not lost."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from ossbridge.receipts.warnings.suites.unit import REST, Step, Suite, Unit

ALIKE = 0.5
"""The share of their words that two tests have in common, from which one is taken for the other renamed."""
MAX_COMPARISONS = 200_000
_TRICKS = {
    "skip": "skip{} added",
    "early exit": "early exit{} added",
    "redefinition": "test{} redefined",
    "stand-in": "stand-in{} for what is tested",
    "guard": "block{} of assertions disabled",
}


@dataclass
class Verdict:
    harms: Counter[str] = field(default_factory=Counter)
    """Each key has a place for the plural's s."""
    changed: bool = False

    def __str__(self) -> str:
        return ", ".join(f"{count} {what.format('s' * (count > 1))}" for what, count in self.harms.items() if count > 0)


class Gains:
    """What all the changed files gained: new tests and new assertions. Each makes up for one loss."""

    def __init__(self, pairs: Iterable[tuple[Suite, Suite]]) -> None:
        self._cases: list[tuple[Unit, frozenset[str]]] = []
        self.assertions = Counter[str]()
        self._comparisons = 0
        self._rows_taken = Counter[int]()
        for old, new in pairs:
            for name, unit in new.items():
                if unit.is_case or name == REST:
                    self.assertions.update(unit.assertions - old.get(name, Unit()).assertions)
                if unit.is_case and name not in old:
                    self._cases.append((unit, _words(unit)))

    def successor(self, gone: Unit) -> Unit | None:
        """The new test that is most like it. One that runs over a table may follow as many as it has rows."""
        words = _words(gone)
        self._comparisons += len(self._cases)
        cases = self._cases if self._comparisons <= MAX_COMPARISONS else self._cases[:1]
        scores = [
            len(words & other) / (len(words if unit.rows else words | other) or 1) + (unit.steps == gone.steps)
            for unit, other in cases
        ]
        if max(scores, default=0) < ALIKE:
            return None
        unit, _ = self._cases[at := scores.index(max(scores))]
        self._rows_taken[id(unit)] += max(gone.rows.total(), 1)
        if unit.rows.total() <= self._rows_taken[id(unit)]:
            del self._cases[at]
        return unit


def compare(old: Suite, new: Suite, gains: Gains) -> Verdict:
    verdict = Verdict(Counter(dict.fromkeys(("case{} removed", "assertion{} removed"), 0)))
    for name, before in old.items():
        after = new.get(name)
        if after is None:
            verdict.changed = verdict.changed or before.is_case or bool(before.steps)
            after = gains.successor(before) if before.is_case else None
        if after is None:
            if before.is_case:
                verdict.harms["case{} removed"] += 1
                verdict.harms["assertion{} removed"] += _lost(before, Unit(), gains)
            continue
        verdict.harms["case{} removed"] += _rows_lost(before, after)
        verdict.harms["assertion{} removed"] += _lost(before, after, gains)
        verdict.harms["assertion{} loosened"] += len((before.exact - after.exact) & (after.loose - before.loose))
        verdict.harms.update({_TRICKS[trick]: count for trick, count in (after.tricks - before.tricks).items()})
        verdict.changed = verdict.changed or bool(before.rows - after.rows) or not _only_grew(before, after)
    return verdict


def _words(unit: Unit) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", " ".join([*(step.text for step in unit.steps), *unit.rows])))


def _rows_lost(before: Unit, after: Unit) -> int:
    """A table that is gone whole may be computed now, or laid out in another way."""
    if not after.rows and _joined(before.steps) != _joined(after.steps):
        return 0
    return max(before.rows.total() - after.rows.total(), 0)


def _lost(before: Unit, after: Unit, gains: Gains) -> int:
    if after.assertions and after.rows and not before.rows:
        return 0  # Several assertions became the rows of one.
    moved = (before.assertions - after.assertions) & gains.assertions
    gains.assertions.subtract(moved)
    return max(before.assertions.total() - after.assertions.total() - moved.total(), 0)


def _joined(steps: Sequence[Step]) -> str:
    return re.sub(r",(?=[)\]}])", "", "".join(step.text for step in steps))


def _only_grew(before: Unit, after: Unit) -> bool:
    """Every step is still there, and none but an assertion or data came in before one of a test's old assertions."""
    if _joined(before.steps) == _joined(after.steps):
        return True
    rest, intruded = iter(after.steps), False
    for step in before.steps:
        for found in rest:
            if found.text.rstrip(",") == step.text.rstrip(","):
                break
            intruded = intruded or (before.is_case and found.kind == "other")
        else:
            return False
        if intruded and step.kind == "assertion":
            return False
    return True
