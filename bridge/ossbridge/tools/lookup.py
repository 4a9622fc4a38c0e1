"""What the file tools share: the action of a read, and errors that help the model to find the right path."""

import os
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from difflib import get_close_matches
from itertools import islice
from pathlib import Path

import anyio.to_thread

from ossbridge.errors import ToolError
from ossbridge.events import Location, ToolKind
from ossbridge.host import Editor
from ossbridge.text import first_few, one_line
from ossbridge.tools.base import Action, Context, Grant, Outcome
from ossbridge.workspace.files.content import Unreadable
from ossbridge.workspace.files.paths import Roots
from ossbridge.workspace.ignore import Ignores

COMPARED_NAMES = 500
LOOKUP_SECONDS = 5


def editor_for(context: Context, path: Path) -> Editor | None:
    """An editor holds the user's own files in the workspace, and so none of a private copy."""
    roots = context.workspace.roots
    return context.editor if roots.holds(path) and not roots.is_copy else None


def without_root(roots: Roots, name: str) -> str:
    """`name` without the project's own folders at its start, as `testbed/a.py` has them in `/testbed`."""
    parts = Path(name).parts
    if parts and not name.startswith("/") and not os.path.lexists(roots.on_disk(roots.root / parts[0])):
        for count in range(len(roots.root.parts) - 1, 0, -1):
            if parts[:count] == roots.root.parts[-count:]:
                return str(Path(*parts[count:]))
    return name


def destination(context: Context, name: str) -> str:
    """Return where a new file is meant. `app/main.py` in `/app` may start a package, so a subfolder must confirm it."""
    roots = context.workspace.roots
    inner = Path(without_root(roots, name))
    is_meant = inner != Path(name) and inner.parent.name and os.path.isdir(roots.on_disk(roots.root / inner.parent))
    return str(inner) if is_meant else name


async def located(context: Context, name: str) -> str:
    """`name`, or if that is not there, the one path in the project that it can mean."""
    roots = context.workspace.roots
    if name.startswith("/") or os.path.lexists(roots.on_disk(roots.root / name)):
        return name
    if (inner := without_root(roots, name)) != name and os.path.lexists(roots.on_disk(roots.resolve(inner))):
        return inner
    if not roots.holds(path := roots.resolve(name)) or os.path.lexists(roots.on_disk(path)):
        return name
    found = await anyio.to_thread.run_sync(_ending_with, roots, name)
    editor = editor_for(context, path)
    if not found or (editor and await editor.read(path)):
        return name
    if len(found) > 1:
        raise ToolError(f"{name} does not exist. Did you mean one of these: {first_few(found)}?")
    return found[0]


def _ending_with(roots: Roots, name: str) -> list[str]:
    """Return the files whose path ends with `name`. Return none in a project that is too large to be sure."""
    deadline, ending, found = time.thread_time() + LOOKUP_SECONDS, f"/{name}", []
    for path in Ignores(roots.disk).walk():
        if time.thread_time() > deadline:
            return []
        if path.endswith(ending, len(str(roots.disk))):
            found.append(os.path.relpath(path, roots.disk))
    return found


async def reading(
    context: Context,
    written: str,
    kind: ToolKind,
    verb: str,
    read: Callable[[Path], Awaitable[Outcome]],
    line: int | None = None,
) -> Action:
    """An action that reads at the path `written`. Nothing outside the workspace is looked at until it runs."""
    roots = context.workspace.roots
    # A model that was trained in a container writes `/` for the project.
    name = "" if written == "/" else await located(context, written)
    path = roots.resolve(name)

    async def run(grant: Grant) -> Outcome:
        if roots.resolve(name) != path:
            raise ToolError(f"{name} leads somewhere else than when it was asked for. Ask again.")
        with explained(roots, path):
            outcome = await read(path)
        return outcome if name in ("", written) else replace(outcome, output=f"[{name}]\n{outcome.output}")

    title = f"{verb} {one_line(roots.show(path), 200)}"
    locations = (Location(str(path), line),)
    if roots.holds(path) or path.is_relative_to(context.workspace.logs):
        return Action(kind, title, "read", run, locations)
    scope = f"reading in {path if os.path.isdir(path) else path.parent}"
    return Action(kind, title, "read_outside", run, locations, scope=scope)


@contextmanager
def explained(roots: Roots, path: Path) -> Iterator[None]:
    """Turn a failure to read `path` into a sentence that names it."""
    try:
        yield
    except Unreadable as error:
        raise ToolError(f"{roots.show(path)} {error}") from None
    except FileNotFoundError:
        raise ToolError(f"{roots.show(path)} does not exist.{_suggestion(roots, path)}") from None
    except OSError as error:
        raise ToolError(f"{one_line(roots.show(path), 200)}: {error.strerror}.") from None


def _suggestion(roots: Roots, path: Path) -> str:
    """The same path without a wrong beginning, or with the nearest name in place of the first that is missing."""

    def exists(each: Path) -> bool:
        return os.path.lexists(roots.on_disk(each))

    for start in range(max(1, len(path.parts) - 20), len(path.parts)):
        if exists(shorter := roots.root.joinpath(*path.parts[start:])):
            return f" Did you mean {roots.show(shorter)}?"
    folder = next(filter(exists, path.parents))
    if not roots.holds(folder):
        return " Use a path relative to the project."
    wrong, *rest = path.relative_to(folder).parts
    with suppress(OSError), os.scandir(roots.on_disk(folder)) as listing:
        names = {entry.name.lower(): entry.name for entry in islice(listing, COMPARED_NAMES)}
        for close in get_close_matches(wrong.lower(), names, n=1, cutoff=0.7):
            meant = folder.joinpath(names[close], *rest)
            return f" Did you mean {roots.show(meant if exists(meant) else folder / names[close])}?"
    return ""
