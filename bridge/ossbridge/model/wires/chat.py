"""Chat Completions, which every server speaks, each with an accent."""

from collections.abc import Callable, Set
from typing import Any

from ossbridge.model.discovery import Card
from ossbridge.model.harmony.render import compact
from ossbridge.model.messages import Assistant, Message, Request, ToolResult, User
from ossbridge.model.transcript import Transcript
from ossbridge.model.wires import base, plain
from ossbridge.model.wires.calls import StreamedCall, distinct
from ossbridge.model.wires.constraint import constraint

REASONING_OUT = ("reasoning_content", "reasoning", "thinking")
REASONING_IN = ("reasoning_content", "reasoning")
"""llama-server reads only the first, and Ollama only the second."""
REASONING_PARTS = ("thinking", "reasoning", "reasoning_text", "reasoning_content")
PART_FIELDS = ("text", "refusal", "thinking", "reasoning", "summary")
ACKNOWLEDGEMENT = base.encoded({"role": "assistant", "content": "Noted."})
LIMIT_TOO_HIGH = r"max_(?:completion_)?tokens.{0,40}(?:too large|less than or equal to)"
"""Such a server has a lower limit of its own, which then binds."""

OPTIONAL = {
    **base.COMMON_OPTIONAL,
    **base.by_name(*REASONING_IN, "chat_template_kwargs", "stream_options", "parallel_tool_calls"),
    **dict.fromkeys(("grammar", "structured_outputs", "ebnf"), r"(?i)grammar|structured.output|\bebnf\b"),
    "stop": r"['\"`]stop['\"`]",
    "reasoning_effort": r"\breasoning_effort\b|does not support (?:thinking|reasoning)",
    "max_tokens": rf"\bmax_completion_tokens\b|{LIMIT_TOO_HIGH}",
    "max_completion_tokens": LIMIT_TOO_HIGH,
    "free_turns": r"roles must alternate|role 'user' after role 'tool'",
}


class ChatWire:
    path = "/v1/chat/completions"
    optional = OPTIONAL

    def __init__(self, card: Card) -> None:
        self._card = card
        self._memos: dict[tuple[str, ...], base.EncodingCache[bytes]] = {}
        self._tools: base.EncodingCache[bytes] = base.EncodingCache()

    def body(self, request: Request, without: Set[str]) -> bytes:
        fields = base.common_fields(self._card, request) | {"stream_options": {"include_usage": True}}
        fields["max_completion_tokens" if "max_tokens" in without else "max_tokens"] = request.max_tokens
        if request.effort != "off":
            # llama-server reads only the second, and Ollama only the first.
            fields |= {"reasoning_effort": request.effort, "chat_template_kwargs": {"reasoning_effort": request.effort}}
        if request.tools:
            fields["parallel_tool_calls"] = False
        if request.tools and self._card.template_drops_calls:
            fields["stop"] = [plain.CALL_END]
        if request.grammar and not self._card.gpt_oss:
            fields |= constraint(self._card, request.grammar)
        if request.schema:
            fields["response_format"] = {
                "type": "json_schema",
                "json_schema": {"name": "reply", "schema": request.schema},
            }
        keys = tuple(key for key in REASONING_IN if key not in without)
        memo = self._memos.setdefault(keys, base.EncodingCache())
        messages = memo.all(request.messages, lambda message: self._encoded(message, keys))
        if "free_turns" in without:
            # Gemma's and Mistral's templates let the user speak only after the assistant has.
            for index, message in enumerate(request.messages[1:], 1):
                if isinstance(message, User) and not isinstance(request.messages[index - 1], Assistant):
                    messages[index] = ACKNOWLEDGEMENT + b"," + messages[index]
        system = base.encoded({"role": "system", "content": request.system})
        if self._card.template_drops_tools and request.tools:
            system = plain.system(request.system, request.tools, self._card)
        tools = self._tools.all(request.tools, lambda tool: base.declaration(tool, self._card))
        return base.assemble(fields, without, tools=tools, messages=[system, *messages])

    def reader(self, transcript: Transcript) -> "ChatReader":
        return ChatReader(transcript)

    def _encoded(self, message: Message, reasoning_keys: tuple[str, ...]) -> bytes:
        as_text = self._card.template_drops_calls and plain.message(message)
        return as_text or base.encoded(self._message(message, reasoning_keys))

    def _message(self, message: Message, reasoning_keys: tuple[str, ...]) -> dict[str, Any]:
        if isinstance(message, User):
            return {"role": "user", "content": message.text}
        if isinstance(message, ToolResult):
            return {"role": "tool", "tool_call_id": message.call.id, "content": message.text}
        body: dict[str, Any] = {"role": "assistant", "content": base.content(message, self._card)}
        if message.reasoning:
            body |= dict.fromkeys(reasoning_keys, message.reasoning)
        if call := message.call:
            function = {"name": base.function_name(call.name), "arguments": compact(dict(call.arguments))}
            body["tool_calls"] = [{"id": call.id, "type": "function", "function": function}]
        return body


