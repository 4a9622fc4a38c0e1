"""The work of a task: an agent tries until the check passes, and a stronger one takes over if it cannot."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Self

import anyio

from ossbridge.agent.history import estimate
from ossbridge.agent.limits import DEFAULT_TURNS, GO_ON
from ossbridge.checks.check import Check
from ossbridge.checks.mutants.covering import Covering
from ossbridge.checks.ratchet import Ratchet
from ossbridge.checks.regression import RegressionCheck
from ossbridge.checks.run import CheckRun
from ossbridge.checks.verdict import Verdict
from ossbridge.errors import BadInput, Blocked, LimitReached, Stuck, UnusableReplies
from ossbridge.events import AgentChosen, Notice, Record, Steer, Surveyed, Undone
from ossbridge.options import TaskOptions
from ossbridge.providers.base import Job, Worker
from ossbridge.providers.handoff import handoff
from ossbridge.providers.registry import ProviderRegistry
from ossbridge.providers.slot import Slot
from ossbridge.receipts.data import request_for
from ossbridge.receipts.earlier import EarlierWork
from ossbridge.settings import LOCAL_AGENT
from ossbridge.store.journal import Journal, conversation
from ossbridge.tasks.request import TaskRequest
from ossbridge.tasks.review import Review
from ossbridge.text import one_line
from ossbridge.workspace.survey import survey

TAKEN_BACK = (
    "That is worse than before, so your last changes were taken back. Read the files again, and try another way."
)
FILES_SHARE = 0.6
"""The share of the window that `files` may fill. The prompt is never compacted, so the work must fit beside it."""


@dataclass(frozen=True)
class Successor:
    """Who takes over if the first agent cannot do the task."""

    agent: str
    model: str | None


@dataclass
class Attempts:
    """An agent's attempts at one task. A `BridgeError` means that it was stopped before it had finished work."""

    job: Job
    providers: ProviderRegistry
    slot: Slot
    agent: str
    worker: Worker
    successor: Successor | None
    check: Check | None
    review: Review
    regression: RegressionCheck | None = None
    baseline: CheckRun | None = None
    """A run of the check on the files that the task starts from, if its group has one."""
    _terms: list[str] = field(default_factory=list)
    _ratchet: Ratchet | None = None
    _complaint: str = ""
    """What the agent was told, or would be, of the latest check that failed."""

    @classmethod
    async def prepare(
        cls, job: Job, providers: ProviderRegistry, slot: Slot, earlier: EarlierWork, request: TaskRequest
    ) -> Self:
        """Open the agent, at no cost in model time. A bad `escalate_to` is refused now, not after a failure."""
        agent, command = job.options.get("agent") or LOCAL_AGENT, job.options.get("check")
        worker = await providers.get(agent).open(job)
        successor = await _successor(job, providers, agent, worker)
        _refuse_too_much(job.journal, worker)
        await _introduce(job.journal, agent, worker)
        check = Check(command, job, earlier.baseline(command), request.progress) if command else None
        suite = None if request.is_item else job.options.get("regression_check")
        regression = RegressionCheck(suite, job, earlier.baseline(suite), earlier=earlier.starts) if suite else None
        covers = job.options.get("covers")
        covering = await Covering.of(covers, check, earlier.starts) if covers else None
        review = Review(job, earlier, check, regression, covering)
        return cls(job, providers, slot, agent, worker, successor, check, review, regression, request.baseline)

    async def check_first(self) -> None:
        """Run the check before any work, and tell the agent what it will be held to."""
        self._terms = _terms(self.job.options)
        with self._timed():
            if self.check:
                to_write = self.review.covering.tests_named if self.review.covering else ""
                await self.check.run_first(f"{self.review.prompts}\n{to_write}", self.baseline)
                self._terms.append(self.check.announcement(self.worker.window))
            if self.review.covering:
                self._terms.append(await self.review.covering.begin())
            if self.regression and not self.regression.before:
                await self.regression.run_first(self.review.prompts)
        if self._terms:
            await self.job.journal.emit(Steer("\n\n".join(self._terms), terms=True))

    async def run(self) -> Verdict:
        if self.check:
            self._ratchet = Ratchet(self.check)
            await self._ratchet.mark()
        try:
            return await self._attempts()
        finally:
            if self.check:
                await self.check.name_what_it_lacked()

    async def _attempts(self) -> Verdict:
        try:
            verdict = await self._attempt()
            if verdict.status in ("completed", "needs_review") or self.successor is None:
                return verdict
            why = "its check kept failing." if verdict.status == "check_failed" else "it left the work undone."
        except (Blocked, Stuck, UnusableReplies) as error:
            if self.successor is None:
                raise
            cause = one_line(error.problem, 500).removesuffix(".")
            why = f"it gave up: {cause}." if isinstance(error, Blocked) else f"it got stuck. {cause}."
        await self._escalate(self.successor, why)
        return await self._attempt()

    async def _attempt(self) -> Verdict:
        """Let one agent work in each way that it has, until one of them finishes the task."""
        while True:
            try:
                verdict = await self._attempt_in_one_way()
                if verdict.status in ("completed", "needs_review") or not self._fall_back():
                    return verdict
            except (Stuck, UnusableReplies):
                if not self._fall_back():
                    raise

    def _fall_back(self) -> bool:
        other = self.worker.fallback()
        self.worker = other or self.worker
        return other is not None

    async def _attempt_in_one_way(self) -> Verdict:
        """Let the agent work until the check passes and there is nothing to object to, or its attempts run out."""
        journal, attempts_left = self.job.journal, self.job.settings.check_attempts
        workspace = self.job.workspace
        checked_at, idle_answers = workspace.revision, 0
        async with self.slot.among(self.worker.slots):
            with self._timed():
                while True:
                    answer = await self.worker.run()
                    if await self.review.objects_to_asking(answer):
                        continue
                    if self.review.gave_up(answer):
                        raise Blocked(answer)
                    if await self.review.objects_to_reach() or await self.review.objects_to_form(answer):
                        continue
                    is_idle = workspace.revision == checked_at
                    idle_answers += is_idle
                    cost = await self._run_checks(idle=is_idle)
                    if cost is not None:
                        attempts_left -= cost
                        if not attempts_left or (idle_answers > 1 and self.worker.fallback()):
                            return Verdict("check_failed", answer=answer)
                        await journal.emit(Steer(self._complaint))
                    elif not await journal.pass_on_messages():
                        verdict = await self.review.judge(answer)
                        if verdict:
                            return verdict
                    checked_at = workspace.revision
                    await journal.pass_on_messages()

    async def _run_checks(self, *, idle: bool) -> int | None:
        """Return None if the checks are met. Otherwise, return how many of `check_attempts` this attempt uses up."""
        check, self._complaint = self.check, ""
        if check and self._ratchet:
            result = await check.run()
            complaint = "" if result.passed else check.complaint(idle=idle)
            outcome = await self._ratchet.settle(is_guess=self.worker.has_guessed)
            goes_on = outcome == "better" and bool(check.left_in_focus)
            if complaint and (goes_on or not check.has_progressed):
                self._complaint = f"{complaint}\n{TAKEN_BACK}" if outcome == "taken back" else complaint
                return 0 if outcome == "better" or self.worker.has_guessed else 1
        if self.regression:
            result = await self.regression.run()
            if not result.passed:
                self._complaint = self.regression.complaint()
                return 1
        return None

    async def _escalate(self, successor: Successor, why: str) -> None:
        job, first, who = self.job, self.agent, f"{self.agent} ({self.worker.model})"
        job.meter.default_turns = job.meter.turns + DEFAULT_TURNS
        job.meter.admit()
        await job.journal.emit(
            Notice(f"Escalated from {who} to {job.options.get('escalate_to')}: {why}", kind="escalated")
        )
        its_job = replace(job, options=job.options | {"model": successor.model})
        self.agent, self.worker = successor.agent, await self.providers.get(successor.agent).open(its_job)
        await _introduce(job.journal, self.agent, self.worker)
        takeover = f"You are taking over this task from {who}, because {why} Its edits are still in the files."
        # The local model has read the terms already, unless another agent had the task first.
        terms = [] if first == self.agent == LOCAL_AGENT else self._terms
        failure = [self._complaint] if self._complaint else []
        await job.journal.emit(Steer("\n\n".join((*terms, takeover, *failure))))

    @contextmanager
    def _timed(self) -> Iterator[None]:
        """Count the block against `max_seconds`, which covers work and not time in a queue."""
        allowed, began = self.job.options.get("max_seconds"), anyio.current_time()
        try:
            with anyio.move_on_after(allowed and allowed - self.job.meter.seconds) as clock:
                yield
        finally:
            self.job.meter.seconds += anyio.current_time() - began
        if clock.cancelled_caught:
            raise LimitReached("max_seconds", f"Stopped at max_seconds ({allowed:g}).", GO_ON)


