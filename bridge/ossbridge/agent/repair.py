"""Turns what the model wrote into clean replies, where its intent is plain, and names the fault where it is not."""

import re
import secrets
from collections.abc import Sequence
from typing import Any, Literal

from ossbridge.agent.arguments import KNOWN_ARGUMENTS, fit_arguments
from ossbridge.agent.envelope import unwrap
from ossbridge.agent.leaks import sort_out
from ossbridge.agent.loose_json import json_object, json_value
from ossbridge.agent.shell_patch import patch_in_command
from ossbridge.agent.unusable import NO_CALL, Cut, Fault, Unusable
from ossbridge.agent.vocabulary import find_tool
from ossbridge.events import Reply, ToolCall
from ossbridge.model.control import unescape
from ossbridge.model.messages import Draft, RawCall, ToolSpec
from ossbridge.text import json_or_text, one_line
from ossbridge.tools.attached.on_demand import CALL

MAX_CALLS = 32
RAW_BODIES = {"python": "code", "apply_patch": "patch"}
"""Tools that GPT-OSS calls without JSON, and the argument that the text is."""
TELLING_ARGUMENTS = {"path", "file_path", "cmd", "command", "patch", "query"}
"""A reply that is an object with one of these, and only keys of our tools, is a call that lost its name."""

_FIRST_KEY = re.compile(r'^\s*\{\s*"(\w+)"\s*:(?!.*\}\s*\S)', re.DOTALL)
_TOOL_LIKE = re.compile(r"[a-z][\w.-]*")

Slip = Literal[
    "reasoning_in_text",
    "lone_reasoning_end",
    "call_in_text",
    "phantom_call",
    "tool_name",
    "loose_json",
    "wrapped_arguments",
    "bare_arguments",
    "argument_name",
    "argument_type",
    "patch_as_command",
]
"""What can be mended. The log keeps these names, so that they can be counted."""


def repair(
    draft: Draft, accepted: Sequence[ToolSpec], offered: Sequence[ToolSpec], *, expects_value: bool = False
) -> list[Reply]:
    """One final answer, or one reply for each call. Raises `Unusable`.

    With `expects_value` the caller asked for JSON, so a whole value is an answer unless it names a tool as a call.
    """
    if draft.finish == "length":
        raise Cut

    def is_call(name: str, alone: bool) -> bool:
        return bool(find_tool(name, accepted) or (alone and not expects_value and _TOOL_LIKE.fullmatch(name)))

    found = sort_out(draft.text, is_call)
    text, reasoning = unescape(found.text), unescape(draft.reasoning + found.reasoning)
    sent = [call for call in draft.calls if call.name or call.arguments.strip() not in ("", "{}")]
    # Markup beside a real call is dropped: it may be that call again.
    written = sent or found.calls
    seen: dict[Slip, object] = {
        "reasoning_in_text": not found.lone_end and (found.reasoning or (found.text != draft.text and not found.calls)),
        "lone_reasoning_end": found.lone_end,
        "call_in_text": found.calls,
        "phantom_call": len(sent) < len(draft.calls),
    }
    slips = [slip for slip, happened in seen.items() if happened]
    raw = draft.raw if found.text == draft.text else ""
    if found.fault and not sent:
        raise _unclear(found.fault, draft.text)
    if not written:
        if not (expects_value and json_value(text) is not None):
            _require_answer(text, reasoning)
        return [Reply(text, reasoning, raw=raw, slips=tuple(slips))]
    if len(written) > MAX_CALLS:
        nudge = "Too many calls at once. Make one at a time."
        raise Unusable(f"made {len(written)} calls at once", nudge, "too_many_calls")
    (first, mended), *others = (_call(call, accepted, offered, parsed=bool(sent)) for call in written)
    raw = raw if not others and _was_clean(written[0], first) else ""
    return [
        Reply(text.strip(), reasoning, first, raw, (*slips, *mended)),
        *(Reply(call=call, slips=tuple(mended)) for call, mended in others),
    ]


def _unclear(kind: Fault, text: str) -> Unusable:
    what = "a call that cannot be read" if kind == "broken_markup" else "a call in the middle of its text"
    nudge = f"Nothing was run: your reply held {what}. {NO_CALL} To quote a call, put it in a code block."
    return Unusable(f"held {what}: {one_line(text)}", nudge, kind)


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


def _call(
    written: RawCall, accepted: Sequence[ToolSpec], offered: Sequence[ToolSpec], *, parsed: bool
) -> tuple[ToolCall, list[Slip]]:
    """The call, and what was mended in it. One that the server has not `parsed` is markup, which may lack types."""
    name, arguments = written.name, json_object(written.arguments)
    slips: list[Slip] = [] if arguments is None or _is_object(written.arguments) else ["loose_json"]
    if arguments is not None:
        inner_name, inner = unwrap(arguments)
        outer = find_tool(name, accepted)
        declared = outer.parameters.get("properties", {}) if outer else {}
        same_tool = not name or not inner_name or find_tool(inner_name, accepted) is outer
        if inner is not None and same_tool and not arguments.keys() & declared.keys():
            name, arguments = name or inner_name, inner
            slips.append("wrapped_arguments")
    if not name:
        raise Unusable(f"held a call that cannot be read: {one_line(written.arguments)}", NO_CALL, "broken_markup")
    tool = find_tool(name, accepted)
    if tool is None and arguments is not None and "mcp_" in name and (tool := find_tool(CALL, accepted)):
        # A model that has looked a tool up may well call it as if it were declared.
        arguments = {"name": name.removeprefix("functions."), "arguments": arguments}
    if tool is None:
        names = ", ".join(tool.name for tool in offered)
        shown = repr(one_line(name, 60))
        raise Unusable(
            f"called the unknown tool {shown}", f"There is no tool {shown}. The tools are: {names}.", "unknown_tool"
        )
    if name.removeprefix("functions.") not in (tool.name, tool.recipient):
        slips.append("tool_name")
    if arguments is None:
        arguments = _bare_arguments(written.arguments, tool)
        # GPT-OSS was trained to send `python` bare code.
        slips += ["bare_arguments"] if arguments and tool.name != "python" else []
    arguments = unescape(arguments)
    fitted = fit_arguments(arguments, tool)
    if fitted.keys() - arguments.keys():
        slips.append("argument_name")
    if parsed and any(fitted[key] != arguments[key] for key in fitted.keys() & arguments.keys()):
        slips.append("argument_type")
    if tool.name in ("exec", "run_command") and (patch := patch_in_command(fitted)):
        return ToolCall(_new_id(), "apply_patch", {"patch": patch}), [*slips, "patch_as_command"]
    return ToolCall(_new_id(), tool.name, fitted), slips


def _new_id() -> str:
    """Ours, since servers leave ids out or repeat them. Some chat templates demand nine letters and digits."""
    return "c" + secrets.token_hex(4)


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
    return bool(re.fullmatch(r"[\w.-]+", written.name)) and (call.name == "python" or _is_object(written.arguments))


def _is_object(text: str) -> bool:
    return isinstance(json_or_text(text), dict)
