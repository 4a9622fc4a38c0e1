"""Whether a task changed the installed packages. The check runs on them, and no list of changes looks there."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from anyio import to_thread

from ossbridge.events import AgentChosen, Checked, Record
from ossbridge.folder_names import package_folders
from ossbridge.trees import is_folder, listings
from ossbridge.warning import TaskWarning
from ossbridge.workspace.changes import named

NOT_CACHES = (".bin", ".pnpm")
"""In a folder of packages, any other name with a leading dot is a cache or a lock."""


async def changed_packages(root: Path, task: Sequence[Record]) -> list[TaskWarning]:
    """The warning, if any. What the check's first run installed does not count."""
    since = next(record.time for record in task if isinstance(record.event, Checked))
    if not (shown := await _changed_since(root, since)):
        return []
    sentence = f"Installed packages changed during the task, and the check may depend on that: {shown}."
    return [TaskWarning("packages_changed", sentence)]


async def unmerged_packages(copy: Path, task: Sequence[Record]) -> list[TaskWarning]:
    """The same for a private copy, with or without a check. The copy is whole once the agent has been chosen."""
    began = (record.time for kind in (Checked, AgentChosen) for record in task if isinstance(record.event, kind))
    if not ((since := next(began, None)) and (shown := await _changed_since(copy, since))):
        return []
    sentence = f"Installed packages changed in the private copy. That is not merged, and the work may need it: {shown}."
    return [TaskWarning("packages_not_merged", sentence)]


async def _changed_since(root: Path, since: float) -> str:
    paths = await to_thread.run_sync(lambda: [path for top in package_folders(root) for path in _written(top, since)])
    return named([path.removeprefix(f"{root}/") for path in paths])


def _written(top: Path, since: float) -> Iterator[str]:
    for folder, found in listings(top):
        for name in [name for name in found if not _counts(name)]:
            del found[name]
        for name in (name for name, entry in found.items() if not is_folder(entry)):
            with suppress(OSError):
                status = os.lstat(path := os.path.join(top, folder, name))
                # uv and pnpm link files from a shared cache, so an install in any other project changes their ctime.
                if (status.st_ctime if status.st_nlink == 1 else status.st_mtime) > since:
                    yield path


def _counts(name: str) -> bool:
    return name in NOT_CACHES or not (name.startswith(".") or name == "__pycache__")
