"""The sandbox's private temp and cache folders."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ossbridge.workspace.commands.sandbox import toolchains
from ossbridge.workspace.commands.sandbox.plan import real

MOST_IDLE = 32
"""A server that is given a new worktree for every task would otherwise fill the disk."""


class Scratch:
    """A folder for each workspace, so that a command finds what the last one left."""

    def __init__(self) -> None:
        self._folders: dict[Path, tempfile.TemporaryDirectory[str]] = {}
        """The least recently used first."""
        self._in_use: list[Path] = []

    @contextmanager
    def of(self, root: Path) -> Iterator[Path]:
        # The OS may have swept it away.
        if (old := self._folders.get(root)) and not os.path.isdir(f"{old.name}/tmp"):
            self._folders.pop(root).cleanup()
        self._folders[root] = self._folders.pop(root) if root in self._folders else _furnished()
        self._in_use.append(root)
        try:
            yield real(self._folders[root].name)
        finally:
            self._in_use.remove(root)
            for idle in [other for other in self._folders if other not in self._in_use][:-MOST_IDLE]:
                self._folders.pop(idle).cleanup()

    def discard(self, root: Path) -> None:
        if root not in self._in_use and root in self._folders:
            self._folders.pop(root).cleanup()

    def close(self) -> None:
        while self._folders:
            self._folders.popitem()[1].cleanup()


def _furnished() -> tempfile.TemporaryDirectory[str]:
    folder = tempfile.TemporaryDirectory(prefix="ossbridge-", ignore_cleanup_errors=True)
    toolchains.furnish(Path(folder.name))
    return folder
