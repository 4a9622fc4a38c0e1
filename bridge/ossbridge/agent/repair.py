"""Turns what the model wrote into clean replies, where its intent is plain, and names the fault where it is not."""

import json
import re
import secrets
from collections.abc import Sequence
from typing import Any

from ossbridge.agent.arguments import KNOWN_ARGUMENTS, fit_arguments
from ossbridge.agent.leaks import recover
from ossbridge.agent.loose_json import json_object, json_value
from ossbridge.agent.shell_patch import patch_in_command
from ossbridge.agent.unusable import NO_CALL, Cut, Unusable
from ossbridge.agent.vocabulary import find_tool
from ossbridge.events import Reply, ToolCall
from ossbridge.model.control import unescape
from ossbridge.model.messages import Draft, RawCall, ToolSpec
from ossbridge.text import one_line

MAX_CALLS = 32
NAME_KEYS = ("name", "tool", "tool_name", "function", "recipient_name")
ARGUMENT_KEYS = ("arguments", "args", "parameters", "input")
"""The keys of an envelope round a call."""
RAW_BODIES = {"python": "code", "apply_patch": "patch"}
"""Tools that GPT-OSS calls without JSON, and the argument that the text is."""
TELLING_ARGUMENTS = {"path", "file_path", "cmd", "command", "patch", "query"}
"""A reply that is an object with one of these, and only keys of our tools, is a call that lost its name."""

_FIRST_KEY = re.compile(r'^\s*\{\s*"(\w+)"\s*:(?!.*\}\s*\S)', re.DOTALL)
_ENVELOPE_OPENING = re.compile(
    rf'\s*\{{\s*"(?:{"|".join(NAME_KEYS)})"\s*:\s*"([^"]+)"\s*,\s*"(?:{"|".join(ARGUMENT_KEYS)})"'
)
_PROSE_AFTER_JSON = re.compile(r"\}\s*[^\s\]}]")


def repair(
    draft: Draft, accepted: Sequence[ToolSpec], offered: Sequence[ToolSpec], *, expects_value: bool = False
) -> list[Reply]:
    """One final answer, or one reply for each call. Raises `Unusable`.

    With `expects_value` the caller asked for JSON, so a whole value is an answer unless it names a tool as a call.
    """
    if draft.finish == "length":
        raise Cut
    draft = recover(draft)
    text, reasoning = unescape(draft.text), unescape(draft.reasoning)
    written = [call for call in draft.calls if call.name or call.arguments.strip() not in ("", "{}")]
    if not written and _is_envelope(text, accepted):
        written, text = [RawCall("", draft.text)], ""
    if not written:
        if not (expects_value and json_value(text) is not None):
            _require_answer(text, reasoning)
        return [Reply(text, reasoning, raw=draft.raw)]
    if len(written) > MAX_CALLS:
        raise Unusable(
            f"made {len(written)} calls at once", "Too many calls at once. Make one at a time.", "too_many_calls"
        )
    calls = [_call(call, accepted, offered) for call in written]
    raw = draft.raw if len(calls) == 1 and _was_clean(written[0], calls[0]) else ""
    return [Reply(text.strip(), reasoning, calls[0], raw), *(Reply(call=call) for call in calls[1:])]


def _require_answer(text: str, reasoning: str) -> None:
    if not text.strip():
        what = f"was reasoning alone: {one_line(reasoning[-300:], 300)!r}" if reasoning.strip() else "was empty"
        raise Unusable(
            what,
            f"Your reply had neither a tool call nor an answer. {NO_CALL}",
            "reasoning_alone" if reasoning.strip() else "empty",
        )
    keys = set(json_object(text) or _FIRST_KEY.findall(text))
    if keys & TELLING_ARGUMENTS and keys <= KNOWN_ARGUMENTS and not text.lstrip().startswith("["):
        nudge = f"You named no tool. {NO_CALL} If that JSON is your answer, put a sentence before it."
        raise Unusable(f"was arguments without a tool: {one_line(text)}", nudge, "no_tool")


