"""Holds a large workspace's snapshot between tasks, so that the next one need not load it and look at every file."""

import threading

from ossbridge.workspace.changes.ledger import SnapshotVersion
from ossbridge.workspace.changes.snapshot import Snapshot

MOST_CACHED = 2
"""Each takes an inotify instance, and about 10 MB for 50,000 files."""


class SnapshotCache:
    """A snapshot is filed under the version of its rows in the vault. Once those change, nobody asks for it."""

    def __init__(self) -> None:
        self._snapshots: dict[SnapshotVersion, Snapshot] = {}
        self._lock = threading.Lock()

    def __contains__(self, version: SnapshotVersion) -> bool:
        return version in self._snapshots

    def take(self, version: SnapshotVersion) -> Snapshot | None:
        with self._lock:
            return self._snapshots.pop(version, None)

    def put(self, version: SnapshotVersion, snapshot: Snapshot) -> None:
        with self._lock:
            self._snapshots[version] = snapshot
        self.clear(but=MOST_CACHED)

    def clear(self, but: int = 0) -> None:
        """Close the snapshots, all `but` so many of the newest."""
        with self._lock:
            while len(self._snapshots) > but:
                self._snapshots.pop(next(iter(self._snapshots))).close()
