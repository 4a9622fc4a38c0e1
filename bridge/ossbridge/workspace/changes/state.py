"""What is at a path: enough to tell whether it changed, and to find its content in the vault."""

import hashlib
import io
import os
import stat
import struct
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO, Self

_STAMP = struct.Struct("<IQddQ")
DIGEST_OFFSET = _STAMP.size
TICK_SECONDS, COARSE_TICK_SECONDS = 0.05, 2.5
MAX_FILE_BYTES = 32 << 20
"""A larger file is never in memory whole."""
MAX_STREAMED_BYTES = 4 << 30
"""A larger file is not read at all."""
_ZEROS = bytes(1 << 20)


@dataclass(frozen=True, slots=True)
class State:
    """A file, a link or a folder. None stands for nothing, and for sockets, pipes and devices."""

    mode: int
    size: int = 0
    modified: float = 0
    changed: float = 0
    """Zero if the file was read so soon after a write that another write might leave the same times."""
    inode: int = 0
    digest: bytes = b""
    """Empty if the content was not read."""

    @classmethod
    def of(cls, status: os.stat_result) -> Self:
        return cls.unpack(stamp(status))

    @classmethod
    def unpack(cls, packed: bytes) -> Self:
        mode, size, modified, changed, inode = _STAMP.unpack_from(packed)
        return cls(mode, size, modified, changed, inode, packed[DIGEST_OFFSET:])

    def pack(self) -> bytes:
        return _STAMP.pack(self.mode, self.size, self.modified, self.changed, self.inode) + self.digest

    def holding(self, content: bytes) -> Self:
        return replace(self, size=len(content), digest=hashlib.sha256(content).digest())


def stamp(status: os.stat_result) -> bytes:
    """Return how the packed state of a file that has not changed begins."""
    if stat.S_ISDIR(status.st_mode):
        return _STAMP.pack(status.st_mode, 0, 0, 0, 0)
    return _STAMP.pack(status.st_mode, status.st_size, status.st_mtime, status.st_ctime, status.st_ino)


def held_size(packed: bytes) -> int:
    """Return the size of the content, if that was read."""
    return int(_STAMP.unpack_from(packed)[1]) if len(packed) > DIGEST_OFFSET else 0


def pack(state: State | None) -> bytes | None:
    return state.pack() if state else None


def unpack(packed: bytes | None) -> State | None:
    return State.unpack(packed) if packed else None


def is_folder(state: State | None) -> bool:
    return state is not None and stat.S_ISDIR(state.mode)


def as_file(state: State | None) -> State | None:
    return None if is_folder(state) else state


def is_trackable(mode: int) -> bool:
    return stat.S_ISREG(mode) or stat.S_ISDIR(mode) or stat.S_ISLNK(mode)


def same(one: State | None, other: State | None) -> bool:
    if one is None or other is None:
        return one is other
    if is_folder(one) and is_folder(other):
        return one.mode == other.mode
    if one.digest and other.digest:
        return (one.mode, one.digest) == (other.mode, other.digest)
    return (one.mode, one.size, one.modified) == (other.mode, other.size, other.modified)


def alike(one: State | None, other: State | None) -> bool:
    """Return whether both are the same, or are folders of any mode."""
    return (is_folder(one) and is_folder(other)) or same(one, other)


def is_direct(path: Path) -> bool:
    """Return whether no link lies on the way to `path`, which may itself be one."""
    folder = os.path.dirname(path)
    # Linux answers this in one step. `realpath` takes one for each level, which adds up to minutes in a deep tree.
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        try:
            if os.readlink(f"/proc/self/fd/{descriptor}") == folder:
                return True
        finally:
            os.close(descriptor)
    return os.path.realpath(folder) == folder


def look(path: Path) -> State | None:
    """Return what is at `path`, without reading it. What lies behind a link is elsewhere, and does not count."""
    try:
        status = path.lstat()
    except OSError:
        return None
    return State.of(status) if is_trackable(status.st_mode) and is_direct(path) else None


def read(path: str | Path, state: State, limit: int) -> tuple[State, bytes | None]:
    """Return `state` with its digest, and the content or a link's target, if it is readable and within `limit`."""
    if is_folder(state) or state.size > limit:
        return state, None
    began = time.time()
    try:
        if stat.S_ISLNK(state.mode):
            content = os.readlink(os.fsencode(path))
        else:
            # It may have grown since it was listed.
            with open_file(path) as file:
                content = file.read(state.size) or b""
    except OSError:
        return state, None
    if began - state.changed < (TICK_SECONDS if state.changed % 1 else COARSE_TICK_SECONDS):
        state = replace(state, changed=0)
    return state.holding(content), content


def open_file(path: str | Path) -> io.BufferedReader:
    """Open a file that may have become a link or a pipe since it was listed."""
    return open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb")


def is_streamed(state: State) -> bool:
    return MAX_FILE_BYTES < state.size <= MAX_STREAMED_BYTES


def present(path: Path) -> tuple[State | None, bytes | None]:
    """Return what is at `path`, with its digest, and its content unless that is too large to have in memory."""
    if (state := look(path)) is None:
        return None, None
    if is_streamed(state):
        with suppress(OSError), open_file(path) as file:
            return replace(state, digest=hashlib.file_digest(file, "sha256").digest()), None
    return read(path, state, MAX_FILE_BYTES)


def pour(source: BinaryIO, target: BinaryIO) -> bytes:
    """Copy a content piece by piece, and return its digest. Stretches of zeros take no room on the disk."""
    digest = hashlib.sha256()
    while piece := source.read(len(_ZEROS)):
        digest.update(piece)
        if piece == _ZEROS:
            target.seek(len(piece), os.SEEK_CUR)
        else:
            target.write(piece)
    target.truncate()
    return digest.digest()
