"""Writes changes as a patch, so that a rewrite takes the same way into the files as any tool's edit."""

import difflib
from collections.abc import Iterator, Mapping
from contextlib import suppress

from ossbridge.agent.rewrite.placing import Change
from ossbridge.errors import ToolError
from ossbridge.tools.patch.matcher import apply_hunks
from ossbridge.tools.patch.parser import Update, parse
from ossbridge.workspace.files.content import Text, lines_of

CONTEXT_LINES = 2


def patch_of(changes: Mapping[str, Change]) -> str:
    return _wrapped([line for path, change in changes.items() for line in _operation(path, change)])


def _operation(path: str, change: Change) -> list[str]:
    if change.new is None:
        return [f"*** Delete File: {path}"]
    if not change.old:
        return [f"*** Add File: {path}", *(f"+{line}" for line in lines_of(change.new))]
    old, new, context = lines_of(change.old), lines_of(change.new), CONTEXT_LINES
    while True:
        operation = [f"*** Update File: {path}", *_hunks(old, new, context)]
        # A hunk is found by its context, and a short one may fit in several places.
        if context >= len(old) or _result(operation, change.old) == new:
            return operation
        context *= 4


def _hunks(old: list[str], new: list[str], context: int) -> Iterator[str]:
    lines = list(difflib.unified_diff(old, new, n=context, lineterm=""))[2:]
    return ("@@" if line.startswith("@@") else line for line in lines)


def _result(operation: list[str], old: str) -> list[str] | None:
    with suppress(ToolError):
        match parse(_wrapped(operation)):
            case [Update(hunks=hunks)]:
                return lines_of(apply_hunks(Text(old), hunks).text.shown)
    return None


def _wrapped(lines: list[str]) -> str:
    return "\n".join(["*** Begin Patch", *lines, "*** End Patch"])
