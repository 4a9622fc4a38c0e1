"""The work of a task: an agent tries until the check passes, and a stronger one takes over if it cannot."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Self

import anyio

from ossbridge.agent.limits import DEFAULT_TURNS, GO_ON
from ossbridge.errors import BadInput, LimitReached, Stuck, UnusableReplies
from ossbridge.events import AgentChosen, Notice, Record, Steer, Undone
from ossbridge.providers.base import Job, Worker
from ossbridge.providers.handoff import handoff
from ossbridge.providers.registry import ProviderRegistry
from ossbridge.providers.slot import Slot
from ossbridge.receipt import CheckResult
from ossbridge.receipts.from_log import Ending
from ossbridge.settings import LOCAL_AGENT
from ossbridge.store.journal import Journal, conversation
from ossbridge.tasks.check import Check, failure_report
from ossbridge.text import one_line


@dataclass(frozen=True)
class Successor:
    """Who takes over if the first agent cannot do the task."""

    agent: str
    model: str | None


@dataclass
class Work:
    """Its methods raise a `BridgeError` for every ending but `completed` and `check_failed`."""

    job: Job
    providers: ProviderRegistry
    slot: Slot
    agent: str
    worker: Worker
    successor: Successor | None
    check: Check | None
    _seconds_used: float = 0.0
    _failure: CheckResult | None = None

    @classmethod
    async def prepare(cls, job: Job, providers: ProviderRegistry, slot: Slot) -> Self:
        """Spends no model time. A mistake in `escalate_to` shows now, and not after the first agent has failed."""
        agent, command = job.options.get("agent") or LOCAL_AGENT, job.options.get("check")
        worker = await providers.get(agent).open(job)
        successor = await _successor(job, providers, agent, worker)
        await _introduce(job.journal, agent, worker)
        return cls(job, providers, slot, agent, worker, successor, Check(command, job) if command else None)

    async def check_first(self) -> None:
        if self.check:
            with self._timed():
                await self.check.baseline()

    async def run(self) -> Ending:
        try:
            ending = await self._attempt()
            if ending.status == "completed" or self.successor is None:
                return ending
            why = "its check kept failing."
        except (Stuck, UnusableReplies) as error:
            if self.successor is None:
                raise
            why = f"it got stuck. {error.problem}"
        await self._escalate(self.successor, why)
        return await self._attempt()

    async def _attempt(self) -> Ending:
        async with self.slot.among(self.worker.slots):
            with self._timed():
                for attempts_left in reversed(range(self.job.context.settings.check_attempts)):
                    answer = await self.worker.run()
                    if self.check is None or (result := await self.check.run()).passed:
                        return Ending("completed", answer=answer)
                    self._failure = result
                    if attempts_left:
                        await self.job.journal.emit(Steer(failure_report(result)))
        return Ending("check_failed", answer=answer)

    async def _escalate(self, successor: Successor, why: str) -> None:
        job, who = self.job, f"{self.agent} ({self.worker.model})"
        job.meter.default_turns = job.meter.turns + DEFAULT_TURNS
        job.meter.admit()
        await job.journal.emit(
            Notice(f"Escalated from {who} to {job.options.get('escalate_to')}: {why}", kind="escalated")
        )
        its_job = replace(job, options=job.options | {"model": successor.model})
        self.agent, self.worker = successor.agent, await self.providers.get(successor.agent).open(its_job)
        await _introduce(job.journal, self.agent, self.worker)
        takeover = f"You are taking over this task from {who}, because {why} Its edits are still in the files."
        await job.journal.emit(Steer(f"{takeover}\n\n{failure_report(self._failure)}" if self._failure else takeover))

    @contextmanager
    def _timed(self) -> Iterator[None]:
        """`max_seconds` counts work, not time in a queue."""
        allowed, began = self.job.options.get("max_seconds"), anyio.current_time()
        try:
            with anyio.move_on_after(allowed and allowed - self._seconds_used) as clock:
                yield
        finally:
            self._seconds_used += anyio.current_time() - began
        if clock.cancelled_caught:
            raise LimitReached("max_seconds", f"Stopped at max_seconds ({allowed:g}).", GO_ON)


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
    if agent == first_agent and model in (None, first.model):
        raise BadInput(
            f"`escalate_to` names {agent} ({first.model}), which does the task in the first place. "
            "Name another agent or a larger model, or leave it out."
        )
    return Successor(agent, model)


async def _introduce(journal: Journal, agent: str, worker: Worker) -> None:
    """Log who works now, and what it must be told beside the prompt."""
    # The local model's summary is of no use to another agent, which may have missed what it stands in for.
    past = conversation(journal.records if agent == LOCAL_AGENT else journal.whole())
    news = list(filter(None, (handoff(past, agent, fresh=worker.fresh), *_undo_news(journal.records, past))))
    await journal.emit(AgentChosen(agent, worker.model))
    for text in news:
        await journal.emit(Steer(text))


def _undo_news(records: Sequence[Record], past: Sequence[Record]) -> Iterator[str]:
    """Of each undone task that the conversation remembers, unless that has been told."""
    remembered = {record.seq for record in past}
    for record in records:
        # A summary remembers the tasks that came before `records`.
        if isinstance(undone := record.event, Undone) and (undone.task in remembered or undone.task < records[0].seq):
            paths = one_line(", ".join(undone.paths), 1000)
            text = f"The user undid an earlier task's edits. These files are as they were before it: {paths}"
            if not any(later.seq > record.seq and later.event == Steer(text) for later in past):
                yield text
