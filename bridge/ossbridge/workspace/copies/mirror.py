"""Makes a folder hold the user's files as they are now. Run again, it copies only what differs."""

import os
import shutil
import stat
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from ossbridge.errors import BadInput
from ossbridge.folder_names import LITTER
from ossbridge.workspace.copies.cloning import Listing, clone, listing, listings, remove
from ossbridge.workspace.copies.private_git import borrow_objects, make_git_folder
from ossbridge.workspace.copies.relocation import Relocation
from ossbridge.workspace.copies.survey import Checkpoint, Folder, Survey
from ossbridge.workspace.git import Repository

WRITERS = 4
SMALL_PATHS, SMALL_BYTES = 300, 20_000_000
"""An ignored folder within both is never overlaid: a clone is a snapshot, and needs no mount."""
LARGE_FILE_BYTES = 100_000_000
"""An ignored file above this, such as a model's weights, is mounted read-only where it can be."""


@dataclass
class Mirror:
    """Every method blocks."""

    original: Path
    target: Path
    private: Path
    """Our state folder."""
    mounted: bool
    """`target` will be seen at the path of `original`."""
    may_overlay: bool
    sources: Path | None = None
    """A folder whose files stand in for those of `original` that are not ignored. Then there is no `.git`."""
    overlays: list[str] = field(default_factory=list)
    """The ignored folders that were left empty, to be mounted. The first run decides."""
    borrowed: dict[str, Path] = field(default_factory=dict)
    """What is only read, and so not copied: git's objects, and large ignored files."""
    _runs: int = 0
    _room: int = 0

    def run(self, checkpoint: Checkpoint) -> str:
        """Returns the fingerprint of the sources."""
        self.target.mkdir(parents=True, exist_ok=True)
        self._room = shutil.disk_usage(self.target).free // 2
        survey = Survey(self.sources or self.original, self.private, checkpoint)
        pool = ThreadPoolExecutor(WRITERS)
        try:
            jobs: list[Future[None]] = []
            for folder in survey.folders():
                jobs.append(pool.submit(self._clone_sources, folder, self._clear(survey, folder)))
                if folder.is_checkout and not self.sources:
                    self._add_git(folder)
                if not self.sources:
                    jobs += self._add_ignored(folder, pool, checkpoint)
            if self.sources:
                _finish(jobs, checkpoint)
                for folder in Survey(self.original, self.private, checkpoint).folders():
                    if self._has_folder(folder.path):
                        jobs += self._add_ignored(folder, pool, checkpoint)
            _finish(jobs, checkpoint)
        finally:
            pool.shutdown(cancel_futures=True)
        self._runs += 1
        return survey.fingerprint

    def _clear(self, survey: Survey, folder: Folder) -> Listing:
        """Remove what the user's folder lacks or has otherwise, and make its folders. Returns the files to clone."""
        place = f"{self.target}/{folder.path}"
        there = listing(place)
        for name, status in [*there.items()]:
            if wanted := folder.sources.get(name):
                is_stale = not _is_same(wanted, status)
            else:
                is_stale = name not in folder.ignored and (
                    name in LITTER or survey.would_be_source(folder, name, status)
                )
            if is_stale and not self._holds_mount(folder.inner(name)):
                remove(f"{place}/{name}")
                del there[name]
        missing = {name: status for name, status in folder.sources.items() if name not in there}
        self._reserve(folder.path, missing)
        for name in [name for name, status in missing.items() if stat.S_ISDIR(status.st_mode)]:
            clone("", f"{place}/{name}", missing.pop(name), os.readlink)
        return missing

    def _clone_sources(self, folder: Folder, files: Listing) -> None:
        origin = self.sources or self.original
        for name, status in files.items():
            path = folder.inner(name)
            clone(f"{origin}/{path}", f"{self.target}/{path}", status, self._relink)
            if self._runs and os.path.lexists(f"{self.target}/{path}"):
                # Or what was built from the file that stood here would pass for up to date.
                os.utime(f"{self.target}/{path}", follow_symlinks=False)

    def _add_git(self, folder: Folder) -> None:
        if repository := Repository.at(self.original / folder.path):
            git, objects = self.target / folder.inner(".git"), Path(os.path.realpath(repository.common / "objects"))
            if git.is_symlink() or git.is_file():
                git.unlink()
            make_git_folder(repository, git)
            self.borrowed[folder.inner(".git/objects")] = objects
            if not self.mounted:
                borrow_objects(git, objects)

    def _add_ignored(self, folder: Folder, pool: ThreadPoolExecutor, checkpoint: Checkpoint) -> list[Future[None]]:
        """What the task has put into an ignored folder stays, unless the user's is newer."""
        for name, status in folder.ignored.items() if self.mounted and not self._runs else ():
            if stat.S_ISREG(status.st_mode) and status.st_size > LARGE_FILE_BYTES:
                self.borrowed[folder.inner(name)] = self.original / folder.inner(name)
                (self.target / folder.inner(name)).touch()
        own = {name: status for name, status in folder.ignored.items() if folder.inner(name) not in self.borrowed}
        self._reserve(folder.path, own)
        self._clone_ignored(folder.path, own)
        jobs = []
        for name, status in folder.ignored.items():
            path = folder.inner(name)
            if not stat.S_ISDIR(status.st_mode) or path in self.overlays or not self._has_folder(path):
                continue
            if self.may_overlay and not self._runs and _is_large(f"{self.original}/{path}"):
                self.overlays.append(path)
                continue
            for below, found in listings(f"{self.original}/{path}"):
                checkpoint()
                if self._is_ours(path + below) or (self._runs and not self._has_folder(path + below)):
                    found.clear()
                self._reserve(path, found)
                folders = {name: status for name, status in found.items() if stat.S_ISDIR(status.st_mode)}
                self._clone_ignored(path + below, folders)
                if files := {name: status for name, status in found.items() if name not in folders}:
                    jobs.append(pool.submit(self._clone_ignored, path + below, files))
        return jobs

    def _clone_ignored(self, folder: str, wanted: Listing) -> None:
        there = listing(f"{self.target}/{folder}") if wanted else {}
        relocation = None if self.mounted else Relocation(self.original, self.target)
        for name, status in wanted.items():
            source, target = os.path.join(self.original, folder, name), os.path.join(self.target, folder, name)
            if old := there.get(name):
                if stat.S_ISDIR(old.st_mode) or stat.S_ISDIR(status.st_mode) or old.st_mtime_ns >= status.st_mtime_ns:
                    continue
                os.unlink(target)
            clone(source, target, status, self._relink)
            if relocation and stat.S_ISREG(status.st_mode):
                relocation.rewrite(target, status)

    def _reserve(self, folder: str, found: Listing) -> None:
        """Listing runs far ahead of cloning, so a folder of data is refused before it has filled the disk."""
        self._room -= 0 if self._runs else sum(status.st_size for status in found.values())
        if self._room < 0:
            raise BadInput(
                f"With {self.original / folder}, a private copy would take over half of the free space in "
                f"{self.target.parent}. Move large data out of the workspace, or set `apply` to direct."
            )

    def _relink(self, source: str) -> str:
        if self.mounted or not Path(source).is_relative_to(self.original):
            return os.readlink(source)
        return Relocation(self.original, self.target).link(source)

    def _has_folder(self, path: str) -> bool:
        """A command may have left a link in its place, which must not be written through."""
        place = self.target / path
        return place.is_dir() and os.path.realpath(place) == str(place)

    def _holds_mount(self, path: str) -> bool:
        return any(f"{mount}/".startswith(f"{path}/") for mount in (*self.overlays, *self.borrowed))

    def _is_ours(self, path: str) -> bool:
        """Our own folders may lie inside the workspace."""
        return f"{self.original}/{path}" in (str(self.private), *map(str, self.target.parents[:3]))


def _finish(jobs: list[Future[None]], checkpoint: Checkpoint) -> None:
    for job in jobs:
        checkpoint()
        job.result()


def _is_same(one: os.stat_result, other: os.stat_result) -> bool:
    if stat.S_ISDIR(one.st_mode) and stat.S_ISDIR(other.st_mode):
        return True
    return (one.st_mode, one.st_size, one.st_mtime_ns) == (other.st_mode, other.st_size, other.st_mtime_ns)


def _is_large(folder: str) -> bool:
    paths = size = 0
    for _, found in listings(folder):
        paths, size = paths + len(found), size + sum(status.st_size for status in found.values())
        if paths > SMALL_PATHS or size > SMALL_BYTES:
            return True
    return False