def _is_envelope(text: str, accepted: Sequence[ToolSpec]) -> bool:
    """Whether a reply is nothing but `{"name": ..., "arguments": ...}`, whole or cut off, for a tool of ours."""
    if not text.lstrip().startswith("{"):
        return False
    name = _unwrapped(json_object(text) or {})[0]
    if not name and (opening := _ENVELOPE_OPENING.match(text)) and not _PROSE_AFTER_JSON.search(text):
        name = opening[1]
    return find_tool(name, accepted) is not None


def _call(written: RawCall, accepted: Sequence[ToolSpec], offered: Sequence[ToolSpec]) -> ToolCall:
    name, arguments = written.name, json_object(written.arguments)
    if arguments is not None:
        inner_name, inner = _unwrapped(arguments)
        outer = find_tool(name, accepted)
        declared = outer.parameters.get("properties", {}) if outer else {}
        same_tool = not name or not inner_name or find_tool(inner_name, accepted) is outer
        if inner is not None and same_tool and not arguments.keys() & declared.keys():
            name, arguments = name or inner_name, inner
    if not name:
        raise Unusable(f"held a call that cannot be read: {one_line(written.arguments)}", NO_CALL, "broken_markup")
    tool = find_tool(name, accepted)
    if tool is None:
        names = ", ".join(tool.name for tool in offered)
        shown = repr(one_line(name, 60))
        raise Unusable(
            f"called the unknown tool {shown}", f"There is no tool {shown}. The tools are: {names}.", "unknown_tool"
        )
    if arguments is None:
        arguments = _bare_arguments(written.arguments, tool)
    arguments = fit_arguments(unescape(arguments), tool)
    if tool.name in ("exec", "run_command") and (patch := patch_in_command(arguments)):
        return ToolCall(_new_id(), "apply_patch", {"patch": patch})
    return ToolCall(_new_id(), tool.name, arguments)


def _new_id() -> str:
    """Ours, since servers leave ids out or repeat them. Some chat templates demand nine letters and digits."""
    return "c" + secrets.token_hex(4)


def _unwrapped(value: dict[str, Any]) -> tuple[str, dict[str, Any] | None]:
    """The name and arguments, if `value` is an envelope round a call."""
    name = next((value[key] for key in NAME_KEYS if isinstance(value.get(key), str)), "")
    inner = next((value[key] for key in ARGUMENT_KEYS if key in value), None)
    inner = json_object(inner) if isinstance(inner, str) else inner
    if isinstance(inner, dict) and value.keys() <= {*NAME_KEYS, *ARGUMENT_KEYS, "id", "type"}:
        return name, inner
    return "", None


def _bare_arguments(text: str, tool: ToolSpec) -> dict[str, Any]:
    """Arguments that are not an object. A bare shell command is not among them: it might be prose, or cut off."""
    value = json_value(text)
    required = tool.parameters.get("required", [])
    if not text.strip() and not required:
        return {}
    if tool.name in RAW_BODIES and text.strip() and not text.lstrip().startswith('{"'):
        return {RAW_BODIES[tool.name]: value if isinstance(value, str) else text}
    if isinstance(value, (str, list)) and len(required) == 1 and not str(value).lstrip().startswith("{"):
        return {required[0]: value}
    keys = ", ".join(tool.parameters.get("properties", {}))
    raise Unusable(
        f"gave {tool.name} arguments that are not JSON: {one_line(text)}",
        f"Your call to {tool.name} was not run: its arguments must be one whole JSON object, with the keys {keys}.",
        "broken_json",
    )


def _was_clean(written: RawCall, call: ToolCall) -> bool:
    """Whether the model may see its own text again. It would copy a broken call."""
    if not re.fullmatch(r"[\w.-]+", written.name):
        return False
    try:
        return call.name == "python" or isinstance(json.loads(written.arguments), dict)
    except (ValueError, RecursionError):
        return False
