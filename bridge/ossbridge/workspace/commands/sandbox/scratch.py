"""The sandbox's private temp and cache folders."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ossbridge.trees import remove
from ossbridge.workspace.commands.sandbox import caches
from ossbridge.workspace.commands.sandbox.leftovers import Leftovers

MOST_IDLE = 32
"""A server that is given a new worktree for every task would otherwise fill the disk."""


class ScratchFolders:
    """A folder for each workspace, so that a command finds what the last one left."""

    def __init__(self, leftovers: Leftovers) -> None:
        self._leftovers = leftovers
        self._folders: dict[Path, Path] = {}
        """The least recently used first."""
        self._in_use: list[Path] = []
        self._go_cache: Path | None = None

    @contextmanager
    def of(self, root: Path, *, offline: bool) -> Iterator[Path]:
        folder = self._folders.pop(root, None)
        # The OS may have swept it away.
        if not folder or not os.path.isdir(folder / "tmp"):
            folder = self._leftovers.temp_folder()
            (folder / "tmp").mkdir()
            caches.fill_cache(folder / "cache", offline=offline)
        self._folders[root] = folder
        self._in_use.append(root)
        try:
            yield folder
        finally:
            self._in_use.remove(root)
            for idle in [other for other in self._folders if other not in self._in_use][:-MOST_IDLE]:
                self.discard(idle)

    def go_cache(self, root: Path) -> Path | None:
        """Return the build cache that all Go projects share, or None if this is none.

        In an empty one, Go compiles its standard library for every copy. Its entries go by their sources' content.
        """
        if not any(os.path.exists(folder / "go.mod") for folder in (root, *root.parents, *root.glob("*/"))):
            return None
        if not self._go_cache or not self._go_cache.is_dir():
            self._go_cache = self._leftovers.temp_folder()
            caches.fill_go_cache(self._go_cache)
        return self._go_cache

    def discard(self, root: Path) -> None:
        if root not in self._in_use and root in self._folders:
            with suppress(OSError):
                remove(self._folders.pop(root))
