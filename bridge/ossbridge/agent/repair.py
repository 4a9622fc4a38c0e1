"""Turns what the model wrote into clean replies, where its intent is plain, and names the fault where it is not."""

import json
import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ossbridge.agent.leaks import recover
from ossbridge.agent.vocabulary import SAME_ARGUMENT, find_tool, fit_arguments, script_of
from ossbridge.events import Reply, ToolCall
from ossbridge.model.control import unescape
from ossbridge.model.messages import Draft, RawCall, ToolSpec
from ossbridge.text import one_line

MAX_CALLS = 32
MAX_NESTING = 64
NAME_KEYS = ("name", "tool", "tool_name", "function", "recipient_name")
ARGUMENT_KEYS = ("arguments", "args", "parameters", "input")
RAW_BODIES = {"python": "code", "apply_patch": "patch"}
"""Tools that GPT-OSS calls without JSON, and the argument that the text is."""

_KNOWN_ARGUMENTS = {name for group in SAME_ARGUMENT for name in group}
_TELLING_ARGUMENTS = {"path", "file_path", "cmd", "command", "patch", "query"}
_STRAY_END = re.compile(r"[\s\]})\"'`;,]*(<\|\w+\|>\s*)*")
_FENCE = re.compile(r"```\w*\n(.*)\n```", re.DOTALL)
_SHELL_PATCH = re.compile(
    r"""\s*(?:cd\ +(?P<folder>'[^']*'|"[^"]*"|[^\s;&]+)\ *&&\s*)?apply_?patch\s*
        (?:<<-?\ *['"]?(?P<word>\w+)['"]?\ *\n|(?P<quote>['"]))?
        \s*(?P<patch>\*\*\*\ Begin\ Patch.*\*\*\*\ End\ Patch[\ *]*)\s*(?:(?P=word)|(?P=quote))?\s*""",
    re.DOTALL | re.VERBOSE,
)
_PATCH_PATH = re.compile(r"^(\*\*\* (?:(?:Add|Update|Delete) File|Move to): *)(?=[^/ ])", re.MULTILINE)


@dataclass(frozen=True)
class Fault:
    """A reply that cannot be used. Nothing of it is run or stored."""

    what: str
    """For a person: completes "The model's reply ..."."""
    nudge: str
    """For the model."""
    cut: bool = False
    """It ran out of tokens, which asking again in the same way would only repeat."""


CUT = Fault(
    "was cut off at the token limit",
    "Your reply was too long and was discarded. Think less, and take one small step: split a large edit into several.",
    cut=True,
)
NO_CALL = "To use a tool, make a real tool call with JSON arguments. If you are done, give your final answer."


class _Unusable(Exception):
    def __init__(self, what: str, nudge: str) -> None:
        self.fault = Fault(what, nudge)


def repair(draft: Draft, accepted: Sequence[ToolSpec], offered: Sequence[ToolSpec]) -> list[Reply] | Fault:
    """One final answer, or one reply for each call."""
    if draft.finish == "length":
        return CUT
    draft = recover(draft)
    text, reasoning = unescape(draft.text), unescape(draft.reasoning)
    try:
        written = [call for call in draft.calls if call.name or call.arguments.strip() not in ("", "{}")]
        if not written and (wrapped := _call_in_json(text, accepted)):
            written, text = [wrapped], ""
        if not written:
            _require_answer(text, reasoning)
            return [Reply(text, reasoning, raw=draft.raw)]
        if len(written) > MAX_CALLS:
            raise _Unusable(f"made {len(written)} calls at once", "Too many calls at once. Make one at a time.")
        calls = [_call(call, accepted, offered) for call in written]
    except _Unusable as error:
        return error.fault
    raw = draft.raw if len(calls) == 1 and _was_clean(written[0], calls[0]) else ""
    return [Reply(text.strip(), reasoning, calls[0], raw), *(Reply(call=call) for call in calls[1:])]


def _require_answer(text: str, reasoning: str) -> None:
    if not text.strip():
        what = f"was reasoning alone: {one_line(reasoning[-300:], 300)!r}" if reasoning.strip() else "was empty"
        raise _Unusable(what, f"Your reply had neither a tool call nor an answer. {NO_CALL}")
    keys = set(_json_object(text) or re.findall(r'^\s*\{\s*"(\w+)"\s*:(?!.*\}\s*\S)', text, re.DOTALL))
    if keys & _TELLING_ARGUMENTS and keys <= _KNOWN_ARGUMENTS:
        raise _Unusable(f"was arguments without a tool: {one_line(text)}", f"You named no tool. {NO_CALL}")


def _call_in_json(text: str, accepted: Sequence[ToolSpec]) -> RawCall | None:
    """A reply that is nothing but `{"name": ..., "arguments": ...}`, for a tool of ours."""
    if not text.lstrip().startswith("{"):
        return None
    name = _unwrapped(_json_object(text) or {})[0]
    cut_off = re.match(
        rf'\s*\{{\s*"(?:{"|".join(NAME_KEYS)})"\s*:\s*"([^"]+)"\s*,\s*"(?:{"|".join(ARGUMENT_KEYS)})"', text
    )
    if not name and cut_off and not re.search(r"\}\s*[^\s\]}]", text):
        name = cut_off[1]
    return RawCall("", text) if name and find_tool(name, accepted) else None


