"""A session's work that is not in the user's files. It is kept until it is applied or discarded: nothing prunes it."""

import hashlib
import json
import os
import shutil
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ossbridge.errors import StoreError
from ossbridge.trees import remove
from ossbridge.workspace.changes.ledger import Step
from ossbridge.workspace.changes.state import State, is_folder, look, pack, read, unpack
from ossbridge.workspace.files import atomic

FORMAT_VERSION = 1

Steps = Mapping[str, Step]


@dataclass(frozen=True)
class Merging:
    """A merge that has been decided, and may be written in part."""

    steps: Steps
    """From the user's files to the merged ones."""
    settles: tuple[str, ...]
    """The paths of the work that it covers."""
    seq: int
    """Where in the log it is to be recorded."""


@dataclass(frozen=True)
class Work:
    task: int
    """The `seq` of the last task that had it in its copy."""
    steps: Steps = field(default_factory=dict)
    """From the user's files, as they were copied, to the task's."""
    conflicts: tuple[str, ...] = ()
    """The paths of those steps that the last copy could not be given."""
    check: str = ""
    """The command that passed on this very work, if one did."""
    checked_on: str = ""
    """The fingerprint of the user's files at that time."""
    merging: Merging | None = None


class Unapplied:
    """One folder: `work.json`, which is replaced whole, and a file for each content. Its user holds the session."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._index = folder / "work.json"

    def __bool__(self) -> bool:
        return self._index.exists()

    def is_merging(self) -> bool:
        work = self.load()
        return bool(work and work.merging)

    def load(self) -> Work | None:
        try:
            return _decoded(json.loads(self._index.read_bytes()))
        except FileNotFoundError:
            return None
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise StoreError(
                f"Cannot read the unapplied work in {self._index}: {error}. It was left as it is. "
                "Upgrade ossbridge if a newer one wrote it, or move it away to give the work up."
            ) from error

    def save(self, work: Work) -> None:
        """Contents that it does not name are dropped."""
        if not (work.steps or work.merging):
            self.discard()
            return
        self._write(self._index, json.dumps(_encoded(work)).encode())
        steps = (*work.steps.values(), *(work.merging.steps.values() if work.merging else ()))
        needed = {state.digest.hex() for step in steps for state in (step.before, step.after) if state}
        for name in set(os.listdir(self.folder)) - needed - {self._index.name}:
            (self.folder / name).unlink()

    def discard(self) -> None:
        self._index.unlink(missing_ok=True)
        remove(self.folder)

    def give(self, other: "Unapplied", task: int) -> None:
        """Make this work that of another session's `task` too, in place of what that session had."""
        if work := self.load():
            other.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            for name in set(os.listdir(self.folder)) - {self._index.name}:
                shutil.copyfile(self.folder / name, other.folder / ".part")
                os.replace(other.folder / ".part", other.folder / name)
        other.save(replace(work, task=task) if work else Work(task))

    def content(self, state: State | None) -> bytes | None:
        """None if it was not kept."""
        path = self.folder / state.digest.hex() if state and state.digest else None
        return path.read_bytes() if path and path.exists() else None

    def keep(self, state: State, content: bytes) -> State:
        """`state`, holding `content`."""
        if not (path := self.folder / hashlib.sha256(content).hexdigest()).exists():
            self._write(path, content)
        return state.holding(content)

    def take(self, path: Path) -> State | None:
        """What is at `path`, with its content kept if that can be read."""
        state, content = present(path)
        return self.keep(state, content) if state and content is not None else state

    def _write(self, path: Path, data: bytes) -> None:
        for folder in (self.folder.parent, self.folder):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        atomic.put(path, atomic.Entry(data))


def present(path: Path) -> tuple[State | None, bytes | None]:
    """What is at `path`, and its content."""
    state = look(path)
    return (state, None) if state is None or is_folder(state) else read(path, state, sys.maxsize)


def _encoded(work: Work) -> dict[str, Any]:
    merging = work.merging and vars(work.merging) | {"steps": _packed(work.merging.steps)}
    return vars(work) | {"format": FORMAT_VERSION, "steps": _packed(work.steps), "merging": merging}


def _decoded(stored: dict[str, Any]) -> Work:
    if stored["format"] > FORMAT_VERSION:
        raise ValueError(f"it has format {stored['format']}")
    merging = stored["merging"]
    return Work(
        stored["task"],
        _unpacked(stored["steps"]),
        tuple(stored["conflicts"]),
        stored["check"],
        stored["checked_on"],
        merging and Merging(_unpacked(merging["steps"]), tuple(merging["settles"]), merging["seq"]),
    )


def _packed(steps: Steps) -> dict[str, list[str]]:
    return {path: [(pack(state) or b"").hex() for state in (step.before, step.after)] for path, step in steps.items()}


def _unpacked(stored: dict[str, list[str]]) -> Steps:
    return {path: Step(*(unpack(bytes.fromhex(state)) for state in stored[path])) for path in sorted(stored)}
