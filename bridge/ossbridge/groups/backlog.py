"""Works through a workspace's issues unattended."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from pathlib import Path
from typing import Unpack

from ossbridge.errors import (
    SHARED_FAULTS,
    BadInput,
    BridgeError,
    NothingToUndo,
    UndoRefused,
)
from ossbridge.events import Activity, Notice
from ossbridge.groups.runner import WITH_ITEMS, GroupRunner
from ossbridge.host import Host
from ossbridge.options import TaskOptions
from ossbridge.providers.slot import Slot
from ossbridge.receipt import Receipt
from ossbridge.receipts.stored import stored_receipt
from ossbridge.sessions.undo import undo
from ossbridge.store.issues import Issue, Issues
from ossbridge.store.queues import Queues, Slots
from ossbridge.tasks.request import TaskRequest
from ossbridge.warning import TaskWarning


def _is_done(receipt: Receipt) -> bool:
    return receipt.status == "completed" and receipt.applied is not False


class Backlog:
    """One workspace's issues."""

    def __init__(self, runner: GroupRunner, queues: Queues, root: Path) -> None:
        self._runner = runner
        self._keeper = runner.keeper
        self._queues = queues
        self._issues = Issues(runner.keeper.store.database)
        self._root = root

    async def add(self, text: str, check: str | None = None) -> Issue:
        request = TaskRequest.of(text, {"check": check})
        return await self._issues.add(self._root, request.prompt, request.options.get("check"))

    def issues(self) -> list[Issue]:
        return self._issues.of(self._root)

    async def remove(self, issue_id: int) -> None:
        await self._issues.remove(self._root, issue_id)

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
        if any(map(options.get, ("session_id", "question", *WITH_ITEMS))):
            raise BadInput(
                "Each issue is a task in a fresh session. Leave out the session and the items, and do not ask."
            )
        if options.get("detach"):
            raise BadInput("A backlog is worked through in this process. Leave out `detach`.")
        if options.get("apply") == "manual":
            raise BadInput("Each issue builds on those before it, so `apply` cannot be manual here.")
        watcher, ended = host or Host(), list[Issue]()

        async def waiting() -> None:
            await watcher.observe(Activity("Waiting for another run of this backlog"))

        while True:
            # Runners take turns, so that none builds on changes that another is about to undo.
            with (
                await self._queues.slot(Slots(f"backlog {self._root}", 1), waiting),
                self._issues.take(self._root) as issue,
            ):
                if issue is None:
                    return ended
                if on_issue:
                    await on_issue(replace(issue, status="running"))
                ended.append(await self._resolve(issue, guidance, watcher, options))
            if on_issue:
                await on_issue(ended[-1])

    async def _resolve(self, issue: Issue, guidance: str, host: Host, options: TaskOptions) -> Issue:
        store, earlier = self._keeper.store, tuple[str, ...]()
        if issue.session_id and (last := store.latest_task(issue.session_id)):
            # An earlier runner was stopped or killed.
            left = stored_receipt(store, last)
            if left and _is_done(left):
                return await self._issues.end(issue, "done", left)
            earlier = await self._take_back(issue.session_id, host, "An earlier run's unfinished changes were undone.")
            for warning in earlier:
                await host.observe(Notice.of(warning))
        prompt = (
            f"{issue.text}\n\nGuidance for this and every other issue:\n{guidance}" if guidance.strip() else issue.text
        )
        request = TaskRequest.of(prompt, options | {"check": issue.check or options.get("check")})
        session = await self._keeper.create(self._root)
        await self._issues.begin(issue, session.id)
        task = await self._runner.run_in(session.id, request, host)
        receipt = replace(task.receipt, warnings=(*task.receipt.warnings, *earlier))
        if _is_done(receipt):
            return await self._issues.end(issue, "done", receipt)
        undone = await self._take_back(session.id, host, "These changes were undone, since the issue is not done.")
        never_began = receipt.status == "failed" and not receipt.model
        if receipt.status == "cancelled" or never_began or isinstance(task.verdict.cause, SHARED_FAULTS):
            cause = receipt.error or "Its task was cancelled."
            raise BridgeError(" ".join((f"Issue {issue.id} stays open.", cause, *undone)))
        warnings = tuple(dict.fromkeys((*undone, *receipt.warnings)))
        return await self._issues.end(issue, "blocked", replace(receipt, warnings=warnings))

    async def _take_back(self, session_id: str, host: Host, done: str) -> tuple[str, ...]:
        """Undo the session's task, and return the warnings: it may have taken a user's edit along."""
        session = self._keeper.store.get(session_id)
        try:
            undone = await undo(self._keeper, session, Host(), Slot(self._queues, host.observe), session.tasks)
        except NothingToUndo:
            return ()
        except UndoRefused as error:
            return (TaskWarning("not_undone", f"The changes of session {session_id} could not be undone. {error}"),)
        return TaskWarning("undone", done), *undone.warnings
