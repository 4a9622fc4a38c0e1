"""What the file tools share: the action of a read, and errors that help the model to find the right path."""

import os
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from difflib import get_close_matches
from itertools import islice
from pathlib import Path

from ossbridge.errors import ToolError
from ossbridge.events import Location, ToolKind
from ossbridge.text import one_line
from ossbridge.tools.base import Action, Context, Grant, Outcome
from ossbridge.workspace.files import paths
from ossbridge.workspace.files.content import Unreadable

COMPARED_NAMES = 500


def reading(
    context: Context,
    name: str,
    kind: ToolKind,
    verb: str,
    read: Callable[[Path], Awaitable[Outcome]],
    line: int | None = None,
) -> Action:
    """An action that reads at the path `name`. Nothing there is looked at until it runs."""
    root = context.root
    # A model that was trained in a container writes `/` for the project.
    name = "" if name == "/" else name
    path = paths.resolve(root, name)

    async def run(grant: Grant) -> Outcome:
        if paths.resolve(root, name) != path:
            raise ToolError(f"{name} leads somewhere else than when it was asked for. Ask again.")
        with explained(root, path):
            return await read(path)

    title = f"{verb} {one_line(paths.show(root, path), 200)}"
    locations = (Location(str(path), line),)
    if path.is_relative_to(root):
        return Action(kind, title, "read", run, locations)
    scope = f"reading in {path if os.path.isdir(path) else path.parent}"
    return Action(kind, title, "read_outside", run, locations, scope=scope)


@contextmanager
def explained(root: Path, path: Path) -> Iterator[None]:
    """Turn a failure to read `path` into a sentence that names it."""
    try:
        yield
    except Unreadable as error:
        raise ToolError(f"{paths.show(root, path)} {error}") from None
    except FileNotFoundError:
        raise ToolError(f"{paths.show(root, path)} does not exist.{_suggestion(root, path)}") from None
    except OSError as error:
        raise ToolError(f"{one_line(paths.show(root, path), 200)}: {error.strerror}.") from None


def _suggestion(root: Path, path: Path) -> str:
    """The same path without a wrong beginning, or with the nearest name in place of the first that is missing."""
    for start in range(max(1, len(path.parts) - 20), len(path.parts)):
        if os.path.lexists(shorter := root.joinpath(*path.parts[start:])):
            return f" Did you mean {paths.show(root, shorter)}?"
    folder = next(parent for parent in path.parents if os.path.lexists(parent))
    if not folder.is_relative_to(root):
        return " Use a path relative to the project."
    wrong, *rest = path.relative_to(folder).parts
    with suppress(OSError), os.scandir(folder) as listing:
        names = {entry.name.lower(): entry.name for entry in islice(listing, COMPARED_NAMES)}
        for close in get_close_matches(wrong.lower(), names, n=1, cutoff=0.7):
            meant = folder.joinpath(names[close], *rest)
            return f" Did you mean {paths.show(root, meant if os.path.lexists(meant) else folder / names[close])}?"
    return ""
