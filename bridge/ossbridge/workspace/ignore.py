"""Ignore files, read as git and ripgrep read them, whether or not the folder is a repository."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ossbridge.workspace.files.content import Unreadable, read_bytes
from ossbridge.workspace.git import Repository, text, top_of
from ossbridge.workspace.ignore_rules import Level, RuleChain, Rules

IGNORE_FILES = (".rgignore", ".ignore", ".gitignore", ".git/info/exclude")
"""An earlier kind overrules a later one; within a kind, the deeper file does."""
MAX_RULE_BYTES = 250_000


class Ignores:
    """The rules for everything under `start`, a resolved folder. Each ignore file is read once, when first needed.

    Rules from above count up to the top of the repository, or else of the workspace `root`. Where they would hide
    `start` itself it was asked for on purpose, so they are dropped. Paths are absolute strings, for speed.
    """

    def __init__(self, root: Path, start: Path | None = None) -> None:
        self.start = start or root
        base = root if self.start.is_relative_to(root) else self.start
        self.top = top_of(base)
        """The highest folder whose ignore files count."""
        self._chain = RuleChain(str(self.top), _own_rules)
        self._is_repository = os.path.lexists(base / ".git")
        self._other_checkouts = {str(self.start): False}
        for wanted in (base, self.start):
            if self.ignored(str(wanted), is_folder=True):
                self.top, self._chain = wanted, RuleChain(str(wanted), _own_rules)

    def ignored(self, path: str, *, is_folder: bool = False) -> bool:
        """Return whether `path`, or a folder that it is in, is ignored. `.git` always is."""
        return self._chain.hides(path, is_folder=is_folder)

    def entries(self, folder: str) -> Iterator[os.DirEntry[str]]:
        """Yield what `folder` holds and is not ignored, by name. A folder that cannot be read holds nothing."""
        found = []
        with suppress(OSError), os.scandir(folder) as listing:
            found = sorted(listing, key=lambda entry: entry.name)
        return (each for each in found if not self.ignored(each.path, is_folder=each.is_dir(follow_symlinks=False)))

    def in_other_checkout(self, folder: str) -> bool:
        """Return whether `folder` is in a worktree below `start`, or in a clone that is no part of the project."""
        unknown = []
        while folder not in self._other_checkouts:
            unknown.append(folder)
            folder = os.path.dirname(folder)
        is_other = self._other_checkouts[folder]
        for each in reversed(unknown):
            is_other = self._other_checkouts[each] = is_other or self._is_other_checkout(each)
        return is_other

    def walk(self) -> Iterator[str]:
        """Yield each regular file under `start` that is not ignored, depth first. No link is followed."""
        return (entry.path for entry in self.leaves() if entry.is_file(follow_symlinks=False))

    def leaves(self) -> Iterator[os.DirEntry[str]]:
        """Yield what `walk` meets and does not enter: files, links and other checkouts."""
        stack = [self.entries(str(self.start))]
        while stack:
            if (entry := next(stack[-1], None)) is None:
                stack.pop()
            elif entry.is_dir(follow_symlinks=False) and not self.in_other_checkout(entry.path):
                stack.append(self.entries(entry.path))
            else:
                yield entry

    def _is_other_checkout(self, folder: str) -> bool:
        """A submodule is part of the project, and so is each clone in a folder that is no repository itself."""
        if not os.path.lexists(f"{folder}/.git") or not (repository := Repository.at(Path(folder))):
            return False
        if not self._is_repository:
            return repository.private != repository.common
        owner = top_of(Path(folder).parent)
        declared = rf"^\s*path\s*=\s*\"?{re.escape(os.path.relpath(folder, owner))}\"?\s*$"
        return not re.search(declared, text(owner / ".gitmodules"), re.MULTILINE)


def _own_rules(folder: str) -> Level:
    paths = [os.path.join(folder, name) for name in IGNORE_FILES]
    if os.path.isfile(f"{folder}/.git") and (linked := Repository.at(Path(folder))):
        paths[-1] = str(linked.exclude_file())
    rules = []
    for rank, path in enumerate(paths):
        with suppress(OSError, Unreadable):
            data = read_bytes(os.path.realpath(path) if os.path.islink(path) else path)
            if len(data) <= MAX_RULE_BYTES:
                rules.append((rank, Rules(folder, data.decode("utf-8-sig", "surrogateescape"))))
    return Level(rules)
