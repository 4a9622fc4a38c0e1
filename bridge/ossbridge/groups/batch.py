"""A batch: one task for each item, each in a session of its own."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import cast

import anyio

from ossbridge.checks.verdict import Verdict
from ossbridge.errors import SHARED_FAULTS, BadInput, BridgeError
from ossbridge.events import Activity, Delegated, Planned
from ossbridge.groups.children import ChildHost, Children
from ossbridge.groups.items import request_for
from ossbridge.options import TaskOptions
from ossbridge.providers.base import Job
from ossbridge.receipt import Item
from ossbridge.receipts.batch import items_in, succeeded
from ossbridge.tasks.delivery import Delivery
from ossbridge.tasks.request import TaskRequest
from ossbridge.workspace.files.paths import Roots
from ossbridge.workspace.survey import survey


@dataclass
class Batch:
    children: Children
    plan: Planned
    finished: Mapping[str, Item]
    """What an earlier task of this batch has done already."""
    _ended: int = 0
    _survey: str = ""
    _fault: BridgeError | None = field(default=None, init=False)

    async def __call__(self, job: Job, request: TaskRequest, delivery: Delivery) -> Verdict:
        await job.journal.emit(self.plan)
        for item in self.finished.values():
            await job.journal.emit(Delegated(item.session_id, item.item, earlier=True))
        self._ended = len(self.finished)
        waiting = iter([item for item in self.plan.items if item not in self.finished])

        async def work_through() -> None:
            while not self._fault and (item := next(waiting, None)) is not None:
                await self._run(job, item)
                self._ended += 1
                await self._show_progress(job)

        count = await self.children.prepare(job)
        # Taken once: an item that is merged must not change the head of the next one's prompt.
        self._survey = await survey(Roots(job.context.root, job.context.root), job.context.settings)
        await self._show_progress(job)
        async with anyio.create_task_group() as group:
            for _ in range(count):
                group.start_soon(work_through)
        if self._fault:
            cure = "The batch has stopped. Once that is mended, a follow-up runs only the unfinished items."
            raise BridgeError(str(self._fault), cure=cure)
        items = items_in(self.children.keeper.store, job.journal.records)
        return Verdict("completed" if all(succeeded(item, self.plan) for item in items) else "partial")

    async def _run(self, job: Job, item: str) -> None:
        session_id = await self.children.create(job, item)
        try:
            request = request_for(item, self.plan.prompt, cast(TaskOptions, self.plan.options))
            task = await self.children.run(
                job, session_id, replace(request, survey=self._survey), ChildHost(job.journal.host)
            )
        except BadInput as error:
            await job.journal.emit(Delegated(session_id, item, refusal=str(error)))
            return
        if isinstance(task.ending.cause, SHARED_FAULTS):
            self._fault = self._fault or task.ending.cause

    async def _show_progress(self, job: Job) -> None:
        total = len(self.plan.items)
        await job.journal.emit(Activity(f"{self._ended} of {total} items done", done=self._ended, total=total))
