"""Lists what a private copy is to hold: the sources, which can be merged, and the ignored files, as far as they fit."""

import hashlib
import marshal
import math
import os
from collections.abc import Callable
from pathlib import Path

from ossbridge.errors import BadInput
from ossbridge.folder_names import LITTER, PACKAGES
from ossbridge.trees import Listing, Stamp, is_folder, joined, listing, listings
from ossbridge.workspace.changes.ignored import CACHE_MARKERS, is_routine
from ossbridge.workspace.changes.scope import Scope
from ossbridge.workspace.changes.snapshot import MAX_PATHS
from ossbridge.workspace.lock import WORKTREES

Checkpoint = Callable[[], None]
"""Raises if the work is to stop."""
Tree = dict[str, Listing]
"""The listings of folders, by their relative paths. A parent comes first, and the top is ""."""

IGNORED_BYTES = 2_000_000_000
"""Ignored files and folders are cloned, the smallest first, until together they reach this."""
LARGE_BYTES = 100_000_000
"""One that is smaller than this is always cloned."""
BYTES_FOR_A_PATH = 10_000
"""What a file costs beyond its size, in blocks and in time."""


def size_of(found: Listing) -> int:
    return sum(entry[1] for entry in found.values()) + BYTES_FOR_A_PATH * len(found)


class Selection:
    """Sorts the files of `root` in one walk, which blocks. `ours` are ossbridge's own folders, which are left out."""

    def __init__(self, root: Path, ours: tuple[Path, Path], checkpoint: Checkpoint) -> None:
        self.root = root
        self.sources: Tree = {}
        self.ignored: Listing = {}
        """The outermost ignored files and folders, by their paths."""
        self.checkouts: list[str] = []
        """The folders that hold a `.git`, which is in no listing."""
        self._ours = [str(folder.relative_to(root)) for folder in ours if folder.is_relative_to(root)]
        self._scope = Scope(root, ours[0])
        self._checkpoint = checkpoint
        self._walk()

    def is_source(self, folder: str, name: str, entry: Stamp) -> bool:
        """Return whether this entry of a folder of sources would be a source, were it there."""
        return self._scope.admits(folder, name, is_folder(entry))

    def contents(self, sources: Tree, *, overlays: bool) -> tuple[Tree, Listing]:
        """Return `sources` with the ignored files that are to be cloned, and apart from those, what is too large.

        Packages and build output must stay writable, so without `overlays` they are cloned whatever their size.
        """
        tree = {folder: dict(found) for folder, found in sources.items()}
        measured = []
        for path, entry in self.ignored.items():
            folder, _, name = path.rpartition("/")
            if folder in tree and name not in tree[folder]:
                tree[folder][name] = entry
                most = math.inf if is_folder(entry) and not overlays and self._is_written_to(path) else IGNORED_BYTES
                size, below = self._below(path, most) if is_folder(entry) else (entry[1], {})
                measured.append((size, path, most, below))
        large, total = {}, 0
        for size, path, most, below in sorted(measured):
            total += size
            if size > LARGE_BYTES and total > most:
                folder, _, name = path.rpartition("/")
                large[path] = tree[folder].pop(name)
            else:
                tree |= below
        return tree, large

    def _walk(self) -> None:
        top = listing(self.root)
        self._scope.enter("", top)
        waiting, seen = [("", top)], 0
        while waiting:
            self._checkpoint()
            folder, found = waiting.pop()
            self.sources[folder] = self._sorted_out(folder, found, waiting)
            seen += len(self.sources[folder])
            if seen > MAX_PATHS:
                raise BadInput(
                    f"{self.root} has over {MAX_PATHS:,} paths that are not ignored, which is too many for a private "
                    "copy. Add a .gitignore, or set `apply` to direct."
                )

    def _sorted_out(self, folder: str, found: Listing, waiting: list[tuple[str, Listing]]) -> Listing:
        """Return the folder's sources, and note the rest."""
        sources = {}
        if found.pop(".git", None):
            self.checkouts.append(folder)
        for name, entry in found.items():
            path = joined(folder, name)
            if path in self._ours or f"/{path}".endswith(_OTHER_CHECKOUTS):
                continue
            is_source = self.is_source(folder, name, entry)
            if is_source and is_folder(entry):
                below = listing(f"{self.root}/{path}")
                is_source = self._scope.enter(path, below)
                if is_source:
                    waiting.append((path, below))
            if is_source:
                sources[name] = entry
            elif name not in LITTER:
                self.ignored[path] = entry
        return sources

    def _below(self, path: str, most: float) -> tuple[int, Tree]:
        """Return an ignored folder's size and listings. The walk stops once the size is over `most`."""
        size, tree = 0, {}
        for folder, found in listings(self.root, path):
            self._checkpoint()
            if folder in self._ours or f"/{folder}".endswith(_OTHER_CHECKOUTS):
                found.clear()
            tree[folder] = found
            size += size_of(found)
            if size > most:
                break
        return size, tree

    def _is_written_to(self, path: str) -> bool:
        marked = any(os.path.exists(self.root / path / marker) for marker in CACHE_MARKERS)
        return marked or os.path.basename(path) in PACKAGES or is_routine(os.path.basename(path))


_OTHER_CHECKOUTS = "/" + "/".join(WORKTREES)


def fingerprint(tree: Tree, large: Listing) -> str:
    """Return a digest that changes whenever a listed file does."""
    # Later versions of the format also depend on which objects are shared.
    return hashlib.sha256(marshal.dumps((tree, large), 2)).hexdigest()
