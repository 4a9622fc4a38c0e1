"""One task's rows in the vault."""

import os
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Self

from ossbridge.store.locks import FileLock
from ossbridge.workspace.changes.changeset import ChangeSet, Step
from ossbridge.workspace.changes.moves import Move
from ossbridge.workspace.changes.state import State, pack, unpack
from ossbridge.workspace.changes.vault import Vault

NoteKind = Literal[
    "outside",
    "mixed",
    "damaged",
    "head",
    "unwatched",
    "appeared",
    "created",
    "moved",
    "uncertain",
    "checked",
    "overlapped",
    "checked_out",
    "undoing",
]
"""`appeared` is every new path that is not watched. In the end it is sorted into `created`, `moved` or nothing."""
DOUBTS: tuple[NoteKind, ...] = ("uncertain", "checked", "overlapped", "checked_out")
"""Why a change may be someone else's. It was found after a kill; it was made only during the check; it was made during
the check in lines that the task had changed; or another branch was checked out, in which the file differs.
"""
States = dict[str, State | None]
SnapshotVersion = tuple[int, float]
"""A snapshot's row, and when a task last took or left it. While that is the same, so are its files."""


@dataclass
class LedgerUpdate:
    """What is written at once, so that a kill leaves all of it or none."""

    watching: bool = False
    pending: States = field(default_factory=dict)
    steps: dict[str, Step] = field(default_factory=dict)
    files: States = field(default_factory=dict)
    """What changed in the snapshot."""
    notes: list[tuple[NoteKind, str]] = field(default_factory=list)
    withdrawn: list[tuple[NoteKind, str]] = field(default_factory=list)
    """The notes that no longer hold."""
    scope: str | None = None
    moves: list[Move] = field(default_factory=list)


