"""Finds the file of the project that a tool means."""

import os
import re
from collections import defaultdict
from functools import cached_property
from pathlib import Path, PurePosixPath

from ossbridge.folder_names import CACHES, PACKAGES

_UNSEARCHED = CACHES | PACKAGES | {".git", "target"}
_ENTERS = re.compile(r"""(?<![\w-])(?:cd|-C|--(?:prefix|cwd|dir|directory))[ =]+("[^"]+"|'[^']+'|[^\s;&|)]+)""")


class FileLocator:
    """The files are in `folder`, and the command saw them in `seen`. With no folder, paths are taken as printed."""

    def __init__(self, folder: Path | None, seen: Path | None, command: str) -> None:
        self._folder = folder
        self._roots = [root for root in (seen, folder) if root]
        self._entered = [self._from_root(name.strip("\"'")) for name in _ENTERS.findall(command)]

    def locate(self, printed: str) -> str:
        """Return the path from the root, or nothing if no one file fits.

        A tool may have run in a subfolder, or name a package and not a folder. So the file whose path has the longest
        end in common with the printed one is taken.
        """
        path = self._from_root(printed.removeprefix("file://"))
        if self._folder is None:
            return str(path)
        if path.is_absolute():
            return ""
        # The folders that the command enters come first, unless the tool printed the whole path.
        entered = self._entered if not os.path.isabs(printed.removeprefix("file://")) else []
        for folders in (entered, [PurePosixPath()]):
            files = {os.path.normpath(folder / path) for folder in folders}
            files = {
                file for file in files if not file.startswith(("../", "/")) and os.path.isfile(self._folder / file)
            }
            if len(files) == 1:
                return files.pop()
        fitting = self._by_name.get(path.name, [])
        for length in range(2, len(path.parts) + 1):
            closer = [file for file in fitting if file.parts[-length:] == path.parts[-length:]]
            whole = [file for file in fitting if len(file.parts) == length - 1]
            if not closer:
                fitting = whole or fitting
                break
            fitting = closer
        return str(fitting[0]) if len(fitting) == 1 else ""

    def _from_root(self, printed: str) -> PurePosixPath:
        path = PurePosixPath(os.path.normpath(printed))
        return next((path.relative_to(root) for root in self._roots if path.is_relative_to(root)), path)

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
