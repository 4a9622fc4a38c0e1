"""Keeps the verdicts on commits on disk, so that a later evaluation need not run their tests again."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from ossbridge.workspace.files import atomic


class JsonCache:
    """A JSON object in a file that is named for `about`. It can be made again, so a damaged one counts as empty."""

    def __init__(self, folder: Path, *about: object) -> None:
        self._path = folder / f"{hashlib.sha256(ascii(about).encode()).hexdigest()[:24]}.json"
        self.values: dict[str, Any] = {}
        with suppress(OSError, ValueError, TypeError):
            self.values = dict(json.loads(self._path.read_bytes()))

    def keep(self, key: str, value: object) -> None:
        self.values[key] = value
        self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        atomic.put(self._path, atomic.FileEntry(json.dumps(self.values).encode(), None))

    def forget(self) -> None:
        self.values = {}
        self._path.unlink(missing_ok=True)
