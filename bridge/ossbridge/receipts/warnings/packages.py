"""Whether a task changed the installed packages. The check runs on them, and no list of changes looks there."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from anyio import to_thread

from ossbridge.events import AgentChosen, Checked, Record
from ossbridge.folder_names import package_folders
from ossbridge.receipt import CheckResult
from ossbridge.trees import is_folder, listings
from ossbridge.warning import TaskWarning
from ossbridge.workspace.changes import named
from ossbridge.workspace.workspace import Workspace

CHANGED = "Installed packages changed during the task, and the check may depend on that"
NOT_MERGED = "Installed packages changed in the private copy. That is not merged, and the work may need it"
NOT_CACHES = (".bin", ".pnpm")
"""In a folder of packages, any other name with a leading dot is a cache or a lock."""


async def package_warnings(
    workspace: Workspace, task: Sequence[Record], check: CheckResult | None
) -> list[TaskWarning]:
    """Warn of packages that changed in a private copy, or in the user's folder before a check that passed."""
    # What the check's first run installed does not count. Without one, a copy is whole once the agent has been chosen.
    times = (record.time for kind in (Checked, AgentChosen) for record in task if isinstance(record.event, kind))
    since, root = next(times, None), workspace.disk
    if since is None or not (workspace.is_private or (check and check.passed)):
        return []
    paths = await to_thread.run_sync(lambda: [path for top in package_folders(root) for path in _written(top, since)])
    if not paths:
        return []
    shown = named([path.removeprefix(f"{root}/") for path in paths])
    if workspace.is_private:
        return [TaskWarning("packages_not_merged", f"{NOT_MERGED}: {shown}.")]
    return [TaskWarning("packages_changed", f"{CHANGED}: {shown}.")]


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
