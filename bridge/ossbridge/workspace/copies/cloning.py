"""Copies files with their modes and times, which build tools go by. No copy is ever a link to the user's file."""

import os
import shutil
import stat
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

Listing = dict[str, os.stat_result]
Relink = Callable[[str], str]
"""Given a link of the user's, what the link in the copy is to say."""


def listing(folder: str) -> Listing:
    """Its files, links and folders. Empty if it is gone, or cannot be read."""
    found = {}
    with suppress(FileNotFoundError, NotADirectoryError, PermissionError), os.scandir(folder) as entries:
        for entry in entries:
            with suppress(FileNotFoundError):
                status = entry.stat(follow_symlinks=False)
                if stat.S_IFMT(status.st_mode) in (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK):
                    found[entry.name] = status
    return found


def listings(top: str) -> Iterator[tuple[str, Listing]]:
    """Of `top` and every folder below it, a parent first. Each comes with what its path adds to `top`."""
    waiting = [""]
    while waiting:
        folder = waiting.pop()
        yield folder, (found := listing(top + folder))
        waiting += (f"{folder}/{name}" for name, status in found.items() if stat.S_ISDIR(status.st_mode))


def clone(source: str, target: str, status: os.stat_result, relink: Relink) -> None:
    """Make `target`, where nothing is. A folder is made empty. What is gone by now, or unreadable, is left out."""
    if stat.S_ISDIR(status.st_mode):
        os.mkdir(target, stat.S_IMODE(status.st_mode) | stat.S_IRWXU)
        return
    with suppress(FileNotFoundError, PermissionError):
        if stat.S_ISLNK(status.st_mode):
            os.symlink(relink(source), target)
            os.utime(target, ns=(status.st_atime_ns, status.st_mtime_ns), follow_symlinks=False)
        else:
            _clone_file(source, target, status)


def _clone_file(source: str, target: str, status: os.stat_result) -> None:
    # It may have become a link or a pipe since it was listed.
    old = os.open(source, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    try:
        new = os.open(target, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        try:
            _pour(old, new, status.st_size)
            os.fchmod(new, stat.S_IMODE(status.st_mode) & 0o777)
            os.utime(new, ns=(status.st_atime_ns, status.st_mtime_ns))
        finally:
            os.close(new)
    finally:
        os.close(old)


def _pour(old: int, new: int, size: int) -> None:
    """`shutil.copy2` takes twice the time, and shares no blocks where the file system could."""
    with suppress(AttributeError, OSError):
        while size > 0 and (done := os.copy_file_range(old, new, size)):
            size -= done
    if size > 0:
        with open(old, "rb", closefd=False) as reader, open(new, "wb", closefd=False) as writer:
            shutil.copyfileobj(reader, writer)


def remove(path: str | Path) -> None:
    """Whatever is there, even folders that a command or an overlay left without any rights."""
    if os.path.islink(path) or not os.path.isdir(path):
        Path(path).unlink(missing_ok=True)
        return
    try:
        shutil.rmtree(path)
    except PermissionError:
        os.chmod(path, stat.S_IRWXU)
        for folder, found in listings(str(path)):
            for name in (name for name, status in found.items() if stat.S_ISDIR(status.st_mode)):
                os.chmod(f"{path}{folder}/{name}", stat.S_IRWXU)
        shutil.rmtree(path)
