"""Sorts a folder's entries as the change tracker does: sources, which can be merged, and what is ignored."""

import hashlib
import os
import stat
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ossbridge.errors import BadInput
from ossbridge.folder_names import LITTER
from ossbridge.workspace.changes.scope import Scope
from ossbridge.workspace.changes.snapshot import MAX_PATHS
from ossbridge.workspace.copies.cloning import Listing, listing
from ossbridge.workspace.lock import WORKTREES

Checkpoint = Callable[[], None]
"""Raises if the work is to stop."""


@dataclass
class Folder:
    path: str
    """Relative, and "" for the top."""
    sources: Listing = field(default_factory=dict)
    ignored: Listing = field(default_factory=dict)
    is_checkout: bool = False
    """It holds a `.git`, which is in neither listing."""

    def inner(self, name: str) -> str:
        return f"{self.path}/{name}" if self.path else name


class Survey:
    """One walk. `private` is our own state folder, which is never copied."""

    def __init__(self, root: Path, private: Path, checkpoint: Checkpoint = lambda: None) -> None:
        self._root = root
        self._private = str(private)
        self._scope = Scope(root, private)
        self._checkpoint = checkpoint
        self._digest = hashlib.sha256()

    def folders(self) -> Iterator[Folder]:
        """Those that hold sources, a parent first."""
        top = listing(str(self._root))
        self._scope.enter("", top)
        waiting, seen = [("", top)], 0
        while waiting:
            self._checkpoint()
            path, found = waiting.pop()
            folder = self._sorted(path, found, waiting)
            if (seen := seen + len(folder.sources)) > MAX_PATHS:
                raise BadInput(
                    f"{self._root} has over {MAX_PATHS:,} paths that are not ignored, which is too many for a private "
                    "copy. Use a smaller folder as `cwd`, or a .gitignore."
                )
            yield folder

    def would_be_source(self, folder: Folder, name: str, status: os.stat_result) -> bool:
        return self._scope.admits(folder.path, name, stat.S_ISDIR(status.st_mode))

    @property
    def fingerprint(self) -> str:
        """After the walk. It changes whenever a source does."""
        return self._digest.hexdigest()

    def _sorted(self, path: str, found: Listing, waiting: list[tuple[str, Listing]]) -> Folder:
        folder, marks = Folder(path, is_checkout=".git" in found), [path]
        for name in sorted(found):
            status, inner = found[name], folder.inner(name)
            if name == ".git" or self._is_foreign(inner):
                continue
            is_source = self.would_be_source(folder, name, status)
            if is_source and stat.S_ISDIR(status.st_mode):
                below = listing(f"{self._root}/{inner}")
                if is_source := self._scope.enter(inner, below):
                    waiting.append((inner, below))
            elif is_source:
                marks.append(f"{name}/{status.st_mode}/{status.st_size}/{status.st_mtime_ns}/{status.st_ctime_ns}")
            if is_source:
                folder.sources[name] = status
            elif name not in LITTER:
                folder.ignored[name] = status
        self._digest.update(os.fsencode("\0".join(marks) + "\0\0"))
        return folder

    def _is_foreign(self, path: str) -> bool:
        return tuple(path.split("/")[-2:]) == WORKTREES or f"{self._root}/{path}" == self._private


def fingerprint(root: Path, private: Path, checkpoint: Checkpoint = lambda: None) -> str:
    survey = Survey(root, private, checkpoint)
    for _ in survey.folders():
        pass
    return survey.fingerprint
