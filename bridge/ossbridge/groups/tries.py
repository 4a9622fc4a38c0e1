"""Several tries of one task, each in a session and a copy of its own. The task's session adopts the best."""

import math
from dataclasses import dataclass, field, replace

import anyio

from ossbridge.agent.limits import GO_ON
from ossbridge.checks.check import failure_report
from ossbridge.checks.verdict import Verdict
from ossbridge.errors import BadInput, LimitReached
from ossbridge.events import Activity, Event, Notice, Steer
from ossbridge.groups.group import Group
from ossbridge.groups.kind import ADDITION, GroupKind
from ossbridge.groups.pool import in_parallel
from ossbridge.options import TaskOptions
from ossbridge.providers.base import Job
from ossbridge.receipt import Receipt
from ossbridge.receipts.items import work_receipt
from ossbridge.sessions.adoption import adopt, hand_over
from ossbridge.store.journal import activity_of
from ossbridge.tasks.delivery import Delivery
from ossbridge.tasks.request import TaskRequest
from ossbridge.tasks.review import Review
from ossbridge.tasks.task import Task
from ossbridge.warning import kind_of

OF_ONE_TRY: TaskOptions = {
    "apply": "manual",
    "best_of": None,
    "escalate_to": None,
    "max_turns": None,
    "max_tokens": None,
    "max_seconds": None,
    "max_budget": None,
    "files": None,
    "texts": None,
}
"""The limits are the parent's, and the files have been read."""
ALIKE = "The check passed before any work, so it cannot tell the tries apart. The first was taken."


@dataclass
class Tries(GroupKind):
    def __post_init__(self) -> None:
        self.require_check(self.request.options, "best_of")

    @property
    def own_request(self) -> TaskRequest:
        return self.request

    async def run(self, group: Group, task: Task, delivery: Delivery) -> Verdict:
        job = delivery.job
        group.parent = replace(group.parent, meter=job.meter)
        # A try has a fresh conversation, in which "Go on" would mean nothing.
        prompt = ADDITION.join(filter(None, (delivery.earlier.prompts, task.request.prompt)))
        best = await _RunningTries(group, task, job, replace(task.request, prompt=prompt)).best()
        if best.status != "completed":
            return group.stopped or best
        if "check_passed_before" in map(kind_of, best.warnings):
            await job.journal.emit(Notice(ALIKE, kind="tries_alike"))
        if delivery.earlier.starts:
            # A try knows nothing of what an unfinished task before it did in the user's folder.
            doubts = await Review(job, delivery.earlier, None).unearned_pass(best.answer)
            if (judged := Verdict.despite(doubts, best.answer, best.data)).status != "completed":
                return judged
        refusal = await delivery.land()
        if not refusal:
            return best
        if not (refusal.paths or refusal.check):
            return replace(best, status=refusal.status, error=refusal.reason)
        # The winner gets its chance to redo the work, as any task does. It is told of conflicting files anyway.
        if refusal.check:
            await job.journal.emit(Steer(f"The user's files changed meanwhile. {failure_report(refusal.check)}"))
        return await task.by_agent(delivery)


