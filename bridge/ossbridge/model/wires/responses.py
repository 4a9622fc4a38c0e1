"""The Responses API, without state on the server: every request carries the whole conversation."""

import hashlib
from collections.abc import Set
from typing import Any

from ossbridge.model.discovery import Card
from ossbridge.model.harmony.render import compact
from ossbridge.model.messages import Message, Request, ToolResult, User
from ossbridge.model.transcript import Transcript
from ossbridge.model.wires import base, plain
from ossbridge.model.wires.calls import StreamedCall, distinct

OPTIONAL = {
    **base.COMMON_OPTIONAL,
    **base.by_name("chat_template_kwargs", "parallel_tool_calls"),
    "reasoning": r"\breasoning\.effort\b|parameter\W+reasoning\b",
    "reasoning_items": r"\brs_\w+|\breasoning_text\b|input\[\d+\]\.content",
}
REASONING_DELTAS = ("response.reasoning_text.delta", "response.reasoning_summary_text.delta")
TEXT_DELTAS = ("response.output_text.delta", "response.refusal.delta")
ENDINGS = ("response.completed", "response.incomplete", "response.failed")


class ResponsesWire:
    path = "/v1/responses"
    optional = OPTIONAL

    def __init__(self, card: Card) -> None:
        self._card = card
        self._memos: dict[bool, base.EncodingCache[bytes]] = {True: base.EncodingCache(), False: base.EncodingCache()}

    def body(self, request: Request, without: Set[str]) -> bytes:
        fields = base.common_fields(self._card, request) | {"store": False, "max_output_tokens": request.max_tokens}
        if request.effort != "off":
            fields["reasoning"] = {"effort": request.effort}
            fields["chat_template_kwargs"] = {"reasoning_effort": request.effort}
        if request.tools:
            fields["parallel_tool_calls"] = False
        reasons = "reasoning_items" not in without
        items = self._memos[reasons].all(request.messages, lambda one: self._encoded(one, reasons))
        system = base.encoded({"role": "system", "content": request.system})
        if self._card.template_drops_tools and request.tools:
            system = plain.system(request.system, request.tools, self._card)
        # OpenAI takes a tool as strict unless it is told otherwise, and then demands every optional argument.
        tools = ({"type": "function", **base.function(tool, self._card), "strict": False} for tool in request.tools)
        return base.assemble(fields, without, tools=map(base.encoded, tools), input=[system, *items])

    def reader(self, transcript: Transcript) -> "ResponsesReader":
        return ResponsesReader(transcript)

    def _encoded(self, message: Message, reasons: bool) -> bytes:
        as_text = self._card.template_drops_calls and plain.message(message)
        return as_text or base.encoded(self._items(message, reasons))[1:-1]

    def _items(self, message: Message, reasons: bool) -> list[dict[str, Any]]:
        if isinstance(message, User):
            return [{"role": "user", "content": message.text}]
        if isinstance(message, ToolResult):
            return [{"type": "function_call_output", "call_id": message.call.id, "output": message.text}]
        items = [self._reasoning(message.reasoning)] if message.reasoning and reasons else []
        if (text := base.content(message, self._card)) or not message.call:
            items.append({"type": "message", "role": "assistant", "content": text})
        if call := message.call:
            name, arguments = base.function_name(call.name), compact(dict(call.arguments))
            items.append({"type": "function_call", "call_id": call.id, "name": name, "arguments": arguments})
        return items

    def _reasoning(self, text: str) -> dict[str, Any]:
        """vLLM demands an id. Ollama reads the text from the field that OpenAI encrypts."""
        id = "rs_" + hashlib.sha256(text.encode(errors="replace")).hexdigest()[:24]
        item = {"type": "reasoning", "id": id, "summary": [], "content": [{"type": "reasoning_text", "text": text}]}
        return item | ({"encrypted_content": text} if self._card.kind == "ollama" else {})


class ResponsesReader:
    def __init__(self, transcript: Transcript) -> None:
        self._transcript = transcript
        self._done: list[StreamedCall] = []

    def read(self, event: dict[str, Any]) -> None:
        transcript, kind = self._transcript, event.get("type")
        if kind in REASONING_DELTAS:
            transcript.think(event["delta"])
        elif kind in TEXT_DELTAS:
            transcript.say(event["delta"])
        elif kind == "response.function_call_arguments.delta":
            transcript.count(event["delta"])
        elif kind == "response.output_item.done":
            self._done += self._calls([event["item"]])
        elif kind in ENDINGS:
            self._end(event["response"], kind.removeprefix("response."))
        elif event.get("object") == "response":
            self._end(event, event["status"])
        elif kind is None:
            transcript.stray = event

    def close(self) -> None:
        self._transcript.calls = distinct(self._done)

    def _end(self, response: dict[str, Any], status: str) -> None:
        transcript, output = self._transcript, response.get("output") or []
        if response.get("error"):
            transcript.stray = response
            return
        # The whole output comes once more here, and some servers have streamed only a part of it.
        self._done = self._done or self._calls(output)
        if not transcript.reasoning:
            transcript.think(_texts(output, "reasoning"))
        if not transcript.text:
            transcript.say(_texts(output, "message"))
        status = response.get("status") or status
        cause = (response.get("incomplete_details") or {}).get("reason")
        transcript.reason = str(cause or ("length" if status == "incomplete" else status))
        if usage := response.get("usage"):
            cached = (usage.get("input_tokens_details") or {}).get("cached_tokens")
            transcript.usage(usage.get("input_tokens"), cached, usage.get("output_tokens"), usage.get("cost"))

    def _calls(self, items: list[dict[str, Any]]) -> list[StreamedCall]:
        count, calls = self._transcript.count, (item for item in items if item.get("type") == "function_call")
        return [
            StreamedCall(call.get("call_id") or "", count(call["name"]), None, [count(call.get("arguments") or "")])
            for call in calls
        ]


def _texts(output: list[dict[str, Any]], kind: str) -> str:
    items = (item for item in output if item.get("type") == kind)
    return "".join(part.get("text", "") for item in items for part in item.get("content") or item.get("summary") or ())
