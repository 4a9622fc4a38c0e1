"""Judges the work of an agent that thinks it is done. An objection costs a round, so each is made only so often."""

from dataclasses import dataclass, field, replace
from typing import Any

from anyio import to_thread

from ossbridge.agent.intent import asks_for_words
from ossbridge.checks.answers.citations import cited
from ossbridge.checks.answers.claims import NOTHING_CHANGED, NOTHING_RUN, RUN_IT, claims_a_change, claims_a_run
from ossbridge.checks.answers.conflicts import markers_left
from ossbridge.checks.check import Check
from ossbridge.checks.earned import Scrutiny
from ossbridge.checks.mutants.covering import Covering
from ossbridge.checks.verdict import Objection, Verdict
from ossbridge.errors import LimitReached
from ossbridge.events import Notice, Steer, ToolStarted, events_in
from ossbridge.providers.base import Job
from ossbridge.receipt import Citation
from ossbridge.receipts.data import Misfit, value_of
from ossbridge.receipts.earlier import EarlierWork
from ossbridge.receipts.steps import last_edit_failed, ran_since_last_edit
from ossbridge.receipts.warnings.unfinished import Unfinished, asks_for_code, gave_up, unfinished
from ossbridge.store.journal import conversation

SCHEMA_RETRIES = 2
READ_IT = "Nobody can answer you. Find and read the code yourself, with a tool call."


