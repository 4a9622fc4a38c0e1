"""The numbers of tests in a summary line."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

_COUNT = re.compile(r"(?<![\d.])(\d{1,9}) ((?:subtests )?[a-z]+)")
UNITTEST_COUNT = re.compile(r"([a-z][a-z ]*)=(\d{1,9})")
_MEANINGS = {
    **dict.fromkeys(("passed", "passing", "xpassed"), "passed"),
    **dict.fromkeys(("failed", "failing", "cancelled"), "failed"),
    **dict.fromkeys(("error", "errors"), "errors"),
    **dict.fromkeys(("skipped", "xfailed", "expected", "ignored", "pending", "todo"), "skipped"),
}


@dataclass(frozen=True)
class Counts:
    passed: int = 0
    failed: int = 0
    """With errors, which may come from a file or a fixture and not from a test."""
    skipped: int = 0
    """With expected failures."""
    ran: int = 0
    """The tests that passed or failed."""


def counts_of(summary: str) -> Counts | None:
    """None unless the line counts tests. That of mypy does not, nor that of `go test` without `-v`."""
    found = [counts for part in summary.split(" / ") if (counts := _counts(part))]
    if not found:
        return None
    rows = ((one.passed, one.failed, one.skipped, one.ran) for one in found)
    return Counts(*map(sum, zip(*rows, strict=True)))


def _counts(summary: str) -> Counts | None:
    if match := re.match(r"Ran (\d{1,9}) tests?\b", summary):
        named = Counter({name: int(count) for name, count in UNITTEST_COUNT.findall(summary)})
        failed = named["failures"] + named["errors"] + named["unexpected successes"]
        skipped = named["skipped"] + named["expected failures"]
        ran = max(int(match[1]) - skipped, 0)
        return Counts(max(ran - failed, 0), failed, skipped, ran)
    if summary in ("no tests ran", "Tests no tests", "Tests: 0 total") or re.match(
        r"\d+ deselected(?!, \d+ x)", summary
    ):
        return Counts()
    total = Counter[str]()
    for count, word in _COUNT.findall(summary):
        if word in _MEANINGS:
            total[_MEANINGS[word]] += int(count)
    if not total or (total.keys() == {"errors"} and not re.fullmatch(r"(?:\d+ warnings?, )?\d+ errors?", summary)):
        return None
    passed, failed = total["passed"], total["failed"]
    return Counts(passed, failed + total["errors"], total["skipped"], passed + failed)


def added(lines: Iterable[str]) -> Counter[str]:
    """Add up lines such as `2 passed, 1 failed`, word by word."""
    total = Counter[str]()
    for line in lines:
        for count, word in _COUNT.findall(line):
            total[word] += int(count)
    return total


def spelled(counts: Counter[str], separator: str = ", ") -> str:
    return separator.join(f"{count} {word}" for word, count in counts.items())


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"
