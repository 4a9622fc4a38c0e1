"""A task's life, from its prompt to its receipt."""

import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass, field, replace

import anyio
from anyio.abc import TaskGroup

from ossbridge.agent.limits import Meter
from ossbridge.checks.verdict import Verdict
from ossbridge.delivery import target_of
from ossbridge.errors import BadInput, Blocked, BridgeError, LimitReached, first_error
from ossbridge.events import Activity, Notice, TaskEnded
from ossbridge.providers.base import Job
from ossbridge.providers.registry import ProviderRegistry
from ossbridge.providers.slot import Slot
from ossbridge.receipt import Receipt, Usage
from ossbridge.receipts.earlier import EarlierWork
from ossbridge.receipts.from_log import final_receipt, receipt_so_far
from ossbridge.receipts.trajectory import save_trajectory
from ossbridge.sessions.defaults import with_defaults
from ossbridge.sessions.keeper import SessionKeeper
from ossbridge.settings import LOCAL_AGENT, Mode, Settings
from ossbridge.store.journal import Journal
from ossbridge.store.queues import Queues
from ossbridge.store.sessions import Session, TaskId
from ossbridge.tasks.default_apply import default_apply
from ossbridge.tasks.delivery import Delivery, how_to_apply
from ossbridge.tasks.guarded_host import GuardedHost
from ossbridge.tasks.request import TaskRequest
from ossbridge.tasks.work import Attempts, note_survey
from ossbridge.text import one_line
from ossbridge.tools.policy import Permissions
from ossbridge.workspace.workspace import Origin, Workspace

logger = logging.getLogger(__name__)


DoTask = Callable[["Task", Delivery], Awaitable[Verdict]]
"""Does a task's work and delivers it. It is `Task.by_agent`, or a group's, which has other tasks do it."""


@dataclass(frozen=True)
class Parent:
    """What a task shares with the one that it works for, if there is one."""

    permissions: Permissions | None = None
    meter: Meter | None = None


