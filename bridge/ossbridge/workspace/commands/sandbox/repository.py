"""The files by which a workspace makes git or an agent run something."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ossbridge.workspace.commands.sandbox.plan import real_path
from ossbridge.workspace.files.paths import PROTECTED
from ossbridge.workspace.git import Repository, text, top_of

RUN_BY_GIT = ("config", "config.worktree", "commondir", "hooks", "info/attributes")
_SUBMODULE = re.compile(r"^\s*path\s*=\s*\"?(.+?)\"?\s*$", re.MULTILINE)
_HOOKS_PATH = re.compile(r"^\s*hookspath\s*=\s*\"?(.+?)\"?\s*$", re.MULTILINE | re.IGNORECASE)


@dataclass(frozen=True)
class ConfigurationPaths:
    git_folders: tuple[Path, ...]
    """Resolved. Those of a linked worktree, or of a repository above the workspace, lie outside it."""
    entries: tuple[Path, ...]
    """Agent configuration, hook folders, what git's configuration includes, and each `.git` that is not a folder.

    They may not exist.
    """

    def compared(self) -> Iterator[Path]:
        """Return all that can make something run. The rest of a git folder is too large to compare."""
        yield from self.entries
        for folder in self.git_folders:
            for each in (folder, *folder.glob("worktrees/*")):
                yield from (each / name for name in RUN_BY_GIT)


def controls(root: Path) -> ConfigurationPaths:
    top = top_of(root)
    checkouts = list(dict.fromkeys([top, *_submodules(top)]))
    repositories = [repository for checkout in checkouts if (repository := Repository.at(checkout, root))]
    git_folders = (folder for repository in repositories for folder in (repository.private, repository.common))
    folders = list(dict.fromkeys(real_path(folder) for folder in git_folders if os.path.isfile(folder / "HEAD")))
    entries = [*(root / name for name in PROTECTED), *(checkout / ".git" for checkout in checkouts)]
    entries += [real_path(entry) for entry in entries if os.path.islink(entry)]
    named = (real_path(path) for repository in repositories for path in _named_by(repository))
    entries += [path for path in named if root in path.parents]
    return ConfigurationPaths(tuple(folders), tuple(entry for entry in dict.fromkeys(entries) if entry not in folders))


def _named_by(repository: Repository) -> Iterator[Path]:
    """Yield the hook folders and included files. The pattern finds hooks where only the user's editor has a git."""
    configuration = repository.configuration()
    hooks = [configuration.values.get("core.hookspath"), *_HOOKS_PATH.findall(_text(repository.common / "config"))]
    yield from (repository.top / os.path.expanduser(path) for path in hooks if path)
    yield from configuration.included


def _submodules(checkout: Path) -> Iterator[Path]:
    for path in set(_SUBMODULE.findall(_text(checkout / ".gitmodules"))):
        if checkout in (inner := real_path(checkout / path)).parents and os.path.lexists(inner / ".git"):
            yield inner
            yield from _submodules(inner)


def _text(path: Path) -> str:
    return text(path)[: 1 << 20].replace("\0", "")