class ChatReader:
    def __init__(self, transcript: Transcript) -> None:
        self._transcript = transcript
        self._calls: list[StreamedCall] = []
        self._at_index: dict[int | None, StreamedCall] = {}

    def read(self, event: dict[str, Any]) -> None:
        transcript = self._transcript
        choice = read_envelope(event, transcript)
        delta = choice.get("delta") or choice.get("message") or {}
        # A whole message after deltas says it all once more.
        is_new = delta is not choice.get("message")
        if is_new or not transcript.reasoning:
            transcript.think(next(filter(None, map(delta.get, REASONING_OUT)), None))
        if is_new or not transcript.text:
            self._read_content(delta.get("content") or delta.get("refusal"), transcript.say)
        for part in delta.get("tool_calls") or ():
            self._read_call(part)
        if choice.get("stop_reason") == base.CALL_TOKEN:
            transcript.ended_in_call = True

    def close(self) -> None:
        self._transcript.calls = distinct(self._calls)

    def _read_content(self, content: Any, write: Callable[[str | None], None]) -> None:
        """Text, or a list of parts. Mistral and Databricks put the reasoning there, in nested parts."""
        if isinstance(content, list):
            for part in content:
                self._read_content(part, write)
        elif isinstance(content, dict):
            inner = next(filter(None, map(content.get, PART_FIELDS)), None)
            self._read_content(inner, self._transcript.think if content.get("type") in REASONING_PARTS else write)
        else:
            write(content)

    def _read_call(self, part: dict[str, Any]) -> None:
        function, index, id = part.get("function") or {}, part.get("index"), part.get("id") or ""
        name, arguments = self._transcript.count(function.get("name") or ""), function.get("arguments") or ""
        arguments = self._transcript.count(arguments if isinstance(arguments, str) else compact(arguments))
        if not (name or arguments):
            return
        call = self._at_index.get(index)
        if call is None or call.is_followed_by(id, name, arguments):
            # An id without a name announces no call: some servers make up a new one for each delta.
            call = StreamedCall(id if name else "", name or (call.name if call else ""), index)
            self._calls.append(call)
        self._at_index[index] = self._at_index[None] = call
        call.name, call.id = call.name or name, call.id or (id if not call.name else "")
        call.add(arguments)


def read_envelope(event: dict[str, Any], transcript: Transcript) -> dict[str, Any]:
    """Takes what chat and raw completions have in common, and returns the choice."""
    if usage := event.get("usage"):
        cached = (usage.get("prompt_tokens_details") or {}).get("cached_tokens")
        cached = cached or (event.get("timings") or {}).get("cache_n")
        transcript.usage(usage.get("prompt_tokens"), cached, usage.get("completion_tokens"), usage.get("cost"))
    elif "choices" not in event:
        transcript.stray = event
    if progress := event.get("prompt_progress"):
        transcript.prompt_progress(progress)
    choice: dict[str, Any] = (event.get("choices") or [{}])[0]
    transcript.reason = str(choice.get("finish_reason") or transcript.reason)
    return choice
