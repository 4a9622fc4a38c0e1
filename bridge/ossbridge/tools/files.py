"""The tools that read and edit files, under both vocabularies."""

from ossbridge.events import FileDiff, Location
from ossbridge.tools.base import Action, Arguments, Context, Grant, Outcome, Tool, tool
from ossbridge.workspace import paths


class Read(Arguments):
    path: str


class Write(Arguments):
    path: str
    content: str


async def _read(arguments: Read, context: Context) -> Action:
    path = paths.resolve(context.root, arguments.path)

    async def run(grant: Grant) -> Outcome:
        return Outcome(path.read_text())

    title = f"Read {paths.show(context.root, path)}"
    inside = path.is_relative_to(context.root)
    return Action("read", title, "read" if inside else "read_outside", run, (Location(str(path)),))


async def _write(arguments: Write, context: Context) -> Action:
    path = paths.resolve(context.root, arguments.path)

    async def run(grant: Grant) -> Outcome:
        async with context.tracker.editing([path]):
            path.write_text(arguments.content)
        return Outcome("Written.")

    diff = FileDiff(str(path), path.read_text() if path.exists() else None, arguments.content)
    title = f"Write {paths.show(context.root, path)}"
    outside = paths.is_protected(context.root, path)
    return Action("edit", title, "edit_outside" if outside else "edit", run, (Location(str(path)),), (diff,))


def file_tools() -> tuple[Tool, ...]:
    return (
        tool("open_file", "Read a file.", Read, _read, "read", "repo_browser.open_file"),
        tool("read_file", "Read a file.", Read, _read, "read"),
        tool("write_file", "Create or replace a file.", Write, _write, "edit"),
    )
