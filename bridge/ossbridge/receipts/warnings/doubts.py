"""Gathers the warnings that a task's changes deserve."""

from collections.abc import Collection

from anyio import to_thread

from ossbridge.warning import TaskWarning
from ossbridge.workspace.changes import ChangeReport, named
from ossbridge.workspace.code.tests import is_test_file
from ossbridge.workspace.files.syntax import still_broken


async def doubts(report: ChangeReport, check_files: Collection[str]) -> list[TaskWarning]:
    """`check_files` are those that only the check wrote."""
    texts = {path: pair for path, pair in report.texts.items() if path not in check_files}
    found = await to_thread.run_sync(lambda: list(still_broken(texts)))
    tests = [
        one.path for one in report.changes if one.removed and one.path not in check_files and is_test_file(one.path)
    ]
    return [*found, TaskWarning("tests_changed", f"Existing tests were changed: {named(tests)}.")] if tests else found
