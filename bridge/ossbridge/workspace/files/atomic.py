"""Changes several files at once: each one whole, and all of them or none."""

import os
import secrets
import stat
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from ossbridge.workspace.files.content import read_bytes

_OPEN_FILES = "/proc/self/fd"


@dataclass(frozen=True)
class FileEntry:
    """What a name in a folder holds: a file's bytes, or a link's target."""

    data: bytes
    mode: int | None = None
    """As `stat` gives it. None is a new file, whose mode the umask decides."""

    @property
    def is_link(self) -> bool:
        return stat.S_ISLNK(self.mode or 0)


def load(path: Path) -> FileEntry | None:
    """Read a file or a link. Return None if there is none."""
    try:
        mode = path.lstat().st_mode
    except FileNotFoundError:
        return None
    return FileEntry(os.fsencode(os.readlink(path)) if stat.S_ISLNK(mode) else read_bytes(path), mode)


def commit(entries: Mapping[Path, FileEntry | None]) -> None:
    """Make each path hold its entry, or nothing. An `OSError` names the path that failed.

    All new bytes are on disk before the first name changes, so a full disk stops it while nothing has happened yet.
    """
    before = {path: load(path) for path in entries}
    with ExitStack() as undo, ExitStack() as staged:
        steps: dict[Path, Callable[[], None]] = {}
        for path, entry in entries.items():
            if entry is not None:
                with blaming(path):
                    _make_folder(path.parent, undo)
                    steps[path] = staged.enter_context(_staged(path, entry))
        # Deletions come last: a kill in the middle of a move leaves two copies, not none.
        steps |= {path: path.unlink for path, entry in entries.items() if entry is None and before[path]}
        for path, step in steps.items():
            with blaming(path):
                step()
            undo.callback(_put_back, path, before[path])
        undo.pop_all()


def put(path: Path, entry: FileEntry) -> None:
    """Replace one file, of any size, in a folder that exists."""
    with _staged(path, entry) as publish:
        publish()


def spare_in(folder: Path) -> Path:
    """Return a name for a file that is written there and then renamed."""
    return folder / f".ossbridge-{secrets.token_hex(6)}.tmp"


def remove_spares(paths: Iterable[Path]) -> None:
    """Remove what a write to any of `paths` leaves beside it if it is killed just before its rename."""
    for folder in {path.parent for path in paths}:
        for spare in folder.glob(f".ossbridge-{'[0-9a-f]' * 12}.tmp"):
            spare.unlink(missing_ok=True)


def _put_back(path: Path, entry: FileEntry | None) -> None:
    if entry is None:
        path.unlink()
    else:
        put(path, entry)


def _make_folder(folder: Path, undo: ExitStack) -> None:
    for missing in reversed([each for each in (folder, *folder.parents) if not each.exists()]):
        missing.mkdir()
        undo.callback(missing.rmdir)


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error


@contextmanager
def _staged(path: Path, entry: FileEntry) -> Iterator[Callable[[], None]]:
    """Write `entry` beside `path`, and yield the step that puts it in place."""
    spare = spare_in(path.parent)
    with ExitStack() as stack:
        stack.callback(spare.unlink, missing_ok=True)
        nameless = None
        if entry.is_link:
            os.symlink(entry.data, spare)
        else:
            nameless = _open_nameless(path.parent)
            file = stack.enter_context(open(spare if nameless is None else nameless, "xb"))
            inherit(path, file.fileno())
            if entry.mode is not None:
                os.fchmod(file.fileno(), stat.S_IMODE(entry.mode))
            file.write(entry.data)
            file.flush()
            tell_apart(file.fileno(), path)
            os.fsync(file.fileno())

        def publish() -> None:
            if nameless is not None:
                # Only with a folder's descriptor does Python call `linkat`, which can follow the link in /proc.
                os.link(f"{_OPEN_FILES}/{nameless}", spare, src_dir_fd=nameless)
            os.replace(spare, path)

        yield publish


def tell_apart(descriptor: int, replaced: Path) -> None:
    """Change the file's time if Python would take it for the one that it compiled: same size, same second."""
    with suppress(OSError):
        new, old = os.fstat(descriptor), replaced.stat()
        if (new.st_size, int(new.st_mtime)) == (old.st_size, int(old.st_mtime)):
            os.utime(descriptor, (new.st_atime, int(old.st_mtime) + 1))


def _open_nameless(folder: Path) -> int | None:
    """Open a file that vanishes if we are killed. Only Linux has them, and not on every file system."""
    if (flag := getattr(os, "O_TMPFILE", None)) and os.path.isdir(_OPEN_FILES):
        with suppress(OSError):
            return os.open(folder, flag | os.O_WRONLY, 0o666)
    return None


def inherit(path: Path, descriptor: int) -> None:
    """Keep the owner and the extended attributes, access lists among them, as far as we are allowed to."""
    with suppress(OSError):
        status = path.stat()
        os.fchown(descriptor, -1, status.st_gid)
        os.fchown(descriptor, status.st_uid, -1)
    if hasattr(os, "listxattr"):
        with suppress(OSError):
            for name in os.listxattr(path):
                os.setxattr(descriptor, name, os.getxattr(path, name))
