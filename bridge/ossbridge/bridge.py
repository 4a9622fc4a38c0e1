"""The one door for every front end, and the Python API."""

import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self, Unpack

import anyio
from anyio.abc import TaskStatus

from ossbridge.errors import BadInput, ServerError, SessionBusy
from ossbridge.events import Compacted, Record, Rewound, TaskStarted
from ossbridge.host import Host
from ossbridge.model.server import ModelInfo, ServerInfo
from ossbridge.providers.base import Job
from ossbridge.providers.local import ContextUsage
from ossbridge.receipt import Receipt
from ossbridge.settings import LOCAL_AGENT, McpServer, Mode, Settings
from ossbridge.store.journal import Journal, conversation
from ossbridge.store.sessions import Session
from ossbridge.tasks.admission import mode_for, root_for, with_defaults
from ossbridge.tasks.brief import Part, page, transcript
from ossbridge.tasks.ending import receipt_so_far, stored_receipt
from ossbridge.tasks.request import TaskOptions, TaskRequest, workspace_root
from ossbridge.tasks.runner import Task
from ossbridge.tasks.services import Services, busy
from ossbridge.tasks.undo import undo
from ossbridge.tools.extras import AttachedPrompt
from ossbridge.tools.policy import Permissions

POLL_SECONDS = 0.1
CANCEL_SECONDS = 10
NOBODY = Host()


@dataclass(frozen=True)
class Catalog:
    """Every model of every agent. `server` is None, and `error` says why, if only other agents can be listed."""

    server: ServerInfo | None
    models: tuple[ModelInfo, ...]
    error: str = ""


