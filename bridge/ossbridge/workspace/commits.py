"""Reads and makes commits with git's plumbing. The user's files, index and HEAD are not touched, and no hook runs.

The user's filters, such as LFS, do run. They run in the user's folder, never in a copy, whose scripts a task may edit.
"""

import os
import stat
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from ossbridge.errors import BadInput, BridgeError
from ossbridge.folder_names import CACHES
from ossbridge.text import one_line
from ossbridge.trees import remove
from ossbridge.workspace.changes import ChangeSet
from ossbridge.workspace.changes.blobs import Blobs
from ossbridge.workspace.changes.changeset import Step
from ossbridge.workspace.changes.moves import and_above
from ossbridge.workspace.changes.state import as_file, is_direct, pour
from ossbridge.workspace.git import Repository

GIT_SECONDS = 600
_IDENTITY = ("EMAIL", "TZ", *(f"GIT_{who}_{what}" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")))


class GitFailed(BridgeError):
    pass


@dataclass(frozen=True)
class Git:
    """The repository around the workspace `root`. Every method blocks, and raises `GitFailed`."""

    repository: Repository
    root: Path
    variables: dict[str, str] = field(default_factory=dict)

    @classmethod
    def around(cls, root: Path) -> Self:
        if (repository := Repository.around(root, root)) is None:
            raise BadInput(f"`branch` needs a git repository, and {root} is in none.")
        folders = (folder for folder in os.get_exec_path() if os.path.isabs(folder))
        # A filter's program is never taken from the project, where a task could have planted it.
        path = os.pathsep.join(one for one in folders if not Path(os.path.realpath(one)).is_relative_to(repository.top))
        identity = {name: os.environ[name] for name in _IDENTITY if name in os.environ}
        return cls(repository, root, identity | {"PATH": path, "GIT_TERMINAL_PROMPT": "0"})

    def run(self, *command: str, stdin: bytes = b"", may_fail: bool = False) -> str:
        try:
            printed = self.repository.plumbing(
                "-c", "core.splitIndex=false", *command, stdin=stdin, seconds=GIT_SECONDS, **self.variables
            )
        except (OSError, subprocess.SubprocessError) as error:
            if may_fail and isinstance(error, subprocess.CalledProcessError):
                return ""
            said = os.fsdecode(getattr(error, "stderr", None) or str(error))
            raise GitFailed(f"`git {command[0]}` failed: {one_line(said, 400)}") from error
        return os.fsdecode(printed).removesuffix("\n")

    def commit_of(self, name: str) -> str:
        """Return the commit that a full ref or HEAD names. It is empty if there is none."""
        return self.run("rev-parse", "--verify", "--quiet", f"{name}^{{commit}}", may_fail=True)

    def is_checked_out(self, ref: str) -> bool:
        """Return whether any worktree has this branch."""
        return f"branch {ref}" in self.run("worktree", "list", "--porcelain").splitlines()

    def branches_with(self, commit: str) -> list[str]:
        listed = self.run(
            "for-each-ref", "--format=%(refname:lstrip=2)", f"--contains={commit}", "refs/heads", may_fail=True
        )
        return listed.splitlines()

    def uncommitted(self) -> list[str]:
        entries = _split(self.run("status", "--porcelain", "-z", "--no-renames", "--untracked-files=normal"))
        return [entry[3:] for entry in entries if CACHES.isdisjoint(entry[3:].split("/"))]

    def reset_copy(self, copy: Path, commit: str) -> None:
        """Make a fresh copy of the user's files hold those of `commit`. What git ignores stays.

        `copy` is the copy of `root`.
        """
        tree = Path(os.path.normpath(copy / os.path.relpath(self.repository.top, self.root)))
        differing = _split(self.run("diff-index", "--name-only", "-z", "--ignore-submodules", commit, "--"))
        untracked = _split(self.run("ls-files", "-z", "--others", "--exclude-standard"))
        for path in (*differing, *(path for path in untracked if CACHES.isdisjoint(path.split("/")))):
            place = tree / path
            if place.parent.is_dir() and is_direct(place):
                remove(place)
                # An empty folder can pass for a package.
                for folder in and_above(path.rstrip("/").rpartition("/")[0]):
                    if copy.is_relative_to(tree / folder) or os.listdir(tree / folder):
                        break
                    (tree / folder).rmdir()
        with self._index_of(commit) as git:
            wanted = git._entries().keys() & {*differing, *untracked}
            git.run("checkout-index", "--force", f"--prefix={tree}/", "-z", "--stdin", stdin=_joined(sorted(wanted)))

    def cannot_commit(self, paths: Iterable[str], parent: str) -> list[str]:
        """Return those of the workspace's files that git ignores, or that lie in another repository."""
        from_top = {self._from_top(path): path for path in paths}
        top = self.repository.top
        nested = {path for path in from_top if any((top / folder / ".git").exists() for folder in and_above(path))}
        with self._index_of(parent) as git:
            asked = _joined(f"./{path}" for path in from_top.keys() - nested)
            ignored = _split(git.run("check-ignore", "-z", "--stdin", stdin=asked, may_fail=True))
        return [from_top[path.removeprefix("./")] for path in (*nested, *ignored)]

    def commit(self, parent: str, changes: ChangeSet, blobs: Blobs, message: str) -> str:
        """Return a new commit of the changes on top of `parent`, or `parent` itself if git sees none."""
        with self._index_of(parent) as git:
            entries, lines = git._entries(), []
            for path in sorted(changes.files, key=lambda path: bool(as_file(changes[path].after))):
                name = self._from_top(path)
                mode, blob = git._entry(name, changes[path], blobs, entries.get(name, ("", "")), parent)
                lines.append(f"{mode} {blob}\t{name}")
            git.run("update-index", "-z", "--index-info", stdin=_joined(lines))
            tree = git.run("write-tree")
        if tree == self.run("rev-parse", f"{parent}^{{tree}}"):
            return parent
        return self.run("commit-tree", "--no-gpg-sign", "-p", parent, tree, stdin=message.encode(errors="replace"))

    def _entry(self, name: str, step: Step, blobs: Blobs, old: tuple[str, str], parent: str) -> tuple[str, str]:
        """Store the step's content as `git add` would. Return its mode and its id, both zero for a deletion."""
        before, after = as_file(step.before), as_file(step.after)
        if not after:
            return "0", "0" * len(parent)
        if (source := blobs.open(after)) is None:
            raise GitFailed(f"The content of {name} was not kept, so it cannot be committed. Discard that path.")
        mode = "120000" if stat.S_ISLNK(after.mode) else "100755" if after.mode & stat.S_IXUSR else "100644"
        if before and before.mode == after.mode and old[0]:
            # Some file systems have no modes.
            mode = old[0]
        # git leaves the line endings of a file that was committed with CRLF.
        earlier = blobs.content(before) or b""
        has_crlf = b"\r\n" in earlier and self.run("hash-object", "--no-filters", "--stdin", stdin=earlier) == old[1]
        with source, tempfile.NamedTemporaryFile() as file, open(file.name, "wb") as target:
            pour(source, target)
            filters = "--no-filters" if mode == "120000" or has_crlf else f"--path={name}"
            return mode, self.run("hash-object", "-w", filters, "--", file.name)

    def _entries(self) -> dict[str, tuple[str, str]]:
        """Return the mode and the id of each file in the index."""
        fields = (entry.partition("\t") for entry in _split(self.run("ls-files", "--stage", "-z")))
        return {path: (facts.split()[0], facts.split()[1]) for facts, _, path in fields}

    @contextmanager
    def _index_of(self, commit: str) -> Iterator["Git"]:
        """Yield the same repository, with an index of its own that holds `commit`, whose attributes count."""
        with tempfile.TemporaryDirectory() as folder:
            own = {"GIT_INDEX_FILE": f"{folder}/index", "GIT_ATTR_SOURCE": commit}
            git = replace(self, variables=self.variables | own)
            git.run("read-tree", commit)
            yield git

    def _from_top(self, path: str) -> str:
        return os.path.relpath(self.root / path, self.repository.top)


def _split(printed: str) -> list[str]:
    return [*filter(None, printed.split("\0"))]


def _joined(entries: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(entry) + b"\0" for entry in entries)
