"""Plays the same steps to every harness, each in the names of that harness's own tools."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from rig.replies import Call, Failure, Json, Reply
from rig.server import BYTES_PER_TOKEN, Request

TASK = "Inspect the files in this repository and do the scripted task."
READ_TOOLS = ("read", "read_file", "read_text_file", "open_file")
SHELL_TOOLS = ("bash", "run_shell_command", "exec_command", "execute", "shell", "exec")
EDIT_TOOLS = ("edit", "edit_file")
WRITE_TOOLS = ("write", "write_file", "write_text_file")
SEARCH_TOOLS = ("search", "grep", "grep_search")
SIDE_MARKERS = ("[SUGGESTION MODE", "You are the component that summarizes")
"""Qwen Code's side requests carry the task's tools, so only their text gives them away."""
SUMMARY = f"<state_snapshot>{'The agent read several Python files, and has one more to write. ' * 8}</state_snapshot>"


def source_files(count: int, lines: int = 40) -> dict[str, str]:
    """Forty lines are 1.7 kB."""
    return {
        f"f{number}.py": "".join(f"value_{line} = compute({line}, '{mark(number)}')  # line\n" for line in range(lines))
        for number in range(count)
    }


def mark(number: int) -> str:
    """What only that file holds."""
    return f"MARK-{number}-"


@dataclass(frozen=True)
class Tools:
    """Writes correct calls to the tools that a request declares."""

    schemas: dict[str, Json]
    project: Path

    @classmethod
    def declared(cls, body: Json, project: Path) -> "Tools":
        flat = [one for tool in body.get("tools") or () for one in tool.get("tools") or [tool.get("function", tool)]]
        return cls({tool["name"]: tool.get("parameters") or {} for tool in flat if "name" in tool}, project)

    def shell(self, command: str) -> Call:
        name = next(name for name in SHELL_TOOLS if name in self.schemas)
        properties = self.schemas[name]["properties"]
        key = "cmd" if "cmd" in properties else "command"
        value = ["bash", "-lc", command] if properties[key].get("type") == "array" else command
        return Call(name, dict.fromkeys(self.schemas[name].get("required", ()), "run") | {key: value})

    def read(self, number: int) -> Call:
        return self.open(f"{self.project}/f{number}.py")

    def open(self, path: str) -> Call:
        """Codex has no tool for it, and reads through its shell."""
        return self._call(READ_TOOLS, {"path": path}) or self.shell(f"cat {path}")

    def patch(self, path: str, hunk: str) -> Call | None:
        """Codex tells the model to send a patch through its shell."""
        patch = f"*** Begin Patch\n*** Update File: {path}\n{hunk}\n*** End Patch"
        if "exec_command" in self.schemas:
            return self.shell(f"apply_patch <<'EOF'\n{patch}\nEOF")
        return self._call(("apply_patch",), {"patch": patch})

    def edit(self, path: str, hunk: str) -> Call | None:
        """As a patch, or else as the hunk's old text and its new one."""
        old, new = ("\n".join(line[1:] for line in hunk.split("\n") if line[0] != sign) for sign in "+-")
        values = {"path": f"{self.project}/{path}", "old": old, "new": new, "edits": [{"oldText": old, "newText": new}]}
        return self.patch(path, hunk) or self._call(EDIT_TOOLS, values)

    def write(self, path: str, content: object) -> Call | None:
        """ossbridge takes `write_file` from any model, but declares it only to those that are not GPT-OSS."""
        values = {"path": f"{self.project}/{path}", "content": content}
        return Call("write_file", values) if "print_tree" in self.schemas else self._call(WRITE_TOOLS, values)

    def search(self, query: str, folder: str) -> Call | None:
        return self._call(SEARCH_TOOLS, {"query": query, "pattern": query, "path": f"{self.project}/{folder}"})

    def _call(self, names: Sequence[str], values: Json) -> Call | None:
        """Each value goes to the first argument whose name holds its key."""
        for name in self.schemas.keys() & names:
            declared = self.schemas[name]["properties"]
            keys = {word: next((key for key in declared if word in key.lower()), None) for word in values}
            return Call(name, {key: values[word] for word, key in keys.items() if key})
        return None


class Overflow:
    """A step that refuses its request as too long, and from then on any of about that size."""


Step = Reply | Failure | Overflow
Plan = Callable[[Tools], Sequence[Step]]


@dataclass
class Script:
    """The steps of a plan, one for each request of the task, and then a final answer."""

    plan: Plan
    project: Path
    requests: list[Request] = field(default_factory=list)
    """The task's own: not those for a title, a summary or a suggestion."""
    _tools: Tools | None = None
    _steps: Sequence[Step] = ()
    _window: int | None = None

    @property
    def finished(self) -> bool:
        return len(self.requests) > len(self._steps)

    def answer(self, request: Request) -> Reply | Failure:
        if self._window and request.tokens > self._window:
            return _too_long(request.tokens, self._window)
        body = request.body
        tools = Tools.declared(body, self.project)
        if self._tools is None and tools.schemas.keys() & SHELL_TOOLS:
            self._tools, self._steps = tools, self.plan(tools)
        if self._is_aside(body, tools):
            return Reply(SUMMARY if len(request.raw) > 20_000 else "A scripted task")
        self.requests.append(request)
        step = Reply("All done.") if self.finished else self._steps[len(self.requests) - 1]
        if isinstance(step, Overflow):
            self._window = request.tokens - 4_000 // BYTES_PER_TOKEN
            return _too_long(request.tokens, self._window)
        return step

    def _is_aside(self, body: Json, tools: Tools) -> bool:
        if self._tools is None or self.finished or tools.schemas.keys() != self._tools.schemas.keys():
            return True
        last = json.dumps(body.get("messages", [])[-1:])
        return body.get("tool_choice") == "none" or any(marker in last for marker in SIDE_MARKERS)


def _too_long(tokens: int, window: int) -> Failure:
    """In llama-server's words."""
    message = f"request ({tokens} tokens) exceeds the available context size ({window} tokens), try increasing it"
    counts = {"n_prompt_tokens": tokens, "n_ctx": window}
    return Failure(400, {"code": 400, "type": "exceed_context_size_error", "message": message, **counts})
