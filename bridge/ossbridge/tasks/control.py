"""Waits for a task, steers it or cancels it, in whichever process it runs."""

import math
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

import anyio

from ossbridge.errors import BadInput, SessionBusy
from ossbridge.events import Planned
from ossbridge.receipt import Receipt
from ossbridge.receipts.from_log import receipt_so_far
from ossbridge.receipts.items import current_receipt, with_items
from ossbridge.receipts.steps import steps_of
from ossbridge.sessions.compact import compaction
from ossbridge.sessions.keeper import SessionKeeper
from ossbridge.store.control import Control
from ossbridge.store.journal import COMPACTING
from ossbridge.store.sessions import Session, TaskId
from ossbridge.tasks.task import Task

POLL_SECONDS = 0.1
CANCEL_SECONDS = 10
STEPS_SHOWN = 5
MAX_MESSAGE_CHARACTERS = 20_000

OnActivity = Callable[[str], Awaitable[None]]


@dataclass(frozen=True)
class TaskControl:
    """In each method, `number` names a task in the session. None means the latest at the time of the call."""

    keeper: SessionKeeper
    running: Mapping[str, Task]
    """This process's tasks, which say when they are done, so that the store need not be polled for them."""

    async def wait(
        self, session: Session, number: int | None, seconds: float | None, on_activity: OnActivity | None = None
    ) -> Receipt:
        deadline, shown = anyio.current_time() + (math.inf if seconds is None else seconds), ""
        task, own = await self._find(session, number)
        while True:
            receipt = await self._ended(session, task, own)
            if receipt:
                return receipt
            activity = (own.activity if own else self._control(task).activity()) or "Starting"
            # One of ours that has logged its ending is about to let its session go, which a follow-up needs.
            if anyio.current_time() >= deadline and not self.keeper.store.logged_status(task):
                return replace(await self._so_far(session, task), activity=activity)
            if on_activity and activity != shown:
                shown = activity
                await on_activity(activity)
            with anyio.move_on_after(min(POLL_SECONDS, max(deadline - anyio.current_time(), 0.01))):
                await (own.done.wait() if own else anyio.sleep_forever())

    async def cancel(self, session: Session, number: int | None) -> Receipt:
        """Stop the task and return its receipt. Without `number`, a compaction is stopped too."""
        store = self.keeper.store
        if number is None and (compacting := compaction(store, session.id)):
            await compacting.request_cancel()
            with anyio.move_on_after(CANCEL_SECONDS):
                while compaction(store, session.id):
                    await anyio.sleep(POLL_SECONDS)
        task, own = await self._find(session, number)
        if own:
            own.cancel()
        elif store.status(task) == "running":
            await self._control(task).request_cancel()
        return await self.wait(session, task.number, CANCEL_SECONDS)

    async def steer(self, session: Session, message: str) -> Receipt:
        if not message.strip() or len(message) > MAX_MESSAGE_CHARACTERS:
            raise BadInput(f"`message` must be text of at most {MAX_MESSAGE_CHARACTERS:,} characters.")
        task, _ = await self._find(session, None)
        store = self.keeper.store
        if store.task_records(task, Planned):
            raise BadInput("A group has no model of its own. Steer a running item by its `session_id`.")
        # While tries run, each has a model, and the message is kept for those that begin later.
        tries = [store.latest_task(child.id) for child in store.children(session.id) if child.status == "running"]
        async with store.database.writing():
            if store.status(task) != "running" or not self._control(task).send(message):
                raise BadInput(f"No task is running in session {session.id}. Send the message as a follow-up task.")
            for one in filter(None, tries):
                self._control(one).send(message)
        return await self.wait(session, task.number, 0)

    async def _so_far(self, session: Session, task: TaskId) -> Receipt:
        records = self.keeper.store.task_records(task)
        seq = records[0].seq
        is_private = self.keeper.started(session.id, seq).apply != "direct"
        changes = await self.keeper.workspaces.changes_so_far(session.cwd, session.id, seq, is_private=is_private)
        so_far = replace(receipt_so_far(task, session.cwd, records, time.time()), answer="", changes=changes)
        return replace(with_items(so_far, self.keeper.store), diff="", steps=steps_of(records)[-STEPS_SHOWN:])

    async def _find(self, session: Session, number: int | None) -> tuple[TaskId, Task | None]:
        while (own := self.running.get(session.id)) and not own.started.is_set():
            with anyio.move_on_after(POLL_SECONDS):
                await own.started.wait()
        task = self.keeper.store.task(self.keeper.store.get(session.id), number)
        return task, own if own and own.id == task else None

    async def _ended(self, session: Session, task: TaskId, own: Task | None) -> Receipt | None:
        store = self.keeper.store
        if own:
            return own.receipt if own.done.is_set() else None
        if store.status(task) == "running":
            return None
        if not store.logged_status(task) or self.keeper.workspaces.is_unsettled(session.id):
            # Its process has died. Settling the session logs its ending, unless another process is at it.
            with suppress(SessionBusy):
                await self.keeper.settle(store.get(session.id))
        receipt = current_receipt(store, task)
        return receipt and replace(receipt, activity=COMPACTING if compaction(store, session.id) else "")

    def _control(self, task: TaskId) -> Control:
        return Control(self.keeper.store.database, task.session_id, task.number)
