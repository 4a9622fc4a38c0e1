"""Where private copies are kept. A folder there tells the next process that its session has something to settle."""

import hashlib
import os
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from ossbridge.settings import Settings
from ossbridge.store.locks import FileLock
from ossbridge.trees import listing, remove
from ossbridge.workspace.copies.replica import Replica
from ossbridge.workspace.copies.warm import make_cache_folder
from ossbridge.workspace.git import text

T = TypeVar("T")


class Copies:
    """The copies of a Bridge. Only whoever holds a session touches its copies."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._folder = Path(os.path.realpath(settings.cache_dir / "copies"))
        # Two stores may share one cache folder, and neither may take the other's copies for abandoned.
        self._prefix = f"{hashlib.sha256(os.fsencode(os.path.realpath(settings.state_dir))).hexdigest()[:6]}-"

    def replica(self, root: Path, session_id: str, sources: Path | None, is_scratch: bool = False) -> Replica:
        """Return the session's one copy to work in, or a new scratch copy."""
        name = f"{session_id}.{secrets.token_hex(4)}" if is_scratch else session_id
        return Replica(root, self._folder / f"{self._prefix}{name}", self._settings, sources)

    def sessions(self) -> set[str]:
        """Return the sessions that have a folder."""
        names = (name for name in listing(self._folder) if name.startswith(self._prefix))
        return {name.removeprefix(self._prefix).partition(".")[0] for name in names}

    def remove(self, session_id: str) -> None:
        """Blocks. Remove the folders that a killed process left."""
        for name in listing(self._folder):
            if name.partition(".")[0] == f"{self._prefix}{session_id}":
                remove(self._folder / name)

    @contextmanager
    def merging(self, session_id: str) -> Iterator[None]:
        """Blocks. Wrap the writing of a merge into the user's files, so that a kill and a copy both notice it."""
        make_cache_folder(self._folder)
        with FileLock(self._folder / "writing").held():
            (self._folder / "merged").write_text(secrets.token_hex(8))
            (marker := self._folder / f"{self._prefix}{session_id}.merging").mkdir(exist_ok=True)
            try:
                yield
            except OSError:
                marker.rmdir()
                raise
        marker.rmdir()

    def between_merges(self, fill: Callable[[], T]) -> T:
        """Blocks. Call `fill`, and once more if it may have copied half of a merge."""
        make_cache_folder(self._folder)
        with FileLock(self._folder / "writing").held():
            last_merge = text(self._folder / "merged")
        filled = fill()
        with FileLock(self._folder / "writing").held():
            return filled if text(self._folder / "merged") == last_merge else fill()
