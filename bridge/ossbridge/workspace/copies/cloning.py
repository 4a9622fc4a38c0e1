"""Copies files with their modes and times, which build tools go by. No copy is ever a link to the user's file."""

import errno
import os
import shutil
import stat
from collections.abc import Callable
from contextlib import suppress

from ossbridge.trees import Stamp

Relink = Callable[[str], str]
"""Given a link of the user's, what the link in the copy is to say."""

_LEFT_OUT = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.EACCES, errno.EPERM, errno.ENAMETOOLONG)


def clone(source: str, target: str, entry: Stamp, relink: Relink = os.readlink) -> None:
    """Make `target`, where nothing is. A folder is made empty.

    A pipe, a socket, and what is unreadable or gone by now, are left out.
    """
    mode, size, modified, _, _ = entry
    try:
        if stat.S_ISDIR(mode):
            os.mkdir(target, stat.S_IMODE(mode) | stat.S_IRWXU)
        elif stat.S_ISLNK(mode):
            os.symlink(relink(source), target)
            os.utime(target, ns=(modified, modified), follow_symlinks=False)
        elif stat.S_ISREG(mode):
            _clone_file(source, target, mode, size, modified)
    except OSError as error:
        if error.errno not in _LEFT_OUT:
            raise


def _clone_file(source: str, target: str, mode: int, size: int, modified: int) -> None:
    # It may have become a link or a pipe since it was listed.
    old = os.open(source, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    try:
        new = os.open(target, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        try:
            _pour(old, new, size)
            os.fchmod(new, mode & 0o777)
            os.utime(new, ns=(modified, modified))
        finally:
            os.close(new)
    finally:
        os.close(old)


def _pour(old: int, new: int, size: int) -> None:
    """Copy the content in the kernel. `shutil.copy2` takes twice the time, and never shares blocks."""
    with suppress(AttributeError, OSError):
        while size > 0 and (done := os.copy_file_range(old, new, size)):
            size -= done
    if size > 0:
        with open(old, "rb", closefd=False) as reader, open(new, "wb", closefd=False) as writer:
            shutil.copyfileobj(reader, writer)