class Bridge(anyio.AsyncContextManagerMixin):
    """Use it in `async with`. Tasks belong to it: those that still run when it closes are left `interrupted`.

    A request that is wrong raises `BadInput`. A task that has started reports through its receipt.
    """

    def __init__(self, settings: Settings | None = None) -> None:
        self.settings = settings or Settings.load()
        self._running: dict[str, Task] = {}
        self._always: dict[str, set[str]] = {}

    @asynccontextmanager
    async def __asynccontextmanager__(self) -> AsyncIterator[Self]:
        failure = None
        async with anyio.create_task_group() as background:
            self._services = Services(self.settings, background)
            try:
                async with anyio.create_task_group() as self._tasks:
                    try:
                        yield self
                    except (Exception, SystemExit) as error:
                        # Raised again outside, so that the caller does not get it wrapped in a group.
                        failure = error
                    self._tasks.cancel_scope.cancel()
            finally:
                with anyio.CancelScope(shield=True):
                    await self._services.aclose()
                background.cancel_scope.cancel()
        if failure:
            raise failure

    async def run(self, prompt: str, *, host: Host = NOBODY, **options: Unpack[TaskOptions]) -> Receipt:
        """Run one task to its end. Cancelling this call cancels the task."""
        _, task = await self._start(prompt, host, options)
        try:
            await task.done.wait()
        except anyio.get_cancelled_exc_class():
            task.cancel()
            with anyio.CancelScope(shield=True):
                await task.done.wait()
            raise
        assert task.receipt
        return task.receipt

    async def start(self, prompt: str, *, host: Host = NOBODY, **options: Unpack[TaskOptions]) -> str:
        """Start a task, and return its session's id."""
        return (await self._start(prompt, host, options))[0]

    async def wait(
        self, session_id: str, seconds: float | None = None, on_activity: Callable[[str], Awaitable[None]] | None = None
    ) -> Receipt:
        """The receipt of the session's latest task, in whichever process: `running` if `seconds` pass first."""
        deadline, activity = anyio.current_time() + (float("inf") if seconds is None else seconds), ""
        task = self._running.get(session_id)
        while not (task and task.receipt and task.done.is_set()):
            session = self.session(session_id)
            if session.status is None:
                raise BadInput(f"Session {session_id} has had no task yet. Give it a prompt first.")
            if session.status != "running" and not (task and not task.done.is_set()):
                if receipt := await self._ended(session):
                    return receipt
            elif anyio.current_time() >= deadline:
                so_far = receipt_so_far(session_id, session.cwd, self._latest(session_id), time.time())
                return replace(so_far, activity=session.activity or "Starting", answer="")
            if on_activity and session.activity != activity:
                await on_activity(activity := session.activity)
            with anyio.move_on_after(min(POLL_SECONDS, max(deadline - anyio.current_time(), 0.01))):
                await (task.done.wait() if task and not task.done.is_set() else anyio.sleep_forever())
        return task.receipt

    def page(self, receipt: Receipt, part: Part, offset: int = 0) -> Receipt:
        """A page of the diff or transcript that belongs to `receipt`, which came from `wait`."""
        text = receipt.diff if part == "diff" else transcript(self._latest(receipt.session_id))
        return page(receipt, part, text, offset)

    async def cancel(self, session_id: str) -> Receipt:
        """Stop the session's task, in whichever process. One that has ended is left as it is."""
        if session_id in self._running:
            self._running[session_id].cancel()
        elif self.session(session_id).status == "running":
            self._services.sessions.request_cancel(session_id)
        return await self.wait(session_id, CANCEL_SECONDS)

    async def undo(self, session_id: str, *, host: Host = NOBODY) -> Receipt:
        """Restore the files of the latest task that changed any. Again, it goes one task further back."""
        session = self.session(session_id)
        root = self._root(session.cwd, host)
        async with self._services.hold(session, host) as journal:
            with self._services.queues.workspace_now(root):
                return await undo(journal, root, self._services.changes)

    async def compact(self, session_id: str, instruction: str = "", *, host: Host = NOBODY) -> Compacted:
        """Summarise the older part of the conversation."""
        async with self._services.hold(self.session(session_id), host) as journal:
            agent, job = await self._idle_job(journal, {})
            worker = await self._services.roster.get(agent).open(job)
            async with self._services.queues.seat(worker.seats, journal.emit):
                return await worker.compact(instruction)

    async def context(
        self,
        session_id: str,
        *,
        model: str | None = None,
        mode: Mode | None = None,
        system_prompt: str = "",
        host: Host = NOBODY,
    ) -> ContextUsage:
        """Where the local model's tokens would go in the session's next task, given these options."""
        async with self._services.hold(self.session(session_id), host) as journal:
            options = TaskOptions(agent=LOCAL_AGENT, model=model, mode=mode, system_prompt=system_prompt)
            _, job = await self._idle_job(journal, options)
            return (await self._services.local.open(job)).context_usage()

    async def rewind(self, session_id: str, task: int, *, host: Host = NOBODY) -> None:
        """Go back to before the task whose `TaskStarted` has that `seq`. Files are not touched."""
        async with self._services.hold(self.session(session_id), host) as journal:
            if not any(r.seq == task and isinstance(r.event, TaskStarted) for r in conversation(journal.records)):
                raise BadInput(f"The conversation of session {session_id} has no prompt at {task}.")
            await journal.emit(Rewound(task))

    async def models(self) -> Catalog:
        others = await self._services.roster.other_models()
        try:
            server = await self._services.local.server.describe()
        except ServerError as error:
            if not others:
                raise
            return Catalog(None, others, str(error))
        return Catalog(server, server.models + others)

    @property
    def agents(self) -> tuple[str, ...]:
        """The names that `agent` may take."""
        return self._services.roster.names

    def set_mode(self, session_id: str, mode: Mode, *, host: Host = NOBODY) -> None:
        """Raise if `host` may not have `mode`; otherwise apply it to the session's running task, if there is one."""
        mode = mode_for(mode, self.settings, host)
        if session_id in self._running:
            self._running[session_id].set_mode(mode)

    def default_mode(self, host: Host) -> Mode:
        return mode_for(None, self.settings, host)

    def new_session(self, cwd: str | Path, *, host: Host = NOBODY) -> Session:
        return self._services.sessions.create(self._root(cwd, host))

    def session(self, session_id: str) -> Session:
        return self._services.sessions.get(session_id)

    def sessions(self, cwd: str | Path | None = None, limit: int = 100, offset: int = 0) -> list[Session]:
        """Those that have had a task, the most recently active first."""
        return self._services.sessions.recent(Path(cwd).resolve() if cwd else None, limit, offset)

    def records(self, session_id: str) -> list[Record]:
        """The whole log. `conversation` leaves out what was rewound."""
        return self._services.sessions.records(self.session(session_id).id)

    def remember(self, session_id: str, preferences: Mapping[str, str]) -> None:
        """Replace `Session.preferences`."""
        self._services.sessions.remember(session_id, preferences)

    async def fork(self, session_id: str, cwd: str | Path | None = None, *, host: Host = NOBODY) -> Session:
        """A copy of the conversation. Undo stays with the original."""
        session = self.session(session_id)
        async with self._services.hold(session, NOBODY):
            return self._services.sessions.fork(session_id, self._root(cwd or session.cwd, host))

    async def release(self, session_id: str) -> None:
        """Cancel this process's task in the session, and free its agents, servers and remembered permissions."""
        if session_id in self._running:
            await self.cancel(session_id)
        self._always.pop(session_id, None)
        await self._services.roster.release(session_id)

    async def delete(self, session_id: str) -> None:
        session = self.session(session_id)
        await self.release(session_id)
        async with self._services.hold(session, NOBODY):
            self._services.sessions.delete(session_id)

    def attach(self, session_id: str, servers: Mapping[str, McpServer]) -> None:
        """Give the session these MCP servers beside the operator's. They connect in the background."""
        self._services.local.extras.attach(session_id, self.session(session_id).cwd, servers)

    async def attached_prompts(self, session_id: str) -> list[AttachedPrompt]:
        return await self._services.local.extras.prompts(session_id)

    async def attached_prompt(self, session_id: str, name: str, arguments: str = "") -> str:
        return await self._services.local.extras.prompt(session_id, name, arguments)

    async def _start(self, prompt: str, host: Host, options: TaskOptions) -> tuple[str, Task]:
        request, services = TaskRequest.of(prompt, options), self._services
        session = self.session(request.session_id) if request.session_id else None
        root = root_for(request, session, self.settings, host)
        mode = "plan" if request.question else mode_for(request.mode, self.settings, host)
        if request.agent:
            services.roster.get(request.agent, mode)
        if request.escalate_to:
            services.roster.target(request.escalate_to, mode)
        session = session or services.sessions.create(root)
        permissions = Permissions(mode, self._always.setdefault(session.id, set()))
        task = Task(services, session, request, permissions)
        await self._tasks.start(self._supervise, session.id, task, host)
        return session.id, task

    async def _supervise(self, session_id: str, task: Task, host: Host, *, task_status: TaskStatus[None]) -> None:
        if session_id in self._running:
            raise busy(session_id)
        self._running[session_id] = task
        try:
            await task.run(host, task_status=task_status)
        finally:
            del self._running[session_id]
            if not self._always.get(session_id):
                self._always.pop(session_id, None)

    async def _ended(self, session: Session) -> Receipt | None:
        """None if another task has just begun, or another process is settling a dead one."""
        if not (receipt := stored_receipt(self._latest(session.id))):
            with suppress(SessionBusy):
                async with self._services.hold(session, NOBODY):
                    receipt = stored_receipt(self._latest(session.id))
        return receipt and replace(receipt, session_id=session.id)

    async def _idle_job(self, journal: Journal, options: TaskOptions) -> tuple[str, Job]:
        """The agent of the session's next task, and a job for it with no prompt."""
        request = with_defaults(TaskRequest.of("-", options), conversation(journal.records))
        root = self._root(self.session(journal.session_id).cwd, journal.host)
        permissions = Permissions(mode_for(request.mode, self.settings, journal.host))
        job = await self._services.job(journal, root, request, permissions, len(journal.records))
        return request.agent or LOCAL_AGENT, job

    def _latest(self, session_id: str) -> list[Record]:
        return self._services.sessions.latest_task(session_id)

    def _root(self, cwd: str | Path, host: Host) -> Path:
        return workspace_root(cwd, self.settings.allowed_roots if host.remote else ())
