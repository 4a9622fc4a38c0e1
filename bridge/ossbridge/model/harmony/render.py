"""Writes a conversation as Harmony text."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from ossbridge.events import ToolCall
from ossbridge.model.control import escape
from ossbridge.model.harmony.parse import Header
from ossbridge.model.messages import Assistant, ToolSpec
from ossbridge.settings import Effort
from ossbridge.text import scrub

# The system message is worded as in training. It names no date, which would void the server's cache each midnight.
IDENTITY = "You are ChatGPT, a large language model trained by OpenAI.\nKnowledge cutoff: 2024-06"
CHANNELS = "# Valid channels: analysis, commentary, final. Channel must be included for every message."
FUNCTIONS_CHANNEL = "\nCalls to these tools must go to the commentary channel: 'functions'."
ASSISTANT = "<|start|>assistant"
END = "<|end|>"

SCALARS = {"string": "string", "integer": "number", "number": "number", "boolean": "boolean", "null": "null"}
MAX_SCHEMA_DEPTH = 8


def head(system: str, tools: Sequence[ToolSpec], effort: Effort) -> str:
    """The tools that GPT-OSS was trained on stand in the system message, and all others in the developer's."""
    trained = [tool for tool in tools if tool.recipient]
    functions = [tool for tool in tools if not tool.recipient]
    # The model never saw a prompt without this line, and its reasoning cannot be turned off.
    reasoning = f"Reasoning: {'low' if effort == 'off' else effort}"
    channels = CHANNELS + (FUNCTIONS_CHANNEL if functions else "")
    text = _message("system", _paragraphs(IDENTITY, reasoning, _tools(trained), channels))
    developer = _paragraphs(system and f"# Instructions\n\n{system}", _tools(functions))
    return text + (_message("developer", developer) if developer else "")


def user(text: str) -> str:
    return _message("user", text)


def assistant(message: Assistant, tools: Sequence[ToolSpec]) -> tuple[str, str]:
    """The message, and the opening of the result that answers its call."""
    if message.raw:
        # As generated, to the token, so that the server finds it in its cache.
        header = Header.read(message.raw.rpartition(ASSISTANT)[2].partition("<|message|>")[0])
        return ASSISTANT + message.raw, _result_opening(header.recipient, header.channel)
    text = _message("assistant<|channel|>analysis", message.reasoning) if message.reasoning else ""
    if not (call := message.call):
        return text + _message("assistant<|channel|>final", message.text), ""
    if message.text:
        text += _message("assistant<|channel|>commentary", message.text)
    recipient = next((_recipient(tool) for tool in tools if tool.name == call.name), f"functions.{call.name}")
    recipient = "python" if _is_script(call) else recipient
    channel, form = ("commentary", "<|constrain|>json") if recipient.startswith("functions.") else ("analysis", "code")
    body = call.arguments["code"] if _is_script(call) else compact(dict(call.arguments))
    text += _message(f"assistant to={escape(recipient)}<|channel|>{channel} {form}", body, "<|call|>")
    return text, _result_opening(recipient, channel)


def result(text: str) -> str:
    """What follows the opening that `assistant` gave. It is not quoted: the model reads code as it is in the file."""
    return escape(text) + END


def compact(value: object) -> str:
    """JSON as every wire sends it."""
    return scrub(json.dumps(value, ensure_ascii=False, separators=(",", ":")))


def _is_script(call: ToolCall) -> bool:
    return call.name == "python" and isinstance(call.arguments.get("code"), str)


def _result_opening(recipient: str, channel: str) -> str:
    return f"<|start|>{escape(recipient)} to=assistant<|channel|>{channel}<|message|>"


def _message(header: str, body: str, end: str = END) -> str:
    return f"<|start|>{header}<|message|>{escape(body)}{end}"


def _paragraphs(*parts: str) -> str:
    return "\n\n".join(part for part in parts if part)


def _recipient(tool: ToolSpec) -> str:
    return tool.recipient or f"functions.{tool.name}"


def _tools(tools: Sequence[ToolSpec]) -> str:
    namespaces: dict[str, list[str]] = {}
    sections = {}
    for tool in tools:
        namespace, _, name = _recipient(tool).partition(".")
        if name:
            namespaces.setdefault(namespace, []).append(_signature(name, tool))
        else:
            # A tool that is a namespace of its own, as `python` is, takes plain text and is declared in prose.
            sections[namespace] = tool.description
    for namespace, signatures in namespaces.items():
        sections[namespace] = _paragraphs(f"namespace {namespace} {{", *signatures, f"}} // namespace {namespace}")
    return _paragraphs("# Tools", *(f"## {name}\n\n{sections[name]}" for name in sorted(sections))) if tools else ""


def _signature(name: str, tool: ToolSpec) -> str:
    return f"{_comment(tool.description, '')}type {name} = (_: {_object(tool.parameters, 0)}) => any;"


def _comment(text: object, indent: str) -> str:
    return "".join(f"{indent}// {line}\n" for line in text.splitlines()) if isinstance(text, str) else ""


def _object(schema: Mapping[str, Any], depth: int) -> str:
    """Schemas may come from an attached MCP server, so no shape is taken for granted."""
    properties, required, indent = schema.get("properties"), schema.get("required"), "    " * depth
    lines = []
    for name, field in properties.items() if isinstance(properties, Mapping) else ():
        field = field if isinstance(field, Mapping) else {}
        optional = "" if isinstance(required, (list, tuple)) and name in required else "?"
        default = field.get("default")
        shown = default if isinstance(default, str) and "enum" in field else compact(default)
        note = f" // default: {shown}" if "default" in field else ""
        lines.append(
            f"{_comment(field.get('description'), indent)}{indent}{name}{optional}: {_type(field, depth)},{note}\n"
        )
    return f"{{\n{''.join(lines)}{indent}}}"


def _type(schema: object, depth: int) -> str:
    if not isinstance(schema, Mapping) or depth > MAX_SCHEMA_DEPTH:
        return "any"
    kind, choices = schema.get("type"), schema.get("enum")
    if kind == "string" and isinstance(choices, (list, tuple)) and choices:
        return " | ".join(map(compact, choices))
    if kind == "object":
        return _object(schema, depth + 1)
    if kind == "array":
        items = schema.get("items")
        nested = isinstance(items, Mapping) and items.get("type") == "array"
        item = _type(items, depth + nested)
        return "Array<any>" if items is None else f"({item})[]" if " | " in item and "{" not in item else f"{item}[]"
    return " | ".join(SCALARS.get(str(one), "any") for one in (kind if isinstance(kind, list) and kind else [kind]))