@dataclass
class Review:
    job: Job
    earlier: EarlierWork
    check: Check | None
    regression: Check | None = None
    covering: Covering | None = None
    data: Any = None
    """The value of the last answer that fitted the schema."""
    _reproduced: bool | None = None
    _citations: tuple[Citation, ...] = ()
    _misfits: int = 0
    _nudged: tuple[Unfinished, int] | None = None
    """What the agent had left undone, and the workspace's revision at that time."""
    _told: set[str] = field(default_factory=set)
    """The kinds of objection that the agent has heard."""

    @property
    def prompts(self) -> str:
        """All that the caller has asked of this work, in this task and in the unfinished ones before it."""
        return f"{self.earlier.prompts}\n{self.job.journal.started.prompt}"

    async def objects_to_asking(self, answer: str) -> bool:
        """An agent that asks for code which it could read is told so once, since that is no reason to give up."""
        return asks_for_code(answer) and self.gave_up(answer) and await self._tell_once("asks_for_code", READ_IT)

    def gave_up(self, answer: str) -> bool:
        """Whether the agent gave up in words, and not by `report_blocked`, which other agents lack."""
        return self._is_writing and not self.job.workspace.changed_by_agent and gave_up(answer)

    async def objects_to_reach(self) -> bool:
        """Another agent learns only after its answer that what it changed outside `allowed_paths` was put back."""
        put_back = self.job.workspace.take_warnings()
        for warning in put_back:
            await self.job.journal.emit(Notice.of(warning))
        text = " ".join((*put_back, "Finish the task without those changes."))
        return bool(put_back) and await self._tell_once("put_back", text)

    async def objects_to_form(self, answer: str) -> bool:
        """Send the agent back if its answer misses the schema. Raises `Misfit` if that has happened too often."""
        if (schema := self.job.options.get("schema")) is None:
            return False
        try:
            self.data = await to_thread.run_sync(value_of, answer, schema, abandon_on_cancel=True)
        except Misfit as misfit:
            self._misfits += 1
            if self._misfits > SCHEMA_RETRIES:
                raise Misfit(misfit.problem, cure="Simplify the schema, or continue the session.") from None
            await self.job.journal.emit(
                Notice("The model had to be asked again for a value that fits the schema.", kind="schema_retried")
            )
            await self.job.journal.emit(Steer(f"{misfit} Answer again, with only the JSON value."))
            return True
        return False

    async def judge(self, answer: str) -> Verdict | None:
        """Return the verdict on work whose check is met, or None if the agent was sent back with an objection."""
        standing: list[Objection] = []
        of_work = (self._undone_work, self._false_claims, self.unearned_pass, self._weak_tests)
        for reviewer in of_work if self._is_writing else (self._wrong_citations,):
            objections = await reviewer(answer)
            untold = [one for one in objections if one.told and (one.again or one.warning.kind not in self._told)]
            if untold and self._has_a_round_left:
                self._told.update(one.warning.kind for one in objections)
                await self.job.journal.emit(Steer("\n".join(one.told for one in untold)))
                return None
            standing += objections
        verdict = Verdict.despite(standing, answer, self.data)
        mutants = self.covering.mutants if self.covering else None
        return replace(verdict, reproduced=self._reproduced, mutants=mutants, citations=self._citations)

    async def _tell_once(self, kind: str, text: str) -> bool:
        """Send the agent back with `text`. Return False if it has heard that kind before, or has no round left."""
        if kind in self._told or not self._has_a_round_left:
            return False
        self._told.add(kind)
        await self.job.journal.emit(Steer(text))
        return True

    @property
    def _is_writing(self) -> bool:
        return self.job.gate.mode != "plan"

    @property
    def _has_a_round_left(self) -> bool:
        """An objection must not turn finished work into a `limit`."""
        try:
            self.job.meter.check()
        except LimitReached:
            return False
        return True

    async def _undone_work(self, answer: str) -> list[Objection]:
        workspace, task = self.job.workspace, self.job.journal.task
        changed = bool(workspace.changed_by_agent or self.earlier.paths)
        started, calls = self.job.journal.started, events_in(task, ToolStarted)
        found = unfinished(
            answer,
            changed=changed,
            last_edit_failed=last_edit_failed(task),
            prompt=started.prompt,
            called=any(one.call.name != "check" for one in calls) or started.schema is not None,
        )
        if found:
            self._nudged = found, workspace.revision
        elif self._nudged and self._nudged[1] == workspace.revision:
            found = self._nudged[0]
        if self.check and self.check.before and not self.check.before.passed:
            # A check that failed before the work and passes now counts for more than the answer's wording.
            return [Objection(found.warning, found.nudge)] if found else []
        if found:
            return [Objection(found.warning, found.nudge, "needs_review" if changed else "blocked")]
        if changed or not claims_a_change(self._report_in(answer)):
            return []
        report = await workspace.report_since(self.earlier.starts)
        return [Objection(NOTHING_CHANGED, status="blocked")] if report.complete else []

    def _report_in(self, answer: str) -> object:
        """Return what the agent says of its own work. A value that describes something else does not count."""
        if self.job.journal.started.schema is None:
            return answer
        return None if asks_for_words(self.job.journal.started.prompt) else self.data

    async def _false_claims(self, answer: str) -> list[Objection]:
        journal = self.job.journal
        found = await markers_left(self.job.workspace, self.earlier.starts, self.prompts)
        claims_one = not asks_for_words(journal.started.prompt) and claims_a_run(self._report_in(answer))
        if claims_one and not ran_since_last_edit(journal.records):
            found.append(Objection(NOTHING_RUN, RUN_IT, "needs_review"))
        return found

    async def _weak_tests(self, answer: str) -> list[Objection]:
        return await self.covering.objections() if self.covering else []

    async def _wrong_citations(self, answer: str) -> list[Objection]:
        if not self.job.journal.started.question:
            return []
        workspace, log = self.job.workspace, conversation(self.job.journal.whole())
        said = answer if self.job.journal.started.schema is None else [self.data]
        citations, objections = await to_thread.run_sync(cited, workspace.roots, said, log)
        self._citations = tuple(citations)
        return objections

    async def unearned_pass(self, answer: str) -> list[Objection]:
        scrutiny = await Scrutiny.of(self.job.workspace, self.earlier.starts, self.prompts)
        objections = await scrutiny.objections(self.check, self.regression)
        self._reproduced = scrutiny.reproduced
        return objections
