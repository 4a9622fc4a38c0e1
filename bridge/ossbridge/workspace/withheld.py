"""Names the variables that a failed check may have missed because we kept them from it."""

import os
import re
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

import anyio.to_thread

from ossbridge.folder_names import PACKAGES
from ossbridge.settings import Settings
from ossbridge.text import first_few
from ossbridge.warning import TaskWarning
from ossbridge.workspace.commands.environment import withheld
from ossbridge.workspace.files.content import Unreadable, read_bytes
from ossbridge.workspace.ignore import Ignores

MOST_ENTRIES = 3_000
MOST_BYTES = 10_000_000
FILE_BYTES = 300_000

# These name the variables of a release or a bot far more often than those of the tests.
_NOT_READ = re.compile(r"\.(?:md|rst|lock|png|jpe?g|svg|[mp]o)$|^\.(?:github|circleci|gitlab-ci\.yml)$")


async def withheld_warning(settings: Settings, folder: Path, command: str, output: str) -> TaskWarning | None:
    """Warn of the variables that a failed check in `folder` may need. It gives names, and never a value."""
    names = withheld(settings)
    found = await anyio.to_thread.run_sync(_mentions, names, folder, command, output) if names else {}
    if not found:
        return None
    listed = first_few([f"{name} (named in {place})" for name, place in found.items()])
    return TaskWarning(
        "withheld_variables",
        f"The check ran without these variables, which look secret: {listed}. "
        "If it needs one, add that to the pass_env setting.",
    )


def _mentions(names: Sequence[str], folder: Path, command: str, output: str) -> dict[str, str]:
    """Return the first place where each name is mentioned, if any."""
    own = [("its command", command.encode(errors="replace")), ("its output", output.encode(errors="replace"))]
    found: dict[str, str] = {}
    for place, text in chain(own, _files(folder)):
        for name in names:
            word = name.encode()
            if name not in found and word in text and re.search(rb"(?<!\w)%s(?!\w)" % word, text):
                found[name] = place
        if len(found) == len(names):
            break
    return found


def _files(folder: Path) -> Iterator[tuple[str, bytes]]:
    room = MOST_BYTES
    for entry in islice(_shallow_first(folder), MOST_ENTRIES):
        with suppress(OSError, Unreadable):
            if entry.is_file(follow_symlinks=False) and (size := entry.stat().st_size) <= min(FILE_BYTES, room):
                room -= size
                yield os.path.relpath(entry.path, folder), read_bytes(entry.path)


def _shallow_first(folder: Path) -> Iterator[os.DirEntry[str]]:
    """Yield the entries level by level, since settings and `conftest.py` stand near the top."""
    ignores, waiting = Ignores(folder), deque([str(folder)])
    while waiting:
        for entry in ignores.entries(waiting.popleft()):
            if not _NOT_READ.search(entry.name) and entry.name not in PACKAGES:
                yield entry
                if entry.is_dir(follow_symlinks=False):
                    waiting.append(entry.path)
