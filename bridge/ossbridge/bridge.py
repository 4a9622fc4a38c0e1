"""The one door for every front end, and the Python API."""

from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self, Unpack

import anyio

from ossbridge.detached import start_detached
from ossbridge.doctor import Doctor, Finding
from ossbridge.errors import BridgeError, ServerError, ungrouped
from ossbridge.events import Compacted
from ossbridge.groups.backlog import Backlog
from ossbridge.groups.evaluation.results import Evaluation, Setting
from ossbridge.groups.item_work import take_over, undo_group
from ossbridge.groups.runner import GroupRunner
from ossbridge.host import Host
from ossbridge.model.server import ModelInfo, ModelServer, ServerInfo
from ossbridge.options import TaskOptions
from ossbridge.providers.local import ContextUsage, LocalProvider
from ossbridge.providers.nesting import with_nesting
from ossbridge.providers.registry import ProviderRegistry, check_agents
from ossbridge.receipt import Receipt
from ossbridge.receipts.brief import Part, page
from ossbridge.receipts.items import is_group, with_items
from ossbridge.receipts.parts import text_of
from ossbridge.receipts.trajectory import trajectory
from ossbridge.sessions.compact import SessionContext
from ossbridge.sessions.keeper import SessionKeeper
from ossbridge.sessions.reader import NOBODY, SessionReader
from ossbridge.sessions.removal import Removal, remove
from ossbridge.sessions.session_diff import with_session_diff
from ossbridge.sessions.undo import undo
from ossbridge.settings import McpServer, Mode, Settings
from ossbridge.store.exports import ExportFormat
from ossbridge.store.queues import Queues
from ossbridge.store.sessions import Session
from ossbridge.tasks.control import OnActivity, TaskControl
from ossbridge.tasks.delivery import apply_task
from ossbridge.tasks.request import TaskRequest
from ossbridge.tasks.scheduler import Scheduler, until_done
from ossbridge.tools.attached.offers import AttachedPrompt
from ossbridge.tools.attached.pool import AttachedServers
from ossbridge.workspace.workspaces import Workspaces


@dataclass(frozen=True)
class Catalog:
    """Every model of every agent. `server` is None, and `error` says why, if only other agents can be listed."""

    server: ServerInfo | None
    models: tuple[ModelInfo, ...]
    error: str = ""


