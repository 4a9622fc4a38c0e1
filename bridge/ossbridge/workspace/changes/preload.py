"""Readies a large workspace's saved snapshot for a process's first command, while there is nothing else to do."""

import sys
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from ossbridge.workspace.changes import snapshot
from ossbridge.workspace.changes.ledger import Ledger, left_snapshot
from ossbridge.workspace.changes.recorder import Recorder, settle_dead
from ossbridge.workspace.changes.snapshot_cache import SnapshotCache
from ossbridge.workspace.changes.vault import Vault


def preload(
    vault: Vault, session_id: str, seq: int, root: Path, snapshots: SnapshotCache, checkpoint: Callable[[], None]
) -> None:
    """Blocks. It leaves what a task that changed nothing would: the snapshot in `snapshots`, and no record.

    Where no snapshot is saved it does nothing, since saving every file is too much for a task that may run no command.
    """
    # Without inotify the first command must look at every file again.
    if sys.platform != "linux" or Ledger.find(vault, session_id, seq):
        return
    if (version := left_snapshot(vault, root, snapshot.INOTIFY_FROM)) is None or version in snapshots:
        return
    settle_dead(vault, root, snapshots)
    # Under the task's own name, so that whoever ends the task after a kill frees the snapshot.
    ledger = Ledger.begin(vault, session_id, seq, root, time.time())
    with closing(Recorder(root, ledger, snapshots)) as recorder:
        try:
            recorder.survey(checkpoint)
        finally:
            recorder.end()
            ledger.delete()
