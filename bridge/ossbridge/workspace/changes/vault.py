"""Stores every content once: what undo needs, within `undo_megabytes`, and unapplied work, which is never pruned."""

import os
import sqlite3
import tempfile
import threading
import time
import zlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from ossbridge.errors import StoreError
from ossbridge.store.database import BUSY_SECONDS, cure_for
from ossbridge.store.locks import FileLock
from ossbridge.workspace.changes.schema import MIGRATIONS
from ossbridge.workspace.changes.state import DIGEST_OFFSET, MAX_FILE_BYTES, State, pour

COLLECT_FROM_BYTES = 1 << 20
"""Less than this, of contents that are no longer needed, waits until the vault is full."""
ABANDONED_SECONDS = 7 * 86_400
"""A task that has not ended is spared by pruning this long: it runs, or was killed and not yet looked at."""

_DIGEST = f"substr({{}}, {DIGEST_OFFSET + 1})"
_COLLECT = f"""
    DELETE FROM contents WHERE digest IN (
        SELECT digest FROM contents EXCEPT SELECT digest FROM holds EXCEPT SELECT digest FROM pins
        EXCEPT SELECT {_DIGEST.format("state")} FROM files EXCEPT SELECT {_DIGEST.format("state")} FROM pending
        EXCEPT SELECT {_DIGEST.format("before")} FROM changes EXCEPT SELECT {_DIGEST.format("after")} FROM changes)
"""
_UNUSED_LARGE = f"""
    SELECT digest FROM large EXCEPT SELECT digest FROM pins EXCEPT SELECT {_DIGEST.format("before")} FROM changes
"""
"""No merge reads a large content, so undo needs it only as what a task replaced."""
_BYTES_BESIDE_PAGES = """
    SELECT (SELECT total(bytes) FROM large WHERE digest NOT IN (SELECT digest FROM pins))
        - (SELECT total(length(deflated)) FROM contents WHERE digest IN (SELECT digest FROM pins))
"""
_PRUNABLE = {"snapshots": "task IS NULL", "tasks": "ended OR used < :abandoned"}
"""Snapshots go first, since they can be made again."""
_OF_SESSIONS = ("snapshots", "tasks", "pins")


