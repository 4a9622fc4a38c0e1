"""The backlog: issues that wait for an unattended run, per workspace."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from ossbridge.errors import BadInput, SessionBusy
from ossbridge.events import TaskEnded
from ossbridge.receipt import Receipt
from ossbridge.store import codec
from ossbridge.store.database import Database

IssueStatus = Literal["open", "running", "done", "blocked"]


@dataclass(frozen=True)
class Issue:
    id: int
    cwd: Path
    text: str
    check: str | None
    status: IssueStatus
    session_id: str | None = None
    """Of the latest attempt."""
    receipt: Receipt | None = None
    """Of the attempt that ended it. A blocked issue's changes are undone, and its diff is kept here."""


class Issues:
    """A row says `open` until its issue ends. It is `running` while a live process holds its lock."""

    def __init__(self, database: Database) -> None:
        self._database = database

    async def add(self, cwd: Path, text: str, check: str | None) -> Issue:
        sql = 'INSERT INTO issues (cwd, text, "check", created) VALUES (?, ?, ?, ?) RETURNING id'
        async with self._database.writing():
            [(issue_id,)] = self._database.execute(sql, os.fsencode(cwd), text, check, time.time())
        return Issue(issue_id, cwd, text, check, "open")

    def of(self, cwd: Path) -> list[Issue]:
        issues = []
        for issue in self._select("cwd = ?", os.fsencode(cwd)):
            taken = issue.status == "open" and issue.session_id and self._database.lock(f"issue-{issue.id}").is_taken()
            issues.append(replace(issue, status="running") if taken else issue)
        return issues

    async def remove(self, cwd: Path, issue_id: int) -> None:
        issue = next((issue for issue in self.of(cwd) if issue.id == issue_id), None)
        if issue is None:
            raise BadInput(
                f"There is no issue {issue_id} in {cwd}. `ossbridge issues list` shows those that there are."
            )
        if issue.status == "running":
            raise SessionBusy(f"Issue {issue_id} is being worked on. Stop that run first.")
        async with self._database.writing():
            self._database.execute("DELETE FROM issues WHERE id = ?", issue_id)

    @contextmanager
    def take(self, cwd: Path) -> Iterator[Issue | None]:
        """The oldest open issue that no live process has, for as long as the block lasts."""
        for candidate in self._select("cwd = ? AND status = 'open'", os.fsencode(cwd)):
            lock = self._database.lock(f"issue-{candidate.id}")
            try:
                # Read again under the lock: another runner may have ended it meanwhile.
                if lock.try_acquire() and (found := self._select("id = ? AND status = 'open'", candidate.id)):
                    yield found[0]
                    return
            finally:
                lock.release()
        yield None

    async def begin(self, issue: Issue, session_id: str) -> None:
        async with self._database.writing():
            self._database.execute("UPDATE issues SET session_id = ? WHERE id = ?", session_id, issue.id)

    async def end(self, issue: Issue, status: IssueStatus, receipt: Receipt) -> Issue:
        body = codec.encode(TaskEnded(receipt))[1]
        async with self._database.writing():
            self._database.execute("UPDATE issues SET status = ?, receipt = ? WHERE id = ?", status, body, issue.id)
        return replace(issue, status=status, session_id=receipt.session_id, receipt=receipt)

    def _select(self, condition: str, value: object) -> list[Issue]:
        sql = f'SELECT id, cwd, text, "check", status, session_id, receipt FROM issues WHERE {condition} ORDER BY id'
        issues = []
        for issue_id, cwd, text, check, status, session_id, body in self._database.execute(sql, value):
            ended = body and codec.decode("task_ended", body)
            receipt = ended.receipt if isinstance(ended, TaskEnded) else None
            issues.append(Issue(issue_id, Path(os.fsdecode(cwd)), text, check, status, session_id, receipt))
        return issues
