"""Fits a call's arguments to its tool without changing what they mean. A new alias is one word in a table."""

import shlex
from collections.abc import Callable, Mapping
from typing import Any

from ossbridge.agent.loose_json import json_value
from ossbridge.agent.unusable import Unusable
from ossbridge.agent.vocabulary import is_ours
from ossbridge.errors import ToolError
from ossbridge.model.messages import ToolSpec
from ossbridge.tools.shell import MOST_SECONDS
from ossbridge.tools.shell_words import shell_text

SAME_ARGUMENT = (
    ("path", "file_path", "filepath", "file", "filename", "file_name", "directory", "dir", "dir_path"),
    ("line_start", "start_line", "start", "from_line", "offset"),
    ("line_end", "end_line", "end", "to_line"),
    ("query", "pattern", "regex", "search", "q"),
    ("include", "includes", "include_pattern", "glob", "file_glob", "file_pattern", "file_type", "type", "extension"),
    ("max_results", "limit", "topn"),
    ("depth", "max_depth"),
    ("patch", "input", "diff", "patch_text"),
    ("content", "contents", "text", "file_text"),
    ("old_string", "old_str", "old_text", "old"),
    ("new_string", "new_str", "new_text", "new"),
    ("cmd", "command", "commands", "script", "argv"),
    ("workdir", "cwd", "working_directory", "working_dir", "directory", "dir", "dir_path"),
    ("code", "script", "input"),
    ("url", "id", "link"),
)
KNOWN_ARGUMENTS = {"timeout", "timeout_ms", *(name for group in SAME_ARGUMENT for name in group)}

WEIGHTY = {
    "write_file": ("append", "mode", "dry_run"),
    "edit_file": ("dry_run",),
    "apply_patch": ("dry_run",),
    "exec": ("env", "stdin", "dry_run"),
    "run_command": ("env", "stdin", "dry_run"),
}
"""Arguments that a tool lacks but cannot ignore, since it would then do something else than was asked."""
HARMLESS_MODES = ("w", "write", "overwrite")

SHELLS = ("bash", "sh", "/bin/bash", "/bin/sh", "/usr/bin/bash", "zsh")
COMMAND = {"cmd", "command"}


def fit_arguments(arguments: Mapping[str, Any], tool: ToolSpec) -> dict[str, Any]:
    """Rename and convert what the schema plainly wants. Anything else is left for the tool to judge."""
    kinds = {name: schema.get("type") for name, schema in tool.parameters.get("properties", {}).items()}
    # An attached tool's names mean what its server says, so only their types are mended.
    required = () if is_ours(tool) else tool.parameters.get("required", ())
    fitted = {name: value for name, value in arguments.items() if value is not None or name in required}
    if is_ours(tool):
        _refuse_weighty(fitted, tool)
        fitted = _renamed(fitted, kinds)
        for name in kinds.keys() & fitted.keys() & COMMAND:
            fitted[name] = _command(fitted[name], fitted.pop("args", None), kinds[name])
        for name, (ours, convert) in CONVERTED.items():
            if ours in kinds and ours not in fitted and isinstance(count := _typed(fitted.get(name), "integer"), int):
                del fitted[name]
                fitted[ours] = convert(count, fitted)
    return {name: _typed(value, kinds.get(name)) for name, value in fitted.items()}


def script_of(command: Any) -> str | None:
    """The shell text of a command in either form."""
    if isinstance(command, list) and all(isinstance(word, str) for word in command):
        if len(command) == 3 and command[0] in SHELLS and command[1] in ("-c", "-lc"):
            return str(command[2])
        return command[0] if len(command) == 1 else shlex.join(command)
    return command if isinstance(command, str) else None


def _refuse_weighty(arguments: Mapping[str, Any], tool: ToolSpec) -> None:
    for name in WEIGHTY.get(tool.name, ()):
        if (value := _typed(arguments.get(name), "boolean")) and value not in HARMLESS_MODES:
            nudge = f"Your call was not run: {tool.name} has no `{name}`. Do it another way."
            raise Unusable(
                f"gave {tool.name} the argument `{name}`, which it does not have", nudge, "unsupported_argument"
            )


def _renamed(arguments: Mapping[str, Any], kinds: Mapping[str, Any]) -> dict[str, Any]:
    renamed: dict[str, Any] = {}
    for name, value in arguments.items():
        # No alias is a switch: `regex: true` is not the query.
        if name not in kinds and not isinstance(value, bool):
            aliases = (other for group in SAME_ARGUMENT if name.lower() in group for other in group)
            name = next((a for a in aliases if a in kinds and a not in arguments and a not in renamed), name)
        renamed[name] = value
    return renamed


def _command(command: Any, more: Any, kind: str) -> Any:
    """In the form that the tool takes, with the words that came apart from it in `args`."""
    if isinstance(command, str) and command.startswith('["'):
        command = _typed(command, "array")
    if isinstance(more, str) and more.startswith('["'):
        more = _typed(more, "array")
    if more and isinstance(command, list):
        command = [*command, *(more if isinstance(more, list) else [more])]
    elif more and isinstance(command, str):
        command = f"{command} {_following(command, more) if isinstance(more, list) else more}"
    if kind == "string":
        script = script_of(command)
        is_words = script and isinstance(command, list) and script not in command
        return _shell_text(command) if is_words else script or command
    return ["bash", "-lc", command] if isinstance(command, str) else command


def _shell_text(words: list[str]) -> str:
    """Quoting `&&` would hand the next command's words to the first."""
    try:
        return shell_text(words)
    except ToolError as error:
        raise Unusable("mixed shell syntax into a command's words", str(error), "unclear_command") from None


def _following(command: str, more: list[Any]) -> str:
    """The shell text of the words that follow `command`."""
    program = command if command.isalnum() else "true"
    return _shell_text([program, *map(str, more)]).removeprefix(f"{program} ")


def _typed(value: Any, kind: str | None) -> Any:
    """Decodes a value that came as a string where the schema wants none."""
    decoded = json_value(value) if isinstance(value, str) and kind not in ("string", None) else None
    return value if decoded is None or isinstance(decoded, str) else decoded


def _last_line(count: int, arguments: Mapping[str, Any]) -> int:
    first = _typed(arguments.get("line_start"), "integer")
    if not isinstance(first, int) or first == 0:
        return count
    # A negative line counts from the end.
    return first + count - 1 if first > 0 else min(first + count - 1, -1)


CONVERTED: dict[str, tuple[str, Callable[[int, Mapping[str, Any]], int]]] = {
    "limit": ("line_end", _last_line),
    # Our tools take a small timeout for seconds.
    "timeout_ms": ("timeout", lambda milliseconds, _: min(-(-max(milliseconds, 0) // 1000), MOST_SECONDS)),
}
"""Numbers that mean one of our arguments in another unit."""
