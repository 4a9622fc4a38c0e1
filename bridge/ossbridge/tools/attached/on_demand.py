"""Two tools that stand in for attached ones whose declarations would crowd the window.

They never change, so looking a tool up costs the model server none of its cache.
"""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from ossbridge.errors import ToolError
from ossbridge.model.messages import ToolSpec
from ossbridge.text import clip, one_line
from ossbridge.tools.base import Action, Context, Grant, Outcome, Tool

FIND, CALL = "mcp_find", "mcp_call"
WINDOW_SHARE = 0.25
CHARACTERS_PER_TOKEN = 4
MOST_FOUND = 5


def declared_tokens(tools: Sequence[Tool]) -> int:
    return sum(len(_declaration(tool.spec)) for tool in tools) // CHARACTERS_PER_TOKEN


def crowds(tools: Sequence[Tool], window: int) -> bool:
    return len(tools) > 2 and declared_tokens(tools) > window * WINDOW_SHARE


def on_demand(tools: Sequence[Tool], window: int) -> list[Tool]:
    """A call is the real tool's action, so it asks, and is trusted, as that would be."""
    by_name = {tool.spec.name: tool for tool in tools}

    async def find(arguments: Mapping[str, Any], context: Context) -> Action:
        query = str(arguments.get("query", ""))

        async def run(grant: Grant) -> Outcome:
            found = [by_name[query].spec] if query in by_name else _matches(query, tools)
            text = "\n".join(map(_declaration, found)) or f"No tool matches. They are: {', '.join(by_name)}"
            return Outcome(clip(text, context.output_limit, "give one tool's name"), uneventful=not found)

        return Action("search", one_line(f"Find an attached tool: {query}", 200), "read", run)

    async def call(arguments: Mapping[str, Any], context: Context) -> Action:
        name, inner = str(arguments.get("name")), arguments.get("arguments", {})
        if name not in by_name:
            raise ToolError(f"There is no attached tool {one_line(name, 80)!r}. Look for it with {FIND}.")
        if not isinstance(inner, dict) or arguments.keys() - {"name", "arguments"}:
            raise ToolError("Put the tool's arguments into `arguments`, as one JSON object.")
        return await by_name[name].prepare(inner, context)

    # Where not even the names fit in a twentieth of the window, the model has to search for the rest.
    names = one_line(", ".join(by_name), window * CHARACTERS_PER_TOKEN // 20)
    finding = f"Shows the arguments of attached tools, found by name or by keywords. There are {len(tools)}: {names}"
    calling = f"Calls an attached tool. First learn its arguments from {FIND}."
    return [
        Tool(ToolSpec(FIND, finding, _required(query="string")), "attached", find),
        Tool(ToolSpec(CALL, calling, _required(name="string", arguments="object")), "attached", call),
    ]


def _required(**types: str) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": {name: {"type": kind} for name, kind in types.items()},
        "required": [*types],
    }


def _matches(query: str, tools: Sequence[Tool]) -> list[ToolSpec]:
    words = set(re.findall(r"[^\W_]+", query.lower()))

    def score(spec: ToolSpec) -> int:
        return sum(2 * (word in spec.name.lower()) + (word in spec.description.lower()) for word in words)

    return sorted((tool.spec for tool in tools if score(tool.spec)), key=score, reverse=True)[:MOST_FOUND]


def _declaration(spec: ToolSpec) -> str:
    return f"{spec.name}: {spec.description}\n{json.dumps(spec.parameters, ensure_ascii=False)}"
