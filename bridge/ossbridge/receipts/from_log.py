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
    events_in,
)
from ossbridge.receipt import PreviewLink, Receipt, Status, Usage
from ossbridge.receipts.earlier import EarlierWork
from ossbridge.receipts.items import with_items
from ossbridge.receipts.steps import last_test
from ossbridge.receipts.warnings.doubts import doubts
from ossbridge.receipts.warnings.packages import package_warnings
from ossbridge.store.exports.facts import total
from ossbridge.store.journal import Journal
from ossbridge.store.sessions import TaskId
from ossbridge.text import scrub
from ossbridge.warning import TaskWarning, kind_of
from ossbridge.workspace.workspace import Workspace

RANKS = {"history_lost": -1, "direct": 1}
"""The kinds of warning that come first and last."""


def receipt_so_far(task_id: TaskId, root: Path, task: Sequence[Record], now: float) -> Receipt:
    """Return the receipt of a running task, as far as its log alone tells."""
    receipt = Receipt("running", task_id.session_id, scrub(str(root)), task=task_id.number)
    warnings: list[str] = []
    for record in task:
        match event := record.event:
            case TaskStarted():
                private = event.apply != "direct" and not event.question
                receipt = replace(receipt, agent=event.agent, applied=False if private else None)
                if private and event.destination == "branch":
                    receipt = replace(receipt, branch=event.target)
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
                receipt = replace(receipt, strategy=event.strategy)
    return replace(receipt, warnings=tuple(dict.fromkeys(warnings)), usage=_usage(task, now))


def _usage(task: Sequence[Record], now: float) -> Usage:
    rounds = events_in(task, RoundUsage)
    used, last = total(rounds), next((usage for usage in reversed(rounds) if usage.context_used), RoundUsage())
    tokens, seconds = (used.input_tokens, used.cached_tokens, used.output_tokens), round(max(now - task[0].time, 0), 1)
    return Usage(used.turns, *tokens, seconds, last.context_used, last.context_window, used.cost_usd)


async def final_receipt(
    task_id: TaskId, journal: Journal, workspace: Workspace, earlier: EarlierWork, ending: Verdict, now: float
) -> Receipt:
    """Return the task's receipt for the caller to log. Open calls are closed first, to keep the history valid."""
    await _close_calls(journal, ending.status)
    task, started = journal.task, journal.started
    report, check_files = await workspace.report(), workspace.changed_by_check
    # Tests and syntax are judged against the files as they were before the work began, in whichever task.
    whole_work = await workspace.report_since(earlier.starts) if earlier.starts else report
    so_far = receipt_so_far(task_id, workspace.root, task, now)
    tested, test_doubts = (None, []) if started.check or started.question else last_test(task)
    warnings = (
        *ending.warnings,
        *await doubts(whole_work, check_files),
        *await package_warnings(workspace, task, so_far.check),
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


async def _close_calls(journal: Journal, status: Status) -> None:
    started = {one.call.id: one.call for one in events_in(journal.task, ToolStarted)}
    written = {one.call.id: one.call for one in events_in(journal.task, Reply) if one.call}
    finished = {one.call_id for one in events_in(journal.task, ToolFinished)}
    for call in (started | written).values():
        if call.id not in started:
            await journal.emit(ToolStarted(call, "other", call.name))
        if call.id not in finished:
            stopped = f"The task stopped ({status}) during this call. It may have had some of its effects."
            await journal.emit(ToolFinished(call.id, stopped, ok=False))