class Bridge(SessionReader, anyio.AsyncContextManagerMixin):
    """Use it in `async with`. Tasks belong to it: those that still run when it closes are left `interrupted`.

    A request that is wrong raises `BadInput`. A task that has started reports through its receipt. `host` is who
    calls: a remote one is held to `allowed_roots` and `max_mode`. `task` is a task's number, by default the latest.
    """

    def __init__(self, settings: Settings | None = None) -> None:
        self.settings = with_nesting(settings or Settings.load())
        check_agents(self.settings)
        super().__init__(self.settings)

    @asynccontextmanager
    async def __asynccontextmanager__(self) -> AsyncIterator[Self]:
        """Entering touches neither disk nor network."""
        settings, database = self.settings, self._store.database
        self._queues = Queues(database, nested=settings.nested)
        with ungrouped():
            async with anyio.create_task_group() as background:
                self._background = background
                self._workspaces = Workspaces(settings, database, self._queues, background)
                self._keeper = SessionKeeper(self._store, self._workspaces)
                self._server, self._attached = ModelServer(settings), AttachedServers(settings, background)
                self._providers = ProviderRegistry(settings, LocalProvider(self._server, self._attached), background)
                self._context = SessionContext(self._keeper, self._access, self._providers, self._queues)
                try:
                    async with anyio.create_task_group() as tasks:
                        self._scheduler = Scheduler(self._access, self._keeper, self._providers, self._queues, tasks)
                        self._runner = GroupRunner(settings, self._scheduler, self._keeper, self._providers)
                        self._control = TaskControl(self._keeper, self._scheduler.running)
                        yield self
                        tasks.cancel_scope.cancel()
                finally:
                    with anyio.CancelScope(shield=True):
                        await self._providers.aclose()
                        await self._workspaces.aclose()
                        self.close()
                    background.cancel_scope.cancel()

    async def run(self, prompt: str, *, host: Host = NOBODY, **options: Unpack[TaskOptions]) -> Receipt:
        """Run one task to its end. Cancelling this call cancels the task, unless it is detached."""
        if options.get("detach"):
            return await self.wait(await self.start(prompt, host=host, **options), host=host)
        task = await self._runner.start(TaskRequest.of(prompt, options), host)
        return (await until_done(task)).receipt

    async def start(self, prompt: str, *, host: Host = NOBODY, **options: Unpack[TaskOptions]) -> str:
        """Start a task, and return its session's id."""
        request = TaskRequest.of(prompt, options)
        if request.options.get("detach"):
            return await start_detached(self.settings, self._runner.in_private_copy(request, host), host)
        return (await self._runner.start(request, host)).session.id

    async def start_in_background(self, prompt: str, **options: Unpack[TaskOptions]) -> str:
        """Start a task as `detach` does, but let it work in place. This serves the command line's `--wait-seconds`."""
        return await start_detached(self.settings, TaskRequest.of(prompt, options), NOBODY)

    async def wait(
        self,
        session_id: str,
        seconds: float | None = None,
        on_activity: OnActivity | None = None,
        *,
        task: int | None = None,
        host: Host = NOBODY,
    ) -> Receipt:
        """Return the task's receipt, in whichever process it runs. It says `running` if `seconds` pass first."""
        return await self._control.wait(self._access.session(session_id, host), task, seconds, on_activity)

    def page(self, receipt: Receipt, part: Part, offset: int = 0, *, host: Host = NOBODY) -> Receipt:
        """Return a page of one part of the task that `receipt` belongs to."""
        task = self._store.task(self._access.session(receipt.session_id, host), receipt.task)
        return page(receipt, part, text_of(part, receipt, lambda: self._store.task_records(task)), offset)

    async def session_diff(self, receipt: Receipt, *, host: Host = NOBODY) -> Receipt:
        """Return `receipt` with the net `changes` and `diff` of its session's tasks, but for those that were undone."""
        self._access.session(receipt.session_id, host)
        return await with_session_diff(receipt, self._store, self._workspaces.changes)

    async def cancel(self, session_id: str, *, task: int | None = None, host: Host = NOBODY) -> Receipt:
        """Stop the task, in whichever process. One that has ended is left as it is."""
        return await self._control.cancel(self._access.session(session_id, host), task)

    async def interrupt(self) -> None:
        """End this process's tasks as closing would, but while those who wait for them can still be told."""
        await self._scheduler.interrupt()

    async def steer(self, session_id: str, message: str, *, host: Host = NOBODY) -> Receipt:
        """The running task's model reads `message` before its next request. Raises `BadInput` if no task runs."""
        return await self._control.steer(self._access.session(session_id, host), message)

    async def undo(self, session_id: str, paths: Sequence[str] = (), *, host: Host = NOBODY) -> Receipt:
        """Restore the files of the latest task that changed any, or only `paths`. Again, it goes further back."""
        session = self._access.writable_session(session_id, host)
        if is_group(self._store, session.id):
            return await undo_group(self._keeper, session, host, paths)
        return await undo(self._keeper, session, host, paths=paths)

    async def apply(self, session_id: str, paths: Sequence[str] = (), *, host: Host = NOBODY) -> Receipt:
        """Merge the session's unapplied work, or what lies in `paths`, into its folder: all of that, or nothing."""
        session = self._access.writable_session(session_id, host)
        if is_group(self._store, session.id):
            paths = await take_over(self._keeper, session, paths)
        return with_items(await apply_task(self._keeper, self._access, self._queues, session, host, paths), self._store)

    async def compact(self, session_id: str, instruction: str = "", *, host: Host = NOBODY) -> Compacted:
        """Summarise the older part of the conversation. `cancel` stops that, from any process."""
        return await self._context.compact(self._access.session(session_id, host), instruction, host)

    async def context(
        self,
        session_id: str,
        *,
        model: str | None = None,
        mode: Mode | None = None,
        system_prompt: str = "",
        host: Host = NOBODY,
    ) -> ContextUsage:
        """Estimate where the local model's tokens would go in the session's next task, given these options."""
        options = TaskRequest.of("-", {"model": model, "mode": mode, "system_prompt": system_prompt}).options
        return await self._context.usage(self._access.session(session_id, host), options, host)

    async def rewind(self, session_id: str, task: int, *, host: Host = NOBODY) -> None:
        """Take the conversation back to before the task of that number. Files are not touched."""
        await self._keeper.rewind(self._access.session(session_id, host), task, host)

    async def models(self) -> Catalog:
        others = self._providers.other_models()
        try:
            server = await self._server.describe()
        except ServerError as error:
            if not others:
                raise
            return Catalog(None, others, str(error))
        return Catalog(server, server.models + others)

    def warm_up(self) -> None:
        """With `launch`, begin to start the server now and not at the first task, which reports any failure."""

        async def launch() -> None:
            with suppress(BridgeError):
                await self._server.describe()

        if self.settings.launch:
            self._background.start_soon(launch)

    async def diagnose(
        self, *, host: Host = NOBODY, on_finding: Callable[[Finding], Awaitable[None]] | None = None
    ) -> list[Finding]:
        """Try all that a task depends on, with one small task on the real model."""
        findings = []
        async for finding in Doctor(self._scheduler, self._keeper, self._providers).findings(host):
            findings.append(finding)
            if on_finding:
                await on_finding(finding)
        return findings

    async def evaluate(
        self,
        cwd: str | Path | None = None,
        check: str | None = None,
        *,
        commits: int = 100,
        tasks: int | None = None,
        settings: Sequence[Setting] = (Setting(),),
        max_turns: int | None = None,
        max_seconds: float | None = None,
        host: Host = NOBODY,
    ) -> Evaluation:
        """Measure the model on the last `commits` of `cwd`, or without a `check` on the built-in suite."""
        from ossbridge.groups.evaluation.evaluator import Evaluator

        @asynccontextmanager
        async def open_with(sealed: Settings) -> AsyncIterator[GroupRunner]:
            async with Bridge(sealed) as bridge:
                yield bridge._runner

        self._access.mode("auto", host)
        root = None if check is None else self._access.root(cwd or "", host)
        limits: TaskOptions = {"max_turns": max_turns, "max_seconds": max_seconds}
        grid = list(dict.fromkeys(settings))
        return await Evaluator(self.settings, root, check or "", commits, tasks, grid, limits, host).run(open_with)

    def backlog(self, cwd: str | Path, *, host: Host = NOBODY) -> Backlog:
        return Backlog(self._runner, self._queues, self._access.root(cwd, host))

    @property
    def agents(self) -> tuple[str, ...]:
        """The names that `agent` may take."""
        return self._providers.names

    def set_mode(self, session_id: str, mode: Mode, *, host: Host = NOBODY) -> None:
        """Raise if `host` may not have `mode`; otherwise apply it to the session's running task, if there is one."""
        mode = self._access.mode(mode, host)
        if task := self._scheduler.running.get(session_id):
            self._access.root(task.session.cwd, host)
            task.set_mode(mode)

    def default_mode(self, host: Host) -> Mode:
        return self._access.mode(None, host)

    async def new_session(self, cwd: str | Path, *, host: Host = NOBODY) -> Session:
        return await self._keeper.create(self._access.root(cwd, host))

    def idle_sessions(self, since: float, *, host: Host = NOBODY) -> list[Session]:
        """Return the sessions in which nothing has happened since that Unix time. A batch counts as one."""
        return [one for one in self._store.idle_since(since) if self._access.allows(one.cwd, host)]

    def export(self, session_id: str, format: ExportFormat = "rlog", *, host: Host = NOBODY) -> str:
        """Return the session as a trajectory. Known secrets are redacted, except in `jsonl`, which is lossless."""
        session = self._access.session(session_id, host)
        return trajectory(session, self._store.records(session.id), format, self.settings)

    async def remember(self, session_id: str, preferences: Mapping[str, str], *, host: Host = NOBODY) -> None:
        """Replace `Session.preferences`."""
        self._access.admit(session_id, host)
        await self._store.remember(session_id, preferences)

    async def fork(self, session_id: str, cwd: str | Path | None = None, *, host: Host = NOBODY) -> Session:
        """Copy the conversation into a new session. Undo stays with the original."""
        session = self._access.session(session_id, host)
        return await self._keeper.fork(session, self._access.root(cwd or session.cwd, host))

    async def release(self, session_id: str, *, host: Host = NOBODY) -> None:
        """Cancel this process's task in the session, and free its agents, servers and remembered permissions."""
        self._access.admit(session_id, host)
        await self._scheduler.release(session_id)

    async def delete(self, session_id: str, *, host: Host = NOBODY) -> None:
        session = self._access.session(session_id, host)
        await self._scheduler.release(session.id)
        await self._keeper.delete(session)

    async def remove(self, session_ids: Sequence[str], *, force: bool = False, host: Host = NOBODY) -> Removal:
        """Delete sessions and give their space back. One that runs stays, as does unapplied work without `force`."""
        removal = await remove(self._keeper, [self._access.session(one, host) for one in session_ids], force=force)
        for session_id in removal.removed:
            await self._scheduler.release(session_id)
        return removal

    def attach(self, session_id: str, servers: Mapping[str, McpServer], *, host: Host = NOBODY) -> list[str]:
        """Give the session these MCP servers beside the operator's. They connect in the background.

        Returns the names of those left out: a remote host may name a command only if `max_mode` lets it run any.
        """
        free = self._access.may_name_commands(host)
        allowed = {name: server for name, server in servers.items() if free or not server.command}
        self._attached.attach(session_id, self._access.session(session_id, host).cwd, allowed)
        return [name for name in servers if name not in allowed]

    async def attached_prompts(self, session_id: str, *, host: Host = NOBODY) -> list[AttachedPrompt]:
        self._access.admit(session_id, host)
        return await self._attached.of(session_id).prompts()

    async def attached_prompt(self, session_id: str, name: str, arguments: str = "", *, host: Host = NOBODY) -> str:
        self._access.admit(session_id, host)
        return await self._attached.of(session_id).prompt(name, arguments)
