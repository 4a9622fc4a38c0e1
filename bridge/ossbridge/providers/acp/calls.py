"""What an ACP tool call is, in our terms."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from acp import schema

from ossbridge.errors import ToolError
from ossbridge.events import FileDiff, Location, ToolCall, ToolKind, ToolStarted
from ossbridge.text import one_line
from ossbridge.tools.base import Access
from ossbridge.workspace.files.paths import Roots

PATH_ARGUMENTS = ("file_path", "notebook_path", "path", "move_path", "destination", "grantRoot")
EDITS = ("edit", "delete", "move")

Update = schema.ToolCallStart | schema.ToolCallProgress | schema.ToolCallUpdate


@dataclass
class AgentCall:
    """A call arrives in pieces, each of which replaces the fields that it has."""

    id: str
    """This is our own id, since an agent's need not be unique beyond one of its processes."""
    roots: Roots
    state: schema.ToolCallUpdate
    hides_moves: bool
    mask: Callable[[str], str]
    """The filter of its live output. What that holds back at the end is in the call's result."""
    shown: bool = False
    asked: bool = False
    ended: bool = False
    streamed: str = ""

    def merge(self, update: Update) -> None:
        fields = {name: value for name, value in update if value is not None and name in type(self.state).model_fields}
        self.state = self.state.model_copy(update=fields)

    @property
    def arguments(self) -> dict[str, Any]:
        given = self.state.raw_input
        return given if isinstance(given, dict) else {} if given is None else {"input": given}

    @property
    def kind(self) -> ToolKind:
        return "other" if self.state.kind in (None, "switch_mode") else self.state.kind

    def started(self) -> ToolStarted:
        call = ToolCall(self.id, self.state.name or self.kind, self.arguments)
        locations = tuple(Location(str(self._resolve(place.path)), place.line) for place in self.state.locations or ())
        diffs = tuple(FileDiff(str(self._resolve(diff.path)), diff.old_text, diff.new_text) for diff in self._diffs())
        title = self.state.title or call.name
        if self.kind in EDITS and (unnamed := [path for path in self._paths() if path.name not in title]):
            title += f": {', '.join(dict.fromkeys(self.roots.show(path) for path in unnamed))}"
        return ToolStarted(call, self.kind, title, locations, diffs)

    def access(self) -> Access:
        """Return the access that the call needs. What cannot be shown to stay in the workspace is outside it."""
        paths = self._paths()
        if self.kind == "execute" or (self.kind in ("read", "search") and "command" in self.arguments):
            return "command"
        if self.kind in EDITS:
            if self.hides_moves and len({diff.path for diff in self._diffs()}) < len(self.state.locations or ()):
                return "edit_outside"
            return "edit" if paths and not any(map(self.roots.is_protected, paths)) else "edit_outside"
        if self.kind in ("read", "search"):
            return "read" if all(map(self.roots.holds, paths)) else "read_outside"
        return "web" if self.kind == "fetch" else "read" if self.kind == "think" else "attached"

    def scope(self) -> str:
        """Return what "always allow" covers. A title alone will not do: two calls that differ may share one."""
        match self.access():
            case "edit":
                return "edits in the workspace"
            case "command" if command := self.arguments.get("command"):
                return f"the command {command}"
            case "edit_outside" | "read_outside" as access if paths := self._paths():
                return f"{access.removesuffix('_outside')}ing {', '.join(sorted(set(map(str, paths))))}"
        return f"{self.state.title} {json.dumps(self.arguments, ensure_ascii=False)}"

    def output(self) -> str:
        blocks = [item.content for item in self.state.content or () if isinstance(item, schema.ContentToolCallContent)]
        text = "\n".join(block.text for block in blocks if isinstance(block, schema.TextContentBlock))
        raw = self.state.raw_output
        if isinstance(raw, dict):
            raw = raw.get("formatted_output", raw)
        if isinstance(raw, str):
            return raw or self.streamed or text
        return text or self.streamed or (json.dumps(raw, ensure_ascii=False) if raw else "")

    def exit_code(self) -> int | None:
        code = self.state.raw_output.get("exit_code") if isinstance(self.state.raw_output, dict) else None
        return code if isinstance(code, int) else None

    def _diffs(self) -> list[schema.FileEditToolCallContent]:
        return [item for item in self.state.content or () if isinstance(item, schema.FileEditToolCallContent)]

    def _paths(self) -> list[Path]:
        named = [place.path for place in self.state.locations or ()] + [diff.path for diff in self._diffs()]
        named += [value for name in PATH_ARGUMENTS if isinstance(value := self.arguments.get(name), str)]
        if self.state.name == "Glob":
            named.append(str(Path(str(self.arguments.get("path", "")), str(self.arguments.get("pattern", "")))))
        return [self._resolve(path) for path in named]

    def _resolve(self, path: str) -> Path:
        try:
            return self.roots.resolve(path)
        except ToolError:
            return Path("/", one_line(ascii(path)))
