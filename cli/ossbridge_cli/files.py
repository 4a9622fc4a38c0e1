"""Rewrites a file that is the user's."""

import os
import stat
import tempfile
from pathlib import Path


def save(file: Path, text: str, *, private: bool = False) -> None:
    """Through any link, and keeping the file's owner and mode. A `private` one is closed to everyone else."""
    file, data = Path(os.path.realpath(file)), text.encode()
    file.parent.mkdir(parents=True, exist_ok=True)
    old = file.stat() if file.exists() else None
    if old and not (old.st_mode & stat.S_IWUSR and os.access(file, os.W_OK)):
        raise PermissionError(0, "it is read-only")
    mode = stat.S_IMODE(old.st_mode) & (0o700 if private else 0o7777) if old else 0o600
    if old and old.st_nlink > 1:
        # A new file would leave its other names behind.
        file.chmod(mode)
        file.write_bytes(data)
        return
    with tempfile.TemporaryDirectory(dir=file.parent) as folder:
        draft = Path(folder, file.name)
        draft.write_bytes(data)
        draft.chmod(mode)
        if old:
            os.chown(draft, old.st_uid, old.st_gid)
        draft.replace(file)
