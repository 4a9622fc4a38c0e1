"""Keeps one copy of each project between tasks, so that the next task clones only what has changed.

A copy is taken and given back by renaming its folder, so two processes never share one.
"""

import hashlib
import json
import marshal
import os
import secrets
import shutil
import sys
import time
from contextlib import suppress
from pathlib import Path

from ossbridge.trees import listing, remove
from ossbridge.workspace.copies.mirror import Mirror

MOST_BYTES = 10_000_000_000
"""The copies of all projects together keep to this, and to a tenth of the free space."""
KEPT_SECONDS = 14 * 86_400
FILES, _STAMPS, _ABOUT = "files", "stamps", "about.json"


class WarmCopy:
    """The place of one project's copy. `is_mounted` says whether its files name the user's path or their own."""

    def __init__(self, cache: Path, project: Path, *, is_mounted: bool) -> None:
        self._project = project
        self._all = cache / "warm"
        # The format of the stamps may change with Python's version.
        key = f"{project}\0{is_mounted}\0{sys.implementation.cache_tag}"
        self._place = self._all / hashlib.sha256(os.fsencode(key)).hexdigest()[:16]

    def take(self, folder: Path) -> Mirror:
        """Move the copy to `folder`, where nothing is. If there is none, the mirror is empty."""
        target = folder / self._project.name
        held = folder.with_name("taken")
        try:
            self._place.rename(held)
            (held / FILES).rename(folder)
            return Mirror(target, *marshal.loads((held / _STAMPS).read_bytes()))
        except (OSError, EOFError, ValueError, TypeError):
            return Mirror(target)
        finally:
            remove(held)

    def give_back(self, mirror: Mirror) -> None:
        """Keep the copy, without anything that the task left in it. Raises `OSError` if one is kept already."""
        if self._place.exists():
            raise FileExistsError(self._place)
        mirror.sweep()
        folder = mirror.target.parent
        held = folder.with_name("taken")
        held.mkdir(mode=0o700)
        folder.rename(held / FILES)
        (held / _STAMPS).write_bytes(marshal.dumps((mirror.made, mirror.originals)))
        (held / _ABOUT).write_text(json.dumps([str(self._project), mirror.size]))
        make_cache_folder(self._all)
        if mirror.size <= self._room():
            held.rename(self._place)
            self._prune(held)

    def _room(self) -> int:
        return min(MOST_BYTES, shutil.disk_usage(self._all).free // 10)

    def _prune(self, trash: Path) -> None:
        """Remove the copies of projects that are gone or idle, and then the oldest, until the rest fit."""
        kept = []
        for place in (self._all / name for name in listing(self._all)):
            with suppress(OSError, ValueError):
                project, size = json.loads((place / _ABOUT).read_text())
                kept.append(((place / _ABOUT).stat().st_mtime, place, project, size))
        room = self._room()
        trash.mkdir()
        for given_back, place, project, size in sorted(kept, reverse=True):
            if size <= room and time.time() - given_back < KEPT_SECONDS and os.path.isdir(project):
                room -= size
            else:
                with suppress(FileNotFoundError):
                    place.rename(trash / secrets.token_hex(8))


def make_cache_folder(folder: Path) -> None:
    """Make a folder with the tag by which backups, and the tracker of a workspace around it, pass over it."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not (tag := folder / "CACHEDIR.TAG").exists():
        tag.write_text("Signature: 8a477f597d28d172789f06886806bc55\n")
