"""Reads a repository's commits and trees with git's plumbing, which runs no filter and writes nothing."""

import io
import os
import re
import stat
import subprocess
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from ossbridge.errors import BadInput
from ossbridge.text import one_line
from ossbridge.workspace.code.tests import is_test_file
from ossbridge.workspace.git import Repository

SECONDS = 300
BLOBS_AT_ONCE = 500
_PROSE = re.compile(
    r"(?i)\.(?:md|rst|txt|adoc|lock|png|jpg|svg|gif)$|(?:^|/)(?:docs?/|\.[^/]*(?:/|$)|(?:changes|changelog|news|license)$)|-lock\.\w+$"
)
_RUNNABLE = re.compile(
    r"(?:^|/)(?:test[^/]*\.\w+|[^/]*(?:[._-](?:test|spec)|Tests?)\.\w+|[^/]*\.bats|(?:tests?|__tests__)/[^/]*\.(?:rs|[cm]?[jt]sx?))$"
)
"""Of the files among the tests, those that a runner takes. The others are fixtures and helpers."""


@dataclass(frozen=True)
class PastCommit:
    id: str
    parent: str
    """The first, and empty for a repository's first commit."""
    message: str
    lines: Mapping[str, int]
    """For each path that it changes, the lines added and removed."""

    @property
    def tests(self) -> list[str]:
        return [path for path in self.lines if is_test_file(path)]

    @property
    def code(self) -> list[str]:
        return [path for path in self.lines if not (is_test_file(path) or _PROSE.search(path))]


class GitHistory:
    """Every call blocks. Paths are from `root`, which may be a folder within the repository."""

    def __init__(self, root: Path) -> None:
        if (repository := Repository.around(root)) is None:
            raise BadInput(
                f"{root} is in no git repository. Go to one, or leave out --check to run the built-in suite."
            )
        self._repository = repository
        self._prefix = "".join(f"{name}/" for name in root.relative_to(repository.top).parts)

    def commits(self, count: int) -> list[PastCommit]:
        """The last ones along first parents, so that a merged branch counts as one change."""
        if not self._repository.head().split(" ")[-1]:
            raise BadInput("This repository has no commits yet. Leave out --check to run the built-in suite.")
        listed = self._git("rev-list", "--first-parent", "--parents", f"--max-count={count}", "HEAD").decode()
        rows = [[*row.split(), ""][:2] for row in listed.splitlines()]
        if not rows[-1][1] and (self._repository.common / "shallow").exists():
            cure = "Run `git fetch --unshallow`" + (f", or give --commits {len(rows) - 1}" if len(rows) > 1 else "")
            raise BadInput(f"This clone is shallow, and its history ends before {count} commits. {cure}.")
        return [PastCommit(one, parent, self._message(one), self._lines(one, parent)) for one, parent in rows]

    def runnable_tests(self, commit: PastCommit) -> list[str]:
        present = self._entries(commit.id)
        return [path for path in commit.tests if path in present and _RUNNABLE.search(path)]

    def text(self, commit: PastCommit, path: str) -> bytes:
        entry = self._entries(commit.id).get(path)
        return next(self._blobs([entry[1]])) if entry else b""

    def write(self, commit: PastCommit, folder: Path, *, solved: bool) -> None:
        """The commit's tree, or else its parent's with only its changes to tests."""
        entries = own = self._entries(commit.id)
        if not solved:
            entries = {path: entry for path, entry in self._entries(commit.parent).items() if not is_test_file(path)}
            entries |= {path: entry for path, entry in own.items() if is_test_file(path)}
        for (path, (mode, _)), data in zip(
            entries.items(), self._blobs([blob for _, blob in entries.values()]), strict=True
        ):
            place = folder / path
            # A tree may name a path through a link, or one that leaves the folder.
            if {"..", ".git"} & set(Path(path).parts) or Path(os.path.realpath(place)) != place:
                continue
            place.parent.mkdir(parents=True, exist_ok=True)
            if stat.S_ISLNK(mode):
                place.symlink_to(os.fsdecode(data))
            else:
                place.write_bytes(data)
                place.chmod(stat.S_IMODE(mode))

    def _message(self, commit: str) -> str:
        return self._git("cat-file", "commit", commit).partition(b"\n\n")[2].decode(errors="replace").strip()

    def _lines(self, commit: str, parent: str) -> dict[str, int]:
        if not parent:
            return {}
        plain = ("--no-renames", "--no-textconv", "--no-ext-diff")
        rows = self._rows("diff-tree", "-r", "-z", "--numstat", *plain, f"--relative={self._prefix}", parent, commit)
        return {path: sum(int(count) for count in counts if count != "-") for *counts, path in rows}

    def _entries(self, commit: str) -> dict[str, tuple[int, str]]:
        """The mode and blob of each file. A submodule is left out."""
        rows = self._rows("ls-tree", "-r", "-z", "--full-tree", commit, columns=2)
        found = ((path, *about.split()) for about, path in rows if path.startswith(self._prefix))
        return {
            path.removeprefix(self._prefix): (int(mode, 8), blob) for path, mode, kind, blob in found if kind == "blob"
        }

    def _rows(self, *command: str, columns: int = 3) -> Iterator[list[str]]:
        """The last column is a path, which may hold a tab."""
        return (row.split("\t", columns - 1) for row in os.fsdecode(self._git(*command)).split("\0") if row)

    def _blobs(self, names: list[str]) -> Iterator[bytes]:
        for start in range(0, len(names), BLOBS_AT_ONCE):
            wanted = names[start : start + BLOBS_AT_ONCE]
            stream = io.BytesIO(self._git("cat-file", "--batch", stdin="\n".join(wanted).encode()))
            for name in wanted:
                if not (size := stream.readline().split()[-1]).isdigit():
                    raise BadInput(f"This clone lacks the object {name}. Use a full clone, made without --filter.")
                yield stream.read(int(size) + 1)[:-1]

    def _git(self, *command: str, stdin: bytes = b"") -> bytes:
        try:
            return self._repository.plumbing(*command, stdin=stdin, seconds=SECONDS)
        except (OSError, subprocess.SubprocessError) as error:
            said = getattr(error, "stderr", None)
            cause = one_line(said.decode(errors="replace") if said else str(error), 300)
            raise BadInput(f"Cannot read this repository's history: {cause}.") from None
