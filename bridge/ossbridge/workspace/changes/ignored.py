"""Tells what became of the paths that are not watched, from a look of bounded size before and after the task."""

import os
import re
import stat
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Self

from ossbridge.folder_names import CACHES, LITTER
from ossbridge.workspace.changes.moves import Move, carried, identity, in_order, lies_in, mark, quick_mark
from ossbridge.workspace.changes.state import State, is_direct, is_folder

PRODUCTS = re.compile(
    r"(?:^(?:build|dist|out|target|coverage|htmlcov)|^coverage\.\w+|^\.coverage\..+|cache"
    r"|\.(?:[oad]|so|dylib|exe|out|class|py[cod]|log|tmp|pid|sw[op]|tsbuildinfo|egg-info))$"
)
"""Names that, where they are ignored, builds and tests rewrite as a matter of course."""
CACHE_MARKERS = ("CACHEDIR.TAG", "pyvenv.cfg")
HISTORIES = frozenset({".git", ".hg", ".svn", ".jj"})
BUSY = HISTORIES | {
    *(".idea", ".vscode", ".vs", ".claude", ".direnv", ".terraform", "log", "logs", "tmp", "temp"),
    *("bin", "obj", "_build", "vendor", "Pods", ".eggs", ".nuxt", ".svelte-kit", ".dart_tool"),
}
"""Folders that editors and tools keep writing in. Only the loss of a whole one is worth a word."""
MAX_ENTRIES, MAX_IN_A_FOLDER = 4_000, 500


def is_routine(path: str) -> bool:
    return any(name in CACHES or PRODUCTS.search(name) for name in path.split("/"))


@dataclass
class IgnoredChanges:
    """What a task did to the paths that are not watched."""

    damaged: list[str] = field(default_factory=list)
    created: list[str] = field(default_factory=list)
    moves: list[Move] = field(default_factory=list)


