"""Lists and removes folders of any depth. `os.walk` and `shutil.rmtree` recurse, and so fail on a deep one."""

import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

Stamp = tuple[int, int, int, int, int]
"""A file's mode, size, modification time, change time and inode. A folder's holds only its mode."""
Listing = dict[str, Stamp]


def stamp(status: os.stat_result) -> Stamp:
    if stat.S_ISDIR(mode := status.st_mode):
        return mode, 0, 0, 0, 0
    return mode, status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


def is_folder(entry: Stamp) -> bool:
    return stat.S_ISDIR(entry[0])


def listing(folder: str | Path) -> Listing:
    """Return the folder's entries, without following links. It is empty if the folder is gone or cannot be read."""
    found = {}
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            try:
                found[entry.name] = stamp(entry.stat(follow_symlinks=False))
            except OSError:
                continue
    return found


def joined(folder: str, name: str) -> str:
    """Join a relative folder, which is "" at the top, and a name."""
    return f"{folder}/{name}" if folder else name


def listings(top: str | Path, start: str = "") -> Iterator[tuple[str, Listing]]:
    """Yield `start` and every folder below it, a parent first, by their paths from `top`.

    A folder that the caller deletes from a listing is not entered.
    """
    waiting = [start]
    while waiting:
        folder = waiting.pop()
        found = listing(f"{top}/{folder}")
        yield folder, found
        waiting += [joined(folder, name) for name, entry in found.items() if stat.S_ISDIR(entry[0])]


def remove(path: str | Path) -> None:
    """Remove whatever is there, even folders that a command left without any rights."""
    if os.path.islink(path) or not os.path.isdir(path):
        Path(path).unlink(missing_ok=True)
        return
    _open_up(top := os.fspath(path))
    waiting = [top]
    while waiting:
        folder = waiting.pop()
        with os.scandir(folder) as entries:
            found = list(entries)
        for entry in found:
            if entry.is_dir(follow_symlinks=False):
                # Each folder is moved to the top, since a path can be too long to name.
                _open_up(entry.path)
                waiting.append(f"{top}/{secrets.token_hex(8)}")
                os.rename(entry.path, waiting[-1])
            else:
                os.unlink(entry.path)
        if folder != top:
            os.rmdir(folder)
    os.rmdir(top)


def _open_up(folder: str) -> None:
    if not os.access(folder, os.R_OK | os.W_OK | os.X_OK):
        os.chmod(folder, stat.S_IRWXU)
