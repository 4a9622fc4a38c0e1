"""What is said to an agent that thinks it is done. Each objection costs a round, so each is made only so often."""

from dataclasses import dataclass
from typing import Any

from anyio import to_thread

from ossbridge.errors import LimitReached
from ossbridge.events import Notice, Steer, TaskStarted
from ossbridge.providers.base import Job
from ossbridge.receipts.data import Misfit, value_of
from ossbridge.receipts.earlier import EarlierWork
from ossbridge.receipts.steps import last_edit_failed
from ossbridge.receipts.warnings.tests import WEAKENING, weakened_tests
from ossbridge.receipts.warnings.unfinished import Unfinished, asks_for_code, gave_up, unfinished
from ossbridge.store.journal import latest_task

SCHEMA_RETRIES = 2
READ_IT = "Nobody can answer you. Find and read the code yourself, with a tool call."
PUT_BACK = "Put the tests back as they were, and make the code pass them. If the task asks for that change, say so."


@dataclass
class Review:
    job: Job
    earlier: EarlierWork
    data: Any = None
    """The value of the last answer that fitted the schema."""
    _misfits: int = 0
    _nudged: tuple[Unfinished, int] | None = None
    """With the workspace's revision at that time."""
    _warned_of_tests: bool = False
    _warned_of_reach: bool = False
    _told_to_read: bool = False

    async def objects_to_asking(self, answer: str) -> bool:
        """For code that it could read, which is no reason to give up."""
        if self._told_to_read or not (asks_for_code(answer) and self.gave_up(answer) and self._has_a_round_left):
            return False
        self._told_to_read = True
        await self.job.journal.emit(Steer(READ_IT))
        return True

    def gave_up(self, answer: str) -> bool:
        """In words, and not by `report_blocked`, which other agents lack."""
        return self._is_writing and not self.job.context.workspace.changed_by_agent and gave_up(answer)

    async def objects_to_reach(self) -> bool:
        """Another agent learns only after its answer that what it changed outside `allowed_paths` was put back."""
        for warning in (put_back := self.job.context.workspace.take_warnings()):
            await self.job.journal.emit(Notice.of(warning))
        if not put_back or self._warned_of_reach or not self._has_a_round_left:
            return False
        self._warned_of_reach = True
        await self.job.journal.emit(Steer(" ".join((*put_back, "Finish the task without those changes."))))
        return True

    async def objects_to_form(self, answer: str) -> bool:
        """Raises `Misfit` if the answer has missed the schema too often."""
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

    async def objects_to_work(self, answer: str) -> bool:
        """If so, the objection is in the log."""
        if self._is_writing and (objection := await self._undone_work(answer) or await self._weakened_tests()):
            await self.job.journal.emit(Steer(objection))
            return True
        return False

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

    async def _undone_work(self, answer: str) -> str:
        workspace, journal = self.job.context.workspace, self.job.journal
        changed = bool(workspace.changed_by_agent or self.earlier.paths)
        task = latest_task(journal.records)
        prompt = task[0].event.prompt if isinstance(task[0].event, TaskStarted) else ""
        found = unfinished(answer, changed=changed, last_edit_failed=last_edit_failed(task), prompt=prompt)
        if found and not self._nudged and self._has_a_round_left:
            self._nudged = found, workspace.revision
            return found.nudge
        if self._nudged and self._nudged[1] == workspace.revision:
            found = found or self._nudged[0]
        if found:
            await journal.emit(Notice.of(found.warning))
        return ""

    async def _weakened_tests(self) -> str:
        workspace = self.job.context.workspace
        if (
            self._warned_of_tests
            or not (workspace.changed_by_agent or self.earlier.paths)
            or not self._has_a_round_left
        ):
            return ""
        report = await workspace.report_since(self.earlier.starts)
        found = await to_thread.run_sync(lambda: [one for one in weakened_tests(report) if one.kind in WEAKENING])
        self._warned_of_tests = bool(found)
        return " ".join((*found, PUT_BACK)) if found else ""
