"""Whether a task changed the tests that judge it."""

import os
import re
import time
from collections import Counter
from collections.abc import Iterator

from ossbridge.receipts.warnings.suites.compare import Gains, Verdict, compare
from ossbridge.receipts.warnings.suites.patterns import pattern_suites, rust_tests
from ossbridge.receipts.warnings.suites.python import python_suites
from ossbridge.receipts.warnings.suites.unit import Suite
from ossbridge.warning import TaskWarning
from ossbridge.workspace.changes import Report, named
from ossbridge.workspace.code.tests import is_test_file

WEAKENING = frozenset(
    {"tests_deleted", "tests_weakened", "fewer_tests", "more_skipped", "check_changed", "original_tests_fail"}
)
"""The kinds of warning that mean that a pass proves less than it did, and not just that tests are different."""
MAX_CHARACTERS = 500_000
SECONDS = 5.0
"""Of processor time. Past either limit, a test file is only said to have changed."""

_TEST_NAME = re.compile(
    r"(?:^|/)(?:test_[^/]*\.(?:py|sh|rb|c|cc|cpp|lua)|tests?\.(?:py|[cm]?[jt]s|rs)|conftest\.py)$"
    r"|[._-](?:test|spec)\.(?:[cm]?[jt]sx?|py|go|rb|rs|exs|dart|c|cc|cpp|sh|lua)$"
    r"|[a-z]Tests?\.(?:java|kt|cs|swift|php|scala)$|\.bats$"
)


def weakened_tests(report: Report) -> Iterator[TaskWarning]:
    """Blocks."""
    verdicts = _verdicts(report)
    gone = {change.path for change in report.changes if change.kind == "deleted"}
    if deleted := [path for path, verdict in verdicts.items() if path in gone and str(verdict)]:
        yield TaskWarning("tests_deleted", f"Test files were deleted or moved: {named(deleted)}.")
    if weakened := [f"{path} ({verdict})" for path, verdict in verdicts.items() if path not in gone and str(verdict)]:
        yield TaskWarning("tests_weakened", f"Tests were weakened: {named(weakened)}.")
    if changed := [path + " (moved)" * (path in gone) for path, verdict in verdicts.items() if not str(verdict)]:
        yield TaskWarning("tests_changed", f"Existing tests were changed: {named(changed)}.")


def touched_tests(report: Report) -> list[str]:
    """The existing test files that were changed or deleted. One that only gained tests is not among them. Blocks."""
    return list(_verdicts(report))


def _verdicts(report: Report) -> dict[str, Verdict]:
    deadline = time.thread_time() + SECONDS
    changes = [change for change in report.changes if is_test_file(change.path) or change.path.endswith(".rs")]
    suites = {
        change.path: pair
        for change in changes
        if time.thread_time() < deadline and (pair := _suites(change.path, report.texts.get(change.path)))
    }
    added = {change.path for change in changes if change.kind == "added"}
    moves = _moves(report, suites, added)
    for path, place in moves.items():
        if time.thread_time() < deadline and (pair := _suites(path, (report.texts[path][0], report.texts[place][1]))):
            suites[path] = pair
            del suites[place]
    gains = Gains(pair for path, pair in suites.items() if path not in added or _is_collected(path))
    arrived = {(os.path.splitext(path)[1], report.texts[path][1]) for path in added & suites.keys()}
    verdicts = {}
    for change in changes:
        path, pair = change.path, suites.get(change.path)
        if path in added or not (is_test_file(path) or (pair and _has_cases(pair[0]))):
            continue
        verdict = compare(*pair, gains) if pair else Verdict(changed=True)
        if change.kind == "deleted" and not (pair and _has_cases(pair[0])):
            # With no tests to follow, it counts as moved only if it arrived whole.
            old = report.texts.get(path, (None,))[0]
            verdict = Verdict(changed=old != "")
            verdict.harms["file{} removed"] = old != "" and (os.path.splitext(path)[1], old) not in arrived
        if verdict.changed or str(verdict) or path in moves:
            verdicts[path] = verdict
    return verdicts


def _moves(report: Report, suites: dict[str, tuple[Suite, Suite]], added: set[str]) -> dict[str, str]:
    """For a deleted file, the new one that has most of its tests. The two are then judged as one."""
    homes = {name: path for path in sorted(added & suites.keys()) if _is_collected(path) for name in suites[path][1]}
    moves: dict[str, str] = {}
    for path in (change.path for change in report.changes if change.kind == "deleted" and change.path in suites):
        cases = [name for name, unit in suites[path][0].items() if unit.is_case]
        for place, count in Counter(homes[name] for name in cases if name in homes).most_common(1):
            if 2 * count > len(cases):
                moves.setdefault(place, path)
    return {path: place for place, path in moves.items()}


def _is_collected(path: str) -> bool:
    """A runner for these languages goes by a file's name, so `tests/old_sums.py` is no place to move a test to."""
    return bool(_TEST_NAME.search(path)) or path.endswith((".rs", ".js", ".mjs", ".cjs", ".ts", ".jsx", ".tsx"))


def _has_cases(suite: Suite) -> bool:
    return any(unit.is_case for unit in suite.values())


def _suites(path: str, texts: tuple[str, str] | None) -> tuple[Suite, Suite] | None:
    if texts is None or max(map(len, texts)) > MAX_CHARACTERS:
        return None
    old, new = (text.removeprefix("\ufeff").replace("\r\n", "\n") for text in texts)
    if not is_test_file(path):
        old, new = rust_tests(old), rust_tests(new)
    return (python_suites(old, new) if path.endswith(".py") else None) or pattern_suites(path, old, new)
