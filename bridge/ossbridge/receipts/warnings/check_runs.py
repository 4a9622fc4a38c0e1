"""What the check's first and last runs, side by side, say about its passing."""

import re

from ossbridge.findings import counts_of
from ossbridge.receipt import CheckResult
from ossbridge.warning import TaskWarning

_STOPPED_EARLY = re.compile(
    r"during collection|stopping after \d+ failures|_FailedTest|error: test failed, to rerun|Test suite failed to run"
    r"|Failed Suites|\[(?:build|setup) failed\]|^panic: ",
    re.M,
)
PASSED_BEFORE = TaskWarning(
    "check_passed_before", "The check passed before the work too, so it shows only that nothing broke."
)


def check_doubts(before: CheckResult, after: CheckResult) -> list[TaskWarning]:
    """None for a check that fails at the end: it vouches for nothing, and may have stopped at its first failure."""
    if not after.passed:
        return []
    old, new = counts_of(before.summary), counts_of(after.summary)
    if old and old.ran and new is None:
        sentence = f"The check ran {old.ran:,} tests before the work, and now reports none. It may have exited early."
        return [TaskWarning("fewer_tests", sentence)]
    if old is None or new is None:
        return [PASSED_BEFORE] if before.passed else []
    warnings = []
    # A first run that stopped early never came to the tests that are always skipped.
    unseen = max(new.ran + new.skipped - old.ran - old.skipped, 0) if _STOPPED_EARLY.search(before.output) else 0
    newly_skipped = max(new.skipped - old.skipped - unseen, 0)
    if new.ran + newly_skipped < old.ran:
        sentence = f"Fewer tests ran than before the work: {new.ran:,}, down from {old.ran:,}."
        warnings.append(TaskWarning("fewer_tests", sentence))
    if newly_skipped:
        sentence = f"More tests were skipped than before the work: {new.skipped:,}, up from {old.skipped:,}."
        warnings.append(TaskWarning("more_skipped", sentence))
    if before.passed and new.passed <= old.passed and not warnings:
        warnings.append(PASSED_BEFORE)
    return warnings
