"""The one door for every front end, and the Python API."""

import itertools
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self, Unpack

import anyio

from ossbridge.errors import BadInput, BridgeError, ServerError
from ossbridge.events import Compacted, Record, Rewound, TaskStarted
from ossbridge.host import Host
from ossbridge.model.server import ModelInfo, ServerInfo
from ossbridge.providers.base import Job
from ossbridge.providers.local import ContextUsage
from ossbridge.providers.nesting import with_nesting
from ossbridge.providers.registry import check_agents
from ossbridge.receipt import Receipt
from ossbridge.receipts.brief import Part, page, transcript
from ossbridge.sessions.compact import watched
from ossbridge.sessions.undo import undo
from ossbridge.settings import LOCAL_AGENT, McpServer, Mode, Settings
from ossbridge.store.exports import ExportFormat, export
from ossbridge.store.journal import Journal, conversation
from ossbridge.store.sessions import Session
from ossbridge.tasks.admission import mode_for, with_defaults
from ossbridge.tasks.request import TaskOptions, TaskRequest, is_allowed, workspace_root
from ossbridge.tasks.scheduler import Scheduler
from ossbridge.tasks.services import Services
from ossbridge.tools.extras import AttachedPrompt
from ossbridge.tools.policy import Permissions
from ossbridge.workflows.backlog import Backlog
from ossbridge.workflows.doctor import Finding, diagnose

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
        self.settings = with_nesting(settings or Settings.load())
        check_agents(self.settings)

    @asynccontextmanager
    async def __asynccontextmanager__(self) -> AsyncIterator[Self]:
        failure = None
        async with anyio.create_task_group() as background:
            self._services, self._background = Services(self.settings, background), background
            try:
                async with anyio.create_task_group() as tasks:
                    self._scheduler = Scheduler(self._services, tasks)
                    try:
                        yield self
                    except (Exception, SystemExit) as error:
                        # Raised again outside, so that the caller does not get it wrapped in a group.
                        failure = error
                    tasks.cancel_scope.cancel()
            finally:
                with anyio.CancelScope(shield=True):
                    await self._services.aclose()
                background.cancel_scope.cancel()
        if failure:
            raise failure

    async def run(self, prompt: str, *, host: Host = NOBODY, **options: Unpack[TaskOptions]) -> Receipt:
        """Run one task to its end. Cancelling this call cancels the task."""
        return (await self._scheduler.run(TaskRequest.of(prompt, options), host)).receipt

    async def start(self, prompt: str, *, host: Host = NOBODY, **options: Unpack[TaskOptions]) -> str:
        """Start a task, and return its session's id."""
        return (await self._scheduler.start(TaskRequest.of(prompt, options), host)).session.id

    async def wait(
        self, session_id: str, seconds: float | None = None, on_activity: Callable[[str], Awaitable[None]] | None = None
    ) -> Receipt:
        """The receipt of the session's latest task, in whichever process: `running` if `seconds` pass first."""
        return await self._scheduler.wait(session_id, seconds, on_activity)

    def page(self, receipt: Receipt, part: Part, offset: int = 0) -> Receipt:
        """A page of the diff or transcript that belongs to `receipt`, which came from `wait`."""
        text = receipt.diff if part == "diff" else transcript(self._services.sessions.latest_task(receipt.session_id))
        return page(receipt, part, text, offset)

    async def cancel(self, session_id: str) -> Receipt:
        """Stop the session's task, in whichever process. One that has ended is left as it is."""
        return await self._scheduler.cancel(session_id)

    async def undo(self, session_id: str, *, host: Host = NOBODY) -> Receipt:
        """Restore the files of the latest task that changed any. Again, it goes one task further back."""
        session = self.session(session_id, host=host)
        root = self._root(session.cwd, host)
        async with self._services.hold(session, host) as journal:
            with self._services.queues.workspace_now(root):
                return await undo(journal, root, self._services.changes)

    async def compact(self, session_id: str, instruction: str = "", *, host: Host = NOBODY) -> Compacted:
        """Summarise the older part of the conversation. `cancel` stops that, from any process."""

        async def compact() -> Compacted:
            agent, job = await self._idle_job(journal, {})
            worker = await self._services.roster.get(agent).open(job)
            async with self._services.queues.seat(worker.slots, journal.emit):
                return await worker.compact(instruction)

        async with self._hold(session_id, host) as journal:
            return await watched(self._services.sessions, session_id, compact)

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
        async with self._hold(session_id, host) as journal:
            options = TaskOptions(agent=LOCAL_AGENT, model=model, mode=mode, system_prompt=system_prompt)
            _, job = await self._idle_job(journal, options)
            return (await self._services.local.open(job)).context_usage()

    async def rewind(self, session_id: str, task: int, *, host: Host = NOBODY) -> None:
        """Go back to before the task whose `TaskStarted` has that `seq`. Files are not touched."""
        async with self._hold(session_id, host) as journal:
            if not any(r.seq == task and isinstance(r.event, TaskStarted) for r in conversation(journal.records)):
                raise BadInput(
                    f"The conversation of session {session_id} has no prompt at {task}. Give a `TaskStarted`'s seq."
                )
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

    def warm_up(self) -> None:
        """With `launch`, begin to start the server now and not at the first task, which reports any failure."""

        async def launch() -> None:
            with suppress(BridgeError):
                await self._services.local.server.describe()

        if self.settings.launch:
            self._background.start_soon(launch)

    async def diagnose(
        self, *, host: Host = NOBODY, on_finding: Callable[[Finding], Awaitable[None]] | None = None
    ) -> list[Finding]:
        """Try all that a task depends on, with one small task on the real model."""
        findings = []

        async def report(finding: Finding) -> None:
            findings.append(finding)
            if on_finding:
                await on_finding(finding)

        await diagnose(self._scheduler, host, report)
        return findings

    def backlog(self, cwd: str | Path) -> Backlog:
        return Backlog(self._scheduler, workspace_root(cwd))

    @property
    def agents(self) -> tuple[str, ...]:
        """The names that `agent` may take."""
        return self._services.roster.names

    def set_mode(self, session_id: str, mode: Mode, *, host: Host = NOBODY) -> None:
        """Raise if `host` may not have `mode`; otherwise apply it to the session's running task, if there is one."""
        mode = mode_for(mode, self.settings, host)
        if task := self._scheduler.running.get(session_id):
            self._root(task.session.cwd, host)
            task.set_mode(mode)

    def default_mode(self, host: Host) -> Mode:
        return mode_for(None, self.settings, host)

    def new_session(self, cwd: str | Path, *, host: Host = NOBODY) -> Session:
        return self._services.sessions.create(self._root(cwd, host))

    def session(self, session_id: str, *, host: Host = NOBODY) -> Session:
        session = self._services.sessions.get(session_id)
        if not is_allowed(session.cwd, self._roots(host)):
            raise BadInput(f"Session {session_id} works outside allowed_roots. Start a new session.")
        return session

    def sessions(
        self, cwd: str | Path | None = None, limit: int = 100, offset: int = 0, *, host: Host = NOBODY
    ) -> list[Session]:
        """Those that have had a task, the most recently active first."""
        found = self._services.sessions.recent(Path(os.path.realpath(cwd)) if cwd else None)
        allowed = (session for session in found if is_allowed(session.cwd, self._roots(host)))
        return list(itertools.islice(allowed, offset, offset + limit))

    def records(self, session_id: str) -> list[Record]:
        """The whole log. `conversation` leaves out what was rewound."""
        return self._services.sessions.records(self.session(session_id).id)

    def export(self, session_id: str, format: ExportFormat = "rlog") -> str:
        """The session as a trajectory. Known secrets are redacted, except in `jsonl`, which is lossless."""
        return export(self.session(session_id), self.records(session_id), format, self.settings)

    def remember(self, session_id: str, preferences: Mapping[str, str]) -> None:
        """Replace `Session.preferences`."""
        self._services.sessions.remember(session_id, preferences)

    async def fork(self, session_id: str, cwd: str | Path | None = None, *, host: Host = NOBODY) -> Session:
        """A copy of the conversation. Undo stays with the original."""
        session = self.session(session_id, host=host)
        async with self._services.hold(session, NOBODY):
            return self._services.sessions.fork(session_id, self._root(cwd or session.cwd, host))

    async def release(self, session_id: str) -> None:
        """Cancel this process's task in the session, and free its agents, servers and remembered permissions."""
        await self._scheduler.release(session_id)

    async def delete(self, session_id: str) -> None:
        session = self.session(session_id)
        await self.release(session_id)
        async with self._services.hold(session, NOBODY):
            self._services.sessions.delete(session_id)
        await self._services.changes.prune()

    def attach(self, session_id: str, servers: Mapping[str, McpServer], *, host: Host = NOBODY) -> list[str]:
        """Give the session these MCP servers beside the operator's. They connect in the background.

        Returns the names of those left out: a remote host may name a command only if `max_mode` lets it run any.
        """
        bound = host.remote and self.settings.max_mode != "bypassPermissions"
        allowed = {name: server for name, server in servers.items() if not (bound and server.command)}
        self._services.local.extras.attach(session_id, self.session(session_id, host=host).cwd, allowed)
        return [name for name in servers if name not in allowed]

    async def attached_prompts(self, session_id: str) -> list[AttachedPrompt]:
        return await self._services.local.extras.prompts(session_id)

    async def attached_prompt(self, session_id: str, name: str, arguments: str = "") -> str:
        return await self._services.local.extras.prompt(session_id, name, arguments)

    def _hold(self, session_id: str, host: Host) -> AbstractAsyncContextManager[Journal]:
        return self._services.hold(self.session(session_id, host=host), host)

    async def _idle_job(self, journal: Journal, options: TaskOptions) -> tuple[str, Job]:
        """The agent of the session's next task, and a job for it with no prompt."""
        request = with_defaults(TaskRequest.of("-", options), conversation(journal.records))
        root = self._root(self.session(journal.session_id).cwd, journal.host)
        permissions = Permissions(mode_for(request.mode, self.settings, journal.host))
        job = await self._services.job(journal, root, request, permissions, len(journal.records))
        return request.agent or LOCAL_AGENT, job

    def _root(self, cwd: str | Path, host: Host) -> Path:
        return workspace_root(cwd, self._roots(host))

    def _roots(self, host: Host) -> tuple[Path, ...]:
        return self.settings.allowed_roots if host.remote else ()