class Vault:
    """The database of contents and ledgers. Every call blocks, so it is for worker threads, which take turns.

    Of the allowed size it takes three quarters, of which one scan may fill two. The rest is for what undo overwrites.
    """

    def __init__(self, folder: Path, megabytes: int) -> None:
        self.folder = folder
        self.path = folder / "vault.sqlite3"
        self._large = folder / "large"
        self.kept = folder / "kept"
        """Where undo puts a task's own work, which is pruned."""
        self.only_copies = folder / "only-copies"
        """Where it puts what may exist nowhere else. Nothing is ever removed from there."""
        self.quarter = (megabytes << 20) // 4
        self.undo_room = 2 * self.quarter
        """How many bytes of earlier contents one task can count on."""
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
        """Wrap one transaction."""
        with self.reading() as database, database:
            database.execute("BEGIN IMMEDIATE")
            yield database

    def rows(self, query: str, *values: object) -> list[Any]:
        """Return the rows of a query. Reading does not create the vault, and one that does not exist has none."""
        if not (self._connection or os.path.exists(self.path)):
            return []
        with self.reading() as database:
            return database.execute(query, values).fetchall()

    def content(self, state: State | None) -> bytes | None:
        """Return the content. None if it was not kept, or is a large one."""
        if not (state and state.digest):
            return None
        with self.reading() as database:
            row = database.execute("SELECT deflated FROM contents WHERE digest = ?", (state.digest,)).fetchone()
            return zlib.decompress(row[0]) if row else None

    def has(self, digest: bytes) -> bool:
        return bool(self.rows("SELECT 1 FROM contents WHERE digest = ?", digest))

    def open_large(self, digest: bytes) -> BinaryIO | None:
        path = self._large / digest.hex()
        return path.open("rb") if path.is_file() else None

    def pin(self, session_id: str, contents: Mapping[bytes, bytes | None]) -> None:
        """Keep these contents, by digest, whatever room there is. None stands for one that is stored already."""
        with self.writing() as database:
            for digest, content in contents.items():
                database.execute("INSERT OR IGNORE INTO pins VALUES (?, ?)", (session_id, digest))
                if content is not None and not self.has(digest):
                    database.execute("INSERT INTO contents VALUES (?, ?)", (digest, zlib.compress(content, 1)))

    def pin_large(self, session_id: str, source: BinaryIO) -> tuple[bytes, int]:
        """Keep a content that is too large for a row. Return its digest and its size."""
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._large.mkdir(exist_ok=True)
        descriptor, part = tempfile.mkstemp(prefix=f".{session_id}-", dir=self._large)
        with open(descriptor, "wb") as file:
            digest = pour(source, file)
            os.fsync(descriptor)
            status = os.fstat(descriptor)
        with self.writing() as database:
            database.execute("INSERT OR IGNORE INTO pins VALUES (?, ?)", (session_id, digest))
            database.execute("INSERT OR IGNORE INTO large VALUES (?, ?)", (digest, status.st_blocks * 512))
            os.replace(part, self._large / digest.hex())
        return digest, status.st_size

    def unpin(self, session_id: str, but: Collection[bytes] = ()) -> None:
        """Leave the session's other contents to pruning, and remove what a `pin_large` that failed has left."""
        for part in self._large.glob(f".{session_id}-*"):
            part.unlink()
        query = "SELECT digest, length(deflated) FROM pins LEFT JOIN contents USING (digest) WHERE session_id = ?"
        freed = {digest: size or MAX_FILE_BYTES for digest, size in self.rows(query, session_id) if digest not in but}
        if freed:
            with self.writing() as database:
                rows = ((session_id, digest) for digest in freed)
                database.executemany("DELETE FROM pins WHERE session_id = ? AND digest = ?", rows)
        if sum(freed.values()) >= COLLECT_FROM_BYTES:
            self.collect()

    def sync(self) -> None:
        """Make all that is stored survive a power cut."""
        self.rows("PRAGMA wal_checkpoint(PASSIVE)")

    def keep(self, task: int, contents: Mapping[bytes, bytes]) -> set[bytes]:
        """Hold these contents for `task`, by digest. Returns the digests that found no room."""
        with self.writing() as database:
            database.executemany("INSERT OR IGNORE INTO holds VALUES (?, ?)", ((task, digest) for digest in contents))
            new = [digest for digest in contents if not self.has(digest)]
        if not new:
            return set()
        rows = [(digest, zlib.compress(contents[digest], 1)) for digest in new]
        with self.writing() as database:
            if not self._make_room(database, sum(len(deflated) + 100 for _, deflated in rows)):
                return set(new)
            database.executemany("INSERT OR IGNORE INTO contents VALUES (?, ?)", rows)
        return set()

    def sessions(self) -> set[str]:
        return {session_id for table in _OF_SESSIONS for (session_id,) in self.rows(f"SELECT session_id FROM {table}")}

    def forget(self, sessions: Collection[str]) -> None:
        with self.writing() as database:
            for table in _OF_SESSIONS:
                database.executemany(f"DELETE FROM {table} WHERE session_id = ?", ((one,) for one in sessions))
        self.collect()

    def collect(self) -> None:
        """Give back the room of contents that nothing refers to. It reads every row."""
        with self.writing() as database:
            self._drop_unused(database)
        self.rows("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        with self._lock:
            if self._connection:
                self._connection.close()
                self._connection = None

    def _drop_unused(self, database: sqlite3.Connection) -> None:
        database.execute(_COLLECT)
        for (digest,) in database.execute(_UNUSED_LARGE).fetchall():
            database.execute("DELETE FROM large WHERE digest = ?", (digest,))
            (self._large / digest.hex()).unlink(missing_ok=True)

    def _make_room(self, database: sqlite3.Connection, needed: int) -> bool:
        def free() -> int:
            pages, unused, size = (_pragma(database, name) for name in ("page_count", "freelist_count", "page_size"))
            used = (pages - unused) * size + int(database.execute(_BYTES_BESIDE_PAGES).fetchone()[0])
            return 3 * self.quarter - used - needed

        if free() >= 0:
            return True
        # Collecting reads every row, so it is done for ever more victims at once, and frees more than is needed now.
        self._drop_unused(database)
        for table, prunable in _PRUNABLE.items():
            query = f"SELECT id FROM {table} WHERE {prunable} ORDER BY used"
            victims, count = database.execute(query, {"abandoned": time.time() - ABANDONED_SECONDS}).fetchall(), 1
            while victims and free() < self.quarter // 4:
                database.executemany(f"DELETE FROM {table} WHERE id = ?", victims[:count])
                self._drop_unused(database)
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


def _pragma(database: sqlite3.Connection, name: str) -> int:
    return int(database.execute(f"PRAGMA {name}").fetchone()[0])
