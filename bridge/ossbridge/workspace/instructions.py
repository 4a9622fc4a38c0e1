"""The project's instructions for agents: `AGENTS.md` or else Claude's files, and what those import."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from ossbridge.errors import ToolError
from ossbridge.folder_names import PACKAGES
from ossbridge.text import one_line
from ossbridge.workspace.files.content import Text, Unreadable, read_bytes
from ossbridge.workspace.files.paths import Roots
from ossbridge.workspace.git import top_of
from ossbridge.workspace.ignore import Ignores

NAMES = (("AGENTS.md",), ("CLAUDE.md", ".claude/CLAUDE.md"))
"""A folder's instructions are in the first of these groups of which it has a file."""
MOST_CHARACTERS = 12_000
MOST_IMPORTS = 50
"""So many `@path` mentions are looked up for one folder."""

_CODE = re.compile(r"^ *(```|~~~).*?(?:^ *\1|\Z)|`[^`\n]*`", re.DOTALL | re.MULTILINE)
_IMPORT = re.compile(r"(?<![^\s(*])@((?:\\ |[^\s,;:!?()*])+)")


@dataclass(frozen=True)
class Instructions:
    name: str
    """The file's path from the workspace."""
    scope: str
    """The subfolder of the workspace that they are for. Empty if they are for all of it."""
    text: str
    unreadable: str = ""
    """Why there is no text."""

    def told(self, limit: int) -> str:
        name = one_line(self.name, 300)
        if self.unreadable:
            return f"The project's {name} has instructions for you, but it {self.unreadable}"
        folder = "its folder" if os.path.dirname(self.name) == self.scope else one_line(self.scope, 300)
        scope = f", for the files in {folder}," if self.scope else ""
        if len(self.text) <= limit:
            return f"The project's {name}{scope} says:\n{self.text}"
        end = self.text.rfind("\n", limit * 3 // 4, limit + 1)
        start = self.text[: end if end > 0 else limit]
        line = self.text.count("\n", 0, len(start) + 1) + 1
        return f"The project's {name}{scope} says:\n{start}\n[Cut here: open {name} from line {line} for the rest.]"


def from_the_top(roots: Roots, limit: int) -> list[str]:
    """Return the instructions from the repository's top down to the workspace. They share `limit` fairly."""
    folders, top = (roots.root, *roots.root.parents), top_of(roots.root)
    found = [each for folder in folders[folders.index(top) :: -1] for each in _of(folder, roots, top)]
    shares = {}
    for index, each in enumerate(sorted(found, key=lambda each: len(each.text))):
        shares[each] = min(len(each.text), limit // (len(found) - index))
        limit -= shares[each]
    return [each.told(shares[each]) for each in found]


def on_the_way_to(roots: Roots, places: Iterable[Path]) -> Iterator[Instructions]:
    """Yield the instructions of the subfolders that hold one of these resolved paths, the outer ones first."""
    inside = (place for place in places if roots.holds(place))
    folders = {folder for place in inside for folder in (place, *place.parents) if roots.root in folder.parents}
    for folder in sorted(folder for folder in folders if os.path.isdir(roots.on_disk(folder))):
        found = _of(folder, roots, roots.root) if PACKAGES.isdisjoint(folder.relative_to(roots.root).parts) else None
        if found and not Ignores(roots.disk).ignored(str(roots.on_disk(folder)), is_folder=True):
            yield from found


def _of(folder: Path, roots: Roots, top: Path) -> list[Instructions]:
    scope = roots.show(folder) if roots.root in folder.parents else ""
    for names in NAMES:
        found: dict[Path, Instructions] = {}
        waiting = [folder / name for name in names]
        for count, written in enumerate(waiting):
            is_import = count >= len(names)
            path = _permitted(written, roots, top, is_import)
            if path is None or path in found:
                continue
            name = os.path.relpath(path if is_import else written, roots.root)
            try:
                text = Text.decode(read_bytes(roots.on_disk(path))).shown.rstrip()
            except Unreadable as why:
                found[path] = Instructions(name, scope, "", str(why))
                continue
            except OSError:
                continue
            if text:
                found[path] = Instructions(name, scope, text)
            mentions = dict.fromkeys(_IMPORT.findall(_CODE.sub("", text[: 4 * MOST_CHARACTERS])))
            waiting += [path.parent / mention.rstrip(".").replace("\\ ", " ") for mention in mentions]
            del waiting[MOST_IMPORTS:]
        if found:
            return list(found.values())
    return []


def _permitted(written: Path, roots: Roots, top: Path, is_import: bool) -> Path | None:
    """Return the file that `written` leads to, unless that could put a private file into the prompt."""
    try:
        if not os.path.lexists(roots.on_disk(written)):
            return None
        path = roots.resolve(str(written))
    except ToolError:
        return None
    if path.suffix == ".md":
        is_public = path.is_relative_to(top)
    elif is_import and roots.holds(path):
        is_public = not (path.name.startswith(".env") or Ignores(roots.disk).ignored(str(roots.on_disk(path))))
    else:
        is_public = roots.holds(path)
    return path if is_public and os.path.isfile(roots.on_disk(path)) else None
