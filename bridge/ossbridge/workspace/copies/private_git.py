"""A copy's own `.git`: the user's index, refs and configuration as they are now. Only the objects are shared."""

import os
import re
import stat
from pathlib import Path

from ossbridge.workspace.copies.cloning import clone, listings, remove
from ossbridge.workspace.git import Repository, text

SHARED = ("config", "packed-refs", "shallow", "refs", "reftable", "info", "hooks")
OF_THE_WORKTREE = ("HEAD", "index", "sharedindex.*", "config.worktree", "info/sparse-checkout", "*_HEAD")
_ELSEWHERE = re.compile(r"^\s*(?:worktree|bare)\s*=.*$", re.IGNORECASE | re.MULTILINE)
"""With these, git would look at the user's files, or at none."""


def make_git_folder(repository: Repository, folder: Path) -> None:
    """Its `objects` is left for the caller to connect."""
    (folder / "objects").mkdir(parents=True, exist_ok=True)
    for old in folder.iterdir():
        if old.name != "objects":
            remove(old)
    for origin, patterns in ((repository.common, SHARED), (repository.private, OF_THE_WORKTREE)):
        for path in (path for pattern in patterns for path in origin.glob(pattern) if path.exists()):
            _take(path, folder / path.relative_to(origin))
    for name in ("config", "config.worktree"):
        if _ELSEWHERE.search(configuration := text(folder / name)):
            (folder / name).write_bytes(_ELSEWHERE.sub("", configuration).encode("utf-8", "surrogateescape"))


def borrow_objects(folder: Path, objects: Path) -> None:
    """Let git read `objects` where they are, and write new ones into `folder`."""
    (folder / "objects/info").mkdir(exist_ok=True)
    remove(folder / "objects/info/alternates")
    (folder / "objects/info/alternates").write_bytes(os.fsencode(objects) + b"\n")


def _take(source: Path, target: Path) -> None:
    """Links are followed, so that nothing written to the copy's `.git` can reach the user's."""
    real = os.path.realpath(source)
    target.parent.mkdir(exist_ok=True)
    remove(target)
    clone(real, str(target), os.stat(real), os.readlink)
    for folder, found in listings(real):
        for name, status in found.items():
            # A ref's lock belongs to a git that runs in the user's folder.
            if not (name.endswith(".lock") or stat.S_ISLNK(status.st_mode)):
                clone(f"{real}{folder}/{name}", f"{target}{folder}/{name}", status, os.readlink)
