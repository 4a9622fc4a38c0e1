"""One request to the model, from its bytes to a `Draft` or the right error."""

import re
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from ossbridge.errors import ContextOverflow, MalformedReply, ServerError
from ossbridge.events import TextDelta
from ossbridge.model.discovery import Card
from ossbridge.model.failures import TOOL_FLAGS, Outage
from ossbridge.model.harmony.parse import Parser
from ossbridge.model.messages import Draft, RawCall, Request, Sink
from ossbridge.model.overflow import Overflow
from ossbridge.model.transcript import FINISHES, Transcript
from ossbridge.model.wires.base import WRONG_SHAPE, Wire
from ossbridge.model.wires.harmony import HarmonyWire

if TYPE_CHECKING:
    from ossbridge.model.connection import Connection

PREFILL_BYTES = 8_000
"""The first token may take twice `stall_seconds`, and once more for each so many bytes of the request."""
HOLDS_CALLS_BACK = {"ollama": 5, "lm-studio": 5}
"""These are silent while the model writes a call, so their silence may last this many times as long."""

_PATCH = re.compile(r'\s*(?:\{\s*"(?:patch|input)"\s*:\s*")?\*\*\* Begin Patch.*\*\*\* End Patch', re.DOTALL)


class LostCall(MalformedReply):
    """vLLM drops every call of GPT-OSS if it lacks its tool flags, and a call to `container.exec` even with them."""


@dataclass
class Generation:
    connection: "Connection"
    card: Card
    request: Request
    sink: Sink
    stall_seconds: float
    transcript: Transcript = field(default_factory=Transcript)

    async def run(self, wire: Wire, body: bytes) -> Draft:
        transcript, url = self.transcript, self.connection.url
        reader = wire.reader(transcript)
        writing = self.stall_seconds * HOLDS_CALLS_BACK.get(self.card.kind, 1)
        reading = max(self.stall_seconds * (2 + len(body) / PREFILL_BYTES), writing)

        async def receive(events: list[dict[str, Any]]) -> float | None:
            before = transcript.characters, transcript.prompt_read
            try:
                for event in events:
                    reader.read(event)
            except WRONG_SHAPE:
                raise Outage(url, "sent a reply of the wrong shape") from None
            await transcript.show(self.sink)
            if before == (transcript.characters, transcript.prompt_read):
                return None
            return writing if transcript.characters else reading

        try:
            await self.connection.stream(wire.path, body, receive, reading)
            self._require_finish(len(body))
        except MalformedReply as error:
            draft = self._recovered(error)
        except Overflow as overflow:
            overflow.interpret(self.card.window, self.request.max_tokens, raw_completion=isinstance(wire, HarmonyWire))
            raise
        except Outage:
            if transcript.text:
                # What was shown cannot be taken back, so set it apart from the next attempt.
                await self.sink(TextDelta("\n\n"))
            raise
        else:
            if self._was_cut():
                draft = Draft(transcript.text, transcript.reasoning, finish="length")
            else:
                reader.close()
                draft = transcript.whole or Draft(transcript.text, transcript.reasoning, tuple(transcript.calls))
                self._require_call(draft)
        await transcript.show(self.sink, last=True)
        return replace(draft, tokens=transcript.tokens)

    def _require_finish(self, request_bytes: int) -> None:
        transcript, card = self.transcript, self.card
        if card.kind == "ollama" and card.window and transcript.tokens.input == card.window:
            raise ContextOverflow("Ollama cut the prompt down to its window.", card.window)
        if transcript.reason in FINISHES:
            return
        if transcript.reason == "content_filter":
            raise ServerError("The model server's content filter stopped the reply. Reword the task.")
        if transcript.stray:
            raise self.connection.failure(200, transcript.stray)
        if card.kind == "ollama" and transcript.characters and not transcript.reason:
            raise MalformedReply("Ollama ended the reply without a reason, as it does when it cannot parse a call")
        if card.kind == "lm-studio" and not transcript.characters and request_bytes / 3 > (card.window or 4096):
            raise ContextOverflow("LM Studio sent an empty reply, as it does when the prompt does not fit.")
        how = f"with the reason {transcript.reason[:40]!r}" if transcript.reason else "before it was finished"
        raise Outage(self.connection.url, f"ended the reply {how}")

    def _require_call(self, draft: Draft) -> None:
        """A call of which something is left, in the text or the reasoning, may yet be recovered."""
        traces = draft.calls or "{" in draft.text or draft.reasoning.rstrip().endswith("}")
        if self.transcript.ended_in_call and self.request.tools and not traces:
            raise LostCall(f"It dropped the model's tool call. {TOOL_FLAGS}")

    def _was_cut(self) -> bool:
        """llama-server's Responses route reports a reply that ran into a limit as completed."""
        tokens = self.transcript.tokens
        at_a_limit = tokens.output == self.request.max_tokens or tokens.input + tokens.output == self.card.window
        return FINISHES[self.transcript.reason] == "length" or at_a_limit

    def _recovered(self, error: MalformedReply) -> Draft:
        """What the server could not parse but quoted, if its intent is plain. Ollama quotes no tool's name."""
        transcript = self.transcript
        if _PATCH.match(error.raw):
            return Draft(transcript.text, transcript.reasoning, (RawCall("apply_patch", error.raw),))
        # The error does not say whether the text was cut off. Whole JSON shows it was not, and so does a short text.
        short = len((transcript.reasoning + error.raw).encode(errors="replace")) < self.request.max_tokens
        if not short and error.raw.startswith("{") and not error.raw.rstrip().endswith(("}", "]")):
            return Draft(transcript.text, transcript.reasoning, finish="length")
        if not error.raw.lstrip().startswith(("<|", "to=")):
            raise error
        parser = Parser(lambda _: None, lambda _: None)
        parser.feed(error.raw)
        try:
            found = parser.close()
        except MalformedReply:
            raise error from None
        if not ((found.calls and found.calls[0].arguments.startswith("{")) or (short and (found.calls or found.text))):
            raise error
        transcript.think(found.reasoning)
        transcript.say(found.text)
        return Draft(transcript.text, transcript.reasoning, found.calls)