async def note_survey(job: Job, given: str | None) -> None:
    """Log the survey of the project, if this is the session's first task."""
    if not job.journal.whole(Surveyed):
        text = await survey(job.workspace.roots, job.settings) if given is None else given
        await job.journal.emit(Surveyed(text))


async def _successor(job: Job, providers: ProviderRegistry, first_agent: str, first: Worker) -> Successor | None:
    if not (name := job.options.get("escalate_to")):
        return None
    agent, model = providers.target(name, job.gate.mode)
    if agent == LOCAL_AGENT:
        try:
            model = (await providers.local.server.model(model, job.journal.emit)).id
        except BadInput as error:
            agents = ", ".join(providers.names)
            raise BadInput(f"`escalate_to` takes a model, or one of these agents: {agents}. {error}") from None
    else:
        # It raises where another agent cannot be held to a private copy.
        await job.workspace.runner.unconfined(["true"], job.workspace.root)
    if agent == first_agent and model in (None, first.model):
        raise BadInput(
            f"`escalate_to` names {agent} ({first.model}), which does the task in the first place. "
            "Name another agent or a larger model, or leave it out."
        )
    return Successor(agent, model)


def _terms(options: TaskOptions) -> list[str]:
    terms = []
    if patterns := options.get("allowed_paths"):
        terms.append(
            f"You may change only what these .gitignore patterns match: {json.dumps(patterns, ensure_ascii=False)}"
        )
    if (schema := options.get("schema")) is not None:
        terms.append(request_for(schema))
    return terms


