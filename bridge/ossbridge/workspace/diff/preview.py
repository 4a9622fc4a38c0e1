"""An edit as a person is shown it."""

import stat
import time

from ossbridge.events import FileDiff
from ossbridge.text import scrub

SECONDS = 0.2


def unified_diff(change: FileDiff) -> str:
    """Return a diff for reading, and not for applying. It takes bounded time, whatever the file."""
    from ossbridge.workspace.diff.patch import Version, patch

    # With a NUL in it, the text would be hidden in a binary patch.
    sides = (scrub(text or "").replace("\0", "\\x00").encode() for text in (change.old, change.new))
    old, new = (Version(stat.S_IFREG, content) for content in sides)
    _, mark, hunks = (patch("file", old, new, time.thread_time() + SECONDS).text or "").partition("\n@@")
    before, after = ("/dev/null" if text is None else change.path for text in (change.old, change.new))
    return f"--- {before}\n+++ {after}{mark}{hunks}".removesuffix("\n")
