"""A session's work that is not in the user's files. It is kept until it is applied or discarded: nothing prunes it."""

import json
import os
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ossbridge.errors import StoreError
from ossbridge.receipt import MadeCommit
from ossbridge.trees import remove
from ossbridge.workspace.changes.blobs import PinnedBlobs
from ossbridge.workspace.changes.changeset import NO_CHANGES, ChangeSet, Step
from ossbridge.workspace.changes.state import pack, unpack
from ossbridge.workspace.changes.vault import Vault
from ossbridge.workspace.files import atomic

FORMAT_VERSION = 2
_PATH_SETS = ("own", "conflicts", "by_check", "overwrites")


@dataclass(frozen=True)
class Merging:
    """A merge that has been decided, and may be written in part."""

    changes: ChangeSet
    """From the user's files to the merged ones."""
    settles: tuple[str, ...]
    """The paths of the work that it covers."""
    seq: int
    """Where in the log it is to be recorded."""
    commits: tuple[MadeCommit, ...] = ()
    """For a branch, those that it is to get."""
    is_new_branch: bool = False


@dataclass(frozen=True)
class Held:
    """All of a session's unapplied work, as the task that began at `seq` left it."""

    seq: int
    changes: ChangeSet = NO_CHANGES
    """From the user's files, as they were last copied, to the task's."""
    own: frozenset[str] = frozenset()
    """The paths that this task changed itself."""
    conflicts: frozenset[str] = frozenset()
    """The paths whose changes did not fit the last copy, which therefore had the user's files there."""
    by_check: frozenset[str] = frozenset()
    """The paths that only the check wrote. They are made anew whenever it runs again."""
    overwrites: frozenset[str] = frozenset()
    """The paths where the agent took out again what the user had changed meanwhile."""
    checked_on: str = ""
    """The fingerprint of the user's files on which the check passed with exactly this work. Empty if in doubt."""
    branch: str | None = None
    """What the user had checked out when the task began."""
    earlier: tuple["Held", ...] = ()
    """The work as each task before this one left it, the oldest first."""
    merging: Merging | None = None

    @property
    def authored(self) -> ChangeSet:
        """Return the changes without what only the check wrote."""
        return self.changes.without(self.by_check)

    def continued(self, seq: int) -> "Held":
        """Return the work as the task that began at `seq` takes it over."""
        if seq == self.seq:
            return self
        before = (replace(self, earlier=()),) if self.changes else ()
        return replace(self, seq=seq, own=frozenset(), checked_on="", earlier=(*self.earlier, *before))

    def without(self, paths: Collection[str]) -> "Held":
        """Return what is left once these paths have been applied."""
        gone = set(paths)
        earlier = tuple(one.without(gone) for one in self.earlier)
        return replace(self._reset(gone, NO_CHANGES), earlier=earlier, merging=None)

    def taken_back(self, seq: int, paths: Collection[str]) -> "Held":
        """Return the work with these paths as they were before the task that began at `seq`."""
        stages = [*self.earlier, replace(self, earlier=())]
        first = [stage.seq for stage in stages].index(seq)
        below = stages[first - 1].changes if first else NO_CHANGES
        stages[first:] = [stage._reset(set(paths), below) for stage in stages[first:]]
        while len(stages) > max(first, 1) and not stages[-1].own:
            stages.pop()
        return replace(stages[-1], earlier=tuple(stages[:-1]))

    def _reset(self, paths: set[str], to: ChangeSet) -> "Held":
        changes = ChangeSet({**self.changes.without(paths), **to.narrow(paths.__contains__)})
        return replace(self, changes=changes, checked_on="", **{key: getattr(self, key) - paths for key in _PATH_SETS})


