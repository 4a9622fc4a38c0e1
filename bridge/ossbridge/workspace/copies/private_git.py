"""A copy's own `.git`: the user's index, refs and configuration as they are now. What is large is shared."""

import os
import re
import stat
from pathlib import Path

from ossbridge.trees import is_folder, listing, listings, remove, stamp
from ossbridge.workspace.copies.cloning import clone
from ossbridge.workspace.copies.selection import LARGE_BYTES, size_of
from ossbridge.workspace.git import Repository, text

_LEFT_OUT = ("objects", "worktrees", "modules", "logs", "commondir", "gitdir", "locked", "lfs")
"""All else is taken, since a filter such as git-crypt keeps its key there."""
_ALWAYS_CLONED = ("refs", "reftable", "packed-refs", "index")
_ELSEWHERE = re.compile(r"^\s*(?:worktree|bare)\s*=.*$", re.IGNORECASE | re.MULTILINE)
"""With these, git would look at the user's files, or at none."""
_BY_SIZE_AND_TIME = "\n[core]\n\tcheckStat = minimal\n\ttrustctime = false\n"
"""The index holds the inodes of the user's files, by which every file of the copy would count as changed."""


def make_git_folder(repository: Repository, folder: Path, *, is_mounted: bool) -> dict[str, Path]:
    """Return the folders in it that the caller is to connect to the user's, by their names."""
    objects = Path(os.path.realpath(repository.common / "objects"))
    (folder / "objects/info").mkdir(parents=True)
    if not is_mounted:
        (folder / "objects/info/alternates").write_bytes(os.fsencode(objects) + b"\n")
    shared = {"objects": objects}
    is_linked = not repository.common.samefile(repository.private)
    for origin in (repository.common, repository.private) if is_linked else (repository.common,):
        for name in listing(origin).keys() - _LEFT_OUT:
            of_another_worktree = is_linked and origin == repository.common and _belongs_to_a_worktree(name)
            if name.endswith(".lock") or of_another_worktree or not (origin / name).exists():
                continue
            # Links are followed, so that nothing written to the copy's `.git` can reach the user's.
            source = Path(os.path.realpath(origin / name))
            if name not in _ALWAYS_CLONED and _is_large(source):
                shared[name] = source
            else:
                _take(source, folder / name)
    if (repository.common / "lfs").is_dir():
        # To compare a file, git LFS first stores it. The sandbox gives it a place where it sees this folder.
        (folder / "lfs").mkdir()
    for name, addition in (("config", _BY_SIZE_AND_TIME), ("config.worktree", "")):
        if configuration := text(folder / name):
            remove(folder / name)
            (folder / name).write_bytes(os.fsencode(_ELSEWHERE.sub("", configuration) + addition))
    return shared


def _belongs_to_a_worktree(name: str) -> bool:
    return name.isupper() or name.startswith(("index", "rebase-", "sequencer", "config.worktree"))


def _is_large(source: Path) -> bool:
    size = source.stat().st_size
    for _, found in listings(source):
        size += size_of(found)
        if size > LARGE_BYTES:
            return True
    return False


def _take(source: Path, target: Path) -> None:
    """Clone a file or a folder over `target`, as a worktree's own `refs` are laid over the shared ones."""
    entries = [("", stamp(source.stat()))]
    for folder, found in listings(source):
        # A ref's lock belongs to a git that runs in the user's folder.
        entries += ((f"/{folder}/{name}", entry) for name, entry in found.items() if not name.endswith(".lock"))
    for path, entry in entries:
        if not stat.S_ISLNK(entry[0]) and not (is_folder(entry) and os.path.isdir(f"{target}{path}")):
            remove(f"{target}{path}")
            clone(f"{source}{path}", f"{target}{path}", entry)
