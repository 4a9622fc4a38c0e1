"""Takes what a server plainly meant. The SDK would refuse a whole answer for one odd part."""

import json
from collections.abc import Awaitable, Callable
from typing import Any

from ossbridge.text import json_or_text
from ossbridge.tools.attached.schemas import field_of


async def mend(message: Any, call_next: Callable[[Any], Awaitable[dict[str, Any]]]) -> dict[str, Any]:
    """The client's middleware, which sees a result before it is validated."""
    result = await call_next(message)
    if message.method == "tools/list" and isinstance(listed := result.get("tools"), list):
        return result | {
            "tools": [_tool(one) for one in listed if isinstance(one, dict) and field_of(one, "name", str)]
        }
    if message.method == "tools/call":
        return _with_data_as_text(result)
    return result


def _tool(tool: dict[str, Any]) -> dict[str, Any]:
    """Only the fields that we read, each in the type that the protocol asks for."""
    schema = field_of(tool, "inputSchema", dict)
    properties = field_of(schema, "properties", dict)
    schema = {key: value for key, value in schema.items() if key != "$schema"} | {
        "type": "object",
        "properties": {name: field_of(properties, name, dict) for name in properties},
        "required": [name for name in field_of(schema, "required", list) if isinstance(name, str)],
    }
    return {
        **{key: field_of(tool, key, str) for key in ("name", "title", "description")},
        "inputSchema": schema,
        "annotations": {"readOnlyHint": field_of(tool, "annotations", dict).get("readOnlyHint") is True},
    }


def _with_data_as_text(result: dict[str, Any]) -> dict[str, Any]:
    """The model reads only text, so `structuredContent` joins it, unless the text is that value already."""
    if (data := result.get("structuredContent")) is None:
        return result
    content = field_of(result, "content", list)
    texts = [block["text"] for block in content if isinstance(block, dict) and field_of(block, "text", str)]
    said = [*texts, *map(json_or_text, texts), texts, list(map(json_or_text, texts))]
    # Python's SDK wraps a value that is not an object, and gives each item of a list its own text.
    wrapped = data["result"] if isinstance(data, dict) and data.keys() == {"result"} else data
    if not texts or (data not in said and wrapped not in said):
        content = [*content, {"type": "text", "text": json.dumps(data, ensure_ascii=False)}]
    return {key: value for key, value in result.items() if key != "structuredContent"} | {"content": content}
