"""Ignore files, read as git and ripgrep read them, whether or not the folder is a repository."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

from ossbridge.workspace.content import Unreadable, read_bytes

if TYPE_CHECKING:
    from regex import Pattern

GIT_IGNORE_FILES = (".gitignore", ".git/info/exclude")
IGNORE_FILES = (".rgignore", ".ignore", *GIT_IGNORE_FILES)
"""An earlier kind overrules a later one; within a kind, the deeper file does."""

MAX_RULE_BYTES = 250_000
_MATCH_SECONDS = 0.1


@dataclass(frozen=True)
class Rule:
    """Neighbouring lines of one file that all ignore, or all take back."""

    pattern: "Pattern[str]"
    ignores: bool


@dataclass(frozen=True)
class _RuleFile:
    rank: int
    folder: str
    rules: tuple[Rule, ...]


class Ignores:
    """The rules for everything under `start`, a resolved folder. Each ignore file is read once, when first needed.

    Rules from above count up to the top of the repository, or else of the workspace `root`. Where they would hide
    `start` itself it was asked for on purpose, so they are dropped. Paths are absolute strings, for speed.
    """

    def __init__(self, root: Path, start: Path | None = None, names: Sequence[str] = IGNORE_FILES) -> None:
        self.start = start or root
        self._names = names
        base = root if self.start.is_relative_to(root) else self.start
        self.top = next((each for each in (base, *base.parents) if os.path.lexists(each / ".git")), base)
        """The highest folder whose ignore files count."""
        self._files: dict[str, tuple[_RuleFile, ...]] = {}
        self._folders: dict[str, bool] = {}
        for wanted in (base, self.start):
            if self.ignored(str(wanted), is_folder=True):
                self.top, self._files, self._folders = wanted, {}, {}

    def ignored(self, path: str, *, is_folder: bool = False) -> bool:
        """Whether `path`, or a folder that it is in, is ignored. `.git` always is."""
        if len(path) <= len(str(self.top)):
            return False
        folder, name = os.path.split(path)
        if folder not in self._folders:
            self._folders[folder] = self.ignored(folder, is_folder=True)
        if self._folders[folder] or name == ".git":
            return True
        for file in self._rule_files(folder):
            relative = path[len(file.folder) :].lstrip("/") + ("/" if is_folder else "")
            if (ignored := verdict(file.rules, relative)) is not None:
                return ignored
        return False

    def entries(self, folder: str) -> Iterator[os.DirEntry[str]]:
        """What `folder` holds and is not ignored, by name. A folder that cannot be read holds nothing."""
        found = []
        with suppress(OSError), os.scandir(folder) as listing:
            found = sorted(listing, key=lambda entry: entry.name)
        return (each for each in found if not self.ignored(each.path, is_folder=each.is_dir(follow_symlinks=False)))

    def walk(self) -> Iterator[str]:
        """Every regular file under `start` that is not ignored, depth first. No link is followed."""
        stack = [self.entries(str(self.start))]
        while stack:
            if (entry := next(stack[-1], None)) is None:
                stack.pop()
            elif entry.is_dir(follow_symlinks=False):
                stack.append(self.entries(entry.path))
            elif entry.is_file(follow_symlinks=False):
                yield entry.path

    def _rule_files(self, folder: str) -> tuple[_RuleFile, ...]:
        if folder not in self._files:
            above = () if folder == str(self.top) else self._rule_files(os.path.dirname(folder))
            own = []
            for rank, name in enumerate(self._names):
                with suppress(OSError, Unreadable):
                    path = os.path.join(folder, name)
                    data = read_bytes(os.path.realpath(path) if os.path.islink(path) else path)
                    own.append(_RuleFile(rank, folder, parse_rules(data)))
            self._files[folder] = tuple(sorted((*own, *above), key=lambda file: file.rank))
        return self._files[folder]


def verdict(rules: tuple[Rule, ...], relative: str) -> bool | None:
    """Whether one file's rules ignore a path from its folder, or None if they are silent. A folder's ends in `/`."""
    for rule in rules:
        with suppress(TimeoutError):
            if rule.pattern.fullmatch(relative, timeout=_MATCH_SECONDS):
                return rule.ignores
    return None


@lru_cache(maxsize=128)
def parse_rules(data: bytes) -> tuple[Rule, ...]:
    """An ignore file's rules, the last first, since it wins."""
    text = data.decode("utf-8-sig", "surrogateescape") if len(data) <= MAX_RULE_BYTES else ""
    lines = [line for line in text.splitlines() if line.strip() and not line.startswith("#")]
    if not lines:
        return ()
    import regex

    translated = filter(None, map(_translated, reversed(lines)))
    return tuple(
        Rule(regex.compile("|".join(source for source, _ in run), regex.DOTALL), ignores)
        for ignores, run in groupby(translated, key=lambda pair: pair[1])
    )


def _translated(line: str) -> tuple[str, bool] | None:
    """A regex for the whole of a path that the line itself names; a folder's path ends in a slash.

    pathspec's own matching also takes in all that lies below, so that `!src/` would bring back `src/a.log`.
    """
    import regex
    from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

    glob = line if line.endswith("\\ ") else line.rstrip(" ")
    only_folders = glob.endswith("/")
    with suppress(ValueError, regex.error):
        source, ignores = GitIgnoreSpecPattern.pattern_to_regex(glob.removesuffix("/"))
        if isinstance(source, str) and ignores is not None:
            open_ended = {".": ".*", "/": ".+"}.get(source[-1], "")
            source = f"(?:{source}{open_ended}){'(?<=/)' if only_folders else ''}"
            regex.compile(source)
            return source, ignores
    return None
