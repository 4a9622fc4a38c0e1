"""The names that models use for our tools. A new alias is one word in a table."""

import re
from collections.abc import Sequence

from ossbridge.model.messages import ToolSpec

NAMESPACES = ("functions", "function", "repo_browser", "container", "tools", "tool", "default_api", "assistant")

SAME_TOOL = (
    ("open_file", "read_file", "view_file", "get_file", "print_file", "cat", "read", "view", "open"),
    ("print_tree", "list_dir", "list_files", "list_directory", "ls", "tree", "list"),
    ("search", "grep_search", "search_files", "search_file", "search_code", "grep", "rg", "find", "glob"),
    ("apply_patch", "applypatch", "patch"),
    ("write_file", "create_file", "write"),
    ("edit_file", "str_replace", "replace", "edit"),
    ("exec", "run_command", "shell", "bash", "exec_command", "shell_command", "run_shell_command", "execute", "run"),
    ("python", "python.exec", "python.run"),
    ("web_search", "browser.search", "browser_search"),
    ("web_fetch", "browser.open", "browser_open", "fetch"),
    ("browser.find", "browser_find", "web_fetch"),
)

_POLLUTION = re.compile(r"<\||[\s(\[{?!,;:<]")
# After an underscore, `json` and `code` belong to the name: `run_code` is not `run`.
_FUSED_HEADER = re.compile(r"(?:[._]?(?:analysis|commentary)|\.?(?<!_)(?:json|code)){1,4}$")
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
        if bare and (found := next(exact, None) or next((tool for tool in tools if tool.name in same), None)):
            return found
    return None


def is_ours(tool: ToolSpec) -> bool:
    """As opposed to a tool of an attached server."""
    return any(tool.name in group for group in SAME_TOOL)
