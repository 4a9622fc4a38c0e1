"""Makes a task's receipt from its log, whether it ended, still runs or died."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ossbridge.errors import BridgeError, LimitName
from ossbridge.events import (
    AgentChosen,
    AgentSession,
    Checked,
    Notice,
    Record,
    Reply,
    RoundUsage,
    TaskEnded,
    TaskStarted,
    ToolFinished,
    ToolStarted,
    Undone,
)
from ossbridge.receipt import Receipt, Status, Usage
from ossbridge.receipts.warnings.doubts import doubts
from ossbridge.receipts.warnings.packages import changed_packages
from ossbridge.store.journal import Journal, latest_task
from ossbridge.store.sessions import Sessions, TaskId
from ossbridge.text import scrub
from ossbridge.warning import TaskWarning
from ossbridge.workspace.workspace import Workspace

SINCE_UNDONE = TaskWarning("undone", "These changes have since been undone.")


@dataclass(frozen=True)
class Ending:
    status: Status
    error: str = ""
    limit: LimitName | None = None
    answer: str = ""
    """The final answer, if the last agent gave one."""
    cause: BridgeError | None = None


def stored_receipt(sessions: Sessions, task: TaskId) -> Receipt | None:
    """The receipt of a task that has ended."""
    records = sessions.task_records(task)
    receipt = next((record.event.receipt for record in records if isinstance(record.event, TaskEnded)), None)
    if receipt is None:
        return None
    undos = (record.event for record in sessions.records(task.session_id, records[0].seq, kinds=[Undone]))
    undone = any(isinstance(undo, Undone) and undo.task == records[0].seq for undo in undos)
    # A fork's log holds the receipts of the session that it was copied from, and format 1 stored no number.
    return replace(
        receipt, session_id=task.session_id, task=task.number, warnings=(*[SINCE_UNDONE] * undone, *receipt.warnings)
    )


def receipt_so_far(task_id: TaskId, root: Path, task: Sequence[Record], now: float) -> Receipt:
    """What the log alone says."""
    receipt = Receipt("running", task_id.session_id, scrub(str(root)), task=task_id.number)
    warnings: list[str] = []
    rounds: list[RoundUsage] = []
    for record in task:
        match event := record.event:
            case TaskStarted():
                receipt = replace(receipt, agent=event.agent)
            case AgentChosen():
                receipt = replace(receipt, agent=event.agent, model=event.model)
            case Reply():
                # A check that ran before this reply says nothing of the files as they are now.
                receipt = replace(receipt, answer=event.text or receipt.answer, check=None)
            case ToolStarted() | AgentSession():
                receipt = replace(receipt, check=None)
            case Checked() if not event.baseline:
                receipt = replace(receipt, check=event.result)
            case Notice(level="warning"):
                warnings.append(TaskWarning(event.kind, event.text))
            case RoundUsage():
                rounds.append(event)
    return replace(receipt, warnings=tuple(dict.fromkeys(warnings)), usage=_usage(rounds, now - task[0].time))


def _usage(rounds: Sequence[RoundUsage], seconds: float) -> Usage:
    costs = [usage.cost_usd for usage in rounds if usage.cost_usd is not None]
    last = next((usage for usage in reversed(rounds) if usage.context_used), RoundUsage())
    return Usage(
        turns=sum(usage.turns for usage in rounds),
        input_tokens=sum(usage.input_tokens for usage in rounds),
        cached_tokens=sum(usage.cached_tokens for usage in rounds),
        output_tokens=sum(usage.output_tokens for usage in rounds),
        seconds=round(max(seconds, 0), 1),
        context_used=last.context_used,
        context_window=last.context_window,
        cost_usd=round(sum(costs), 6) if costs else None,
    )


async def final_receipt(task_id: TaskId, journal: Journal, workspace: Workspace, ending: Ending, now: float) -> Receipt:
    """Close the calls that were left open, so that the history stays valid. The caller logs the receipt."""
    task = latest_task(journal.records)
    await _close_calls(journal, task, ending.status)
    started = task[0].event
    assert isinstance(started, TaskStarted)
    report = await workspace.report()
    receipt = receipt_so_far(task_id, workspace.root, task, now)
    packages = await changed_packages(workspace.disk, task) if receipt.check and receipt.check.passed else []
    receipt = replace(
        receipt,
        status=ending.status,
        error=ending.error,
        limit=ending.limit,
        answer=ending.answer or receipt.answer,
        changes=report.changes,
        diff=report.diff,
        warnings=(
            *await doubts(workspace.disk, started, ending.answer, report),
            *packages,
            *report.warnings,
            *receipt.warnings,
        ),
    )
    return scrub(receipt)


async def _close_calls(journal: Journal, task: Sequence[Record], status: Status) -> None:
    announced, started, finished = {}, set(), set()
    for record in task:
        match event := record.event:
            case Reply() if event.call:
                announced[event.call.id] = event.call
            case ToolStarted():
                announced[event.call.id] = event.call
                started.add(event.call.id)
            case ToolFinished():
                finished.add(event.call_id)
    for call in announced.values():
        if call.id not in started:
            await journal.emit(ToolStarted(call, "other", call.name))
        if call.id not in finished:
            stopped = f"The task stopped ({status}) during this call. It may have had some of its effects."
            await journal.emit(ToolFinished(call.id, stopped, ok=False))
