"""Notices a generation that goes round in circles, which would otherwise last until the token limit."""

import re
import zlib

from ossbridge.agent.live_text import Delta, LiveText
from ossbridge.events import ThoughtDelta

CHECK_EVERY = 2_000
MEMORY = 12_000
PHRASE = 120
REPEATS = 12
NEW_SHARE = 0.03
"""Real loops measured 0.007 to 0.028, and this project's manual at least 0.29."""

_LISTED = re.compile(r"^[ \t]*+(?:[-*|]|\d++\.).*\n?", re.MULTILINE)


class Rambling:
    """Looks at reasoning and prose. Calls, code, lists, tables and JSON may repeat themselves for good reasons."""

    def __init__(self) -> None:
        # It is not wary, so that text is seen as it comes, also where it may not be shown yet.
        self._live = LiveText(wary=False)
        self._thought = self._text = ""
        self._unchecked = 0

    def shows_in(self, event: Delta) -> bool:
        thinking = False
        for delta in self._live.feed(event):
            if thinking := isinstance(delta, ThoughtDelta):
                self._thought += delta.text
            else:
                self._text += delta.text
            self._unchecked += len(delta.text)
        if self._unchecked < CHECK_EVERY:
            return False
        self._unchecked = 0
        if not thinking:
            return _says_nothing_new(_prose(self._text)[-MEMORY:])
        self._thought = self._thought[-MEMORY:]
        return self._thought.count(self._thought[-PHRASE:]) >= REPEATS or _says_nothing_new(self._thought)


def _prose(text: str) -> str:
    return "" if text.lstrip().startswith(("{", "[")) else _LISTED.sub("", "".join(text.split("```")[::2]))


def _says_nothing_new(text: str) -> bool:
    """Compression also finds a loop of several paragraphs, or one that counts upwards."""
    if len(text) < 2 * CHECK_EVERY:
        return False
    whole, earlier = (len(zlib.compress(part.encode(errors="replace"))) for part in (text, text[:-CHECK_EVERY]))
    return whole - earlier < NEW_SHARE * CHECK_EVERY
