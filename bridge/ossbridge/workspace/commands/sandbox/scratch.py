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


class Scratch:
    """A folder for each workspace, so that a command finds what the last one left."""

    def __init__(self, leftovers: Leftovers) -> None:
        self._leftovers = leftovers
        self._folders: dict[Path, Path] = {}
        """The least recently used first."""
        self._in_use: list[Path] = []

    @contextmanager
    def of(self, root: Path, *, offline: bool) -> Iterator[Path]:
        folder = self._folders.pop(root, None)
        # The OS may have swept it away.
        if not folder or not os.path.isdir(folder / "tmp"):
            folder = self._leftovers.temp_folder()
            (folder / "tmp").mkdir()
            caches.furnish(folder / "cache", root, offline=offline)
        self._folders[root] = folder
        self._in_use.append(root)
        try:
            yield folder
        finally:
            self._in_use.remove(root)
            for idle in [other for other in self._folders if other not in self._in_use][:-MOST_IDLE]:
                self.discard(idle)

    def discard(self, root: Path) -> None:
        if root not in self._in_use and root in self._folders:
            with suppress(OSError):
                remove(self._folders.pop(root))
