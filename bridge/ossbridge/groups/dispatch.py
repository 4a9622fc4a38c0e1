"""Decides whether a request is one task, several tries or a batch, and starts it."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

import anyio
from anyio import to_thread

from ossbridge.errors import BadInput
from ossbridge.events import Planned
from ossbridge.groups.batch import Batch
from ossbridge.groups.best_of import ADDITION, BestOf
from ossbridge.groups.children import Children
from ossbridge.groups.items import MARK, items_of
from ossbridge.host import Host
from ossbridge.options import TaskOptions
from ossbridge.providers.registry import ProviderRegistry
from ossbridge.receipt import Item
from ossbridge.receipts.batch import items_in, plan_in, succeeded
from ossbridge.receipts.earlier import EarlierWork
from ossbridge.sessions.keeper import SessionKeeper
from ossbridge.settings import Settings
from ossbridge.store.sessions import Session, TaskId
from ossbridge.tasks.delivery import how_to_apply
from ossbridge.tasks.request import TaskRequest
from ossbridge.tasks.scheduler import Scheduler, until_done
from ossbridge.tasks.task import Parent, Task

OF_THE_BATCH = ("cwd", "session_id", "mode", "each", "each_file")
"""The options that a batch's plan does not pass on to its items."""


@dataclass(frozen=True)
class Dispatcher:
    settings: Settings
    scheduler: Scheduler
    keeper: SessionKeeper
    providers: ProviderRegistry

    async def start(self, request: TaskRequest, host: Host, parent: Parent | None = None) -> Task:
        """Raises whatever is wrong with the request before anything starts."""
        session, root = self.scheduler.place(request, host)
        options, children = request.options, Children(self.keeper, self.providers, self._run_child, parent or Parent())
        earlier = self._earlier_batch(session)
        if earlier or options.get("each") or options.get("each_file"):
            if session and session.tasks and not earlier:
                raise BadInput("A batch is a session of its own. Leave `session_id` out.")
            plan, finished = await self._plan(request, root, earlier)
            batch = Batch(children, plan, {item.item: item for item in finished})
            return await self.scheduler.start(_of_the_batch(request, plan), host, batch)
        if options.get("best_of"):
            self._vet_tries(options, root, session)
            request = replace(request, options=options | self._private(options, root, session))
            return await self.scheduler.start(request, host, BestOf(children), parent)
        return await self.scheduler.start(request, host, None, parent)

    async def run(self, request: TaskRequest, host: Host) -> Task:
        """The task, once it has ended. Cancelling this cancels it."""
        return await until_done(await self.start(request, host))

    def in_private_copy(self, request: TaskRequest, host: Host) -> TaskRequest:
        session, root = self.scheduler.place(request, host)
        return replace(request, options=request.options | self._private(request.options, root, session))

    async def _run_child(self, request: TaskRequest, host: Host, parent: Parent) -> Task:
        task = await self.start(request, host, parent)
        try:
            return await until_done(task)
        finally:
            with anyio.CancelScope(shield=True):
                await self.scheduler.release(task.session.id)

    def _earlier_batch(self, session: Session | None) -> tuple[Planned, list[Item]] | None:
        """The session's plan, and the items of it that have succeeded."""
        store = self.keeper.store
        for number in range(session.tasks, 0, -1) if session and store.has_items(session.id) else ():
            assert session
            if plan := plan_in(records := store.task_records(TaskId(session.id, number))):
                return plan, [item for item in items_in(store, records) if succeeded(item, plan)]
        return None

    async def _plan(
        self, request: TaskRequest, root: Path, earlier: tuple[Planned, list[Item]] | None
    ) -> tuple[Planned, list[Item]]:
        options = request.options
        given = {name: value for name, value in options.items() if name not in OF_THE_BATCH}
        if earlier and bool(options.get("question")) != bool(earlier[0].options.get("question")):
            raise BadInput("A batch either asks or edits. Follow up in an item's session, or start a new batch.")
        if earlier and not (options.get("each") or options.get("each_file")):
            plan, finished = earlier
            if len(finished) == len(plan.items):
                raise BadInput("Every item of this batch has succeeded. To follow up on one, use its own `session_id`.")
            prompt = request.prompt if MARK in request.prompt else ADDITION.join((plan.prompt, request.prompt))
            return Planned(plan.items, prompt, {**plan.options, **given}), finished
        if not options.get("question"):
            given |= self._private(options, root, None)
            if options.get("best_of"):
                self._vet_tries(options, root, None)
        items = await to_thread.run_sync(items_of, request, root)
        # The same call, sent again after a kill, does not redo what is done.
        same = earlier[1] if earlier and earlier[0].prompt == request.prompt else []
        return Planned(tuple(items), request.prompt, given), [item for item in same if item.item in items]

    def _private(self, options: TaskOptions, root: Path, session: Session | None) -> TaskOptions:
        if options.get("apply") == "direct":
            raise BadInput(
                "Tries, items and detached tasks need a private copy. Leave `apply` out, or give on_success or manual."
            )
        usual = options.get("apply") or self.settings.for_project(root).apply
        apply = how_to_apply(options, self.keeper, session, self.settings) if session else usual
        return {"apply": "on_success" if apply == "direct" else apply}

    def _vet_tries(self, options: TaskOptions, root: Path, session: Session | None) -> None:
        if options.get("question"):
            raise BadInput("`best_of` needs a check, which a question has not. Leave it out.")
        earlier = (
            EarlierWork.before(self.keeper.store, TaskId(session.id, session.tasks + 1)) if session else EarlierWork()
        )
        if not (options.get("check") or earlier.inherited().get("check") or self.settings.project(root).check):
            raise BadInput("`best_of` needs a `check`, to tell the tries apart.")


def _of_the_batch(request: TaskRequest, plan: Planned) -> TaskRequest:
    """The batch's own task changes nothing. It reads the files that all items share, to refuse a bad one at once."""
    options = TaskRequest.of(request.prompt, cast(TaskOptions, dict(plan.options))).options | request.options
    shared = [name for name in options.get("files") or () if MARK not in name]
    own: TaskOptions = {
        "files": shared,
        "allowed_paths": None,
        "schema": None,
        "check": None,
        "inherit": False,
        "apply": "direct",
    }
    return replace(request, options=options | own)