def _call(written: RawCall, accepted: Sequence[ToolSpec], offered: Sequence[ToolSpec]) -> ToolCall:
    name, arguments = written.name, _json_object(written.arguments)
    if arguments is not None:
        inner_name, inner = _unwrapped(arguments)
        outer = find_tool(name, accepted)
        declared = outer.parameters.get("properties", {}) if outer else {}
        same_tool = not name or not inner_name or find_tool(inner_name, accepted) is outer
        if inner is not None and same_tool and not arguments.keys() & declared.keys():
            name, arguments = name or inner_name, inner
    if not name:
        raise _Unusable(f"held a call that cannot be read: {one_line(written.arguments)}", NO_CALL)
    tool = find_tool(name, accepted)
    if tool is None:
        names = ", ".join(tool.name for tool in offered)
        shown = repr(one_line(name, 60))
        raise _Unusable(f"called the unknown tool {shown}", f"There is no tool {shown}. The tools are: {names}.")
    if arguments is None:
        arguments = _bare_arguments(written.arguments, tool)
    arguments = fit_arguments(unescape(arguments), tool)
    if tool.name in ("exec", "run_command") and (patch := _patch_in_command(arguments)):
        return ToolCall(_new_id(), "apply_patch", {"patch": patch})
    return ToolCall(_new_id(), tool.name, arguments)


def _new_id() -> str:
    """Ours, since servers leave ids out or repeat them. Some chat templates demand nine letters and digits."""
    return "c" + secrets.token_hex(4)


def _json_object(text: str) -> dict[str, Any] | None:
    """The whole JSON object that `text` is, through a fence, a second encoding or a stray closing bracket."""
    value = _json_value(text)
    if isinstance(value, str):
        value = _json_value(value)
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    return value if isinstance(value, dict) else None


def _json_value(text: str) -> Any:
    text = text.strip()
    if fenced := _FENCE.fullmatch(text):
        text = fenced[1]
    decoder = json.JSONDecoder(strict=False, parse_constant=str)
    # After a string, GPT-OSS may close the array that it was trained to write there: `"]}`.
    for candidate in (text, re.sub(r'"\s*\]\s*(?=\}$|,\s*"\w+"\s*:\s*[\w"./]+\s*\}$)', '"', text)):
        try:
            value, end = decoder.raw_decode(candidate)
            json.dumps(value, allow_nan=False)
        except (ValueError, RecursionError):
            continue
        if _STRAY_END.fullmatch(candidate, end) and _depth(value) <= MAX_NESTING:
            return value
    return None


def _depth(value: Any) -> int:
    depth, level = 0, [value]
    while level := [item for item in level if isinstance(item, (dict, list))]:
        depth += 1
        level = [child for item in level for child in (item.values() if isinstance(item, dict) else item)]
    return depth


def _unwrapped(value: dict[str, Any]) -> tuple[str, dict[str, Any] | None]:
    """The name and arguments, if `value` is an envelope round a call."""
    name = next((value[key] for key in NAME_KEYS if isinstance(value.get(key), str)), "")
    inner = next((value[key] for key in ARGUMENT_KEYS if key in value), None)
    inner = _json_object(inner) if isinstance(inner, str) else inner
    if isinstance(inner, dict) and value.keys() <= {*NAME_KEYS, *ARGUMENT_KEYS, "id", "type"}:
        return name, inner
    return "", None


def _bare_arguments(text: str, tool: ToolSpec) -> dict[str, Any]:
    """Arguments that are not an object. A bare shell command is not among them: it might be prose, or cut off."""
    value = _json_value(text)
    required = tool.parameters.get("required", [])
    if not text.strip() and not required:
        return {}
    if tool.name in RAW_BODIES and text.strip() and not text.lstrip().startswith('{"'):
        return {RAW_BODIES[tool.name]: value if isinstance(value, str) else text}
    if isinstance(value, (str, list)) and len(required) == 1 and not str(value).lstrip().startswith("{"):
        return {required[0]: value}
    keys = ", ".join(tool.parameters.get("properties", {}))
    raise _Unusable(
        f"gave {tool.name} arguments that are not JSON: {one_line(text)}",
        f"Your call to {tool.name} was not run: its arguments must be one whole JSON object, with the keys {keys}.",
    )


def _patch_in_command(arguments: dict[str, Any]) -> str | None:
    """The patch, with paths from the project's root, if the command does nothing but apply one."""
    command = arguments.get("cmd") or arguments.get("command")
    if isinstance(command, list) and len(command) == 2 and command[0] in ("apply_patch", "applypatch"):
        command = f"apply_patch {command[1]}"
    script = script_of(command) or ""
    match = _SHELL_PATCH.fullmatch(f"apply_patch {script}" if script.startswith("*** Begin Patch") else script)
    if not match:
        return None
    patch = match["patch"]
    if match["quote"] == "'":
        patch = patch.replace("'\"'\"'", "'").replace("'\\''", "'")
    elif match["quote"]:
        patch = re.sub(r'\\(["\\$`])', r"\1", patch)
    for folder in ((match["folder"] or "").strip("'\""), str(arguments.get("workdir", ""))):
        if folder not in ("", "."):
            patch = _PATCH_PATH.sub(r"\1" + folder.rstrip("/").replace("\\", r"\\") + "/", patch)
    return patch


def _was_clean(written: RawCall, call: ToolCall) -> bool:
    """Whether the model may see its own text again. It would copy a broken call."""
    if not re.fullmatch(r"[\w.-]+", written.name):
        return False
    try:
        return call.name == "python" or isinstance(json.loads(written.arguments), dict)
    except ValueError:
        return False
