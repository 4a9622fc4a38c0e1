"""The work that a task carries on, because the tasks before it did not finish it."""

from dataclasses import dataclass
from typing import Self

from ossbridge.checks.run import CheckRun
from ossbridge.events import Checked, TaskEnded, TaskStarted
from ossbridge.options import TaskOptions
from ossbridge.receipt import Receipt
from ossbridge.receipts.stored import is_undone, merges
from ossbridge.store.sessions import Sessions, TaskId
from ossbridge.warning import kind_of


@dataclass(frozen=True)
class UnfinishedTask:
    seq: int
    started: TaskStarted
    baselines: tuple[Checked, ...]
    receipt: Receipt


@dataclass(frozen=True)
class EarlierWork:
    tasks: tuple[UnfinishedTask, ...] = ()
    """The oldest first."""

    @classmethod
    def before(cls, store: Sessions, task: TaskId) -> Self:
        """Back to one that was finished, applied or undone. A question or a refused request does not count."""
        found = []
        for number in range(task.number - 1, 0, -1):
            records = store.task_records(TaskId(task.session_id, number), TaskStarted, Checked, TaskEnded)
            started, ended = records[0].event, records[-1].event
            assert isinstance(started, TaskStarted) and isinstance(ended, TaskEnded)
            if started.question or (ended.refused and not ended.receipt.changes):
                continue
            # A caller who applies unfinished work has taken it as it is.
            applied = any(not one.partial for one in merges(store, task.session_id, records[0].seq))
            # Stores of format 2 hold doubtful passes as `completed`, with this warning.
            held_back = "held_back" in map(kind_of, ended.receipt.warnings)
            if (
                (ended.receipt.status == "completed" and not held_back)
                or applied
                or is_undone(store, task.session_id, records[0].seq)
            ):
                break
            checks = (record.event for record in records if isinstance(record.event, Checked))
            baselines = tuple(check for check in checks if check.baseline)
            found.append(UnfinishedTask(records[0].seq, started, baselines, ended.receipt))
        return cls(tuple(reversed(found)))

    @property
    def paths(self) -> tuple[str, ...]:
        return tuple(sorted({change.path for task in self.tasks for change in task.receipt.changes}))

    @property
    def starts(self) -> list[int]:
        """The `seq` of each task that changed a file of the user's. A private copy reports on all its work itself."""
        return [task.seq for task in self.tasks if task.receipt.changes and task.receipt.applied is None]

    @property
    def prompts(self) -> str:
        return "\n".join(task.started.prompt for task in self.tasks)

    def inherited(self) -> TaskOptions:
        """What holds unless the task names its own."""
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
        """How this check did before any of the work."""
        runs = (one for task in self.tasks for one in task.baselines if one.result.command == check)
        return next(map(CheckRun.logged, runs), None)
