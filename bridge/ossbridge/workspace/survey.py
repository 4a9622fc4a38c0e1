"""What a newcomer would look up first: how the project's tests are run, and what files it has."""

import os
from collections import Counter, deque
from collections.abc import Iterator
from itertools import islice

import anyio.to_thread

from ossbridge.folder_names import LITTER, PACKAGES
from ossbridge.settings import Settings
from ossbridge.text import scrub
from ossbridge.workspace.files.paths import Roots
from ossbridge.workspace.ignore import Ignores
from ossbridge.workspace.test_runners import how_to_test

LISTING_CHARACTERS = 1_500
TOP_NAMES, INNER_NAMES = 40, 15
MOST_FOLDERS = 60
MOST_ALIKE = 3
"""Of folders that hold the same names, such as one for each language, this many are shown."""
MOST_ENTRIES = 500
"""Of one folder, this many are looked at."""


async def survey(roots: Roots, settings: Settings) -> str:
    """Describe the project. What matters most comes first, so that a small window can take the start alone."""
    return await anyio.to_thread.run_sync(_survey, roots, settings)


def _survey(roots: Roots, settings: Settings) -> str:
    tests = "; ".join(how_to_test(roots, settings))
    listing, room = [], LISTING_CHARACTERS
    for line in _folders(roots):
        listing.append(line)
        if (room := room - len(line) - 1) < 0:
            break
    parts = [
        f"Tests: {tests}." if tests else "",
        "Files when this conversation began, by folder:" if listing else "",
        *listing,
    ]
    return "\n".join(filter(None, parts))


def _folders(roots: Roots) -> Iterator[str]:
    """Yield a line for each folder, level by level, so that the work is bounded however large the project is."""
    ignores, waiting = Ignores(roots.disk), deque([str(roots.disk)])
    seen: Counter[str] = Counter()
    for count in range(MOST_FOLDERS):
        if not waiting:
            return
        folder, most = waiting.popleft(), INNER_NAMES if count else TOP_NAMES
        entries = [each for each in islice(ignores.entries(folder), MOST_ENTRIES) if each.name not in PACKAGES | LITTER]
        shown = sorted(entries, key=lambda each: (each.name.startswith("."), not _is_folder(each)))[:most]
        inner = [each.path for each in shown if _is_folder(each) and not each.name.startswith(".")]
        if count and len(entries) == len(inner) == 1:
            waiting.appendleft(inner[0])  # As in src/main/java/com/example.
        elif shown:
            waiting += inner
            names = " ".join(_shown(each.name + "/" * _is_folder(each)) for each in shown)
            seen[names] += 1
            if seen[names] > MOST_ALIKE:
                continue
            yield f"{_shown(os.path.relpath(folder, roots.disk) + '/')}: {names}{' …' * (len(entries) > most)}"


def _is_folder(entry: os.DirEntry[str]) -> bool:
    return entry.is_dir(follow_symlinks=False)


def _shown(name: str) -> str:
    """Quote a name if needed, so that it stays one word on one line."""
    return name if name.isprintable() and " " not in name else repr(scrub(name))
