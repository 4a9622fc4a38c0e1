"""Several tries of one task, each in a session and a copy of its own. The task's session adopts the best."""

from dataclasses import dataclass, field, replace

import anyio

from ossbridge.agent.limits import GO_ON
from ossbridge.checks.check import failure_report
from ossbridge.checks.verdict import Verdict
from ossbridge.errors import SHARED_FAULTS, BadInput, LimitReached
from ossbridge.events import Activity, Event, Notice, Steer
from ossbridge.findings import counts_of
from ossbridge.groups.children import ChildHost, Children
from ossbridge.options import TaskOptions
from ossbridge.providers.base import Job
from ossbridge.receipt import Receipt
from ossbridge.receipts.stored import stored_receipt
from ossbridge.sessions.adoption import adopt, hand_over
from ossbridge.store.journal import activity_of
from ossbridge.tasks.delivery import Delivery
from ossbridge.tasks.request import TaskRequest
from ossbridge.tasks.review import Review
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
ADDITION = "\n\nThe user adds: "
ALIKE = "The check passed before any work, so it cannot tell the tries apart. The first was taken."


@dataclass
class BestOf:
    children: Children
    _sessions: list[str] = field(default_factory=list)
    _added: list[str] = field(default_factory=list)
    """The caller's messages so far. The tries that ran when one came have had it already."""
    _fault: Verdict | None = None
    """An ending that every further try would have too."""

    async def __call__(self, job: Job, request: TaskRequest, delivery: Delivery) -> Verdict | None:
        """The first try runs alone, so that an easy task costs one."""
        at_once, allowed = await self.children.prepare(job), request.options.get("max_seconds")
        self.children.parent = replace(self.children.parent, meter=job.meter)
        # A try has a fresh conversation, in which "Go on" would mean nothing.
        prompt = ADDITION.join(filter(None, (delivery.earlier.prompts, request.prompt)))
        one_try = replace(request, prompt=prompt, options=request.options | OF_ONE_TRY)
        best, began = None, anyio.current_time()
        try:
            with anyio.move_on_after(allowed) as clock:
                await self._try_until_one_wins(job, one_try, 1, 1)
                await self._try_until_one_wins(job, one_try, request.options.get("best_of") or 1, at_once)
                if (name := request.options.get("escalate_to")) and not (self._fault or self._has_a_winner):
                    await self._escalate(job, one_try, name, best := self._best())
        finally:
            with anyio.CancelScope(shield=True):
                await job.journal.control.receive()
                if best := (best and self._receipt(best.session_id)) or self._best():
                    await adopt(self.children.keeper, job.journal, best.session_id, self._sessions)
        if clock.cancelled_caught and not (best and _wins(best)):
            raise LimitReached("max_seconds", f"Stopped at max_seconds ({allowed:g}).", GO_ON)
        assert best
        job.meter.seconds += anyio.current_time() - began
        if _wins(best) and "check_passed_before" in map(kind_of, best.warnings):
            await job.journal.emit(Notice(ALIKE, kind="tries_alike"))
        if self._fault and not _wins(best):
            return self._fault
        if _wins(best) and delivery.earlier.starts:
            # A try knows nothing of what an unfinished task before it did in the user's folder.
            doubts = await Review(job, delivery.earlier, None).unearned_pass(best.answer)
            verdict = Verdict.despite(doubts, best.answer, best.data)
            if verdict.status != "completed":
                return verdict
        if _wins(best) and request.options.get("apply") == "on_success" and (conflict := await delivery.land()):
            if not (conflict.paths or conflict.check):
                return Verdict(conflict.status, conflict.reason, answer=best.answer, data=best.data)
            # The winner gets its chance to redo the work, as any task does. It is told of conflicting files anyway.
            if conflict.check:
                await job.journal.emit(Steer(f"The user's files changed meanwhile. {failure_report(conflict.check)}"))
            return None
        return Verdict(best.status, best.error, best.limit, best.answer, data=best.data, warnings=best.warnings)

    @property
    def _has_a_winner(self) -> bool:
        return bool((best := self._best()) and _wins(best))

    async def _try_until_one_wins(self, job: Job, request: TaskRequest, most: int, at_once: int) -> None:
        numbers = iter(range(len(self._sessions) + 1, most + 1))

        async def keep_trying() -> None:
            while not self._fault and (number := next(numbers, None)):
                with anyio.CancelScope(shield=True):
                    self._sessions.append(session_id := await self.children.create(job))
                keeper = self.children.keeper
                await hand_over(keeper, job.journal.session_id, session_id, 0)
                self._added += await job.journal.control.receive()
                own = replace(request, prompt=ADDITION.join((request.prompt, *self._added)))
                if _wins(await self._run(job, session_id, own, f"Try {number}")):
                    group.cancel_scope.cancel()
                    return

        if not self._has_a_winner:
            async with anyio.create_task_group() as group:
                for _ in range(at_once):
                    group.start_soon(keep_trying)

    async def _run(self, job: Job, session_id: str, request: TaskRequest, name: str) -> Receipt:
        async def show(event: Event) -> None:
            if activity := activity_of(event):
                await job.journal.emit(Activity(f"{name}: {activity}"))

        task = await self.children.run(job, session_id, request, ChildHost(job.journal.host, show))
        ending = task.ending
        spent = ending.status == "limit" and job.meter.is_spent
        if spent or isinstance(ending.cause, (*SHARED_FAULTS, BadInput)):
            self._fault = self._fault or ending
        return task.receipt

    async def _escalate(self, job: Job, request: TaskRequest, name: str, nearest: Receipt | None) -> None:
        """In the nearest try's session, and so in its copy."""
        if nearest is None:
            return
        agent, model = self.children.providers.target(name, job.gate.mode)
        who = f"{nearest.agent} ({nearest.model})"
        why = f"none of its {len(self._sessions)} tries passed the check with the tests intact."
        await job.journal.emit(Notice(f"Escalated from {who} to {name}: {why}", kind="escalated"))
        failure = [failure_report(nearest.check)] if nearest.check and not nearest.check.passed else []
        takeover = f"You are taking over this task from {who}, because {why} The nearest try's edits are in the files."
        options = request.options | {"agent": agent, "model": model, "effort": None}
        prompt = "\n\n".join((request.prompt, takeover, *failure))
        await self._run(job, nearest.session_id, TaskRequest(prompt, options), name)

    def _best(self) -> Receipt | None:
        return max(filter(None, map(self._receipt, self._sessions)), key=_nearness, default=None)

    def _receipt(self, session_id: str) -> Receipt | None:
        store = self.children.keeper.store
        task = store.latest_task(session_id)
        return stored_receipt(store, task) if task else None


def _wins(receipt: Receipt) -> bool:
    return receipt.status == "completed"


def _nearness(receipt: Receipt) -> tuple[bool, bool, bool, int, int, bool]:
    """A pass with weakened tests is kept before a failure, since the task may be to remove a test."""
    counts = counts_of(receipt.check.summary) if receipt.check else None
    passed, failed = (counts.passed, counts.failed) if counts else (0, 0)
    checked = receipt.check is not None
    return (
        _wins(receipt),
        receipt.status == "needs_review",
        checked,
        passed,
        -failed,
        bool(receipt.changes),
    )
