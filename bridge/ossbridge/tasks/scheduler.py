"""Starts this process's tasks, and follows those of any process."""

import math
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace

import anyio
from anyio.abc import TaskGroup, TaskStatus

from ossbridge.errors import BadInput, SessionBusy
from ossbridge.host import Host
from ossbridge.receipt import Receipt
from ossbridge.receipts.from_log import receipt_so_far, stored_receipt
from ossbridge.sessions.compact import COMPACTING, is_compacting
from ossbridge.store.sessions import Session
from ossbridge.tasks.admission import mode_for, root_for
from ossbridge.tasks.request import TaskRequest
from ossbridge.tasks.services import Services, busy
from ossbridge.tasks.task import Task
from ossbridge.tools.policy import Permissions

POLL_SECONDS = 0.1
CANCEL_SECONDS = 10

OnActivity = Callable[[str], Awaitable[None]]


class Scheduler:
    """A task runs in `group`, so it outlives the request that started it."""

    def __init__(self, services: Services, group: TaskGroup) -> None:
        self.services = services
        self.running: dict[str, Task] = {}
        self._group = group
        self._always: dict[str, set[str]] = {}

    async def start(self, request: TaskRequest, host: Host) -> Task:
        services, settings = self.services, self.services.settings
        session = services.sessions.get(request.session_id) if request.session_id else None
        root = root_for(request, session, settings, host)
        mode = "plan" if request.question else mode_for(request.mode, settings, host)
        services.roster.vet(request.agent, request.escalate_to, mode)
        session = session or services.sessions.create(root)
        task = Task(services, session, request, Permissions(mode, self._always.setdefault(session.id, set())), host)
        # Once its prompt may be in the log, the caller must get hold of the task, if only to cancel it.
        with anyio.CancelScope(shield=True):
            await self._group.start(self._supervise, task)
        return task

    async def run(self, request: TaskRequest, host: Host) -> Task:
        """The task, once it has ended. Cancelling this cancels it."""
        task = await self.start(request, host)
        try:
            await task.done.wait()
        finally:
            task.cancel()
            with anyio.CancelScope(shield=True):
                await task.done.wait()
        return task

    async def wait(self, session_id: str, seconds: float | None, on_activity: OnActivity | None = None) -> Receipt:
        deadline, shown = anyio.current_time() + (math.inf if seconds is None else seconds), ""
        own = self.running.get(session_id)
        while not (own and own.done.is_set()):
            late = anyio.current_time() >= deadline
            # Our own task says when it is done, so the store need not be polled for it.
            if own and not (late and own.started):
                activity = own.activity or "Starting"
            else:
                session = self.services.sessions.get(session_id)
                activity = (own.activity if own else session.activity) or "Starting"
                if session.status is None:
                    raise BadInput(f"Session {session_id} has had no task yet. Give it a prompt first.")
                if session.status != "running" and not own and (receipt := await self._ended(session)):
                    return receipt
                if session.status == "running" and late:
                    task = self.services.sessions.latest_task(session_id)
                    so_far = receipt_so_far(session_id, session.cwd, task, time.time())
                    return replace(so_far, activity=activity, answer="")
            if on_activity and activity != shown:
                await on_activity(shown := activity)
            with anyio.move_on_after(min(POLL_SECONDS, max(deadline - anyio.current_time(), 0.01))):
                await (own.done.wait() if own else anyio.sleep_forever())
        return own.receipt if own.started else await self.wait(session_id, seconds, on_activity)

    async def cancel(self, session_id: str) -> Receipt:
        sessions = self.services.sessions
        if own := self.running.get(session_id):
            own.cancel()
        # One of ours that has not started may be about to find the session taken by another process.
        if not (own and own.started):
            sessions.request_cancel(sessions.get(session_id).id)
            with anyio.move_on_after(CANCEL_SECONDS):
                while (session := sessions.get(session_id)).status != "running" and is_compacting(sessions, session):
                    await anyio.sleep(POLL_SECONDS)
        return await self.wait(session_id, CANCEL_SECONDS)

    async def release(self, session_id: str) -> None:
        if session_id in self.running:
            await self.cancel(session_id)
        self._always.pop(session_id, None)
        await self.services.roster.release(session_id)

    async def _supervise(self, task: Task, *, task_status: TaskStatus[None]) -> None:
        session_id = task.session.id
        if session_id in self.running:
            raise busy(session_id)
        self.running[session_id] = task
        try:
            await task.run(task_status=task_status)
        finally:
            del self.running[session_id]
            if not self._always.get(session_id):
                self._always.pop(session_id, None)

    async def _ended(self, session: Session) -> Receipt | None:
        """None if another task has just begun, or another process is settling a dead one."""
        sessions = self.services.sessions
        if not (receipt := stored_receipt(sessions.latest_task(session.id))):
            with suppress(SessionBusy):
                async with self.services.hold(session, Host()):
                    receipt = stored_receipt(sessions.latest_task(session.id))
        # A fork's log holds the receipts of the session that it was copied from.
        activity = COMPACTING if is_compacting(sessions, session) else ""
        return receipt and replace(receipt, session_id=session.id, activity=activity)
