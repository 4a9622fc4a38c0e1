"""Notices a generation that goes round in circles, which would otherwise last until the token limit."""

import re
import zlib

from ossbridge.agent.live_text import STOPS, Delta, LiveText
from ossbridge.events import ThoughtDelta

CHECK_EVERY = 2_000
MEMORY = 12_000
PHRASE = 120
REPEATS = 12
NEW_SHARE = 0.03
"""Real loops measured 0.007 to 0.028, and this project's manual at least 0.29."""
CALLS = 4
"""So many marks within `2 * CHECK_EVERY` characters are not those of one long call."""

_LISTED = re.compile(r"^[ \t]*+(?:[-*|]|\d++\.).*\n?", re.MULTILINE)


class Rambling:
    """One call, or code, a list, a table or JSON may repeat itself for good reasons. Nothing else may."""

    def __init__(self) -> None:
        # It is not wary, so that text is seen as it comes, also where it may not be shown yet.
        self._live = LiveText(wary=False)
        self._thought = ""
        self._unchecked = 0

    def shows_in(self, event: Delta) -> bool:
        self._thought += "".join(delta.text for delta in self._live.feed(event) if isinstance(delta, ThoughtDelta))
        self._unchecked += len(event.text)
        if self._unchecked < CHECK_EVERY:
            return False
        self._unchecked = 0
        if isinstance(event, ThoughtDelta) or self._live.in_thought:
            self._thought = self._thought[-MEMORY:]
            return self._thought.count(self._thought[-PHRASE:]) >= REPEATS or _says_nothing_new(self._thought)
        if self._live.shown.lstrip().startswith(("{", "[")):
            return False
        held = self._live.held[-MEMORY:]
        if any(held[-2 * CHECK_EVERY :].count(mark) >= CALLS for mark in STOPS):
            return _says_nothing_new(held)
        return _says_nothing_new(_LISTED.sub("", "".join(self._live.shown.split("```")[::2]))[-MEMORY:])


def _says_nothing_new(text: str) -> bool:
    """Compression also finds a loop of several paragraphs, or one that counts upwards."""
    if len(text) < 2 * CHECK_EVERY:
        return False
    whole, earlier = (len(zlib.compress(part.encode(errors="replace"))) for part in (text, text[:-CHECK_EVERY]))
    return whole - earlier < NEW_SHARE * CHECK_EVERY
