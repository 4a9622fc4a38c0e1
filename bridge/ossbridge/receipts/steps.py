"""What a task's calls say of its work."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ossbridge.events import Notice, Record, ToolFinished, ToolStarted
from ossbridge.findings import counts_of, summary_of
from ossbridge.receipt import LastTest
from ossbridge.receipts.test_commands import is_test_command
from ossbridge.text import one_line
from ossbridge.warning import TaskWarning

EDIT_KINDS = ("edit", "delete", "move")
EDIT_TOOLS = ("apply_patch", "edit_file", "write_file")
"""A call whose arguments could not be understood has no kind."""


@dataclass
class _LoggedCall:
    started: ToolStarted
    finished: ToolFinished | None = None
    denied: bool = False

    @property
    def is_edit(self) -> bool:
        return self.started.kind in EDIT_KINDS or self.started.call.name in EDIT_TOOLS

    @property
    def changed(self) -> bool:
        done = self.finished
        return bool(done and (done.changed or (self.is_edit and done.ok and not done.uneventful)))


def steps_of(task: Sequence[Record]) -> tuple[str, ...]:
    """Return a line for each tool call of the task."""
    return tuple(f"{one_line(step.started.title, 160)}{_outcome(step.finished)}" for step in _steps(task))


def last_test(task: Sequence[Record]) -> tuple[LastTest | None, list[TaskWarning]]:
    """Return the model's last test run, and the warnings that it deserves."""
    changed_after = False
    for step in reversed(_steps(task)):
        call, done = step.started, step.finished
        if done and done.exit_code is not None and call.kind == "execute" and is_test_command(call.title):
            test = LastTest(one_line(call.title, 300), done.exit_code, changed_after)
            return test, [*_test_doubts(test, done.output)]
        changed_after |= step.changed
    return None, []


def last_edit_failed(task: Sequence[Record]) -> bool:
    """Whether the last edit failed, with nothing changed after it. A denied edit does not count as failed."""
    for step in reversed(_steps(task)):
        if step.changed or step.is_edit:
            return not (step.changed or step.denied or (step.finished and step.finished.ok))
    return False


def ran_since_last_edit(records: Sequence[Record]) -> bool:
    """Whether a command, the check included, has run on the files as the last edit left them."""
    for step in reversed(_steps(records)):
        done = step.finished
        if step.started.kind == "execute" and done and (done.ok or done.exit_code is not None):
            return True
        if step.changed:
            return False
    return False


def _test_doubts(test: LastTest, output: str) -> Iterator[TaskWarning]:
    if test.exit_code:
        yield TaskWarning("last_test_failed", f"The model's last test run failed, with exit code {test.exit_code}.")
    # `pytest | tail` has the exit code of `tail`.
    elif (counts := counts_of(summary := summary_of(output))) and counts.failed:
        yield TaskWarning("last_test_failed", f"The model's last test command exited with 0, but printed: {summary}.")
    if test.files_changed_after:
        yield TaskWarning(
            "changed_after_test", "Files changed after the model's last test run, so it says little of them."
        )


def _steps(task: Sequence[Record]) -> list[_LoggedCall]:
    steps: dict[str, _LoggedCall] = {}
    for record in task:
        match event := record.event:
            case ToolStarted():
                steps[event.call.id] = _LoggedCall(event)
            case ToolFinished() if event.call_id in steps:
                steps[event.call_id].finished = event
            case Notice(kind="denied") if steps:
                next(reversed(steps.values())).denied = True
    return list(steps.values())


def _outcome(finished: ToolFinished | None) -> str:
    if finished is None:
        return " (running)"
    return f" (exit {finished.exit_code})" if finished.exit_code else "" if finished.ok else " (failed)"
