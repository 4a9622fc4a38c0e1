"""Holds a large workspace's snapshot between tasks, so that the next one need not load it and look at every file."""

import threading
from pathlib import Path

from ossbridge.workspace.changes.ledger import Edition
from ossbridge.workspace.changes.snapshot import Snapshot

MOST_CACHED = 2
"""Each takes an inotify instance, and about 10 MB for 50,000 files."""


class SnapshotCache:
    """A snapshot is filed under the edition of its rows in the vault. Once those change, nobody asks for it."""

    def __init__(self) -> None:
        self._snapshots: dict[Edition, Snapshot] = {}
        self._lock = threading.Lock()

    def __contains__(self, edition: Edition) -> bool:
        return edition in self._snapshots

    def take(self, edition: Edition) -> Snapshot | None:
        with self._lock:
            return self._snapshots.pop(edition, None)

    def put(self, edition: Edition, snapshot: Snapshot) -> None:
        with self._lock:
            self._snapshots[edition] = snapshot
        self.clear(but=MOST_CACHED)

    def drop(self, root: Path) -> None:
        with self._lock:
            for edition in [edition for edition, snapshot in self._snapshots.items() if snapshot.root == root]:
                self._snapshots.pop(edition).close()

    def clear(self, but: int = 0) -> None:
        """The oldest go first."""
        with self._lock:
            while len(self._snapshots) > but:
                self._snapshots.pop(next(iter(self._snapshots))).close()
