"""A call written as JSON round its arguments: `{"name": …, "arguments": …}`."""

import json
import re
from typing import Any

from ossbridge.agent.loose_json import json_object
from ossbridge.model.messages import RawCall

NAME_KEYS = ("name", "tool", "tool_name", "function", "recipient_name")
ARGUMENT_KEYS = ("arguments", "args", "parameters", "input")
IDLE_KEYS = ("id", "type", "index", "tool_call_id")

OPENING = re.compile(
    rf'\[?\s*+\{{\s*+"(?:{"|".join(NAME_KEYS)})"\s*+:\s*+"([^"]++)"\s*+,\s*+"(?:{"|".join(ARGUMENT_KEYS)})"'
)
"""The start of one, which shows the tool's name even if the rest is broken."""


def unwrap(value: dict[str, Any]) -> tuple[str, dict[str, Any] | None]:
    """The name and arguments, if `value` is an envelope."""
    if isinstance(value.get("function"), dict) and value.keys() <= {"function", *IDLE_KEYS}:
        value = value["function"]
    name = next((value[key] for key in NAME_KEYS if isinstance(value.get(key), str)), "")
    inner = next((value[key] for key in ARGUMENT_KEYS if key in value), None)
    inner = json_object(inner) if isinstance(inner, str) else inner
    if isinstance(inner, dict) and value.keys() <= {*NAME_KEYS, *ARGUMENT_KEYS, *IDLE_KEYS}:
        return name, inner
    return "", None


def calls_in(value: Any) -> list[RawCall]:
    """Empty unless `value` is an envelope with a name, or a list of nothing else."""
    if isinstance(value, dict) and value.keys() == {"tool_calls"}:
        value = value["tool_calls"]
    items = value if isinstance(value, list) else [value]
    found = [unwrap(item) if isinstance(item, dict) else ("", None) for item in items]
    return [RawCall(name, json.dumps(inner)) for name, inner in found] if all(name for name, _ in found) else []
