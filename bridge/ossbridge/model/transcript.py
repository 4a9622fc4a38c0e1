"""One generation as it arrives, on any wire."""

import math
from collections.abc import Mapping
from typing import Any, Literal

from ossbridge.errors import ServerError
from ossbridge.events import Activity, TextDelta, ThoughtDelta
from ossbridge.model.control import whole_part
from ossbridge.model.messages import Draft, RawCall, Sink, Tokens

MAX_REPLY_CHARACTERS = 4 * 2**20
LONG_PROMPT_TOKENS = 2_048
"""Reading fewer is over before its progress could be read."""

FINISHES: dict[str, Literal["stop", "length"]] = {
    **dict.fromkeys(("stop", "tool_calls", "function_call", "eos", "eos_token", "end_turn", "completed"), "stop"),
    **dict.fromkeys(("length", "max_tokens", "model_length", "max_output_tokens"), "length"),
}


class Transcript:
    """A wire's reader writes to it, and `show` passes on what is new."""

    def __init__(self) -> None:
        self.calls: list[RawCall] = []
        self.tokens = Tokens()
        self.reason = ""
        """Why the generation ended, in the server's word."""
        self.ended_in_call = False
        """Whether the server named the end of a call as the token that it stopped at."""
        self.whole: Draft | None = None
        """Set by a reader that knows better, at the end, than the pieces did."""
        self.stray: dict[str, Any] | None = None
        """The last event that the reader could make nothing of. Some servers report an error so."""
        self.characters = 0
        self.prompt_read = 0
        self._pieces: dict[type[TextDelta | ThoughtDelta], list[str]] = {TextDelta: [], ThoughtDelta: []}
        self._unshown: list[TextDelta | ThoughtDelta | Activity] = []

    @property
    def text(self) -> str:
        return "".join(self._pieces[TextDelta])

    @property
    def reasoning(self) -> str:
        return "".join(self._pieces[ThoughtDelta])

    def say(self, text: str | None) -> None:
        self._add(TextDelta, text)

    def think(self, text: str | None) -> None:
        self._add(ThoughtDelta, text)

    def count(self, text: str) -> str:
        """Every piece that the model writes passes here: it is progress, and it takes memory."""
        if not isinstance(text, str):
            raise TypeError(text)
        self.characters += len(text)
        if self.characters > MAX_REPLY_CHARACTERS:
            raise ServerError(
                f"The model's reply passed {MAX_REPLY_CHARACTERS:,} characters. Check that the server obeys max_tokens."
            )
        return text

    def usage(self, input: Any, cached: Any, output: Any, cost: Any = None) -> None:
        priced = isinstance(cost, (int, float)) and 0 <= cost < math.inf
        input, cached, output = (max(int(count or 0), 0) for count in (input, cached, output))
        self.tokens = Tokens(input, cached, output, cost if priced else None)

    def prompt_progress(self, progress: Mapping[str, int]) -> None:
        self.prompt_read, total, cached = int(progress["processed"]), progress["total"], progress.get("cache", 0)
        if total - cached >= LONG_PROMPT_TOKENS:
            self._unshown.append(Activity(f"Reading the prompt: {self.prompt_read:,} of {total:,} tokens"))

    async def show(self, sink: Sink, *, last: bool = False) -> None:
        events, self._unshown = self._unshown, []
        if events and not last and not isinstance(newest := events[-1], Activity):
            whole = whole_part(newest.text)
            events[-1] = type(newest)(newest.text[:whole])
            self._unshown = [type(newest)(newest.text[whole:])]
        for event in events:
            if event.text:
                await sink(event)

    def _add(self, kind: type[TextDelta | ThoughtDelta], text: str | None) -> None:
        if text:
            self._pieces[kind].append(self.count(text))
            earlier = self._unshown.pop().text if self._unshown and type(self._unshown[-1]) is kind else ""
            self._unshown.append(kind(earlier + text))
