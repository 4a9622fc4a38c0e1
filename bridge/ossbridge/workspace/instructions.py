"""The project's instructions for agents: `AGENTS.md`, or where a folder has none, `CLAUDE.md`."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from ossbridge.errors import ToolError
from ossbridge.folder_names import PACKAGES
from ossbridge.text import one_line, scrub
from ossbridge.workspace.files.content import Text, Unreadable, read_bytes
from ossbridge.workspace.files.paths import Roots
from ossbridge.workspace.git import top_of
from ossbridge.workspace.ignore import Ignores

NAMES = ("AGENTS.md", "CLAUDE.md")
MOST_CHARACTERS = 12_000


@dataclass(frozen=True)
class Instructions:
    name: str
    """The file's path from the workspace."""
    text: str
    unreadable: str = ""
    """Why there is no text."""

    def told(self, limit: int) -> str:
        name = one_line(scrub(self.name), 300)
        if self.unreadable:
            return f"The project's {name} has instructions for you, but it {self.unreadable}"
        scope = "" if self.name.startswith("../") or "/" not in self.name else ", for the files in its folder,"
        if len(self.text) <= limit:
            return f"The project's {name}{scope} says:\n{self.text}"
        end = self.text.rfind("\n", limit * 3 // 4, limit + 1)
        start = self.text[: end if end > 0 else limit]
        line = self.text.count("\n", 0, len(start) + 1) + 1
        return f"The project's {name}{scope} says:\n{start}\n[Cut here: open {name} from line {line} for the rest.]"


def from_the_top(roots: Roots, limit: int) -> list[str]:
    """From the top of the repository down to the workspace. They share `limit`: a long one cannot crowd out another."""
    folders, top = (roots.root, *roots.root.parents), top_of(roots.root)
    found = [each for folder in folders[: folders.index(top) + 1] if (each := _of(folder, roots, top))][::-1]
    shares = {}
    for index, each in enumerate(sorted(found, key=lambda each: len(each.text))):
        shares[each] = min(len(each.text), limit // (len(found) - index))
        limit -= shares[each]
    return [each.told(shares[each]) for each in found]


def on_the_way_to(roots: Roots, places: Iterable[Path]) -> Iterator[Instructions]:
    """Those in subfolders of the workspace that hold one of these resolved paths, the outer first."""
    inside = (place for place in places if roots.holds(place))
    folders = {folder for place in inside for folder in (place, *place.parents) if roots.root in folder.parents}
    for folder in sorted(folder for folder in folders if os.path.isdir(roots.on_disk(folder))):
        found = _of(folder, roots, roots.root) if PACKAGES.isdisjoint(folder.relative_to(roots.root).parts) else None
        if found and not Ignores(roots.disk).ignored(str(roots.on_disk(folder)), is_folder=True):
            yield found


def _of(folder: Path, roots: Roots, top: Path) -> Instructions | None:
    for written in (folder / name for name in NAMES):
        name = os.path.relpath(written, roots.root)
        try:
            if not os.path.lexists(roots.on_disk(written)):
                continue
            path = roots.resolve(str(written))
            # A link must not put a private file into the prompt: one from outside, or from beside the workspace.
            if not (roots.holds(path) or (path.is_relative_to(top) and path.suffix == ".md")):
                continue
            if roots.on_disk(path).is_file() and (text := Text.decode(read_bytes(roots.on_disk(path))).shown.rstrip()):
                return Instructions(name, text)
        except Unreadable as why:
            return Instructions(name, "", str(why))
        except (OSError, ToolError):
            continue
    return None
