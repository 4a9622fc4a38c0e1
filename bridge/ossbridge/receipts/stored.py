"""A task that has ended, with what was done to its work afterwards. That changes how its receipt reads."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace

from ossbridge.events import Applied, Record, TaskEnded, TaskStarted, Undone, events_in
from ossbridge.receipt import Change, Receipt
from ossbridge.store.sessions import Sessions, TaskId
from ossbridge.text import one_line
from ossbridge.warning import TaskWarning, kind_of

SINCE_UNDONE = TaskWarning("undone", "These changes have since been undone.")
_EVENTS = (TaskStarted, TaskEnded, Applied, Undone)


@dataclass(frozen=True)
class EndedTask:
    id: TaskId
    seq: int
    started: TaskStarted
    ended: TaskEnded
    moves: list[Applied | Undone]
    """Each apply and each undo of its work, in order."""

    @property
    def is_applied(self) -> bool:
        """Whether all of its work was merged from a private copy, even if that was undone later."""
        return any(isinstance(move, Applied) and not move.partial for move in self.moves)

    @property
    def is_undone(self) -> bool:
        """Whether all of its work was taken back or discarded."""
        return any(isinstance(move, Undone) and not move.partial for move in self.moves)

    @property
    def logged_receipt(self) -> Receipt:
        """The receipt as it was when the task ended. Format 1 stored no number in it."""
        return replace(self.ended.receipt, task=self.id.number)

    def landed(self) -> tuple[Change, ...] | None:
        """Return its changes that are at its destination now, or None if none ever landed or all were undone."""
        changes = self.ended.receipt.changes if self.ended.receipt.applied is None else None
        for move in self.moves:
            match move:
                case Applied():
                    changes = (*(changes or ()), *move.changes)
                case Undone(discarded=False, partial=True):
                    undone = set(move.paths)
                    changes = tuple(change for change in changes or () if change.path not in undone)
                case Undone(discarded=False):
                    changes = None
        return changes

    def receipt(self) -> Receipt:
        """Return the receipt as it reads today."""
        commits = tuple(commit for move in self.moves if isinstance(move, Applied) for commit in move.commits)
        # A fork's log holds the receipts of the session that it was copied from.
        receipt = replace(self.logged_receipt, session_id=self.id.session_id, commits=commits)
        if receipt.applied is False and self.is_applied:
            receipt = _applied_later(receipt)
        if self.is_undone:
            applied = None if receipt.applied is None else False
            return replace(receipt, applied=applied, warnings=(SINCE_UNDONE, *receipt.warnings))
        if undos := [move for move in self.moves if isinstance(move, Undone)]:
            paths = one_line(", ".join(path for undo in undos for path in undo.paths), 600)
            partly = TaskWarning("partly_undone", f"Of these changes, those to {paths} have since been undone.")
            return replace(receipt, warnings=(partly, *receipt.warnings))
        return receipt


def ended_tasks(store: Sessions, session_id: str) -> list[EndedTask]:
    """Return the session's ended tasks, the oldest first."""
    return _fold(store.records(session_id, kinds=_EVENTS), TaskId(session_id, 1))


def ended_task(store: Sessions, task: TaskId) -> EndedTask | None:
    """Return the task, or None if its log has no ending."""
    later = store.records(task.session_id, store.end_of(task), kinds=(Applied, Undone))
    return next(iter(_fold(store.task_records(task, *_EVENTS) + later, task)), None)


def stored_receipt(store: Sessions, task: TaskId) -> Receipt | None:
    ended = ended_task(store, task)
    return ended.receipt() if ended else None


def merges(store: Sessions, session_id: str, seq: int) -> list[Applied]:
    """Return each apply of the work of the task that began at `seq`, which may still be running."""
    return [one for one in events_in(store.records(session_id, seq, kinds=[Applied]), Applied) if one.task == seq]


def _fold(records: Iterable[Record], first: TaskId) -> list[EndedTask]:
    tasks: list[EndedTask] = []
    moves = defaultdict[int, list[Applied | Undone]](list)
    number = first.number - 1
    for record in records:
        match event := record.event:
            case TaskStarted():
                number, seq, started = number + 1, record.seq, event
            case TaskEnded():
                tasks.append(EndedTask(TaskId(first.session_id, number), seq, started, event, moves[seq]))
            case Applied() | Undone():
                moves[event.task].append(event)
    return tasks


def _applied_later(receipt: Receipt) -> Receipt:
    """Drop from the receipt what said that the work was held. A conflict that was merged after all is completed."""
    warnings = tuple(warning for warning in receipt.warnings if kind_of(warning) != "held_back")
    receipt = replace(receipt, applied=True, conflicts=(), warnings=warnings)
    if receipt.status != "conflict":
        return receipt
    passed = receipt.check if receipt.check and receipt.check.passed else None
    return replace(receipt, status="completed", error="", check=passed)
