"""Shows a folder as an indented tree, as deep as fits."""

import os
from collections.abc import Iterator
from pathlib import Path

import anyio.from_thread
import anyio.to_thread

from ossbridge.tools.base import Action, Context, Outcome, ToolArguments
from ossbridge.tools.lookup import reading
from ossbridge.workspace.files.paths import Roots
from ossbridge.workspace.ignore import Ignores

SUBFOLDER_ENTRIES = 40
"""So that one crowded folder does not push out the shape of the rest."""
HINT_CHARACTERS = 120

_Row = tuple[str, str | None]
"""A line of the tree, and the folder that it names, if it does."""


class TreeArguments(ToolArguments):
    path: str = ""
    depth: int = 2


async def tree(arguments: TreeArguments, context: Context) -> Action:
    async def run(path: Path) -> Outcome:
        roots = context.workspace.roots
        try:
            os.scandir(roots.on_disk(path)).close()
        except NotADirectoryError:
            return Outcome(f"{roots.show(path)} is a file of {roots.on_disk(path).stat().st_size:,} bytes.")
        return await anyio.to_thread.run_sync(_draw, context, path, max(1, arguments.depth))

    return await reading(context, arguments.path, "search", "List", run)


def _draw(context: Context, start: Path, depth: int) -> Outcome:
    """Level by level, so that the work is bounded by the output and not by the size of the project."""
    roots = context.workspace.roots
    ignores = Ignores(roots.disk, roots.on_disk(start))
    room = context.output_limit - HINT_CHARACTERS
    rows: list[_Row] = []
    for row in _rows(roots, ignores, str(ignores.start), 0):
        if (room := room - len(row[0]) - 1) < 0:
            return _outcome(rows, f"[The first {len(rows)} entries. List the rest with a command, such as ls.]")
        rows.append(row)
    for level in range(1, depth):
        if not any(folder for _, folder in rows):
            break
        deeper: list[_Row] = []
        for line, folder in rows:
            inside = list(_rows(roots, ignores, folder, level)) if folder else []
            if (room := room - sum(len(each) + 1 for each, _ in inside)) < 0:
                return _outcome(rows, f"[Only depth {level} fits. List a subfolder to see more.]")
            deeper += [(line, None), *inside]
        rows = deeper
    return _outcome(rows) if rows else Outcome("(The folder is empty, or all in it is ignored.)", uneventful=True)


def _rows(roots: Roots, ignores: Ignores, folder: str, level: int) -> Iterator[_Row]:
    anyio.from_thread.check_cancelled()
    indent = "  " * level
    for count, entry in enumerate(ignores.entries(folder)):
        name = entry.name if entry.name.isprintable() else entry.name.replace("\n", "\\n").replace("\r", "\\r")
        if level and count == SUBFOLDER_ENTRIES:
            yield f"{indent}[... list this folder for the rest]", None
            return
        if entry.is_symlink():
            yield f"{indent}{name} -> {roots.from_disk(Path(os.readlink(entry.path)))}", None
        elif roots.is_copy and entry.path == str(roots.root):
            yield f"{indent}{name}/ (the project)", None
        else:
            yield (f"{indent}{name}/", entry.path) if entry.is_dir() else (f"{indent}{name}", None)


def _outcome(rows: list[_Row], *hint: str) -> Outcome:
    return Outcome("\n".join([*(line for line, _ in rows), *hint]))
