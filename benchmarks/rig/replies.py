"""What the scripted model says, as Chat Completions and as Responses."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

MODEL = "gpt-oss-20b"
REASONING = "I need to take the next step."
OUTPUT_TOKENS = 30

Json = dict[str, Any]


@dataclass(frozen=True)
class Call:
    name: str
    arguments: Json


@dataclass(frozen=True)
class Reply:
    """Each begins with reasoning."""

    text: str = ""
    call: Call | None = None
    cut: bool = False
    """The connection breaks in the middle of the call's arguments."""


@dataclass(frozen=True)
class Failure:
    status: int
    error: Json


def whole_chat(reply: Reply, number: int, tokens: int) -> Json:
    choice = {"index": 0, "message": {"role": "assistant", "content": reply.text}, "finish_reason": "stop"}
    return _envelope(number, "chat.completion") | {"choices": [choice], "usage": _chat_usage(tokens)}


def chat_stream(reply: Reply, number: int, tokens: int) -> Iterator[str]:
    def chunk(**fields: Any) -> str:
        return f"data: {json.dumps(_envelope(number, 'chat.completion.chunk') | fields)}\n\n"

    def delta(finish: str | None = None, **fields: Any) -> str:
        return chunk(choices=[{"index": 0, "delta": fields, "finish_reason": finish}])

    yield delta(role="assistant", content=None)
    yield delta(reasoning_content=REASONING)
    if reply.text:
        yield delta(content=reply.text)
    if reply.call:
        arguments = json.dumps(reply.call.arguments)
        opening = {"name": reply.call.name, "arguments": arguments[:16]}
        yield delta(tool_calls=[{"index": 0, "id": f"call_{number}", "type": "function", "function": opening}])
        if reply.cut:
            return
        yield delta(tool_calls=[{"index": 0, "function": {"arguments": arguments[16:]}}])
    yield delta("tool_calls" if reply.call else "stop")
    yield chunk(choices=[], usage=_chat_usage(tokens))
    yield "data: [DONE]\n\n"


def responses_stream(reply: Reply, number: int, tokens: int) -> Iterator[str]:
    def event(kind: str, **fields: Any) -> str:
        return f"event: response.{kind}\ndata: {json.dumps({'type': f'response.{kind}', **fields})}\n\n"

    response = {"id": f"resp_{number}", "object": "response", "model": MODEL, "status": "in_progress", "output": []}
    yield event("created", response=response)
    items = list(_items(reply, number))
    for index, (item, kind, text) in enumerate(items):
        blank: Json = {"arguments": ""} if "arguments" in item else {"content": []}
        cut = reply.cut and "arguments" in item
        yield event("output_item.added", output_index=index, item=item | blank)
        place = {"output_index": index, "content_index": 0, "item_id": item["id"]}
        yield event(f"{kind}.delta", delta=text[:16] if cut else text, **place)
        if cut:
            return
        yield event("output_item.done", output_index=index, item=item)
    usage = {"input_tokens": tokens, "output_tokens": OUTPUT_TOKENS, "total_tokens": tokens + OUTPUT_TOKENS}
    output = [item for item, _, _ in items]
    yield event("completed", response=response | {"status": "completed", "output": output, "usage": usage})


def _items(reply: Reply, number: int) -> Iterator[tuple[Json, str, str]]:
    """Each finished item, the name of its delta event, and the delta."""
    item: Json = {"type": "reasoning", "id": f"rs_{number}", "summary": [], "encrypted_content": ""}
    yield item | {"content": [{"type": "reasoning_text", "text": REASONING}]}, "reasoning_text", REASONING
    if reply.text:
        item = {"type": "message", "id": f"msg_{number}", "role": "assistant", "status": "completed"}
        part = {"type": "output_text", "text": reply.text, "annotations": []}
        yield item | {"content": [part]}, "output_text", reply.text
    if reply.call:
        item = {"type": "function_call", "id": f"fc_{number}", "call_id": f"call_{number}", "status": "completed"}
        arguments = json.dumps(reply.call.arguments)
        yield item | {"name": reply.call.name, "arguments": arguments}, "function_call_arguments", arguments


def _envelope(number: int, kind: str) -> Json:
    return {"id": f"chatcmpl-{number}", "object": kind, "created": 0, "model": MODEL}


def _chat_usage(tokens: int) -> Json:
    return {"prompt_tokens": tokens, "completion_tokens": OUTPUT_TOKENS, "total_tokens": tokens + OUTPUT_TOKENS}
