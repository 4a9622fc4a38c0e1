"""The files of a private copy: the user's whole repository as it is now, and how commands are to find it."""

import os
import shutil
import stat
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ossbridge.errors import BadInput
from ossbridge.folder_names import LITTER, PACKAGES
from ossbridge.settings import Settings
from ossbridge.trees import Listing, Stamp, is_folder, joined, listings, remove
from ossbridge.workspace.changes.ignored import CACHE_MARKERS
from ossbridge.workspace.commands.layout import Abilities, Borrowed, Layout, Overlay
from ossbridge.workspace.commands.sandbox.plan import real_path
from ossbridge.workspace.copies.cloning import clone
from ossbridge.workspace.copies.mirror import Mirror
from ossbridge.workspace.copies.private_git import make_git_folder
from ossbridge.workspace.copies.relocation import Relocation
from ossbridge.workspace.copies.selection import Checkpoint, Selection, Tree, fingerprint, size_of
from ossbridge.workspace.copies.warm import FILES, WarmCopy, make_cache_folder
from ossbridge.workspace.git import Repository
from ossbridge.workspace.ignore import Ignores


class Replica:
    """One copy on disk. Every method blocks. Nothing is there before `fill`, unless a killed task left it.

    `folder` is in the cache, and belongs to one session. `sources` is a folder whose files stand in for those of `root`
    that are not ignored, such as an old tree. Then the copy has no `.git`.
    """

    def __init__(self, root: Path, folder: Path, settings: Settings, sources: Path | None = None) -> None:
        self._folder = folder
        self._sources = sources
        self._ours = real_path(settings.state_dir), real_path(settings.cache_dir)
        # A member of a monorepo is built with the files above it. A repository of dotfiles is no monorepo.
        top = root if sources else Ignores(root).top
        self._top = root if top == Path.home() else top
        self._tree = folder / FILES / self._top.name
        self.disk = self._tree / root.relative_to(self._top)
        """The copy of `root`."""
        self.layout = Layout(root, self.disk, self._top)
        self.relocation = Relocation(self._top, self._tree)
        self._abilities = Abilities()
        self._mirror: Mirror | None = None
        self._selection: Selection | None = None
        """The sources as the last `fill` found them."""

    def fill(self, abilities: Abilities, checkpoint: Checkpoint) -> str:
        """Make it hold the user's files as they are now and nothing else, and return their fingerprint."""
        self._abilities = abilities
        make_cache_folder(self._folder.parent)
        self._folder.mkdir(mode=0o700, exist_ok=True)
        remove(self._folder / "layers")
        if not self._mirror:
            remove(self._folder / FILES)
            self._mirror = self._warm_copy().take(self._folder / FILES)
        mirror, listed_at = self._mirror, time.time_ns()
        self._tree.mkdir(parents=True, exist_ok=True)
        users = Selection(self._top, self._ours, checkpoint)
        self._selection = Selection(self._sources, self._ours, checkpoint) if self._sources else users
        tree, large = users.contents(self._selection.sources, overlays=abilities.overlays)
        mirror.sweep()
        mirror.drop_outdated(tree)
        missing = mirror.missing(tree)
        self._refuse_if_too_large(missing)
        mirror.add(missing, self._clone, listed_at, checkpoint)
        self.layout = self._connect(users, large)
        return self.fingerprint(abilities, checkpoint) if self._sources else fingerprint(tree, large)

    def fingerprint(self, abilities: Abilities, checkpoint: Checkpoint) -> str:
        """Return a digest of the user's files now, with the ignored ones and those beside the workspace."""
        users = Selection(self._top, self._ours, checkpoint)
        return fingerprint(*users.contents(users.sources, overlays=abilities.overlays))

    def has_strays(self, checkpoint: Checkpoint) -> bool:
        """Return whether a path that no merge carries has changed: an ignored one, or one beside the workspace."""
        assert self._mirror
        for folder, found in listings(self._tree):
            checkpoint()
            made = self._mirror.made.get(folder, {})
            for name in found.keys() | made.keys() if found != made else ():
                if name in LITTER or (name == ".git" and name not in made):
                    found.pop(name, None)
                elif found.get(name) != made.get(name) and not self._is_work(folder, name, (made | found)[name]):
                    return True
        return False

    def before_command(self) -> None:
        """Touch the changed sources, so that what the user builds in an overlaid `target/` counts as older."""
        if all(overlay.folder.name in PACKAGES for overlay in self.layout.overlays):
            return
        for folder, found in Selection(self._tree, self._ours, lambda: None).sources.items():
            for name, (mode, _, modified, _, _) in found.items():
                if stat.S_ISREG(mode) and _modified(self._top / folder / name) != modified:
                    with suppress(OSError):
                        os.utime(self._tree / folder / name, follow_symlinks=False)

    def give_back(self) -> None:
        """Remove the folder, and keep its files for the project's next task. Nothing may run in it any more."""
        mirror, self._mirror = self._mirror, None
        if mirror:
            with suppress(OSError):
                self._warm_copy().give_back(mirror)
        remove(self._folder)

    def _warm_copy(self) -> WarmCopy:
        return WarmCopy(self._ours[1], self._top, is_mounted=self._abilities.moves_paths)

    def _is_work(self, folder: str, name: str, entry: Stamp) -> bool:
        assert self._mirror and self._selection
        is_in_ignored = folder in self._mirror.made and folder not in self._selection.sources
        if is_in_ignored or name in CACHE_MARKERS or not (self._tree / folder).is_relative_to(self.disk):
            return False
        return name in self._selection.sources.get(folder, ()) or self._selection.is_source(folder, name, entry)

    def _refuse_if_too_large(self, missing: Tree) -> None:
        sizes = {folder: size_of(found) for folder, found in missing.items()}
        if sum(sizes.values()) > shutil.disk_usage(self._tree).free // 2:
            raise BadInput(
                f"With {self._top / max(sizes, key=sizes.__getitem__)}, a private copy would take over half of the "
                f"free space in {self._folder.parent}. Move large data out of the workspace, or set `apply` to direct."
            )

    def _clone(self, folder: str, name: str, entry: Stamp) -> bool:
        assert self._selection
        is_source = name in self._selection.sources.get(folder, ())
        path = joined(folder, name)
        source, target = f"{self._selection.root if is_source else self._top}/{path}", f"{self._tree}/{path}"
        if self._abilities.moves_paths or (is_source and self._sources):
            clone(source, target, entry)
            return True
        clone(source, target, entry, self.relocation.link)
        if stat.S_ISLNK(entry[0]):
            return os.path.islink(target) and not os.readlink(target).startswith(str(self._tree))
        return is_source or not self.relocation.rewrite(target, entry)

    def _connect(self, users: Selection, large: Listing) -> Layout:
        """Make what is not cloned: the git folders, and the places of what is too large."""
        assert self._mirror
        overlays: list[Overlay] = []
        borrowed: list[Borrowed] = []
        for path, entry in large.items():
            if is_folder(entry) and self._abilities.overlays:
                work = self._folder / "layers" / str(len(overlays))
                work.mkdir(parents=True)
                (self._tree / path).mkdir()
                overlays.append(Overlay(Path(path), self._top / path, self._tree / path, work))
            else:
                borrowed.append(self._borrow(self._top / path, path))
            self._mirror.note(*os.path.split(path))
            for name in os.listdir(self._tree / path) if is_folder(entry) else ():
                self._mirror.note(path, name)
        for folder in () if self._sources else users.checkouts:
            if repository := Repository.at(self._top / folder):
                git = joined(folder, ".git")
                shared = make_git_folder(repository, self._tree / git, is_mounted=self._abilities.moves_paths)
                borrowed += (self._borrow(source, f"{git}/{name}") for name, source in shared.items())
        layout = replace(self.layout, overlays=tuple(overlays), borrowed=tuple(borrowed))
        if self._sources and (history := Repository.around(self._top)):
            folders = {real_path(history.common), real_path(history.private)}
            return replace(layout, hidden=tuple(path for path in folders if not path.is_relative_to(self._top)))
        return layout

    def _borrow(self, source: Path, path: str) -> Borrowed:
        """Make a place to mount `source` on. Where nothing can be mounted, links lead to it."""
        place, is_mounted = self._tree / path, self._abilities.moves_paths
        if place.exists():
            pass
        elif source.is_dir():
            # A link in the place of the folder itself would not match an ignore rule that ends in a slash.
            place.mkdir()
            for name in () if is_mounted else os.listdir(source):
                (place / name).symlink_to(source / name)
        elif is_mounted:
            place.touch()
        else:
            place.symlink_to(source)
        return Borrowed(source, Path(path))


def _modified(path: Path) -> int | None:
    with suppress(OSError):
        return path.lstat().st_mtime_ns
    return None
