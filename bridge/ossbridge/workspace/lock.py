"""The right to write in a folder. A folder inside it, or around it, is the same workspace."""

from contextlib import ExitStack
from pathlib import Path

from ossbridge.store.queues import Queues


def take_folder(queues: Queues, root: Path) -> ExitStack | None:
    """None if it is taken. Closing the result lets it go."""
    with ExitStack() as held:
        for folder in (root, *root.parents):
            lock = queues.lock("workspace", str(folder))
            if not lock.try_acquire(shared=folder != root):
                return None
            held.callback(lock.release)
        return held.pop_all()
