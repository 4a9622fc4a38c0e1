"""Starts this process's tasks."""

from dataclasses import replace
from pathlib import Path

import anyio
from anyio import to_thread
from anyio.abc import TaskGroup, TaskStatus

from ossbridge.errors import BadInput
from ossbridge.host import Host
from ossbridge.providers.registry import ProviderRegistry
from ossbridge.sessions.access import Access
from ossbridge.sessions.keeper import SessionKeeper, busy
from ossbridge.store.queues import Queues
from ossbridge.store.sessions import Session
from ossbridge.tasks.guarded_host import GuardedHost
from ossbridge.tasks.request import TaskRequest
from ossbridge.tasks.task import DoTask, Parent, Task
from ossbridge.tools.attachments import attachments
from ossbridge.tools.policy import Permissions


class Scheduler:
    """Runs each task in `group`, so that it outlives the request that started it."""

    def __init__(
        self, access: Access, keeper: SessionKeeper, providers: ProviderRegistry, queues: Queues, group: TaskGroup
    ) -> None:
        self.running: dict[str, Task] = {}
        """The tasks by session. One that has not `started` may yet find its session taken by another process."""
        self._access = access
        self._keeper = keeper
        self._providers = providers
        self._queues = queues
        self._group = group
        self._always: dict[str, set[str]] = {}

    def place(self, request: TaskRequest, host: Host) -> tuple[Session | None, Path]:
        """Return the session that the request continues, if any, and its workspace."""
        access, options = self._access, request.options
        session_id = options.get("session_id")
        session = access.session(session_id, host) if session_id else None
        if not (cwd := options.get("cwd") or (session and session.cwd)):
            raise BadInput("`cwd` is missing. Give the absolute path of the project's folder.")
        root = access.root(cwd, host)
        if session and root != session.cwd:
            raise BadInput(f"Session {session.id} works in {session.cwd}. Leave `cwd` out, or start a new session.")
        return session, root

    async def start(
        self, request: TaskRequest, host: Host, parent: Parent | None = None, work: DoTask = Task.by_agent
    ) -> Task:
        """Start a task, or raise whatever is wrong with the request. The task has its `id` when this returns."""
        access, options, (session, root) = self._access, request.options, self.place(request, host)
        mode = "plan" if options.get("question") else access.mode(options.get("mode"), host)
        self._providers.vet(options.get("agent"), options.get("escalate_to"), mode)
        if options.get("files") or options.get("texts"):
            held = self._keeper.unapplied(session.id) if session else None
            files = await to_thread.run_sync(
                attachments, root, options.get("files") or (), options.get("texts") or {}, mode, held, request.base
            )
            request = replace(request, files=files)
        settings = access.settings.for_project(root)
        session = session or await self._keeper.create(root)
        permissions = (parent and parent.permissions) or Permissions(mode, self._always.setdefault(session.id, set()))
        guarded, parent = GuardedHost(host, settings), parent or Parent()
        task = Task(
            session, request, permissions, guarded, settings, self._keeper, self._providers, self._queues, work, parent
        )
        # Once its prompt may be in the log, the caller must get hold of the task, if only to cancel it.
        with anyio.CancelScope(shield=True):
            await self._group.start(self._supervise, task)
        return task

    async def interrupt(self) -> None:
        tasks = list(self.running.values())
        for task in tasks:
            task.interrupt()
        for task in tasks:
            await task.done.wait()

    async def release(self, session_id: str) -> None:
        """Cancel our task in the session, and free its agents, servers and remembered permissions."""
        if task := self.running.get(session_id):
            await _stopped(task)
        self._always.pop(session_id, None)
        await self._providers.release(session_id)
        await self._keeper.workspaces.commands.release(session_id)

    async def _supervise(self, task: Task, *, task_status: TaskStatus[None]) -> None:
        session_id = task.session.id
        if session_id in self.running:
            raise busy(session_id)
        self.running[session_id] = task
        try:
            await task.run(task_status.started)
        finally:
            del self.running[session_id]
            task.done.set()
            if not self._always.get(session_id):
                self._always.pop(session_id, None)


async def until_done(task: Task) -> Task:
    """Return the task once it has ended. Cancelling this call cancels the task."""
    try:
        await task.done.wait()
    finally:
        await _stopped(task)
    return task


async def _stopped(task: Task) -> None:
    task.cancel()
    with anyio.CancelScope(shield=True):
        await task.done.wait()
