"""Calls, results and tools as plain text, for a chat template that would leave them out.

The form is that of Hermes, which SmolLM3 and Qwen were trained on. Its tags are written here as real control strings,
so everything between them is escaped first.
"""

from collections.abc import Sequence

from ossbridge.model.control import escape
from ossbridge.model.discovery import Card
from ossbridge.model.harmony.render import compact
from ossbridge.model.messages import Assistant, Message, ToolResult, ToolSpec
from ossbridge.model.wires import base

HOW_TO_CALL = """\
To use one of them, reply with its name and its arguments as JSON, in this form:
<tool_call>
{"name": "NAME", "arguments": {"KEY": "VALUE"}}
</tool_call>"""
CALL_END = "</tool_call>"
"""The server knows of no calls, so it would let the model go on and make up the result."""


def system(text: str, tools: Sequence[ToolSpec], card: Card) -> bytes:
    listed = "\n".join(compact(base.function(tool, card)) for tool in tools)
    return _message("system", escape(f"{text}\n\nYou have these tools:\n{listed}\n\n") + HOW_TO_CALL)


def message(one: Message) -> bytes | None:
    """None for what any template keeps. A result is the user's, since such a template may know no other role."""
    if isinstance(one, ToolResult):
        return _message("user", f"<tool_response>\n{escape(one.text)}\n</tool_response>")
    if isinstance(one, Assistant) and one.call:
        written = compact({"name": base.function_name(one.call.name), "arguments": dict(one.call.arguments)})
        return _message("assistant", f"{escape(one.text)}\n<tool_call>\n{escape(written)}\n</tool_call>".lstrip())
    return None


def _message(role: str, content: str) -> bytes:
    return compact({"role": role, "content": content}).encode()
