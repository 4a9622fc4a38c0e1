"""What one run of a command found, and how two runs compare."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from ossbridge.findings.counts import Counts, counts_of

T = TypeVar("T")


@dataclass(frozen=True)
class Finding:
    """A failing test or a diagnostic. Two are equal if their names are."""

    file: str = field(compare=False)
    """The path from the project's root, or nothing if the tool names no file of the project."""
    name: str
    """The test's full name, or the file and the message. It holds no line number, so it stays when lines move."""
    line: int | None = field(default=None, compare=False)
    text: str = field(default="", compare=False)
    """The place and what the tool said, for the model."""
    is_test: bool = field(default=False, compare=False)


@dataclass(frozen=True)
class CheckReport:
    formats: tuple[str, ...] = ()
    """The tools that were recognised. With none, only the exit code says how the run went."""
    summary: str = ""
    """The line that sums up the run, without its timing. For an unknown format it is the last line."""
    findings: tuple[Finding, ...] = ()
    failed: bool = False
    """Whether a tool says that something failed, whatever the exit code is."""
    complete: bool = True
    """False if the run stopped early, or did not name all that failed. Its count is then too low."""
    satisfied: int = 0
    """How far the run came: one for each tool that says all is well, and one if it reached tests."""
    ran: tuple[str, ...] | None = None
    """The tests that passed or failed, if the tools name them all."""

    @property
    def counts(self) -> Counts | None:
        return counts_of(self.summary)

    @property
    def remaining(self) -> int:
        return len(self.findings)

    @property
    def rank(self) -> tuple[bool, int, int]:
        """Lower is nearer to a pass. In `ruff check && mypy`, one finding of ruff is worse than fifty of mypy."""
        return not self.complete, -self.satisfied, self.remaining

    def new_since(self, before: "CheckReport") -> list[Finding]:
        return _without(self.findings, before.findings)

    def fixed_since(self, before: "CheckReport") -> list[Finding]:
        return _without(before.findings, self.findings)

    def lost_since(self, before: "CheckReport") -> list[Finding]:
        """Return the tests that have gone or are now skipped. Where tools do not name them, they are counted."""
        if before.ran is not None and self.ran is not None:
            names = _without(before.ran, self.ran)
        else:
            names = ["A test"] * ((before.counts or Counts()).ran - (self.counts or Counts()).ran)
        return [Finding("", f"{name} no longer runs", text=f"{name} has gone or is now skipped.") for name in names]


def listed(findings: Sequence[Finding], limit: int) -> str:
    """As many findings as fit into about `limit` characters, and the number of the rest."""
    texts: list[str] = []
    room = limit
    for finding in findings:
        room -= len(finding.text) + 1
        if room < 0 and texts:
            texts.append(f"[... and {len(findings) - len(texts):,} more ...]")
            break
        texts.append(finding.text[:limit])
    return "\n".join(texts)


def _without(items: Iterable[T], others: Iterable[T]) -> list[T]:
    """Each of `others` takes away one equal item, since a file can have the same error twice."""
    unmatched, left = Counter(others), []
    for item in items:
        unmatched[item] -= 1
        if unmatched[item] < 0:
            left.append(item)
    return left
