"""Makes a task's receipt from its log, whether it ended, still runs or died."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ossbridge.errors import LimitName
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
from ossbridge.receipts.warnings.claims import doubts
from ossbridge.receipts.warnings.packages import changed_packages
from ossbridge.store.journal import Journal
from ossbridge.text import scrub
from ossbridge.workspace.changes import Changes, Tracker


@dataclass(frozen=True)
class Ending:
    status: Status
    error: str = ""
    limit: LimitName | None = None
    answer: str = ""
    """The final answer, if the last agent gave one."""
    cause: BaseException | None = None


def latest_task(records: Sequence[Record]) -> Sequence[Record]:
    """The records from the last `TaskStarted` on."""
    for index in reversed(range(len(records))):
        if isinstance(records[index].event, TaskStarted):
            return records[index:]
    return []


def stored_receipt(task: Sequence[Record]) -> Receipt | None:
    """The receipt of a task that has ended."""
    receipt = next((record.event.receipt for record in task if isinstance(record.event, TaskEnded)), None)
    if receipt and any(isinstance(record.event, Undone) and record.event.task == task[0].seq for record in task):
        return replace(receipt, warnings=("These changes have since been undone.", *receipt.warnings))
    return receipt


def receipt_so_far(session_id: str, root: Path, task: Sequence[Record], now: float) -> Receipt:
    """What the log alone says."""
    receipt = Receipt("running", session_id, scrub(str(root)))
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
                warnings.append(event.text)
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


async def final_receipt(journal: Journal, root: Path, tracker: Tracker, ending: Ending, now: float) -> Receipt:
    """Close the calls that were left open, so that the history stays valid. The caller logs the receipt."""
    task = latest_task(journal.records)
    await _close_calls(journal, task, ending.status)
    started = task[0].event
    assert isinstance(started, TaskStarted)
    report = await tracker.report()
    receipt = receipt_so_far(journal.session_id, root, task, now)
    packages = await changed_packages(root, task) if receipt.check and receipt.check.passed else []
    receipt = replace(
        receipt,
        status=ending.status,
        error=ending.error,
        limit=ending.limit,
        answer=ending.answer or receipt.answer,
        changes=report.changes,
        diff=report.diff,
        warnings=(*await doubts(root, started, ending.answer, report), *packages, *report.warnings, *receipt.warnings),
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


async def settle(journal: Journal, root: Path, changes: Changes) -> None:
    """End the latest task as `interrupted` if its process died. The caller holds the session."""
    task = latest_task(journal.records)
    if task and stored_receipt(task) is None:
        tracker = changes.tracker(root, journal.session_id, task[0].seq)
        await journal.emit(TaskEnded(await final_receipt(journal, root, tracker, Ending("interrupted"), task[-1].time)))
