"""Locks that the operating system drops when their holder dies."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ossbridge.errors import StoreError


class FileLock:
    """An flock, which can be shared. Two objects on one path exclude each other, even in one process.

    An exclusive holder removes the file as it lets go, or there would be one for every session that ever ran.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._descriptor: int | None = None
        self._exclusive = False

    def try_acquire(self, *, shared: bool = False) -> bool:
        return self._acquire((fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)

    def is_taken(self) -> bool:
        """Whether another has it exclusively. To find out, it is shared for an instant."""
        probe = FileLock(self.path)
        is_free = probe.try_acquire(shared=True)
        probe.release()
        return not is_free

    def release(self) -> None:
        if self._descriptor is not None:
            if self._exclusive:
                with suppress(OSError):
                    self.path.unlink()
            # A child between fork and exec holds a copy of the descriptor, so closing alone may not unlock.
            fcntl.flock(self._descriptor, fcntl.LOCK_UN)
            os.close(self._descriptor)
            self._descriptor = None

    @contextmanager
    def held(self) -> Iterator[None]:
        """Block the thread until the lock is ours: only for locks that nobody holds for long."""
        self._acquire(fcntl.LOCK_EX)
        try:
            yield
        finally:
            self.release()

    def _acquire(self, operation: int) -> bool:
        while True:
            descriptor = self._open()
            try:
                fcntl.flock(descriptor, operation)
            except BlockingIOError:
                os.close(descriptor)
                return False
            # The last holder may have removed the file since we opened it, and a lock on that one excludes nobody.
            with suppress(FileNotFoundError):
                if os.path.samestat(os.fstat(descriptor), self.path.stat()):
                    self._descriptor, self._exclusive = descriptor, bool(operation & fcntl.LOCK_EX)
                    return True
            os.close(descriptor)

    def _open(self) -> int:
        try:
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            return os.open(self.path, os.O_RDONLY | os.O_CREAT, 0o600)
        except OSError as error:
            raise StoreError(
                f"Cannot create {self.path}: {error.strerror}. Mend that folder, or set OSSBRIDGE_HOME to another."
            ) from error
