"""The SQLite file that holds before-images, each once, within the `undo_megabytes` setting."""

import sqlite3
import threading
import time
import zlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from ossbridge.errors import StoreError
from ossbridge.store.database import BUSY_SECONDS, cure_for
from ossbridge.store.locks import FileLock
from ossbridge.workspace.changes.schema import MIGRATIONS
from ossbridge.workspace.changes.state import DIGEST_OFFSET, State

MAX_FILE_BYTES = 32 << 20
ABANDONED_SECONDS = 7 * 86_400
"""A task that has not ended is spared by pruning this long: it runs, or was killed and not yet looked at."""

_DIGEST = f"substr({{}}, {DIGEST_OFFSET + 1})"
_COLLECT = f"""
    DELETE FROM contents WHERE digest IN (
        SELECT digest FROM contents EXCEPT SELECT digest FROM holds
        EXCEPT SELECT {_DIGEST.format("state")} FROM files EXCEPT SELECT {_DIGEST.format("state")} FROM pending
        EXCEPT SELECT {_DIGEST.format("before")} FROM changes EXCEPT SELECT {_DIGEST.format("after")} FROM changes)
"""
_PRUNABLE = {"snapshots": "task IS NULL", "tasks": "ended OR used < :abandoned"}
"""Snapshots go first, since they can be made again."""


class Vault:
    """Every call blocks, so it is for worker threads, which take turns.

    Of the allowed size it takes three quarters, of which one scan may fill two. The rest is for what undo overwrites.
    """

    def __init__(self, folder: Path, megabytes: int) -> None:
        self.folder = folder
        self.path = folder / "vault.sqlite3"
        self.kept = folder / "kept"
        """Where undo puts a task's own work, which is pruned."""
        self.only_copies = folder / "only-copies"
        """Where it puts what may exist nowhere else. Nothing is ever removed from there."""
        self.quarter = (megabytes << 20) // 4
        self.file_limit = min(MAX_FILE_BYTES, self.quarter)
        self._lock = threading.RLock()
        self._connection: sqlite3.Connection | None = None

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        with self._lock:
            try:
                yield self._connection or self._open()
            except (sqlite3.DatabaseError, OSError, zlib.error) as error:
                raise StoreError(f"Cannot use {self.path}, which undo needs: {error}. {cure_for(error)}.") from error

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """One transaction."""
        with self.reading() as database, database:
            database.execute("BEGIN IMMEDIATE")
            yield database

    def content(self, state: State | None) -> bytes | None:
        """None if it was not kept."""
        if not (state and state.digest):
            return None
        with self.reading() as database:
            row = database.execute("SELECT deflated FROM contents WHERE digest = ?", (state.digest,)).fetchone()
            return zlib.decompress(row[0]) if row else None

    def keep(self, task: int, contents: Mapping[bytes, bytes]) -> set[bytes]:
        """Hold these contents for `task`, by digest. Returns the digests that found no room."""
        with self.writing() as database:
            database.executemany("INSERT OR IGNORE INTO holds VALUES (?, ?)", ((task, digest) for digest in contents))
            new = [digest for digest in contents if not _has(database, digest)]
        if not new:
            return set()
        rows = [(digest, zlib.compress(contents[digest], 1)) for digest in new]
        with self.writing() as database:
            if not self._make_room(database, sum(len(deflated) + 100 for _, deflated in rows)):
                return set(new)
            database.executemany("INSERT OR IGNORE INTO contents VALUES (?, ?)", rows)
        return set()

    def sessions(self) -> list[str]:
        with self.reading() as database:
            rows = database.execute("SELECT session_id FROM tasks UNION SELECT session_id FROM snapshots")
            return [session_id for (session_id,) in rows]

    def forget(self, sessions: Collection[str]) -> None:
        with self.writing() as database:
            for table in ("snapshots", "tasks"):
                database.executemany(f"DELETE FROM {table} WHERE session_id = ?", ((one,) for one in sessions))
        self.collect()

    def collect(self) -> None:
        """Give back the room of contents that nothing refers to. It reads every row."""
        with self.writing() as database:
            database.execute(_COLLECT)
        with self.reading() as database:
            database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()

    def close(self) -> None:
        with self._lock:
            if self._connection:
                self._connection.close()
                self._connection = None

    def _make_room(self, database: sqlite3.Connection, needed: int) -> bool:
        def free() -> int:
            pages, unused, size = (_pragma(database, name) for name in ("page_count", "freelist_count", "page_size"))
            return 3 * self.quarter - (pages - unused) * size - needed

        if free() >= 0:
            return True
        # Collecting reads every row, so it is done for ever more victims at once, and frees more than is needed now.
        database.execute(_COLLECT)
        for table, prunable in _PRUNABLE.items():
            query = f"SELECT id FROM {table} WHERE {prunable} ORDER BY used"
            victims, count = database.execute(query, {"abandoned": time.time() - ABANDONED_SECONDS}).fetchall(), 1
            while victims and free() < self.quarter // 4:
                database.executemany(f"DELETE FROM {table} WHERE id = ?", victims[:count])
                database.execute(_COLLECT)
                victims, count = victims[count:], count + 1
            if free() >= 0:
                return True
        return False

    def _open(self) -> sqlite3.Connection:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(self.folder / "lock").held():
            if not self.path.exists():
                self.path.touch(mode=0o600)
            database = sqlite3.connect(self.path, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False)
            try:
                self._prepare(database)
            except BaseException:
                database.close()
                raise
        self._connection = database
        return database

    def _prepare(self, database: sqlite3.Connection) -> None:
        version = _pragma(database, "user_version")
        if version > len(MIGRATIONS):
            raise StoreError(
                f"{self.path} is from a newer ossbridge. Upgrade, or set OSSBRIDGE_HOME to another folder."
            )
        log_pages = min(1000, self.quarter // 4096 // 4)
        database.executescript(
            "PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON; "
            f"PRAGMA wal_autocheckpoint = {log_pages}; PRAGMA journal_size_limit = {log_pages * 4096}"
        )
        if not version:
            database.executescript("PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL")
        if due := "; ".join(statement for migration in MIGRATIONS[version:] for statement in migration):
            database.executescript(f"BEGIN IMMEDIATE; {due}; PRAGMA user_version = {len(MIGRATIONS)}; COMMIT")


def _has(database: sqlite3.Connection, digest: bytes) -> bool:
    return database.execute("SELECT 1 FROM contents WHERE digest = ?", (digest,)).fetchone() is not None


def _pragma(database: sqlite3.Connection, name: str) -> int:
    return int(database.execute(f"PRAGMA {name}").fetchone()[0])
