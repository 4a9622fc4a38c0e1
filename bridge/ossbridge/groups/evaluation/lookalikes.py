"""Finds other copies of a project's code on this machine, in which a model could read the answer."""

import os
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from ossbridge.folder_names import PACKAGES
from ossbridge.workspace.git import contents, top_of

SECONDS = 30
SHARED_LINES = 0.5
LEAST_LINES = 3
_NEVER = ("/proc", "/sys", "/dev", "/run")


@dataclass
class OtherCopies:
    paths: set[Path] = field(default_factory=set)
    """Folders, single modules, and the git folders of other clones."""
    is_complete: bool = True
    """False if time ran out before the whole machine was looked through."""


def find(root: Path, files: Mapping[str, bytes], skipped: set[Path]) -> OtherCopies:
    """Blocks. A copy has a file of the same name with most of the same lines. `files` are by their paths in `root`."""
    wanted: dict[str, list[tuple[Path, set[bytes]]]] = {}
    for path, data in files.items():
        if len(lines := _lines(data)) >= LEAST_LINES:
            wanted.setdefault(os.path.basename(path), []).append((root / path, lines))
    found, deadline = OtherCopies(), time.monotonic() + SECONDS
    for folder, names in _folders(root, skipped):
        if time.monotonic() > deadline:
            found.is_complete = False
            break
        for name in wanted.keys() & names:
            place = Path(folder, name)
            theirs = _lines(contents(place))
            for original, ours in wanted[name]:
                if place != original and len(ours & theirs) >= SHARED_LINES * len(ours):
                    found.paths.update(_to_hide(place, original, root))
    return found


def _lines(data: bytes) -> set[bytes]:
    return {line for line in map(bytes.strip, data.splitlines()) if len(line) > 8}


def _to_hide(place: Path, original: Path, root: Path) -> Iterator[Path]:
    """The package's folder, which also holds its compiled files, unless the project would go with it."""
    is_package = place.parent.name == original.parent.name and not root.is_relative_to(place.parent)
    yield place.parent if is_package else place
    if PACKAGES.isdisjoint(place.parts) and (top := top_of(place.parent)) != top_of(root) and (top / ".git").exists():
        yield top / ".git"


def _likeliest(root: Path) -> list[Path]:
    """Where to look, in order. The last holds everything."""
    libraries = (
        Path(os.path.realpath(folder)).parent / "lib" for folder in os.get_exec_path() if os.path.isabs(folder)
    )
    return [root, *map(Path, filter(os.path.isabs, sys.path)), *libraries, root.parent, Path.home(), Path("/")]


def _folders(root: Path, skipped: set[Path]) -> Iterator[tuple[str, list[str]]]:
    """Each once."""
    seen = {*_NEVER, *map(str, skipped)}
    for top in map(os.path.realpath, _likeliest(root)):
        if top in seen:
            continue
        waiting = [top]
        while waiting:
            seen.add(folder := waiting.pop())
            entries = []
            with suppress(OSError), os.scandir(folder) as listing:
                entries = list(listing)
            inner = [each for each in entries if each.is_dir(follow_symlinks=False)]
            waiting += (each.path for each in inner if each.name != ".git" and each.path not in seen)
            yield folder, [each.name for each in entries if not each.is_dir(follow_symlinks=False)]
