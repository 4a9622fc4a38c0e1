"""One prompt, from the queue to the receipt."""

import logging
import time
from contextlib import aclosing
from dataclasses import replace

import anyio
from anyio.abc import TaskStatus

from ossbridge.errors import BridgeError, LimitReached, StoreError
from ossbridge.events import Activity, TaskEnded, TaskStarted
from ossbridge.host import Host
from ossbridge.receipt import Receipt
from ossbridge.receipts.from_log import Ending, final_receipt, latest_task, receipt_so_far
from ossbridge.receipts.trajectory import save_trajectory
from ossbridge.settings import LOCAL_AGENT, Mode
from ossbridge.store.journal import Journal, conversation
from ossbridge.store.sessions import Session
from ossbridge.tasks.admission import with_defaults
from ossbridge.tasks.guarded_host import GuardedHost
from ossbridge.tasks.queue import Turns
from ossbridge.tasks.request import TaskRequest
from ossbridge.tasks.services import Services
from ossbridge.tasks.work import Attempts
from ossbridge.tools.policy import Permissions
from ossbridge.workspace.changes import Tracker

logger = logging.getLogger(__name__)

WATCH_SECONDS = 0.25


class Task:
    """Once it has started, it always ends with a receipt and never raises."""

    def __init__(
        self, services: Services, session: Session, request: TaskRequest, permissions: Permissions, host: Host
    ) -> None:
        self.done = anyio.Event()
        self.session = session
        self.ending = Ending("interrupted")
        self.receipt = Receipt("running", session.id, "")
        self._services = services
        self._request = request
        self._permissions = permissions
        self._host = GuardedHost(host)
        self._scope = anyio.CancelScope()
        self._tracker: Tracker | None = None
        self._journal: Journal | None = None

    @property
    def started(self) -> bool:
        return self._journal is not None

    @property
    def activity(self) -> str:
        return self._journal.activity if self._journal else ""

    def cancel(self) -> None:
        self._stop(Ending("cancelled"))

    def set_mode(self, mode: Mode) -> None:
        """From the next call on. A question stays read-only."""
        if not self._request.question:
            self._services.roster.vet(self._request.agent, self._request.escalate_to, mode)
            self._permissions.mode = mode

    async def run(self, *, task_status: TaskStatus[None]) -> None:
        """Whatever is wrong with the request is raised before `task_status.started`."""
        try:
            async with self._services.hold(self.session, self._host) as journal:
                request = self._request = with_defaults(self._request, conversation(journal.records))
                agent, mode = request.agent or LOCAL_AGENT, self._permissions.mode
                self._services.roster.get(agent, mode)
                await journal.emit(
                    TaskStarted(
                        request.prompt, agent, mode, request.model, request.effort, request.check, request.question
                    )
                )
                self._journal = journal
                task_status.started()
                await self._work(journal)
        finally:
            self.done.set()

    async def _work(self, journal: Journal) -> None:
        task = latest_task(journal.records)[0].seq
        async with aclosing(Turns(self._services.queues, self.session.cwd, journal.emit)) as turns:
            try:
                with self._scope:
                    async with anyio.create_task_group() as group:
                        group.start_soon(self._watch, journal)
                        self._stop(await self._ending(journal, task, turns))
            finally:
                self._host.dismiss()
                # Also when the Bridge is closing, which leaves the task interrupted.
                with anyio.CancelScope(shield=True):
                    await self._end(journal, task)

    async def _ending(self, journal: Journal, task: int, turns: Turns) -> Ending:
        root = self.session.cwd
        try:
            await journal.emit(Activity("Starting"))
            job = await self._services.job(journal, root, self._request, self._permissions, task)
            self._tracker = job.context.tracker
            job.gate.before_writing = turns.take_workspace
            await job.gate.claim()
            ending = await Attempts(self._services, self._request, job, turns).run()
            if not root.is_dir():
                return Ending("failed", f"The workspace {root} was deleted during the task. Restore it and go on.")
        except Exception as error:
            return _failure(error)
        return ending

    def _stop(self, ending: Ending) -> None:
        """The first reason to stop is the one that counts."""
        if not self._scope.cancel_called:
            self.ending = ending
            self._host.dismiss()
            self._scope.cancel()

    async def _watch(self, journal: Journal) -> None:
        """The store is how other processes see what the task is doing, and ask it to stop."""
        sessions, published = self._services.sessions, ""
        try:
            while not sessions.cancel_requested(journal.session_id):
                if journal.activity != published:
                    sessions.set_activity(journal.session_id, published := journal.activity)
                await anyio.sleep(WATCH_SECONDS)
        except StoreError as error:
            self._stop(_failure(error))
        self.cancel()

    async def _end(self, journal: Journal, task: int) -> None:
        services, root = self._services, self.session.cwd
        try:
            tracker = self._tracker or services.changes.tracker(root, journal.session_id, task)
            self.receipt = await final_receipt(journal, root, tracker, self.ending, time.time())
            if services.settings.trajectory_dir:
                session = services.sessions.get(journal.session_id)
                self.receipt = save_trajectory(services.settings, session, journal.records, self.receipt)
            await journal.emit(TaskEnded(self.receipt))
        except Exception as error:
            # The log has no ending, so the task will read as interrupted once the store works again.
            so_far = receipt_so_far(journal.session_id, root, latest_task(journal.records), time.time())
            self.receipt = replace(so_far, status="failed", error=_failure(error).error)


def _failure(error: BaseException) -> Ending:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, LimitReached):
        return Ending("limit", str(error), error.limit)
    if isinstance(error, BridgeError):
        return Ending("failed", str(error), cause=error)
    if isinstance(error, OSError):
        return Ending("failed", f"The system refused an operation: {error}. Mend that, and continue the session.")
    logger.error("A task failed unexpectedly.", exc_info=error)
    return Ending("failed", f"A fault in ossbridge: {error!r}. The session can go on. Please report this.")
