"""The right to write in a folder. A folder inside it, or around it, is the same workspace."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from ossbridge.store.queues import Queues

WORKTREES = (".claude", "worktrees")
"""Claude Code keeps other checkouts here, inside the first. Each is a workspace of its own."""


def take_folder(queues: Queues, root: Path) -> ExitStack | None:
    """Take the folder's write lock, or return None if it is taken. Closing the result lets it go."""
    with ExitStack() as held:
        for folder in _around(root):
            lock = queues.lock("workspace", str(folder))
            if not lock.try_acquire(shared=folder != root):
                return None
            held.callback(lock.release)
        return held.pop_all()


def _around(root: Path) -> Iterator[Path]:
    for folder in (root, *root.parents):
        yield folder
        if folder.parts[-2:] == WORKTREES:
            return
