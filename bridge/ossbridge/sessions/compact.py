"""A session's context between its tasks: measuring it, and compacting it on request."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial

import anyio

from ossbridge.errors import BridgeError
from ossbridge.events import Compacted
from ossbridge.host import Host
from ossbridge.options import TaskOptions
from ossbridge.providers.base import Job
from ossbridge.providers.local import ContextUsage, context_usage
from ossbridge.providers.registry import ProviderRegistry
from ossbridge.providers.slot import Slot
from ossbridge.racing import race
from ossbridge.sessions.access import Access
from ossbridge.sessions.defaults import with_defaults
from ossbridge.sessions.keeper import SessionKeeper
from ossbridge.settings import LOCAL_AGENT
from ossbridge.store.control import Control
from ossbridge.store.journal import COMPACTING
from ossbridge.store.queues import Queues
from ossbridge.store.sessions import Session, Sessions
from ossbridge.tools.policy import Permissions


@dataclass(frozen=True)
class SessionContext:
    keeper: SessionKeeper
    access: Access
    providers: ProviderRegistry
    queues: Queues

    async def usage(self, session: Session, options: TaskOptions, host: Host) -> ContextUsage:
        async with self._next_job(session, options | {"agent": LOCAL_AGENT}, host) as job:
            return context_usage((await self.providers.local.open(job)).agent)

    async def compact(self, session: Session, instruction: str, host: Host) -> Compacted:
        control = _control(self.keeper.store, session.id)

        async def work(job: Job) -> Compacted:
            worker = await self.providers.get(job.options.get("agent") or LOCAL_AGENT).open(job)
            async with Slot(self.queues, job.journal.emit).among(worker.slots):
                return await worker.compact(instruction)

        async def cancelled() -> Compacted:
            await control.until_cancelled(lambda: COMPACTING)
            raise BridgeError("The compaction was cancelled. Nothing was lost, and the session can go on.")

        async with self._next_job(session, {}, host) as job:
            await control.clear()
            await control.publish(COMPACTING)
            try:
                return await race(partial(work, job), cancelled)
            finally:
                with anyio.CancelScope(shield=True):
                    await control.clear()

    @asynccontextmanager
    async def _next_job(self, session: Session, options: TaskOptions, host: Host) -> AsyncIterator[Job]:
        """Hold the session, and yield the job that its next task would have, without a prompt."""
        root, mode = self.access.root(session.cwd, host), self.access.mode(options.get("mode"), host)
        async with (
            self.keeper.hold(session, host) as journal,
            self.keeper.workspaces.lease(root, session.id, journal.next_seq) as workspace,
        ):
            settings = self.access.settings.for_project(root)
            options = with_defaults(options, journal, settings, root)
            yield await Job.of(journal, workspace, Permissions(mode), options, settings)


def compaction(store: Sessions, session_id: str) -> Control | None:
    """Return the control of a compaction that runs now, in any process. A killed process may leave a stale row."""
    control = _control(store, session_id)
    return control if control.activity() and store.lock(session_id).is_taken() else None


def _control(store: Sessions, session_id: str) -> Control:
    return Control(store.database, session_id, "compaction")
