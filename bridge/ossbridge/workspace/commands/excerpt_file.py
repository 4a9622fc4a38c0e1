"""The file with the whole of an output of which the model was shown a part."""

import os
import secrets
import zlib
from contextlib import suppress
from pathlib import Path

FOLDER_BYTES = 128 << 20
"""Beyond this, the oldest outputs in a folder are removed."""


class OutputFile:
    """Saves an output once it is over `limit` characters. A full disk costs the file, and not the command."""

    def __init__(self, folder: Path | None, limit: int) -> None:
        self._path = folder and folder / f"output-{secrets.token_hex(8)}.part"
        self._room = limit
        self._unwritten: list[str] = []
        self._checksum = 0

    def add(self, text: str) -> None:
        if self._path is None:
            return
        self._unwritten.append(text)
        self._room -= len(text)
        if self._room >= 0:
            return
        data, self._unwritten = "".join(self._unwritten).encode(), []
        self._checksum = zlib.crc32(data, self._checksum)
        try:
            self._path.parent.mkdir(mode=0o700, exist_ok=True)
            with self._path.open("ab") as file:
                file.write(data)
        except OSError:
            with suppress(OSError):
                self._path.unlink()
            self._path = None

    def finish(self) -> Path | None:
        """Return the file, if any. It is named by its content, so a model that repeats itself gets the same result."""
        if self._path is None or self._room >= 0:
            return None
        try:
            saved = self._path.replace(self._path.with_name(f"output-{self._checksum:08x}.txt"))
        except OSError:
            return None
        with suppress(OSError):
            _prune(saved)
        return saved


def _prune(newest: Path) -> None:
    room = FOLDER_BYTES - newest.stat().st_size
    for older in sorted(set(newest.parent.glob("output-*.txt")) - {newest}, key=os.path.getmtime, reverse=True):
        if (room := room - older.stat().st_size) < 0:
            older.unlink()
