"""Finds out whether a model's own past calls reach it, by the server's counts and not by what the model says."""

from ossbridge.events import ToolCall
from ossbridge.model.messages import Assistant, Request, Sink, ToolResult, ToolSpec, User
from ossbridge.model.model import Model

TOOL = ToolSpec("note", "Keep a note.", {"type": "object", "properties": {"text": {"type": "string"}}})
WORDS = 60
LEAST_REPLY_TOKENS = 16
"""The Responses API takes no lower limit."""


async def sees_its_calls(model: Model, sink: Sink) -> bool | None:
    """Two second rounds that differ only in the length of the call. None if the server counts no tokens."""
    counts = []
    for text in "word", "word " * WORDS:
        call = ToolCall("c00000001", TOOL.name, {"text": text})
        messages = (User("Keep a note, then say OK."), Assistant(call=call), ToolResult(call, "Kept."))
        draft = await model.complete(Request("Be brief.", messages, [TOOL], max_tokens=LEAST_REPLY_TOKENS), sink)
        counts.append(draft.tokens.input)
    return counts[1] - counts[0] > WORDS / 2 if all(counts) else None
