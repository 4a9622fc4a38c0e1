"""The work that a task carries on, because the tasks before it did not finish it."""

from dataclasses import dataclass
from typing import Self

from ossbridge.checks.run import CheckRun
from ossbridge.events import Checked, events_in
from ossbridge.options import TaskOptions
from ossbridge.receipts.stored import EndedTask, ended_task
from ossbridge.store.sessions import Sessions, TaskId
from ossbridge.warning import kind_of


@dataclass(frozen=True)
class EarlierWork:
    tasks: tuple[EndedTask, ...] = ()
    """The unfinished tasks, the oldest first."""
    baselines: tuple[Checked, ...] = ()
    """The runs of their checks that came before any work."""

    @classmethod
    def before(cls, store: Sessions, task: TaskId) -> Self:
        """Go back to a task that was finished, applied or undone. A question or a refused request does not count."""
        tasks: list[EndedTask] = []
        for number in range(task.number - 1, 0, -1):
            earlier = ended_task(store, TaskId(task.session_id, number))
            assert earlier, "Every task of a session that is held has ended."
            receipt = earlier.ended.receipt
            if earlier.started.question or (earlier.ended.refused and not receipt.changes):
                continue
            # Stores of format 2 hold doubtful passes as `completed`, with this warning.
            is_finished = receipt.status == "completed" and "held_back" not in map(kind_of, receipt.warnings)
            # A caller who applies unfinished work has taken it as it is.
            if is_finished or earlier.is_applied or earlier.is_undone:
                break
            tasks.insert(0, earlier)
        runs = (run for one in tasks for run in events_in(store.task_records(one.id, Checked), Checked))
        return cls(tuple(tasks), tuple(run for run in runs if run.baseline))

    @property
    def paths(self) -> tuple[str, ...]:
        return tuple(sorted({change.path for task in self.tasks for change in task.ended.receipt.changes}))

    @property
    def starts(self) -> list[int]:
        """The `seq` of each task that changed a file of the user's. A private copy reports on all its work itself."""
        return [task.seq for task in self.tasks if task.ended.receipt.changes and task.ended.receipt.applied is None]

    @property
    def prompts(self) -> str:
        return "\n".join(task.started.prompt for task in self.tasks)

    def inherited(self) -> TaskOptions:
        """Return the options of the last unfinished task, which hold unless the new task names its own."""
        if not self.tasks:
            return {}
        last = self.tasks[-1].started
        schema = None if last.schema is None else dict(last.schema)
        return {
            "check": last.check,
            "regression_check": last.regression_check,
            "allowed_paths": list(last.allowed_paths),
            "covers": list(last.covers),
            "schema": schema,
        }

    def baseline(self, check: str) -> CheckRun | None:
        """Return how this check did before any of the work, if one of the tasks ran it."""
        runs = (one for one in self.baselines if one.result.command == check)
        return next(map(CheckRun.logged, runs), None)