@dataclass
class Task:
    """One prompt in a session. A bad request raises before the task has an `id`; after that, it ends with a receipt."""

    session: Session
    request: TaskRequest
    permissions: Permissions
    host: GuardedHost
    settings: Settings
    keeper: SessionKeeper
    providers: ProviderRegistry
    queues: Queues
    work: DoTask
    parent: Parent
    id: TaskId = field(init=False)
    receipt: Receipt = field(init=False)
    verdict: Verdict = field(default=Verdict("interrupted"), init=False)
    started: anyio.Event = field(default_factory=anyio.Event, init=False)
    done: anyio.Event = field(default_factory=anyio.Event, init=False)
    _journal: Journal = field(init=False)
    _slot: Slot = field(init=False)
    _beside: TaskGroup = field(init=False)
    _earlier: EarlierWork = field(default=EarlierWork(), init=False)
    _scope: anyio.CancelScope = field(default_factory=anyio.CancelScope, init=False)

    async def run(self, on_started: Callable[[], None]) -> None:
        async with self.keeper.hold(self.session, self.host) as journal:
            seq = await self._begin(journal)
            on_started()
            self._slot = Slot(self.queues, journal.emit)
            async with self._lease(seq) as workspace:
                try:
                    async with self._until_stopped() as self._beside:
                        await journal.emit(Activity("Starting"))
                        job = await Job.of(
                            journal, workspace, self.permissions, self.request.options, self.settings, self.parent.meter
                        )
                        verdict = await self.work(self, Delivery(job, self.keeper, self._slot, self._earlier))
                        self._stop(verdict if workspace.root.is_dir() else _deleted(workspace))
                finally:
                    # Also when the Bridge is closing, which leaves the task interrupted.
                    self.host.dismiss()
                    with anyio.CancelScope(shield=True):
                        self.receipt = await self._log_receipt(workspace)
                    logger.info("%s", _log_line(self.receipt, self.session))

    async def by_agent(self, delivery: Delivery) -> Verdict:
        job = delivery.job
        await job.gate.claim()
        await delivery.make_copy(self.request.base)
        await note_survey(job, self.request.survey)
        attempts = await Attempts.prepare(job, self.providers, self._slot, self._earlier, self.request)
        await attempts.check_first()
        self._beside.start_soon(job.workspace.preload)
        return await delivery.run(attempts)

    @property
    def activity(self) -> str:
        return self._journal.activity

    def cancel(self) -> None:
        self._stop(Verdict("cancelled"))

    def interrupt(self) -> None:
        self._stop(Verdict("interrupted"))

    def set_mode(self, mode: Mode) -> None:
        """Change the mode from the next tool call on. A question stays read-only."""
        options = self.request.options
        if not options.get("question"):
            self.providers.vet(options.get("agent"), options.get("escalate_to"), mode)
            self.permissions.mode = mode

    async def _begin(self, journal: Journal) -> int:
        """Log the prompt, and return its `seq`."""
        store, mode, seq = self.keeper.store, self.permissions.mode, journal.next_seq
        self.id, given = TaskId(self.session.id, store.get(self.session.id).tasks + 1), self.request.options
        if given.get("inherit", True) and not given.get("question"):
            self._earlier = EarlierWork.before(store, self.id)
        options = with_defaults(self._earlier.inherited() | given, journal, self.settings, self.session.cwd)
        target = await target_of(store, self.session, given)
        chosen, notice = how_to_apply(given, self.keeper, self.session, self.settings), target.notice
        if target.destination:
            chosen = "manual" if chosen == "manual" else "on_success"
        elif not chosen:
            chosen, notice = await default_apply(
                self.session, options, mode, self.host, self.settings, self.keeper.workspaces.commands, self.providers
            )
        options["apply"] = chosen
        self.request = replace(self.request, options=options, target=target)
        self.providers.get(options.get("agent") or LOCAL_AGENT, mode)
        await journal.emit(self.request.event(mode))
        if notice:
            await journal.emit(notice)
        self._journal = journal
        self.started.set()
        return seq

    def _lease(self, seq: int) -> AbstractAsyncContextManager[Workspace]:
        workspaces, root, options = self.keeper.workspaces, self.session.cwd, self.request.options
        allowed_paths = self.request.allowed_paths(root)
        if options.get("apply") == "direct":
            return workspaces.lease(root, self.session.id, seq, self._slot, allowed_paths)
        origin = Origin(options.get("sources"), self.request.target.commit)
        return workspaces.lease_private(root, self.session.id, seq, allowed_paths, origin)

    @asynccontextmanager
    async def _until_stopped(self) -> AsyncIterator[TaskGroup]:
        """Run the block until `_stop` is called, as it is for an error in the block or a cancel from any process."""

        async def watch() -> None:
            await self._journal.control.until_cancelled(lambda: self.activity)
            self.cancel()

        with self._scope:
            try:
                async with anyio.create_task_group() as group:
                    group.start_soon(watch)
                    yield group
            except Exception as error:
                self._stop(_failure(error))

    def _stop(self, verdict: Verdict) -> None:
        """The first reason to stop is the one that counts."""
        if not self._scope.cancel_called:
            self.verdict = verdict
            self.host.dismiss()
            self._scope.cancel()

    async def _log_receipt(self, workspace: Workspace) -> Receipt:
        journal = self._journal
        try:
            for message in await journal.control.receive(last=True):
                await journal.emit(
                    Notice(f"The task ended before the model read: {one_line(message, 200)}", kind="unread_message")
                )
            receipt = await final_receipt(self.id, journal, workspace, self._earlier, self.verdict, time.time())
            if self.settings.trajectory_dir:
                session = self.keeper.store.get(self.session.id)
                receipt = save_trajectory(self.settings, session, journal.whole(), receipt)
            await journal.emit(TaskEnded(receipt, refused=isinstance(self.verdict.cause, BadInput)))
        except Exception as error:
            # The log has no ending, so the task will read as interrupted once the store works again.
            so_far = receipt_so_far(self.id, workspace.root, journal.task, time.time())
            return replace(so_far, status="failed", error=_failure(error).error)
        return receipt


def _log_line(receipt: Receipt, session: Session) -> str:
    """Return the operator's log line. It quotes nothing that a caller or a model wrote, which may hold a secret."""
    used = receipt.usage or Usage()
    return (
        f"task {receipt.task} of session {receipt.session_id} {receipt.status}: seconds={used.seconds:.1f} "
        f"turns={used.turns} changes={len(receipt.changes)} cwd={str(session.cwd)!r}"
    )


def _deleted(workspace: Workspace) -> Verdict:
    return Verdict("failed", f"The workspace {workspace.root} was deleted during the task. Restore it and go on.")


def _failure(error: BaseException) -> Verdict:
    error = first_error(error)
    if isinstance(error, Blocked):
        return Verdict("blocked", answer=str(error))
    if isinstance(error, LimitReached):
        return Verdict("limit", str(error), error.limit, cause=error)
    if isinstance(error, BridgeError):
        return Verdict("failed", str(error), cause=error)
    if isinstance(error, OSError):
        return Verdict("failed", f"The system refused an operation: {error}. Mend that, and continue the session.")
    logger.error("A task failed unexpectedly.", exc_info=error)
    return Verdict("failed", f"A fault in ossbridge: {error!r}. The session can go on. Please report this.")