def _refuse_too_much(journal: Journal, worker: Worker) -> None:
    tokens = estimate(journal.started.files)
    if worker.window and tokens > worker.window * FILES_SHARE:
        raise BadInput(
            f"`files` hold about {tokens:,} tokens, which leaves too little of the model's window of {worker.window:,} "
            "to work in. Name fewer, or ranges such as a.py:10-80."
        )


async def _introduce(journal: Journal, agent: str, worker: Worker) -> None:
    """Log who works now, and what it must be told beside the prompt."""
    # The local model's summary is of no use to another agent, which may have missed what it stands in for.
    past = conversation(journal.records if agent == LOCAL_AGENT else journal.whole())
    news = list(filter(None, (handoff(past, agent, fresh=worker.fresh), *_undo_news(journal.records, past))))
    await journal.emit(AgentChosen(agent, worker.model))
    for text in news:
        await journal.emit(Steer(text))


def _undo_news(records: Sequence[Record], past: Sequence[Record]) -> Iterator[str]:
    """Yield a message for each undone task that the conversation remembers, unless the agent has had it."""
    remembered = {record.seq for record in past}
    for record in records:
        # A summary remembers the tasks that came before `records`.
        if isinstance(undone := record.event, Undone) and (undone.task in remembered or undone.task < records[0].seq):
            paths = one_line(", ".join(undone.paths), 1000)
            text = f"The user undid an earlier task's edits. These files are as they were before it: {paths}"
            if not any(later.seq > record.seq and later.event == Steer(text) for later in past):
                yield text
