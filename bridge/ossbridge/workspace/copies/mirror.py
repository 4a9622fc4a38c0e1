"""Makes a folder hold exactly the listed files. It remembers what it cloned, and clones only what differs next time."""

import os
import stat
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from ossbridge.trees import Listing, Stamp, is_folder, joined, listings, remove, stamp
from ossbridge.workspace.copies.selection import Checkpoint, Tree, size_of

WRITERS = 4
SETTLED_NANOSECONDS = 2_000_000_000
"""A file that changed more recently could change again within one tick of its file system's clock, unnoticed."""

Clone = Callable[[str, str, Stamp], bool]
"""Clones the named entry of a folder. Returns False if the clone depends on where it lies, and so cannot be reused."""


@dataclass
class Mirror:
    """A folder of cloned files. Every method blocks, and nothing may run in the folder while it is changed."""

    target: Path
    made: Tree = field(default_factory=dict)
    """The stamps of the folder's own files, as they were made. A command cannot set a change time back."""
    originals: Tree = field(default_factory=dict)
    """The stamps that their originals had. A file without one is always cloned anew."""

    def sweep(self) -> None:
        """Remove all that was added or changed since it was made, and forget what is gone."""
        made, self.made = self.made, {}
        os.chmod(self.target, stat.S_IRWXU)
        for folder, found in listings(self.target):
            known = made.get(folder, {})
            if found != known:
                for name in [name for name, entry in found.items() if entry != known.get(name)]:
                    remove(f"{self.target}/{folder}/{name}")
                    del found[name]
                self.originals[folder] = {n: each for n, each in self.originals.get(folder, {}).items() if n in found}
            self.made[folder] = found
        self.originals = {folder: self.originals.get(folder, {}) for folder in self.made}

    def drop_outdated(self, wanted: Tree) -> None:
        """After `sweep`, remove what the user has changed or deleted."""
        gone: set[str] = set()
        for folder, made in [*self.made.items()]:
            originals, found = self.originals[folder], wanted.get(folder, {})
            if folder in gone:
                gone.update(joined(folder, name) for name in made)
                del self.made[folder], self.originals[folder]
            elif len(made) != len(originals) or originals != found:
                for name in [name for name in made if name not in found or originals.get(name) != found[name]]:
                    remove(f"{self.target}/{folder}/{name}")
                    gone.add(joined(folder, name))
                    del made[name]
                    originals.pop(name, None)

    def missing(self, wanted: Tree) -> Tree:
        lacking = {}
        for folder, found in wanted.items():
            made = self.made.get(folder, {})
            if len(made) < len(found):
                lacking[folder] = {name: entry for name, entry in found.items() if name not in made}
        return lacking

    def add(self, missing: Tree, clone: Clone, listed_at: int, checkpoint: Checkpoint) -> None:
        """Clone the missing files, whose listing began at that `time.time_ns()`."""

        def add_all(folder: str, found: Listing) -> None:
            for name, entry in found.items():
                is_reusable = clone(folder, name, entry)
                if self.note(folder, name) and is_reusable and entry[3] < listed_at - SETTLED_NANOSECONDS:
                    self.originals[folder][name] = entry

        pool, jobs = ThreadPoolExecutor(WRITERS), []
        try:
            for folder, found in missing.items():
                checkpoint()
                add_all(folder, {name: entry for name, entry in found.items() if is_folder(entry)})
                files = {name: entry for name, entry in found.items() if not is_folder(entry)}
                jobs.append(pool.submit(add_all, folder, files))
            for job in jobs:
                checkpoint()
                job.result()
        finally:
            pool.shutdown(cancel_futures=True)

    def note(self, folder: str, name: str) -> bool:
        """Remember an entry that was just made. Returns whether it is there."""
        with suppress(OSError):
            entry = stamp(os.lstat(f"{self.target}/{folder}/{name}"))
            self.made.setdefault(folder, {})[name] = entry
            self.originals.setdefault(folder, {})
            return True
        return False

    @property
    def size(self) -> int:
        return sum(map(size_of, self.made.values()))
