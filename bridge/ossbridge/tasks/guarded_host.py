"""Keeps a task safe from its host."""

import logging

import anyio

from ossbridge.events import Event, TaskStarted
from ossbridge.host import Answer, Host, Question
from ossbridge.settings import Settings

logger = logging.getLogger(__name__)

PATIENCE_SECONDS = 5.0


class GuardedHost(Host):
    """A task's start and end cannot be cancelled, so there it waits for its host only so long."""

    def __init__(self, host: Host, settings: Settings) -> None:
        self.editor, self.default_mode, self.remote = host.editor, host.default_mode, host.remote
        self.previews, self.default_apply = host.previews, host.default_apply
        self._host = host
        self._may_ask = settings.caller_approvals is not False or not host.remote
        if host.remote and not settings.caller_approvals:
            self.approves_up_to = settings.max_mode
        self._ending = self._given_up = False

    def dismiss(self) -> None:
        """Note that the task is ending, so that the host is no longer waited for without limit."""
        self._ending = True

    async def observe(self, event: Event) -> None:
        if not (self._ending or isinstance(event, TaskStarted)):
            await self._host.observe(event)
        elif not self._given_up:
            with anyio.move_on_after(PATIENCE_SECONDS) as patience:
                await self._host.observe(event)
            self._given_up = self._ending and patience.cancelled_caught

    async def ask(self, question: Question) -> Answer | None:
        try:
            return await self._host.ask(question) if self._may_ask else None
        except Exception:
            logger.warning("The front end failed to ask for permission.", exc_info=True)
            return None
