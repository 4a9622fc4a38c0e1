"""The paths that a task may change."""

import re
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from ossbridge.errors import BadInput
from ossbridge.text import one_line
from ossbridge.workspace.changes.changeset import ChangeSet
from ossbridge.workspace.changes.moves import folders_of
from ossbridge.workspace.changes.state import is_folder
from ossbridge.workspace.globs import ignore_lines
from ossbridge.workspace.ignore_rules import Rules

MAX_PATTERNS = 1_000
SHOWN_CHARACTERS = 400

_BRACKETED_NAME = re.compile(r"\[[\w.-]{4,}\]")
"""`[user-id]` is no valid set of characters, but it is a folder's name."""


class AllowedPaths:
    """Patterns from the workspace's `folder`. A pattern for a folder speaks for all that is in it.

    The last pattern that matches a path or one of its folders decides. So `src/` with `!src/generated/` leaves out
    that folder, and a later `src/generated/keep.py` lets one file back in.
    """

    def __init__(self, patterns: Iterable[str], folder: Path | None = None) -> None:
        if isinstance(patterns, str):
            raise BadInput('allowed_paths must be a list of patterns, such as ["src/", "!src/generated/"].')
        self.patterns = tuple(patterns)
        if len(self.patterns) > MAX_PATTERNS:
            raise BadInput(f"allowed_paths has over {MAX_PATTERNS:,} patterns. Name folders in place of their files.")
        self._rules = Rules("/", "\n".join(ignore_lines(_checked(each), folder) for each in self.patterns))
        if all(pattern.startswith("!") for pattern in self.patterns):
            raise BadInput(
                'allowed_paths allows nothing. Name what may change, as in ["src/"]; for all but some paths, '
                'begin with "*", as in ["*", "!tests/"].'
            )

    def refusal(self, relative_path: str, *, is_folder: bool = False) -> str:
        """Return why the task may not change this path. Empty if it may."""
        path = PurePosixPath(relative_path)
        inside = not path.is_absolute() and ".." not in path.parts
        if inside and self._rules.covers(f"/{path}", is_folder=is_folder):
            return ""
        return f"{one_line(relative_path, 200)} is outside the paths that this task may change ({self})."

    def refused(self, steps: ChangeSet) -> set[str]:
        """Return the paths of the steps to put back. A folder goes with the files in it, and a new empty one stays."""
        files = set(steps.files)
        refused = {path for path in files if self.refusal(path)}
        needed, littered = folders_of(files - refused), folders_of(refused)
        for path in steps.keys() - files:
            step = steps[path]
            mode_changed = is_folder(step.before) and is_folder(step.after)
            unwanted = mode_changed or (path not in needed and (step.before or path in littered))
            if unwanted and self.refusal(path, is_folder=True):
                refused.add(path)
        return refused

    def __str__(self) -> str:
        return one_line(", ".join(self.patterns), SHOWN_CHARACTERS)


def _checked(pattern: str) -> str:
    """Return the pattern as a line of an ignore file. Raises `BadInput` for one that such a file would drop."""
    glob = pattern.removeprefix("!")
    sign = pattern[: len(pattern) - len(glob)]
    glob = "*" if glob in (".", "./") else glob[1:] if glob.startswith("./") else glob
    parts = glob.removeprefix("/").removesuffix("/").split("/")
    if not glob.strip("/ "):
        fault = 'names nothing. Use "*" for every path'
    elif any(character in pattern for character in "\n\r\0"):
        fault = "holds a line break or a NUL. Give each pattern as an item of its own"
    elif pattern.startswith("#"):
        fault = "would be a comment. Write \\# for a name that begins with #"
    elif {"", ".", ".."} & set(parts) or (parts[0] == "~" and len(parts) > 1):
        fault = "is not a plain path from `cwd`. Leave out `~`, `.`, `..` and doubled slashes"
    elif not Rules("/", sign + _BRACKETED_NAME.sub("name", glob)):
        fault = "is no valid pattern. Look at its [brackets]"
    else:
        return sign + glob
    raise BadInput(f"{one_line(repr(pattern), 80)} in allowed_paths {fault}.")
