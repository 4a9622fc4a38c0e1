"""What all the tasks of one Bridge share."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import anyio
from anyio.abc import TaskGroup

from ossbridge.agent.limits import Meter
from ossbridge.errors import SessionBusy
from ossbridge.host import Host
from ossbridge.model.server import ModelServer
from ossbridge.providers.base import Job
from ossbridge.providers.local import LocalProvider
from ossbridge.providers.registry import ProviderRegistry
from ossbridge.receipts.from_log import settle
from ossbridge.settings import Settings
from ossbridge.store.database import Database
from ossbridge.store.journal import Journal
from ossbridge.store.sessions import Session, Sessions
from ossbridge.tasks.queue import Queues
from ossbridge.tasks.request import TaskRequest
from ossbridge.tools.base import Context
from ossbridge.tools.extras import ExtraTools
from ossbridge.tools.policy import Gate, Permissions
from ossbridge.workspace.changes import Changes
from ossbridge.workspace.commands.runner import Commands

PROBE_TRIES = 10
"""Whoever reads a session's status holds its lock for an instant, which is no reason to refuse a task."""


def busy(session_id: str) -> SessionBusy:
    return SessionBusy(f"Session {session_id} is running a task. Wait for it or cancel it, or start a new session.")


class Services:
    """Creating them touches neither disk nor network."""

    def __init__(self, settings: Settings, background: TaskGroup) -> None:
        self.settings = settings
        self.database = Database(settings.state_dir)
        self.sessions = Sessions(self.database)
        self.queues = Queues(self.database, nested=settings.nested)
        self.commands = Commands(settings)
        self.changes = Changes(settings, self.database)
        self.local = LocalProvider(ModelServer(settings), ExtraTools(settings, background))
        self.roster = ProviderRegistry(settings, self.local, background)

    @asynccontextmanager
    async def hold(self, session: Session, host: Host) -> AsyncIterator[Journal]:
        """The right to write the session's log, in which every task has then ended."""
        lock = self.sessions.lock(session.id)
        for _ in range(PROBE_TRIES):
            if lock.try_acquire():
                break
            await anyio.sleep(0.01)
        else:
            raise busy(session.id)
        try:
            journal = Journal(self.sessions, session.id, Host())
            await settle(journal, session.cwd, self.changes)
            journal.host = host
            yield journal
        finally:
            lock.release()

    async def job(self, journal: Journal, root: Path, request: TaskRequest, permissions: Permissions, task: int) -> Job:
        tracker = self.changes.tracker(root, journal.session_id, task)
        return Job(
            journal,
            Context(root, self.settings, self.commands, tracker, journal.host.editor),
            Gate(permissions, journal.host, journal, sandboxed=await self.commands.sandbox() is not None),
            Meter(journal, request.max_turns, request.max_tokens, request.max_budget),
            request.model,
            request.effort,
            request.question,
            request.system_prompt,
            request.auto_compact,
        )

    async def aclose(self) -> None:
        await self.roster.aclose()
        await self.commands.aclose()
        await self.changes.aclose()
        self.database.close()
