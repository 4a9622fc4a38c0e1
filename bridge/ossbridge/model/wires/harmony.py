"""Raw completions, rendered and parsed here: no template, grammar or parser of the server stands in between."""

from collections.abc import Sequence, Set
from typing import Any

from ossbridge.model.discovery import Card, Kind
from ossbridge.model.failures import RequestRefused
from ossbridge.model.harmony import render
from ossbridge.model.harmony.parse import CHANNELS, Parser
from ossbridge.model.messages import Message, Request, ToolResult, ToolSpec, User
from ossbridge.model.transcript import Transcript
from ossbridge.model.wires import base
from ossbridge.model.wires.chat import read_envelope

KEEP_TOKENS: dict[str, Any] = {"skip_special_tokens": False, "stop_token_ids": [base.RETURN_TOKEN, base.CALL_TOKEN]}
FIELDS: dict[Kind, dict[str, Any]] = {
    "llama-server": {"preserved_tokens": ["<|start|>", "<|channel|>", "<|constrain|>", "<|message|>", "<|end|>"]},
    "vllm": KEEP_TOKENS | {"add_special_tokens": False, "spaces_between_special_tokens": False},
}
"""What makes a server pass the header tokens on, and stop at the end of a call."""

OPTIONAL = base.COMMON_OPTIONAL | base.by_name("stream_options", "add_special_tokens", "spaces_between_special_tokens")


class HarmonyWire:
    path = "/v1/completions"
    optional = OPTIONAL

    def __init__(self, card: Card) -> None:
        self._card = card
        self._memo: base.EncodingCache[tuple[bytes, bytes | None]] = base.EncodingCache()

    def body(self, request: Request, without: Set[str]) -> bytes:
        fields = base.common_fields(self._card, request) | FIELDS.get(self._card.kind, KEEP_TOKENS)
        fields |= {"stream_options": {"include_usage": True}, "max_tokens": request.max_tokens}
        pieces = [base.assemble(fields, without)[:-1], b',"prompt":"']
        pieces.append(_in_json(render.head(request.system, request.tools, request.effort)))
        result_opening = b""
        for text, opening in self._memo.all(request.messages, lambda message: _rendered(message, request.tools)):
            pieces += (result_opening, text) if opening is None else (text,)
            result_opening = opening or b""
        return b"".join([*pieces, render.ASSISTANT.encode(), b'"}'])

    def reader(self, transcript: Transcript) -> "HarmonyReader":
        return HarmonyReader(transcript)


def _rendered(message: Message, tools: Sequence[ToolSpec]) -> tuple[bytes, bytes | None]:
    """A message, and the opening that a result after it needs. That is None for a result itself."""
    if isinstance(message, ToolResult):
        return _in_json(render.result(message.text)), None
    text, opening = (render.user(message.text), "") if isinstance(message, User) else render.assistant(message, tools)
    return _in_json(text), _in_json(opening)


def _in_json(text: str) -> bytes:
    return render.compact(text)[1:-1].encode()


class HarmonyReader:
    def __init__(self, transcript: Transcript) -> None:
        self._transcript = transcript
        self._parser = Parser(transcript.think, transcript.say)

    def read(self, event: dict[str, Any]) -> None:
        if text := read_envelope(event, self._transcript).get("text"):
            # Headers and arguments are progress too. What the parser passes on, it has counted.
            counted = self._transcript.characters
            self._parser.feed(text)
            self._transcript.count(text[self._transcript.characters - counted :])

    def close(self) -> None:
        text = self._parser.text
        if "<|" not in text and text.lstrip().startswith((*CHANNELS, "to=")):
            raise RequestRefused(
                "The model server strips Harmony's tokens from raw completions. Set wire to chat.", 501
            )
        self._transcript.whole = self._parser.close()
