"""Finds a git repository, and asks git's plumbing about it.

Nothing that the repository names runs, and nothing is written. Without git, or where it fails, each answer is what
the repository's plain files say.
"""

import os
import shutil
import stat
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Self

MAX_BYTES = 200_000_000
GIT_SECONDS = 10
"""A pipe in the place of one of its files would hold git up for good."""
MAX_INCLUDE_DEPTH = 10

_OPTIONS = ("--no-pager", "-c", "core.fsmonitor=", "-c", f"core.hooksPath={os.devnull}")
_VARIABLES = {"GIT_OPTIONAL_LOCKS": "0", "GIT_ALLOW_PROTOCOL": "", "GIT_NO_LAZY_FETCH": "1"}
"""A partial clone would fetch a missing object, with a program of its choice."""
_PASSED_ON = ("HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM")


def contents(path: Path) -> bytes:
    """Return the file's bytes. They are empty unless `path` is a regular file that can be read."""
    try:
        status = path.stat()
        return path.read_bytes() if stat.S_ISREG(status.st_mode) and status.st_size <= MAX_BYTES else b""
    except (OSError, ValueError):
        return b""


def text(path: Path) -> str:
    return contents(path).decode("utf-8-sig", "surrogateescape")


def top_of(folder: Path) -> Path:
    """Return the nearest folder, from `folder` up, that has a `.git`; else `folder` itself."""
    return next(_checkouts(folder), folder)


def _checkouts(folder: Path) -> Iterator[Path]:
    return (each for each in (folder, *folder.parents) if os.path.lexists(each / ".git"))


@dataclass(frozen=True)
class Configuration:
    values: Mapping[str, str]
    """The last value of each key. Keys are in lower case, but for a subsection."""
    included: tuple[Path, ...]
    """The files that `include` and `includeIf` name. They may not exist."""