@dataclass
class _RunningTries:
    group: Group
    task: Task
    job: Job
    request: TaskRequest
    _sessions: list[str] = field(default_factory=list)
    _verdicts: dict[str, Verdict] = field(default_factory=dict)
    _added: list[str] = field(default_factory=list)
    """The caller's messages so far. The tries that ran when one came have had it already."""
    _running: anyio.CancelScope = field(default_factory=anyio.CancelScope)

    async def best(self) -> Verdict:
        """Run tries until one wins, and adopt the best. The first runs alone, so that an easy task costs one."""
        options, at_once = self.request.options, await self.group.at_once()
        allowed, began, taken_over = options.get("max_seconds"), anyio.current_time(), None
        try:
            with anyio.move_on_after(allowed) as clock, self._running:
                await self._try(1)
                later = range(2, (options.get("best_of") or 1) + 1)
                await in_parallel(
                    later, self._try, at_once, until=lambda: self.group.stopped or self._running.cancel_called
                )
                await anyio.lowlevel.checkpoint()
                successor = options.get("escalate_to")
                if successor and not self.group.stopped:
                    taken_over = self._nearest(self._sessions)
                    await self._escalate(successor, taken_over)
        finally:
            with anyio.CancelScope(shield=True):
                await self.job.journal.control.receive()
                best = self._nearest([taken_over.session_id] if taken_over else self._sessions)
                if best:
                    await adopt(self.group.keeper, self.job.journal, best.session_id, self._sessions)
        if clock.cancelled_caught and not (best and best.status == "completed"):
            raise LimitReached("max_seconds", f"Stopped at max_seconds ({allowed:g}).", GO_ON)
        assert best
        self.job.meter.seconds += anyio.current_time() - began
        verdict = self._verdicts.get(best.session_id) or Verdict(best.status, answer=best.answer, data=best.data)
        return replace(verdict, warnings=best.warnings)

    async def _try(self, number: int) -> None:
        journal = self.job.journal
        with anyio.CancelScope(shield=True):
            session_id = await self.group.new_session()
            self._sessions.append(session_id)
        await hand_over(self.group.keeper, journal.session_id, session_id, 0)
        self._added += await journal.control.receive()
        prompt = ADDITION.join((self.request.prompt, *self._added))
        options = self.request.options | {"other_way_first": number % 2 == 0}
        await self._run(session_id, replace(self.request, prompt=prompt, options=options), f"Try {number}")

    async def _run(self, session_id: str, request: TaskRequest, name: str) -> None:
        async def show(event: Event) -> None:
            if activity := activity_of(event):
                await self.job.journal.emit(Activity(f"{name}: {activity}"))

        verdict = (
            await self.group.run(session_id, replace(request, options=request.options | OF_ONE_TRY), show)
        ).verdict
        self._verdicts[session_id] = verdict
        if verdict.status == "completed":
            self._running.cancel()
        elif isinstance(verdict.cause, BadInput) or (verdict.status == "limit" and self.job.meter.is_spent):
            # Every further try would end so too.
            self.group.stopped = self.group.stopped or verdict

    async def _escalate(self, name: str, nearest: Receipt | None) -> None:
        """The successor works in the nearest try's session, and so in its copy."""
        if nearest is None:
            return
        agent, model = self.task.providers.target(name, self.job.gate.mode)
        who, why = f"{nearest.agent} ({nearest.model})", f"none of its {len(self._sessions)} tries earned a pass."
        await self.job.journal.emit(Notice(f"Escalated from {who} to {name}: {why}", kind="escalated"))
        failure = [failure_report(nearest.check)] if nearest.check and not nearest.check.passed else []
        takeover = f"You are taking over this task from {who}, because {why} The nearest try's edits are in the files."
        prompt = "\n\n".join((self.request.prompt, takeover, *failure))
        options = self.request.options | {"agent": agent, "model": model, "effort": None}
        await self._run(nearest.session_id, replace(self.request, prompt=prompt, options=options, files=""), name)

    def _nearest(self, sessions: list[str]) -> Receipt | None:
        receipts = (work_receipt(self.group.keeper.store, session_id) for session_id in sessions)
        return max(filter(None, receipts), key=_nearness, default=None)


def _nearness(receipt: Receipt) -> tuple[float, ...]:
    """A pass that needs a review is kept before a failure, since the task may be to remove a test."""
    check = receipt.check
    # A run that stopped early has found too few to compare.
    findings = check.remaining if check and check.remaining is not None and check.fixed is not None else math.inf
    return (
        receipt.status == "completed",
        receipt.status == "needs_review",
        bool(check),
        -findings,
        bool(receipt.changes),
    )
