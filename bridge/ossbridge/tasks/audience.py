"""Keeps a task safe from its host."""

import logging
import math
from contextlib import nullcontext

import anyio

from ossbridge.events import Event, TaskStarted
from ossbridge.host import Answer, Host, Question

logger = logging.getLogger(__name__)

PATIENCE_SECONDS = 5.0


class Audience(Host):
    """A task's start and end cannot be cancelled, so there it waits for its host only so long."""

    def __init__(self, host: Host) -> None:
        self.editor, self.default_mode, self.remote = host.editor, host.default_mode, host.remote
        self._host = host
        self._deadline = math.inf

    def dismiss(self) -> None:
        """The task is ending."""
        self._deadline = min(self._deadline, anyio.current_time() + PATIENCE_SECONDS)

    async def observe(self, event: Event) -> None:
        deadline = anyio.current_time() + PATIENCE_SECONDS if isinstance(event, TaskStarted) else self._deadline
        with anyio.CancelScope(deadline=deadline) if deadline < math.inf else nullcontext():
            await self._host.observe(event)

    async def ask(self, question: Question) -> Answer | None:
        try:
            return await self._host.ask(question)
        except Exception:
            logger.warning("The front end failed to ask for permission.", exc_info=True)
            return None