@dataclass(frozen=True)
class Repository:
    top: Path
    private: Path
    """The git folder of this worktree."""
    common: Path
    workspace: Path
    """A `git` in there or in `top` is never run: a command could have planted it, say in `.venv/bin`."""

    @classmethod
    def at(cls, folder: Path, workspace: Path | None = None) -> Self | None:
        private = folder / ".git"
        if link := text(private).partition("gitdir:")[2].strip():
            private = folder / link
        if not os.path.isfile(private / "HEAD"):
            return None
        return cls(folder, private, private / text(private / "commondir").strip(), workspace or folder)

    @classmethod
    def around(cls, folder: Path, workspace: Path | None = None) -> Self | None:
        return next(filter(None, (cls.at(top, workspace) for top in _checkouts(folder))), None)

    def head(self) -> str:
        """Return the branch and its commit."""
        commit, _, branch = self._ask("rev-parse", "HEAD", "--symbolic-full-name", "HEAD").strip().partition("\n")
        if commit:
            return commit if branch == "HEAD" else f"{branch} {commit}"
        return f"{text(self.private / 'HEAD').strip().removeprefix('ref: ')} "

    def commit_at(self, moment: float) -> str:
        """Return HEAD as the reflog had it at that Unix time, or else as it is now. Empty if there is none."""
        found = (self._ask("rev-parse", "--verify", "--quiet", name) for name in (f"HEAD@{{{int(moment)}}}", "HEAD"))
        return next(filter(None, found), "").strip()

    def tracked(self) -> list[str]:
        """Return the paths in the index, from `top`."""
        # Reading a sparse index writes trees, so git gets an object folder of its own that borrows from the real one.
        with suppress(OSError), tempfile.TemporaryDirectory() as objects:
            Path(objects, "info").mkdir()
            Path(objects, "info/alternates").write_bytes(os.fsencode(self.common / "objects"))
            return [*filter(None, self._ask("ls-files", "-z", GIT_OBJECT_DIRECTORY=objects).split("\0"))]
        return []

    def unmerged(self) -> list[str]:
        """Return the paths that are in conflict, from `top`."""
        entries = filter(None, self._ask("ls-files", "--unmerged", "-z").split("\0"))
        return list(dict.fromkeys(entry.partition("\t")[2] for entry in entries))

    def exclude_file(self) -> Path:
        """Return the file of ignore rules that all of its worktrees share."""
        return self.common / "info" / "exclude"

    def excludes(self) -> str:
        """Return the ignore rules that are in no `.gitignore`."""
        named = self.configuration().values.get("core.excludesfile")
        personal = _user_folder() / "ignore" if named is None else self.top / os.path.expanduser(named)
        return f"{text(personal)}\n{text(self.exclude_file())}"

    def configuration(self) -> Configuration:
        """Return git's settings. git is asked again only when a file has changed, so every command may call this."""
        user = os.environ.get("GIT_CONFIG_GLOBAL") or os.path.expanduser("~/.gitconfig")
        files = {Path(user), _user_folder() / "config", self.common / "config", self.private / "config.worktree"}
        # `includeIf` can ask for the branch.
        files.add(self.private / "HEAD")
        for _ in range(MAX_INCLUDE_DEPTH):
            found = _configuration(self, frozenset(_stamps(files)))
            if files.issuperset(found.included):
                break
            files.update(found.included)
        return found

    def plumbing(
        self,
        *command: str,
        stdin: bytes = b"",
        seconds: float = GIT_SECONDS,
        options: Iterable[str] = _OPTIONS,
        **variables: str,
    ) -> bytes:
        """Return what the command prints. Raises `OSError` if git is missing, and `SubprocessError` if it fails."""
        folders = (folder for folder in os.get_exec_path() if os.path.isabs(folder))
        programs = filter(None, (shutil.which("git", path=folder) for folder in folders))
        if (program := next(filter(self._is_trusted, programs), None)) is None:
            raise FileNotFoundError("git is not installed")
        return subprocess.run(
            [program, *options, f"--git-dir={self.private}", f"--work-tree={self.top}", *command],
            cwd=self.top,
            env={name: os.environ[name] for name in _PASSED_ON if name in os.environ} | _VARIABLES | variables,
            input=stdin,
            capture_output=True,
            timeout=seconds,
            check=True,
        ).stdout

    def _ask(self, *command: str, options: Iterable[str] = _OPTIONS, **variables: str) -> str:
        """Return what the command prints, or nothing if git is missing or fails."""
        try:
            return os.fsdecode(self.plumbing(*command, stdin=b"", seconds=GIT_SECONDS, options=options, **variables))
        except (OSError, ValueError, subprocess.SubprocessError):
            return ""

    def _is_trusted(self, program: str) -> bool:
        forms = Path(os.path.abspath(program)), Path(os.path.realpath(program))
        return not any(form.is_relative_to(folder) for form in forms for folder in (self.top, self.workspace))


def tracked_in(folder: Path, workspace: Path) -> set[str]:
    """Return the files below `folder` that git tracks, by their paths from there."""
    if (repository := Repository.around(folder, workspace)) is None:
        return set()
    prefix = "".join(f"{name}/" for name in folder.relative_to(repository.top).parts)
    return {path.removeprefix(prefix) for path in repository.tracked() if path.startswith(prefix)}


@lru_cache(maxsize=256)
def _configuration(repository: Repository, stamps: frozenset[object]) -> Configuration:
    """List the settings. That runs nothing, and the usual options would hide the repository's own values."""
    fields = repository._ask("config", "--list", "--show-origin", "-z", options=["--no-pager"]).split("\0")
    values, included = {}, []
    for origin, entry in zip(fields[::2], fields[1::2], strict=False):
        key, _, values[key] = entry.partition("\n")
        if key.startswith(("include.", "includeif.")) and key.endswith(".path"):
            folder = (repository.top / origin.removeprefix("file:")).parent
            included.append(folder / os.path.expanduser(values[key]))
    return Configuration(values, tuple(included))


def _stamps(files: Iterable[Path]) -> Iterator[object]:
    for path in files:
        try:
            status = path.stat()
            yield path, status.st_ino, status.st_size, status.st_ctime_ns
        except (OSError, ValueError):
            yield path


def _user_folder() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "git")
