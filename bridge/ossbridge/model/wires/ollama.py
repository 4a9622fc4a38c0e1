"""Ollama's own chat route. Its OpenAI route cannot set the window, truncates in silence and hides errors."""

from collections.abc import Set
from typing import Any

from ossbridge.model.discovery import OLLAMA_WINDOW, Card
from ossbridge.model.harmony.render import compact
from ossbridge.model.messages import Message, Request, ToolResult, User
from ossbridge.model.transcript import Transcript
from ossbridge.model.wires import base
from ossbridge.model.wires.calls import StreamedCall, distinct

OPTIONAL = {"think": r"\bthink(?:ing)?\b"}


class OllamaWire:
    path = "/api/chat"
    optional = OPTIONAL

    def __init__(self, card: Card) -> None:
        self._card = card
        self._memo: base.EncodingCache[bytes] = base.EncodingCache()
        self._tools: base.EncodingCache[bytes] = base.EncodingCache()

    def body(self, request: Request, without: Set[str]) -> bytes:
        card = self._card
        # Another `num_ctx` would make Ollama load the model again, so it stays the same whatever we learn.
        options: dict[str, Any] = {"num_ctx": card.window or OLLAMA_WINDOW, "num_predict": request.max_tokens}
        if card.gpt_oss:
            options |= base.GPT_OSS_SAMPLING | {"repeat_penalty": 1.0}
        elif request.temperature is not None:
            options["temperature"] = request.temperature
        fields = {"model": card.id, "stream": True, "truncate": False, "shift": False, "options": options}
        if request.effort != "off":
            fields["think"] = request.effort if card.gpt_oss else True
        if request.schema:
            fields["format"] = request.schema
        system = base.encoded({"role": "system", "content": request.system})
        messages = self._memo.all(request.messages, lambda message: base.encoded(self._message(message)))
        tools = self._tools.all(request.tools, lambda tool: base.declaration(tool, card))
        return base.assemble(fields, without, tools=tools, messages=[system, *messages])

    def reader(self, transcript: Transcript) -> "OllamaReader":
        return OllamaReader(transcript)

    def _message(self, message: Message) -> dict[str, Any]:
        if isinstance(message, User):
            return {"role": "user", "content": message.text}
        if isinstance(message, ToolResult):
            name = base.function_name(message.call.name)
            return {"role": "tool", "tool_name": name, "tool_call_id": message.call.id, "content": message.text}
        body: dict[str, Any] = {"role": "assistant", "content": base.content(message, self._card)}
        if message.reasoning:
            body["thinking"] = message.reasoning
        if call := message.call:
            function = {"name": base.function_name(call.name), "arguments": dict(call.arguments)}
            body["tool_calls"] = [{"id": call.id, "function": function}]
        return body


class OllamaReader:
    def __init__(self, transcript: Transcript) -> None:
        self._transcript = transcript
        self._calls: list[StreamedCall] = []

    def read(self, event: dict[str, Any]) -> None:
        transcript, message = self._transcript, event.get("message")
        if not isinstance(message, dict):
            transcript.stray, message = event, {}
        transcript.think(message.get("thinking"))
        transcript.say(message.get("content"))
        for call in message.get("tool_calls") or ():
            name, arguments = call["function"]["name"], compact(call["function"].get("arguments") or {})
            id, index = call.get("id") or "", call["function"].get("index")
            self._calls.append(StreamedCall(id, transcript.count(name), index, [transcript.count(arguments)]))
        if event.get("done"):
            transcript.reason = str(event.get("done_reason") or "stop")
            transcript.usage(*map(event.get, ("prompt_eval_count", "prompt_eval_cached_count", "eval_count")))

    def close(self) -> None:
        self._transcript.calls = distinct(self._calls)
