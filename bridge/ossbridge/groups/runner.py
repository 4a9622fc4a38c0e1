"""Starts a request as one task or as a group, and resumes a group."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

import anyio
from anyio import to_thread

from ossbridge.checks.verdict import Verdict
from ossbridge.errors import BadInput
from ossbridge.events import Planned
from ossbridge.groups.group import Group, OnEvent
from ossbridge.groups.kind import ADDITION, MARK
from ossbridge.groups.kinds import KINDS
from ossbridge.host import Host
from ossbridge.options import TaskOptions
from ossbridge.providers.registry import ProviderRegistry
from ossbridge.receipts.items import item_states
from ossbridge.sessions.keeper import SessionKeeper
from ossbridge.settings import LOCAL_AGENT, Settings
from ossbridge.store.sessions import Session
from ossbridge.tasks.delivery import Delivery, how_to_apply
from ossbridge.tasks.request import TaskRequest
from ossbridge.tasks.scheduler import Scheduler, until_done
from ossbridge.tasks.task import Parent, Task

USUAL_PARALLEL = 4
ITEMS_AHEAD = 2
"""So many more items run than the server has slots, so that none stands idle while an item is copied or joined."""
WITH_ITEMS = KINDS.keys() - {"best_of"}
"""The options that make a session a group's for good. A session adopts its best try, and is then like any other."""


@dataclass(frozen=True)
class GroupRunner:
    settings: Settings
    scheduler: Scheduler
    keeper: SessionKeeper
    providers: ProviderRegistry

    async def start(self, request: TaskRequest, host: Host, parent: Parent | None = None) -> Task:
        """Raises whatever is wrong with the request before anything starts."""
        session, root = self.scheduler.place(request, host)
        default_check = self.settings.project(root).check
        if session and session.tasks:
            request = self._resumed(request, session)
            # The session is not held yet, so its latest task may still run, or have died without an ending.
            latest = next(self.keeper.store.starts(session.id))
            default_check = (session.status != "completed" and latest.check) or default_check
        names = [name for name in KINDS if request.options.get(name)]
        if not names:
            return await self.scheduler.start(request, host, parent)
        with_items = [name for name in names if name in WITH_ITEMS]
        if len(with_items) > 1:
            raise BadInput(f"Give `{with_items[0]}` or `{with_items[1]}`, not both.")
        if not request.options.get("question"):
            request = self.in_private_copy(request, host)
        kind = await to_thread.run_sync(KINDS[names[0]], request, names[0], root, default_check)

        async def work(task: Task, delivery: Delivery) -> Verdict:
            journal = delivery.job.journal
            at_once = partial(self.at_once, task.request.options, journal.emit, ITEMS_AHEAD * bool(with_items))
            group = Group(self.keeper, self.run_in, journal, root, at_once, Parent(task.permissions))
            return await kind.run(group, task, delivery)

        return await self.scheduler.start(kind.own_request, host, parent, work)

    async def run_in(self, session_id: str, request: TaskRequest, host: Host, parent: Parent | None = None) -> Task:
        """Run a task to its end, in a session that is kept ready for no follow-up. Cancelling this cancels it."""
        request = replace(request, options=request.options | {"session_id": session_id, "cwd": None})
        try:
            return await until_done(await self.start(request, host, parent))
        finally:
            with anyio.CancelScope(shield=True):
                await self.scheduler.release(session_id)

    async def at_once(self, options: TaskOptions, on_event: OnEvent, ahead: int = 0) -> int:
        """Return how many tasks may run at once. A server that is down, or a model that it lacks, fails here."""
        slots = None
        if options.get("agent") in (None, LOCAL_AGENT):
            slots = (await self.providers.local.server.model(options.get("model"), on_event)).slots
        return self.settings.parallel or (slots + ahead if slots else USUAL_PARALLEL)

    def in_private_copy(self, request: TaskRequest, host: Host) -> TaskRequest:
        options, (session, root) = request.options, self.scheduler.place(request, host)
        if options.get("apply") == "direct":
            raise BadInput(
                "Tries, items and detached tasks need a private copy. Leave `apply` out, or give on_success or manual."
            )
        usual = options.get("apply") or self.settings.for_project(root).apply
        apply = how_to_apply(options, self.keeper, session, self.settings) if session else usual
        return replace(request, options=options | {"apply": "manual" if apply == "manual" else "on_success"})

    def _resumed(self, request: TaskRequest, session: Session) -> TaskRequest:
        """Lay a follow-up over the request that the session's group has stored, if that has items left."""
        store = self.keeper.store
        items, names_items = item_states(store, session.id), any(map(request.options.get, WITH_ITEMS))
        if not (plan := items.plan):
            if names_items and not request.is_item:
                raise BadInput("A group of tasks is a session of its own. Leave `session_id` out.")
            return request
        if bool(request.options.get("question")) != bool(plan.options.get("question")):
            raise BadInput("A group either asks or edits. Follow up in an item's session, or start a new group.")
        if names_items and request.is_item and session.status == "completed":
            # An item that is a group itself has nothing left to run, so its redo is one task on all of its work.
            as_one_task = dict.fromkeys((*KINDS, "check", "files", "allowed_paths", "covers"))
            return replace(request, options=request.options | cast(TaskOptions, as_one_task) | {"inherit": False})
        if names_items:
            # It may be the same call, sent again after a kill.
            return replace(request, resumes=request.is_item or request.prompt == plan.prompt)
        is_batch = WITH_ITEMS.isdisjoint(plan.options)
        is_cut_short = session.status not in ("completed", "check_failed", "conflict", "needs_review")
        was_the_group = bool(store.task_records(store.task(session), Planned))
        if all(item.is_done for item in items.values()) and not (is_cut_short and was_the_group):
            if is_batch and was_the_group and session.status == "completed" and not request.is_item:
                raise BadInput("Every item of this batch has succeeded. To follow up on one, use its own `session_id`.")
            return request
        stored: dict[str, Any] = {**plan.options, "each": list(plan.items) if is_batch else None}
        prompt = request.prompt if MARK in request.prompt else ADDITION.join((plan.prompt, request.prompt))
        options = TaskRequest.of(prompt, cast(TaskOptions, stored)).options | request.options
        return replace(request, prompt=prompt, options=options, resumes=True)
