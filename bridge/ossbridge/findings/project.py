"""Finds the file of the project that a tool means."""

import os
from collections import defaultdict
from functools import cached_property
from pathlib import Path, PurePosixPath

from ossbridge.folder_names import CACHES, PACKAGES

_UNSEARCHED = CACHES | PACKAGES | {".git", "target"}


class Project:
    """The files are in `folder`, and the command saw them in `seen`. With no folder, paths are taken as printed."""

    def __init__(self, folder: Path | None, seen: Path | None) -> None:
        self._folder = folder
        self._roots = [root for root in (seen, folder) if root]

    def locate(self, printed: str) -> str:
        """Return the path from the root, or nothing if no one file fits.

        A tool may have run in a subfolder, or name a package and not a folder. So the file whose path has the longest
        end in common with the printed one is taken.
        """
        path = PurePosixPath(os.path.normpath(printed.removeprefix("file://")))
        path = next((path.relative_to(root) for root in self._roots if path.is_relative_to(root)), path)
        if self._folder is None:
            return str(path)
        if path.is_absolute():
            return ""
        if ".." not in path.parts and os.path.isfile(self._folder / path):
            return str(path)
        fitting = self._by_name.get(path.name, [])
        for length in range(2, len(path.parts) + 1):
            closer = [file for file in fitting if file.parts[-length:] == path.parts[-length:]]
            whole = [file for file in fitting if len(file.parts) == length - 1]
            if not closer:
                fitting = whole or fitting
                break
            fitting = closer
        return str(fitting[0]) if len(fitting) == 1 else ""

    @cached_property
    def _by_name(self) -> dict[str, list[PurePosixPath]]:
        assert self._folder
        files = defaultdict(list)
        for folder, folders, names in os.walk(self._folder):
            folders[:] = [name for name in folders if name not in _UNSEARCHED]
            relative = PurePosixPath(os.path.relpath(folder, self._folder))
            for name in names:
                files[name].append(relative / name)
        return files
