"""Makes a task's receipt from its log, whether it ended, still runs or died."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ossbridge.checks.verdict import Verdict
from ossbridge.events import (
    AgentChosen,
    AgentSession,
    Applied,
    Checked,
    Delegated,
    Notice,
    Record,
    Reply,
    RoundUsage,
    TaskStarted,
    ToolFinished,
    ToolStarted,
)
from ossbridge.receipt import CheckResult, PreviewLink, Receipt, Status, Usage
from ossbridge.receipts.earlier import EarlierWork
from ossbridge.receipts.items import with_items
from ossbridge.receipts.steps import last_test
from ossbridge.receipts.warnings.doubts import doubts
from ossbridge.receipts.warnings.packages import changed_packages, unmerged_packages
from ossbridge.store.journal import Journal, latest_task
from ossbridge.store.sessions import TaskId
from ossbridge.text import scrub
from ossbridge.warning import TaskWarning, kind_of
from ossbridge.workspace.workspace import Workspace

RANKS = {"history_lost": -1, "direct": 1}
"""The kinds of warning that come first and last."""


def receipt_so_far(task_id: TaskId, root: Path, task: Sequence[Record], now: float) -> Receipt:
    """What the log alone says."""
    receipt = Receipt("running", task_id.session_id, scrub(str(root)), task=task_id.number)
    warnings: list[str] = []
    rounds: list[RoundUsage] = []
    for record in task:
        match event := record.event:
            case TaskStarted():
                private = event.apply != "direct" and not event.question
                receipt = replace(receipt, agent=event.agent, applied=False if private else None)
                receipt = (
                    replace(receipt, branch=event.target) if private and event.destination == "branch" else receipt
                )
            case Applied():
                receipt = replace(receipt, applied=not event.partial, commits=event.commits)
            case Delegated(item=None):
                receipt = replace(receipt, attempts=(receipt.attempts or 0) + 1)
            case AgentChosen():
                receipt = replace(receipt, agent=event.agent, model=event.model)
            case Reply():
                # A check that ran before this reply says nothing of the files as they are now.
                receipt = replace(receipt, answer=event.text or receipt.answer, check=None, regression_check=None)
            case ToolStarted() if event.call.name == "check":
                pass
            case ToolStarted() | AgentSession():
                receipt = replace(receipt, check=None, regression_check=None)
            case Checked(baseline=False, regression=True):
                receipt = replace(receipt, regression_check=event.result)
            case Checked() if not event.baseline:
                receipt = replace(receipt, check=event.result)
            case Notice(level="warning"):
                warnings.append(TaskWarning(event.kind, event.text))
            case RoundUsage():
                rounds.append(event)
                receipt = replace(receipt, strategy=event.strategy)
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


async def final_receipt(
    task_id: TaskId, journal: Journal, workspace: Workspace, earlier: EarlierWork, ending: Verdict, now: float
) -> Receipt:
    """Close the calls that were left open, so that the history stays valid. The caller logs the receipt."""
    await _close_calls(journal, latest_task(journal.records), ending.status)
    task = latest_task(journal.records)
    started = task[0].event
    assert isinstance(started, TaskStarted)
    report, check_files = await workspace.report(), workspace.changed_by_check
    # Tests and syntax are judged against the files as they were before the work began, in whichever task.
    whole_work = await workspace.report_since(earlier.starts) if earlier.starts else report
    so_far = receipt_so_far(task_id, workspace.root, task, now)
    tested, test_doubts = (None, []) if started.check or started.question else last_test(task)
    warnings = (
        *ending.warnings,
        *await doubts(whole_work, check_files),
        *await _package_doubts(workspace, task, so_far.check),
        *test_doubts,
        *report.warnings,
        *workspace.take_warnings(),
        *so_far.warnings,
    )
    receipt = replace(
        so_far,
        status=ending.status,
        error=ending.error,
        limit=ending.limit,
        answer="" if ending.data is not None else ending.answer or so_far.answer,
        data=ending.data,
        conflicts=ending.conflicts,
        changes=tuple(replace(one, by="check") if one.path in check_files else one for one in report.changes),
        diff=report.diff and workspace.secrets.masked(report.diff),
        earlier_changes=earlier.paths,
        check=so_far.check and replace(so_far.check, reproduced=ending.reproduced),
        mutants=ending.mutants,
        citations=ending.citations,
        last_test=tested,
        previews=tuple(PreviewLink(each.name, each.url) for each in workspace.runner.previews.running() if each.lasts),
        warnings=tuple(sorted(dict.fromkeys(warnings), key=lambda warning: RANKS.get(kind_of(warning), 0))),
    )
    return scrub(with_items(receipt, journal.store))


async def _package_doubts(workspace: Workspace, task: Sequence[Record], last: CheckResult | None) -> list[TaskWarning]:
    if workspace.is_private:
        return await unmerged_packages(workspace.disk, task)
    return await changed_packages(workspace.disk, task) if last and last.passed else []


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
