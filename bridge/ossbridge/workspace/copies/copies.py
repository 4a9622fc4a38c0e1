"""Where copies and unapplied work are kept. A session has at most one of each, which only its holder touches."""

import hashlib
import os
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from anyio import to_thread

from ossbridge.settings import Settings
from ossbridge.trees import is_folder, listing, remove
from ossbridge.workspace.copies.copy import Copy
from ossbridge.workspace.copies.unapplied import Unapplied


class Copies:
    """One for the Bridge. Creating it touches no disk."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def of(self, root: Path, session_id: str, task: int, sources: Path | None = None) -> Copy:
        """For the task whose `TaskStarted` has the `seq` `task`."""
        return Copy(root, self.folder(session_id), self.unapplied(session_id), task, self._settings, sources)

    def scratch(self, root: Path, folder: Path) -> Copy:
        """Return a copy of the user's files that has no unapplied work."""
        return Copy(root, folder, Unapplied(folder / "none"), 0, self._settings)

    def unapplied(self, session_id: str) -> Unapplied:
        """It is true if there is any, which costs one `stat`."""
        return Unapplied(self._state / "unapplied" / session_id)

    def folder(self, session_id: str) -> Path:
        return self._copies / f"{self._prefix}{session_id}"

    def is_unsettled(self, session_id: str) -> bool:
        """Whether it has a copy or a merge under way, or was killed during one."""
        return self.folder(session_id).exists() or self.unapplied(session_id).is_merging()

    async def remove(self, session_id: str) -> None:
        await to_thread.run_sync(remove, self.folder(session_id))

    def sessions(self) -> list[str]:
        """Those that have a `folder`. A merge makes one too, so that a kill during it is noticed."""
        return [name.removeprefix(self._prefix) for name in listing(str(self._copies)) if name.startswith(self._prefix)]

    def prune(self, exists: Callable[[str], bool]) -> None:
        """Discard the work of sessions that have been deleted."""
        for session_id, entry in listing(str(self._state / "unapplied")).items():
            if is_folder(entry) and not exists(session_id):
                self.unapplied(session_id).discard()

    @cached_property
    def _state(self) -> Path:
        return Path(os.path.realpath(self._settings.state_dir))

    @cached_property
    def _copies(self) -> Path:
        return Path(os.path.realpath(self._settings.cache_dir / "copies"))

    @cached_property
    def _prefix(self) -> str:
        """Two stores may share one cache folder, and neither may take the other's copies for abandoned."""
        return f"{hashlib.sha256(os.fsencode(self._state)).hexdigest()[:6]}-"
