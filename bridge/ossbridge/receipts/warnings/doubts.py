"""Gathers the warnings that a task's answer and changes deserve."""

from collections.abc import Collection
from dataclasses import replace

from anyio import to_thread

from ossbridge.events import TaskStarted
from ossbridge.receipts.warnings.check_files import changed_check
from ossbridge.receipts.warnings.citations import citation_doubts
from ossbridge.receipts.warnings.claims import NOTHING_CHANGED, claims_a_change
from ossbridge.receipts.warnings.tests import weakened_tests
from ossbridge.warning import TaskWarning
from ossbridge.workspace.changes import Report
from ossbridge.workspace.files.paths import Roots
from ossbridge.workspace.files.syntax import still_broken


async def doubts(
    roots: Roots, task: TaskStarted, answer: str, report: Report, *, check_files: Collection[str] = ()
) -> list[TaskWarning]:
    """`answer` is the final answer, and empty if there was none. `check_files` are those that only the check wrote."""
    if task.question:
        return await to_thread.run_sync(citation_doubts, roots, answer) if answer else []
    checks = frozenset(check_files)
    if changes := tuple(change for change in report.changes if change.path not in checks):
        texts = {path: pair for path, pair in report.texts.items() if path not in checks}
        return await to_thread.run_sync(_of_changes, roots, task, replace(report, changes=changes, texts=texts))
    return [NOTHING_CHANGED] if report.complete and claims_a_change(answer) else []


def _of_changes(roots: Roots, task: TaskStarted, report: Report) -> list[TaskWarning]:
    of_check = changed_check(roots, task.check, report, task.prompt) if task.check else ()
    return [*weakened_tests(report), *of_check, *still_broken(report.texts)]
