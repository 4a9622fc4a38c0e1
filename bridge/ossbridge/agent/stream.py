"""Watches one generation as it streams."""

import anyio

from ossbridge.agent.leaks import OPENINGS
from ossbridge.events import Activity, Notice, TextDelta, ThoughtDelta
from ossbridge.model.control import unescape
from ossbridge.store.journal import Journal

CHECK_EVERY = 2_000
PHRASE = 120
REPEATS = 12
MEMORY = 12_000
CHARACTERS_PER_TOKEN = 12
"""More than any text has: past this, the server is ignoring `max_tokens`."""


class Stream:
    """Shows deltas, holds back text that may be a leaked call, and cancels `scope` when the model rambles."""

    def __init__(self, journal: Journal, max_tokens: int) -> None:
        self.scope = anyio.CancelScope()
        self.characters = 0
        """Of all attempts."""
        self._journal = journal
        self._most = max_tokens * CHARACTERS_PER_TOKEN
        self._doing = ""
        self._begin_attempt()

    def _begin_attempt(self) -> None:
        """The wire repeats a request that an outage broke off, and the new reply owes nothing to the old."""
        self._held: list[str] | None = []
        self._start = self._thought = ""
        self._checked = self._written = 0

    async def __call__(self, event: TextDelta | ThoughtDelta | Activity | Notice) -> None:
        if isinstance(event, (Activity, Notice)):
            self._doing = ""
            if isinstance(event, Activity) and event.held_up:
                self._begin_attempt()
            return await self._journal.emit(event)
        self.characters += len(event.text)
        self._written += len(event.text)
        if self._written > self._most or (isinstance(event, ThoughtDelta) and self._repeats(event.text)):
            self.scope.cancel()
            await anyio.lowlevel.checkpoint()
        doing = "Thinking" if isinstance(event, ThoughtDelta) else "Writing"
        if doing != self._doing:
            self._doing = doing
            await self._journal.emit(Activity(doing))
        if isinstance(event, TextDelta) and self._held is not None:
            self._held.append(event.text)
            self._start = (self._start + event.text).lstrip()[:40]
            if any(self._start.startswith(opening) or opening.startswith(self._start) for opening in OPENINGS):
                return None
            event, self._held = TextDelta("".join(self._held)), None
        return await self._journal.emit(type(event)(unescape(event.text)))

    async def finish(self, text: str) -> None:
        """Show the repaired text, if the raw one was held back."""
        if self._held is not None and text:
            await self._journal.emit(TextDelta(text))

    async def discard(self) -> None:
        """What was shown cannot be taken back, so set it apart from what follows."""
        if self._held is None:
            await self._journal.emit(TextDelta("\n\n"))

    def _repeats(self, delta: str) -> bool:
        self._thought += delta
        if len(self._thought) - self._checked < CHECK_EVERY:
            return False
        self._thought = self._thought[-MEMORY:]
        self._checked = len(self._thought)
        return self._thought.count(self._thought[-PHRASE:]) >= REPEATS
