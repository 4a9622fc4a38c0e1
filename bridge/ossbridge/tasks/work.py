"""The work of a task: an agent tries until the check passes, and a stronger one takes over if it cannot."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import anyio

from ossbridge.agent.limits import DEFAULT_TURNS, GO_ON
from ossbridge.errors import BadInput, LimitReached, Stuck, UnusableReplies
from ossbridge.events import AgentChosen, Notice, Record, Steer, Undone
from ossbridge.providers.base import Job, Worker
from ossbridge.providers.handoff import handoff
from ossbridge.receipt import CheckResult
from ossbridge.receipts.from_log import Ending
from ossbridge.settings import LOCAL_AGENT
from ossbridge.store.journal import conversation
from ossbridge.tasks.check import Check, failure_report
from ossbridge.tasks.queue import Turns
from ossbridge.tasks.request import TaskRequest
from ossbridge.tasks.services import Services
from ossbridge.text import one_line

T = TypeVar("T")


@dataclass
class Attempts:
    services: Services
    request: TaskRequest
    job: Job
    turns: Turns
    _seconds_used: float = 0.0
    _failure: CheckResult | None = None

    async def run(self) -> Ending:
        """Raises a `BridgeError` for every ending but `completed` and `check_failed`."""
        request = self.request
        agent = request.agent or LOCAL_AGENT
        worker = await self.services.roster.get(agent).open(self.job)
        target = await self._target(request.escalate_to, agent, worker) if request.escalate_to else None
        news = await self._introduce(agent, worker)
        check = Check(request.check, self.job) if request.check else None
        if check:
            await self._timed(check.baseline)
        try:
            ending = await self._attempt(worker, [request.prompt, *news], check)
            if ending.status == "completed" or target is None:
                return ending
            why = "its check kept failing."
        except (Stuck, UnusableReplies) as error:
            if target is None:
                raise
            why = f"it got stuck. {str(error).split('. ')[0]}."
        return await self._escalate(f"{agent} ({worker.model})", why, *target, check)

    async def _target(self, name: str, first_agent: str, first: Worker) -> tuple[str, str | None]:
        """The agent and model that would take over. A mistake must show now, not after the first attempt has failed."""
        agent, model = self.services.roster.target(name, self.job.gate.mode)
        if agent == LOCAL_AGENT:
            try:
                model = (await self.services.local.server.model(model, self.job.journal.emit)).id
            except BadInput as error:
                agents = ", ".join(self.services.roster.names)
                raise BadInput(f"`escalate_to` takes a model, or one of these agents: {agents}. {error}") from None
        if agent == first_agent and model in (None, first.model):
            raise BadInput(
                f"`escalate_to` names {agent} ({first.model}), which does the task in the first place. "
                "Name another agent or a larger model, or leave it out."
            )
        return agent, model

    async def _escalate(self, who: str, why: str, agent: str, model: str | None, check: Check | None) -> Ending:
        emit, meter = self.job.journal.emit, self.job.meter
        meter.default_turns = meter.turns + DEFAULT_TURNS
        meter.admit()
        await emit(Notice(f"Escalated from {who} to {self.request.escalate_to}: {why}"))
        worker = await self.services.roster.get(agent).open(replace(self.job, model=model))
        news = await self._introduce(agent, worker)
        takeover = f"You are taking over this task from {who}, because {why} Its edits are still in the files."
        news.append(f"{takeover}\n\n{failure_report(self._failure)}" if self._failure else takeover)
        await emit(Steer(news[-1]))
        return await self._attempt(worker, [self.request.prompt, *news], check)

    async def _introduce(self, agent: str, worker: Worker) -> list[str]:
        """Log who works now, and what it must be told beside the prompt."""
        journal = self.job.journal
        past = conversation(journal.records)
        news = list(filter(None, (handoff(past, agent, fresh=worker.fresh), *_undo_news(journal.records, past))))
        await journal.emit(AgentChosen(agent, worker.model))
        for text in news:
            await journal.emit(Steer(text))
        return news

    async def _attempt(self, worker: Worker, news: Sequence[str], check: Check | None) -> Ending:
        emit = self.job.journal.emit

        async def until_checked() -> Ending:
            answer = await worker.run("\n\n".join(news))
            for attempts_left in reversed(range(self.services.settings.check_attempts)):
                if check is None or (result := await check.run()).passed:
                    return Ending("completed", answer=answer)
                self._failure = result
                if attempts_left:
                    await emit(Steer(failure_report(result)))
                    answer = await worker.run(failure_report(result))
            return Ending("check_failed", answer=answer)

        async with self.turns.seat(worker.slots):
            return await self._timed(until_checked)

    async def _timed(self, work: Callable[[], Awaitable[T]]) -> T:
        """`max_seconds` counts work, not time in a queue."""
        allowed, began = self.request.max_seconds, anyio.current_time()
        try:
            with anyio.move_on_after(allowed and allowed - self._seconds_used):
                return await work()
        finally:
            self._seconds_used += anyio.current_time() - began
        raise LimitReached("max_seconds", f"Stopped at max_seconds ({allowed:g}). {GO_ON}")


def _undo_news(records: Sequence[Record], past: Sequence[Record]) -> Iterator[str]:
    """Of each undone task that the conversation remembers, unless that has been told."""
    remembered = {record.seq for record in past}
    for record in records:
        if isinstance(undone := record.event, Undone) and undone.task in remembered:
            paths = one_line(", ".join(undone.paths), 1000)
            text = f"The user undid an earlier task's edits. These files are as they were before it: {paths}"
            if not any(later.seq > record.seq and later.event == Steer(text) for later in past):
                yield text
