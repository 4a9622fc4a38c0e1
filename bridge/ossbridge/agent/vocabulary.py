"""The names that models use for our tools and their arguments. A new alias is one word in a table."""

import json
import re
import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from ossbridge.model.messages import ToolSpec

NAMESPACES = ("functions", "function", "repo_browser", "container", "tools", "tool", "default_api", "assistant")

SAME_TOOL = (
    ("open_file", "read_file", "view_file", "get_file", "print_file", "cat", "read", "view", "open"),
    ("print_tree", "list_dir", "list_files", "list_directory", "ls", "tree", "list"),
    ("search", "grep_search", "search_files", "search_file", "search_code", "grep", "rg", "find"),
    ("apply_patch", "applypatch", "patch"),
    ("write_file", "create_file", "write"),
    ("edit_file", "str_replace", "replace", "edit"),
    ("exec", "run_command", "shell", "bash", "exec_command", "shell_command", "run_shell_command", "execute", "run"),
    ("python", "python.exec", "python.run"),
    ("web_search", "browser.search", "browser_search"),
    ("web_fetch", "browser.open", "browser_open", "fetch"),
    ("browser.find", "browser_find", "web_fetch"),
)

SAME_ARGUMENT = (
    ("path", "file_path", "filepath", "file", "filename", "file_name", "directory", "dir", "dir_path"),
    ("line_start", "start_line", "start", "from_line", "offset"),
    ("line_end", "end_line", "end", "to_line"),
    ("query", "pattern", "regex", "search", "q"),
    ("max_results", "limit", "topn"),
    ("depth", "max_depth"),
    ("patch", "input", "diff", "patch_text"),
    ("content", "contents", "text", "file_text"),
    ("old_string", "old_str", "old_text", "old"),
    ("new_string", "new_str", "new_text", "new"),
    ("cmd", "command", "commands", "script", "argv"),
    ("workdir", "cwd", "working_directory"),
    ("timeout", "timeout_ms"),
    ("code", "script", "input"),
    ("url", "id", "link"),
)

SHELLS = ("bash", "sh", "/bin/bash", "/bin/sh", "/usr/bin/bash", "zsh")

_POLLUTION = re.compile(r"<\||[\s(\[{?!,;:<]")
_FUSED_HEADER = re.compile(r"(?:[._]?(?:analysis|commentary|json|code))+$")
_NAMESPACE = re.compile(rf"^(?:(?:{'|'.join(NAMESPACES)})[./])+")


def find_tool(name: str, tools: Sequence[ToolSpec]) -> ToolSpec | None:
    """The first of `tools` that `name` plainly means. A name that is merely similar finds nothing."""
    name = _POLLUTION.split(name.strip().removeprefix("to="), maxsplit=1)[0]
    for candidate in (name, _FUSED_HEADER.sub("", name)):
        bare = _NAMESPACE.sub("", candidate)
        key = bare.lower().replace("-", "_")
        same = {bare, key, *(other for group in SAME_TOOL if key in group for other in group)}
        # A web tool stands in two rows, so an exact name must win over an alias; but a twin yields to the
        # model's own vocabulary, which comes first in `tools`.
        exact = (tool for tool in tools if bare == tool.recipient or (bare == tool.name and "browser" in bare))
        if found := next(exact, None) or next((tool for tool in tools if tool.name in same), None):
            return found
    return None


def fit_arguments(arguments: Mapping[str, Any], tool: ToolSpec) -> dict[str, Any]:
    """Rename and convert what the schema plainly wants. Anything else is left for the tool to judge."""
    properties = tool.parameters.get("properties", {})
    fitted: dict[str, Any] = {}
    for name, value in arguments.items():
        if name not in properties:
            aliases = (other for group in SAME_ARGUMENT if name.lower() in group for other in group)
            name = next((a for a in aliases if a in properties and a not in arguments and a not in fitted), name)
        if value is not None:
            fitted[name] = _converted(name, value, properties.get(name, {}).get("type"))
    return fitted


def script_of(command: Any) -> str | None:
    """The shell text of a command in either form."""
    if isinstance(command, list) and all(isinstance(word, str) for word in command):
        if len(command) == 3 and command[0] in SHELLS and command[1] in ("-c", "-lc"):
            return str(command[2])
        return command[0] if len(command) == 1 else shlex.join(command)
    return command if isinstance(command, str) else None


def _converted(name: str, value: Any, wanted: str | None) -> Any:
    is_command = name in ("cmd", "command")
    if isinstance(value, str) and (wanted not in ("string", None) or (is_command and value.startswith('["'))):
        try:
            decoded = json.loads(value, strict=False)
        except (ValueError, RecursionError):
            decoded = value
        if isinstance(decoded, list if is_command else (list, dict, bool, int, float)):
            value = decoded
    if is_command and wanted == "array" and isinstance(value, str):
        return ["bash", "-lc", value]
    if is_command and wanted == "string":
        return script_of(value) or value
    return value