class Unapplied:
    """Stores a `Held` in one file, which is replaced whole, and pins its contents. Its user holds the session."""

    def __init__(self, folder: Path, vault: Vault) -> None:
        self.blobs = PinnedBlobs(vault, folder.name)
        self._folder = folder
        self._vault = vault
        self._index = folder / "work.json"

    def __bool__(self) -> bool:
        return self._index.exists()

    def load(self) -> Held | None:
        try:
            stored = json.loads(self._index.read_bytes())
            if stored["format"] > FORMAT_VERSION:
                raise ValueError(f"it has format {stored['format']}")
            return _decoded(self._migrated(stored) if stored["format"] == 1 else stored)
        except FileNotFoundError:
            return None
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise StoreError(
                f"Cannot read the unapplied work in {self._index}: {error}. It was left as it is. "
                "Upgrade ossbridge if a newer one wrote it, or move it away to give the work up."
            ) from error

    def save(self, held: Held) -> None:
        """Blocks. The contents must be in the vault already."""
        if not (held.changes or (held.merging and held.merging.changes)):
            self.discard()
            return
        self._vault.pin(self._folder.name, dict.fromkeys(_digests(held)))
        self._vault.sync()
        for folder in (self._folder.parent, self._folder):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        atomic.put(self._index, atomic.FileEntry(json.dumps(_encoded(held) | {"format": FORMAT_VERSION}).encode()))

    def put(self, seq: int, changes: ChangeSet) -> None:
        """Blocks. Make `changes` all of the work, as the doing of the task that began at `seq`."""
        held = (self.load() or Held(seq)).continued(seq)
        own = held.own.union(held.changes.invert().compose(changes))
        self.save(Held(seq, changes, own, branch=held.branch, earlier=held.earlier))

    def discard(self) -> None:
        self._index.unlink(missing_ok=True)
        remove(self._folder)

    def release(self) -> None:
        """Blocks. Unpin the contents that the stored work does not name."""
        held = self.load()
        self._vault.unpin(self._folder.name, but=_digests(held) if held else set())

    def _migrated(self, stored: dict[str, Any]) -> dict[str, Any]:
        """Convert format 1, which had a file for each content. Those move into the vault, and this can be repeated."""
        loose = [self._folder / name for name in os.listdir(self._folder) if len(name) == 64]
        moved = [path for path in loose if (state := self.blobs.take(path.resolve())) and state.digest]
        if moved:
            self._vault.sync()
        for path in moved:
            path.unlink(missing_ok=True)
        merging = stored["merging"] and stored["merging"] | {"changes": stored["merging"]["steps"]}
        renamed = {"seq": stored["task"], "changes": stored["steps"], "own": stored["steps"], "merging": merging}
        return _encoded(Held(0)) | renamed | {"conflicts": stored["conflicts"]}


def _digests(held: Held) -> set[bytes]:
    sets = (stage.changes for stage in (held, held.merging, *held.earlier) if stage)
    states = (state for changes in sets for step in changes.values() for state in (step.before, step.after))
    return {state.digest for state in states if state and state.digest}


def _encoded(held: Held) -> dict[str, Any]:
    merging = held.merging
    return vars(held) | {
        "changes": _packed(held.changes),
        "earlier": [*map(_encoded, held.earlier)],
        "merging": merging
        and vars(merging) | {"changes": _packed(merging.changes), "commits": [*map(vars, merging.commits)]},
        **{key: sorted(getattr(held, key)) for key in _PATH_SETS},
    }


def _decoded(stored: dict[str, Any]) -> Held:
    return Held(
        stored["seq"],
        _unpacked(stored["changes"]),
        checked_on=stored["checked_on"],
        branch=stored["branch"],
        earlier=tuple(map(_decoded, stored["earlier"])),
        merging=stored["merging"] and _decoded_merging(stored["merging"]),
        **{key: frozenset(stored[key]) for key in _PATH_SETS},
    )


def _decoded_merging(stored: dict[str, Any]) -> Merging:
    commits = tuple(MadeCommit(**commit) for commit in stored.get("commits", ()))
    changes, settles = _unpacked(stored["changes"]), tuple(stored["settles"])
    return Merging(changes, settles, stored["seq"], commits, stored.get("is_new_branch", False))


def _packed(changes: ChangeSet) -> dict[str, list[str]]:
    return {path: [(pack(one) or b"").hex() for one in (step.before, step.after)] for path, step in changes.items()}


def _unpacked(stored: dict[str, list[str]]) -> ChangeSet:
    return ChangeSet({path: Step(*(unpack(bytes.fromhex(one)) for one in states)) for path, states in stored.items()})