class Ledger:
    def __init__(self, vault: Vault, number: int) -> None:
        self.vault = vault
        self.number = number

    @classmethod
    def find(cls, vault: Vault, session_id: str, seq: int) -> Self | None:
        rows = vault.rows("SELECT id FROM tasks WHERE session_id = ? AND seq = ?", session_id, seq)
        return cls(vault, rows[0][0]) if rows else None

    @classmethod
    def begin(cls, vault: Vault, session_id: str, seq: int, root: Path, began: float) -> Self:
        with vault.writing() as database:
            new = "INSERT INTO tasks (session_id, seq, used, root, began) VALUES (?, ?, ?, ?, ?)"
            values = session_id, seq, time.time(), os.fsencode(root), began
            return cls(vault, database.execute(new, values).lastrowid or 0)

    @classmethod
    def unsettled(cls, vault: Vault, root: Path) -> list[tuple[Self, Path]]:
        """Return the tasks in, above or below `root` that have yet to look at their files, with their roots."""
        rows = vault.rows(
            "SELECT id, root FROM tasks WHERE NOT ended AND root NOT NULL "
            "AND (watching OR scope NOT NULL OR id IN (SELECT task FROM pending))"
        )
        found = ((cls(vault, number), Path(os.fsdecode(folder))) for number, folder in rows)
        return [(one, folder) for one, folder in found if folder.is_relative_to(root) or root.is_relative_to(folder)]

    def lock(self) -> FileLock:
        """Return the lock that a task holds while it records. An unsettled task that does not hold it is dead."""
        return FileLock(self.vault.folder / "recording" / str(self.number))

    def is_of_a_merge(self) -> bool:
        """Return whether its changes came from a private copy, so that nobody else's can be among them."""
        return bool(self._select("1 FROM tasks WHERE id = ? AND began = 0"))

    def status(self) -> tuple[bool, str | None]:
        """Return whether a command is under way, and the saved `Scope`."""
        rows = self._select("watching, scope FROM tasks WHERE id = ?")
        return (bool(rows[0][0]), rows[0][1]) if rows else (False, None)

    def pending(self) -> States:
        rows = self._select("path, state FROM pending WHERE task = ?")
        return {os.fsdecode(path): unpack(state) for path, state in rows}

    def step(self, path: str) -> Step | None:
        rows = self._select("before, after FROM changes WHERE task = ? AND path = ?", os.fsencode(path))
        return Step(*map(unpack, rows[0])) if rows else None

    def changes(self) -> ChangeSet:
        rows = self._select("path, before, after FROM changes WHERE task = ?")
        return ChangeSet({os.fsdecode(path): Step(unpack(before), unpack(after)) for path, before, after in rows})

    def paths(self) -> set[str]:
        """Return all that the task has changed, also if it then changed them back."""
        return {os.fsdecode(path) for (path,) in self._select("path FROM changes WHERE task = ?")}

    def moves(self) -> list[Move]:
        return [
            Move(os.fsdecode(origin), os.fsdecode(place), State.unpack(mark), unpack(occupant))
            for origin, place, mark, occupant in self._select("origin, place, mark, occupant FROM moves WHERE task = ?")
        ]

    def drop(self, paths: Iterable[str]) -> None:
        """Forget the steps and moves from these paths, which were undone."""
        rows = [(self.number, os.fsencode(path)) for path in paths]
        with self.vault.writing() as database:
            database.executemany("DELETE FROM changes WHERE task = ? AND path = ?", rows)
            database.executemany("DELETE FROM moves WHERE task = ? AND origin = ?", rows)

    def notes(self, *, appeared: bool = False) -> Mapping[NoteKind, list[str]]:
        notes: Mapping[NoteKind, list[str]] = defaultdict(list)
        for kind, path in self._select("kind, path FROM notes WHERE task = ? AND (kind = 'appeared') = ?", appeared):
            notes[kind].append(os.fsdecode(path))
        return notes

    def claim_snapshot(self, root: Path) -> SnapshotVersion:
        """Take the task's snapshot. At first that is the one which the last task in `root` left, or an empty one."""
        with self.vault.writing() as database:
            values = {"task": self.number, "root": os.fsencode(root), "now": time.time()}
            session = "(SELECT session_id FROM tasks WHERE id = :task)"
            row = database.execute(
                "SELECT id, used FROM snapshots WHERE task = :task OR (task IS NULL AND root = :root) "
                "ORDER BY task DESC",
                values,
            ).fetchone()
            new = "INSERT INTO snapshots (root, used, session_id) VALUES (:root, :now, '')"
            number, used = row or (database.execute(new, values).lastrowid or 0, 0)
            claim = f"UPDATE snapshots SET task = :task, session_id = {session}, used = :now WHERE id = :id"
            database.execute(claim, values | {"id": number})
        return number, used

    def files(self) -> Iterable[tuple[str, bytes]]:
        """Return the packed states in the task's snapshot."""
        rows = self._select("path, state FROM files WHERE snapshot = (SELECT id FROM snapshots WHERE task = ?)")
        return ((os.fsdecode(path), state) for path, state in rows)

    def write(self, update: LedgerUpdate) -> None:
        task = self.number
        with self.vault.writing() as database:
            database.execute(
                "UPDATE tasks SET used = ?, watching = ?, scope = coalesce(?, scope) WHERE id = ?",
                (time.time(), update.watching, update.scope, task),
            )
            for table in ("pending", "holds"):
                database.execute(f"DELETE FROM {table} WHERE task = ?", (task,))
            database.executemany("INSERT INTO pending VALUES (?, ?, ?)", _rows(task, update.pending))
            database.executemany(
                "INSERT OR REPLACE INTO changes VALUES (?, ?, ?, ?)",
                ((task, os.fsencode(path), pack(step.before), pack(step.after)) for path, step in update.steps.items()),
            )
            database.executemany(
                "INSERT OR IGNORE INTO notes VALUES (?, ?, ?)",
                ((task, kind, os.fsencode(path)) for kind, path in update.notes),
            )
            database.executemany(
                "DELETE FROM notes WHERE task = ? AND kind = ? AND path = ?",
                ((task, kind, os.fsencode(path)) for kind, path in update.withdrawn),
            )
            database.executemany(
                "INSERT OR REPLACE INTO moves VALUES (?, ?, ?, ?, ?)",
                ((task, *map(os.fsencode, (m.origin, m.place)), m.mark.pack(), pack(m.occupant)) for m in update.moves),
            )
            if update.files:
                (snapshot,) = database.execute("SELECT id FROM snapshots WHERE task = ?", (task,)).fetchone()
                rows = _rows(snapshot, update.files)
                database.executemany("INSERT OR REPLACE INTO files VALUES (?, ?, ?)", (row for row in rows if row[2]))
                gone = (row[:2] for row in rows if not row[2])
                database.executemany("DELETE FROM files WHERE snapshot = ? AND path = ?", gone)

    def delete(self) -> None:
        """Call it once the task has ended. The snapshot that it left stays."""
        with self.vault.writing() as database:
            database.execute("DELETE FROM tasks WHERE id = ?", (self.number,))

    def end(self, *, prunable: bool = True) -> SnapshotVersion | None:
        """Leave the snapshot to the next task, and the rest to pruning."""
        with self.vault.writing() as database:
            values = {"task": self.number, "now": time.time(), "ended": prunable}
            database.execute(
                "DELETE FROM snapshots WHERE task IS NULL AND root IN (SELECT root FROM snapshots WHERE task = :task)",
                values,
            )
            left: SnapshotVersion | None = database.execute(
                "SELECT id, :now FROM snapshots WHERE task = :task", values
            ).fetchone()
            database.execute("UPDATE snapshots SET task = NULL, used = :now WHERE task = :task", values)
            database.execute("UPDATE tasks SET ended = :ended, scope = NULL, used = :now WHERE id = :task", values)
        return left

    def _select(self, query: str, *values: object) -> list[Any]:
        """Run a query whose first parameter is this ledger's number."""
        return self.vault.rows(f"SELECT {query}", self.number, *values)


def left_snapshot(vault: Vault, root: Path, at_least: int) -> SnapshotVersion | None:
    """Return the snapshot that the last task in `root` left, if it has so many paths."""
    query = (
        "SELECT id, used FROM snapshots WHERE task IS NULL AND root = ? "
        "AND EXISTS (SELECT 1 FROM files WHERE snapshot = snapshots.id LIMIT 1 OFFSET ?)"
    )
    return next(iter(vault.rows(query, os.fsencode(root), at_least - 1)), None)


def _rows(owner: int, states: States) -> list[tuple[int, bytes, bytes | None]]:
    return [(owner, os.fsencode(path), pack(state)) for path, state in states.items()]
