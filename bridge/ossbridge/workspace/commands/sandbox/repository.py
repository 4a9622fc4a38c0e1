"""The files by which a workspace makes git or an agent run something."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ossbridge.workspace.commands.sandbox.plan import real
from ossbridge.workspace.files.paths import PROTECTED

_RUN_BY_GIT = ("config", "config.worktree", "commondir", "hooks", "info/attributes")
_SUBMODULE = re.compile(r"^\s*path\s*=\s*\"?(.+?)\"?\s*$", re.MULTILINE)
_HOOKS_PATH = re.compile(r"^\s*hookspath\s*=\s*\"?(.+?)\"?\s*$", re.MULTILINE | re.IGNORECASE)


@dataclass(frozen=True)
class Controls:
    git_folders: tuple[Path, ...]
    """Resolved. Those of a linked worktree, or of a repository above the workspace, lie outside it."""
    entries: tuple[Path, ...]
    """Agent configuration, hook folders, and each `.git` that is not a folder. They may not exist."""

    def compared(self) -> Iterator[Path]:
        """All that can make something run. The rest of a git folder is too large to compare."""
        yield from self.entries
        for folder in self.git_folders:
            for each in (folder, *folder.glob("worktrees/*")):
                yield from (each / name for name in _RUN_BY_GIT)


def controls(root: Path) -> Controls:
    """Found by reading files: running git would obey the very configuration that is in question."""
    top = next((folder for folder in (root, *root.parents) if os.path.lexists(folder / ".git")), root)
    checkouts = list(dict.fromkeys([top, *_submodules(top)]))
    folders = list(dict.fromkeys(folder for checkout in checkouts for folder in _git_folders(checkout)))
    entries = [*(root / name for name in PROTECTED), *(checkout / ".git" for checkout in checkouts)]
    entries += [real(entry) for entry in entries if os.path.islink(entry)]
    hooks = [real(top / path) for folder in folders for path in _HOOKS_PATH.findall(_text(folder / "config"))]
    entries += [path for path in hooks if root in path.parents]
    return Controls(tuple(folders), tuple(entry for entry in dict.fromkeys(entries) if entry not in folders))


def _submodules(checkout: Path) -> Iterator[Path]:
    for path in set(_SUBMODULE.findall(_text(checkout / ".gitmodules"))):
        if checkout in (inner := real(checkout / path)).parents and os.path.lexists(inner / ".git"):
            yield inner
            yield from _submodules(inner)


def _git_folders(checkout: Path) -> Iterator[Path]:
    folder = checkout / ".git"
    if (pointer := _text(folder)).startswith("gitdir:"):
        folder = checkout / pointer.removeprefix("gitdir:").strip()
    for found in (folder, folder / _text(folder / "commondir").strip()):
        if os.path.isfile(found / "HEAD"):
            yield real(found)


def _text(path: Path) -> str:
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return ""
    with path.open("rb") as file:
        return os.fsdecode(file.read(1 << 20)).replace("\0", "")
