"""Watches one generation as it streams."""

import anyio

from ossbridge.agent.live_text import LiveText
from ossbridge.agent.rambling import Rambling
from ossbridge.events import Activity, Notice, Reply, TextDelta, ThoughtDelta
from ossbridge.model.control import unescape
from ossbridge.store.journal import Journal

RECENT_EVENTS = 200
CHARACTERS_PER_TOKEN = 12
"""More than any text has: past this, the server is ignoring `max_tokens`."""


class Stream:
    """Shows deltas, but no leaked call or reasoning as text, and cancels `scope` when the model rambles."""

    def __init__(self, journal: Journal, max_tokens: int, *, gpt_oss: bool) -> None:
        self.scope = anyio.CancelScope()
        self.characters = 0
        """Of all attempts."""
        self._journal = journal
        self._most = max_tokens * CHARACTERS_PER_TOKEN
        self._doing = ""
        self._wary = _may_begin_in_thought(journal, gpt_oss)
        self._begin_attempt()

    def _begin_attempt(self) -> None:
        """The wire repeats a request that an outage broke off, and the new reply owes nothing to the old."""
        self._text = LiveText(self._wary)
        self._rambling = Rambling()
        self._written = 0

    async def __call__(self, event: TextDelta | ThoughtDelta | Activity | Notice) -> None:
        if isinstance(event, (Activity, Notice)):
            self._doing = ""
            if isinstance(event, Activity) and event.held_up:
                if self._text.shown and not self._text.shown.endswith("\n\n"):
                    await self.discard()
                self._begin_attempt()
            return await self._journal.emit(event)
        self.characters += len(event.text)
        self._written += len(event.text)
        deltas = self._text.feed(event)
        if self._written > self._most or self._rambling.shows_in(event):
            self.scope.cancel()
            await anyio.lowlevel.checkpoint()
        doing = "Thinking" if isinstance(event, ThoughtDelta) or self._text.in_thought else "Writing"
        if doing != self._doing:
            self._doing = doing
            await self._journal.emit(Activity(doing))
        for delta in deltas:
            await self._journal.emit(type(delta)(unescape(delta.text)))
        return None

    async def finish(self, text: str) -> None:
        """Show what was held back of the repaired `text`."""
        for delta in self._text.rest(text):
            await self._journal.emit(delta)

    async def discard(self) -> None:
        """What was shown cannot be taken back, so set it apart from what follows."""
        if self._text.shown:
            await self._journal.emit(TextDelta("\n\n"))


def _may_begin_in_thought(journal: Journal, gpt_oss: bool) -> bool:
    """Some templates open the reasoning themselves. Only a reply shows whether this one does; GPT-OSS's never does."""
    replies = [record.event for record in journal.records[-RECENT_EVENTS:] if isinstance(record.event, Reply)]
    return any("lone_reasoning_end" in reply.slips for reply in replies) if replies else not gpt_oss
