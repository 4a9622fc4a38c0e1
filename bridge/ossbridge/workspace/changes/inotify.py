"""Linux's word on which paths were touched, which spares a large workspace a scan for each command."""

import ctypes
import os
import struct
import sys
from contextlib import suppress
from pathlib import Path
from typing import Self

# From inotify(7): modify, attrib, close_write (for writes through mmap), moved_from, moved_to, create and delete.
TOUCHED = 0x2 | 0x4 | 0x8 | 0x40 | 0x80 | 0x100 | 0x200
ONLY_A_REAL_FOLDER = 0x1000000 | 0x2000000
OVERFLOW, WATCH_ENDED = 0x4000, 0x8000
LOCAL_FILE_SYSTEMS = {0xEF53, 0x58465342, 0x9123683E, 0x01021994, 0x794C7630, 0x2FC12FC1, 0xF2F52010}
"""ext, XFS, Btrfs, tmpfs, overlay, ZFS and F2FS. On a network or FUSE mount, others' writes raise no event."""
_EVENT = struct.Struct("iIII")


class Inotify:
    def __init__(self, root: Path, libc: ctypes.CDLL, descriptor: int) -> None:
        self._root = root
        self._libc = libc
        self._descriptor = descriptor
        self._folders: dict[int, str] = {}
        self._identity: tuple[int, int] | None = None

    @classmethod
    def start(cls, root: Path) -> Self | None:
        """Return a new instance, or None if the system has none to give."""
        if sys.platform != "linux":
            return None
        libc = ctypes.CDLL(None)
        descriptor = libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        return cls(root, libc, descriptor) if descriptor >= 0 else None

    def watch(self, folder: str) -> bool:
        """Call it before listing the folder. False if changes there could go unseen."""
        path, statfs = os.fsencode(f"{self._root}/{folder}"), (ctypes.c_ulong * 32)()
        if self._libc.statfs(path, statfs) or statfs[0] not in LOCAL_FILE_SYSTEMS:
            return False
        watch: int = self._libc.inotify_add_watch(self._descriptor, path, TOUCHED | ONLY_A_REAL_FOLDER)
        self._folders[watch] = folder
        return watch >= 0

    def touched(self) -> set[str] | None:
        """Return the paths touched since the last call, or None if any may have been."""
        paths, complete = set(), self._is_same_root()
        with suppress(BlockingIOError):
            while events := os.read(self._descriptor, 1 << 22):
                offset = 0
                while offset < len(events):
                    watch, mask, _, length = _EVENT.unpack_from(events, offset)
                    offset += _EVENT.size + length
                    name = os.fsdecode(events[offset - length : offset].rstrip(b"\0"))
                    folder = self._folders.pop(watch, None) if mask & WATCH_ENDED else self._folders.get(watch)
                    if mask & OVERFLOW or (folder == "" and not name):
                        complete = False
                    elif name and folder is not None:
                        paths.add(f"{folder}/{name}" if folder else name)
                if len(events) < 1 << 21:
                    break
        return paths if complete else None

    def close(self) -> None:
        os.close(self._descriptor)

    def _is_same_root(self) -> bool:
        """Return whether the root is the same folder as last time. No event tells that one above it was moved."""
        before, self._identity = self._identity, None
        with suppress(OSError):
            status = self._root.stat()
            self._identity = status.st_dev, status.st_ino
        return before is not None and before == self._identity