@dataclass
class Inventory:
    """A bounded sample of the ignored paths before a task's first command. It is saved as JSON."""

    marks: dict[str, str] = field(default_factory=dict)
    """A packed `State`, in hex."""
    folders: dict[str, bool] = field(default_factory=dict)
    """Those whose entries matter, and whether all of those are marked. If not, the folder's time speaks for them."""

    @classmethod
    def of_format_1(cls, left_out: Mapping[str, str]) -> Self:
        """Read an inventory of format 1, whose marks were "there", or a file's size and its time in nanoseconds."""

        def state(old: str) -> State:
            if old == "there":
                return State(0)
            size, time = map(int, old.split())
            return State(stat.S_IFREG, size, time // 10**9 + time % 10**9 * 1e-9)

        return cls({path: state(old).pack().hex() for path, old in left_out.items() if old})

    def note(self, root: Path, path: str) -> None:
        """Mark an ignored path as it is now. A cache is marked too, since it may be moved with its folder."""
        state = None if os.path.basename(path) in LITTER else quick_mark(f"{root}/{path}")
        if state and (is_folder(state) or not is_routine(path)):
            self.marks[path] = state.pack().hex()

    def look_inside(self, root: Path, private: str) -> None:
        """Mark what the ignored folders hold, the upper levels first, as far as the limits allow."""
        queue, room = deque(self.marks), MAX_ENTRIES
        while queue:
            path = queue.popleft()
            if not is_folder(self._mark(path)) or _is_closed(path) or f"{root}/{path}" == private:
                continue
            self.folders[path] = False
            if room <= 0:
                continue
            if _is_anothers(root / path):
                del self.folders[path]
                continue
            entries = _entries(root / path)
            self.folders[path], room = len(entries) <= MAX_IN_A_FOLDER, room - len(entries) - 1
            for entry in entries:
                self.note(root, inner := f"{path}/{entry.name}")
                queue += [inner] if inner in self.marks else []

    def compare(
        self, root: Path, appeared: Collection[str], written: Collection[str], recorded: Collection[str]
    ) -> IgnoredChanges:
        """Find what became of the marked paths, and which ignored paths are new.

        `appeared` are new paths that are not watched. `written` are the watched files that are new or changed, where a
        move may have ended. `recorded` paths are in the ledger already, and so are not reported here.
        """
        direct = {folder for folder in set(map(os.path.dirname, self.marks)) if is_direct(root / folder / "name")}
        now = {path: quick_mark(f"{root}/{path}") if os.path.dirname(path) in direct else None for path in self.marks}
        changed = [path for path in sorted(now) if not _is_intact(self._mark(path), now[path], by_inode=True)]
        new = [*appeared, *self._new_entries(root)]
        lost = (path for path in changed if path not in recorded)
        moves = self._moves(root, lost, (*written, *new, *changed)) if changed else []
        moved = {move.origin: move.place for move in moves}
        edited = {path.rpartition("/")[0] for path in recorded}
        damaged: set[str] = set()
        for path in sorted(now):
            before, after = self._mark(path), mark(root / carried(path, moved)) if lies_in(path, moved) else now[path]
            unseen = self.folders.get(path) is False and path not in edited
            harmed = not _is_intact(before, after) or (unseen and after and after.modified != before.modified)
            if harmed and path not in recorded and not is_routine(path) and not lies_in(path, damaged):
                damaged.add(path)
        places = set(moved.values())
        created = [
            path
            for path in new
            if not (path in recorded or path in places or _is_closed(path) or _is_cache(root / path))
            and os.path.lexists(root / path)
        ]
        return IgnoredChanges(sorted(damaged), created, moves)

    def _mark(self, path: str) -> State:
        return State.unpack(bytes.fromhex(self.marks[path]))

    def _new_entries(self, root: Path) -> Iterator[str]:
        for folder in (folder for folder, whole in self.folders.items() if whole and is_folder(mark(root / folder))):
            paths = (f"{folder}/{entry.name}" for entry in _entries(root / folder))
            yield from (path for path in paths if path not in self.marks)

    def _moves(self, root: Path, lost: Iterable[str], candidates: Iterable[str]) -> list[Move]:
        """Find the lost paths among the candidates by their inodes. `lost` has each folder before what is in it."""
        by_inode = {state.inode: (path, state) for path in candidates if (state := mark(root / path))}
        moves, moved = [], dict[str, str]()
        for path in lost:
            before, expected = self._mark(path), carried(path, moved)
            place, after = by_inode.get(before.inode, (expected, before))
            if place != expected and (identity(after) == identity(before) or self._holds_its_files(root, path, place)):
                moves.append(Move(path, place, before, mark(root / expected)))
                moved[path] = place
        return in_order(moves)

    def _holds_its_files(self, root: Path, folder: str, place: str) -> bool:
        """Return whether `place` has a file that `folder` had, which shows a move even if it was written in since."""
        inside = (path for path in self.marks if path.startswith(f"{folder}/") and not is_folder(self._mark(path)))
        found = ((self._mark(path), mark(root / carried(path, {folder: place}))) for path in inside)
        return any(after and identity(after) == identity(before) for before, after in found)


def _is_intact(before: State, after: State | None, *, by_inode: bool = False) -> bool:
    if not before.mode:
        return after is not None
    if after is None or stat.S_IFMT(after.mode) != stat.S_IFMT(before.mode):
        return False
    if by_inode and after.inode != before.inode:
        return False
    return is_folder(before) or (after.size, after.modified) == (before.size, before.modified)


def _is_closed(path: str) -> bool:
    return is_routine(path) or os.path.basename(path) in BUSY


def _is_cache(folder: Path) -> bool:
    return any(os.path.lexists(folder / name) for name in (*CACHE_MARKERS, "conda-meta"))


def _is_anothers(folder: Path) -> bool:
    """Return whether the folder is a cache, or a checkout in which others may be at work."""
    return _is_cache(folder) or os.path.isfile(folder / ".git")


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    """List the folder, and stop at one entry over the limit."""
    with suppress(OSError), os.scandir(folder) as listing:
        return list(islice(listing, MAX_IN_A_FOLDER + 1))
    return []
