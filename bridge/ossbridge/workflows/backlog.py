"""Works through a workspace's issues unattended."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from pathlib import Path
from typing import Unpack

import anyio

from ossbridge.errors import AgentError, BadInput, BridgeError, ServerUnavailable, StoreError, UndoRefused
from ossbridge.events import Activity, Notice, Undone
from ossbridge.host import Host
from ossbridge.providers.base import Slots
from ossbridge.receipts.from_log import latest_task, stored_receipt
from ossbridge.sessions.undo import undo
from ossbridge.store.issues import Issue, Issues
from ossbridge.tasks.request import TaskOptions, TaskRequest
from ossbridge.tasks.scheduler import Scheduler

NOT_THE_ISSUES_FAULT = (ServerUnavailable, AgentError, StoreError)
"""These would block every issue in turn, so they stop the run and leave the issue open."""


class Backlog:
    """One workspace's issues."""

    def __init__(self, scheduler: Scheduler, root: Path) -> None:
        self._scheduler = scheduler
        self._services = scheduler.services
        self._issues = Issues(self._services.database)
        self._root = root

    def add(self, text: str, check: str | None = None) -> Issue:
        request = TaskRequest.of(text, {"check": check})
        return self._issues.add(self._root, request.prompt, request.check)

    def issues(self) -> list[Issue]:
        return self._issues.of(self._root)

    def remove(self, issue_id: int) -> None:
        self._issues.remove(self._root, issue_id)

    async def work(
        self,
        guidance: str = "",
        *,
        host: Host | None = None,
        on_issue: Callable[[Issue], Awaitable[None]] | None = None,
        **options: Unpack[TaskOptions],
    ) -> list[Issue]:
        """Take each open issue in a fresh session, and return those that this run ended.

        `on_issue` hears of each as it begins and as it ends. An issue's own check wins over `check`.
        """
        if options.get("session_id") or options.get("question"):
            raise BadInput("Each issue is a task in a fresh session. Leave out the session, and do not ask.")
        watcher, ended = host or Host(), list[Issue]()

        async def waiting(_: Activity) -> None:
            await watcher.observe(Activity("Waiting for another run of this backlog"))

        while True:
            # Runners take turns, so that none builds on changes that another is about to undo.
            async with self._services.queues.seat(Slots(f"backlog {self._root}", 1), waiting):
                with self._issues.take(self._root) as issue:
                    if issue is None:
                        return ended
                    if on_issue:
                        await on_issue(replace(issue, status="running"))
                    ended.append(await self._resolve(issue, guidance, watcher, options))
            if on_issue:
                await on_issue(ended[-1])

    async def _resolve(self, issue: Issue, guidance: str, host: Host, options: TaskOptions) -> Issue:
        sessions, earlier = self._services.sessions, tuple[str, ...]()
        if issue.session_id and sessions.exists(issue.session_id):
            # An earlier runner was stopped or killed.
            left = stored_receipt(sessions.latest_task(issue.session_id))
            if left and left.status == "completed":
                return self._issues.end(issue, "done", left)
            earlier = await self._take_back(issue.session_id, host, "An earlier run's unfinished changes were undone.")
            for warning in earlier:
                await host.observe(Notice(warning))
        prompt = (
            f"{issue.text}\n\nGuidance for this and every other issue:\n{guidance}" if guidance.strip() else issue.text
        )
        request = TaskRequest.of(prompt, options)
        session = sessions.create(self._root)
        self._issues.begin(issue, session.id)
        fresh = {"session_id": session.id, "cwd": None, "check": issue.check or request.check}
        try:
            task = await self._scheduler.run(request.model_copy(update=fresh), host)
        finally:
            with anyio.CancelScope(shield=True):
                await self._scheduler.release(session.id)
        receipt = replace(task.receipt, warnings=(*task.receipt.warnings, *earlier))
        if receipt.status == "completed":
            return self._issues.end(issue, "done", receipt)
        undone = await self._take_back(session.id, host, "These changes were undone, since the issue is not done.")
        never_began = receipt.status == "failed" and not receipt.model
        if receipt.status == "cancelled" or never_began or isinstance(task.ending.cause, NOT_THE_ISSUES_FAULT):
            cause = receipt.error or "Its task was cancelled."
            raise BridgeError(" ".join((f"Issue {issue.id} stays open.", cause, *undone)))
        warnings = tuple(dict.fromkeys((*undone, *receipt.warnings)))
        return self._issues.end(issue, "blocked", replace(receipt, warnings=warnings))

    async def _take_back(self, session_id: str, host: Host, done: str) -> tuple[str, ...]:
        """Undo the session's task, and return the warnings: it may have taken a user's edit along."""
        services = self._services
        async with (
            services.hold(services.sessions.get(session_id), Host()) as journal,
            services.queues.workspace(self._root, host.observe),
        ):
            task = latest_task(journal.records)
            receipt = stored_receipt(task)
            if receipt and receipt.changes and not any(isinstance(record.event, Undone) for record in task):
                try:
                    return done, *(await undo(journal, self._root, services.changes)).warnings
                except UndoRefused as error:
                    return (f"The changes of session {session_id} could not be undone. {error}",)
        return ()
