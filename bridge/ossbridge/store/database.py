"""The SQLite file that all ossbridge processes share."""

import sqlite3
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, closing, contextmanager
from pathlib import Path
from typing import Any

import anyio

from ossbridge.errors import StoreError
from ossbridge.store.locks import FileLock
from ossbridge.store.schema import FORMAT_VERSION, MIGRATIONS
from ossbridge.text import scrub

BUSY_SECONDS = 30
RETRY_SECONDS = 0.005
CURES = {
    "SQLITE_FULL": "The disk is full: free some space and try again",
    "SQLITE_READONLY": "Make it and its folder writable, or set OSSBRIDGE_HOME to a folder that is",
    "SQLITE_CANTOPEN": "Make it and its folder writable, or set OSSBRIDGE_HOME to a folder that is",
    "SQLITE_CORRUPT": "It is damaged, and was left as it is: restore it, or move it away to start afresh",
    "SQLITE_NOTADB": "It is damaged, and was left as it is: restore it, or move it away to start afresh",
    "SQLITE_BUSY": "Another program is holding it: close that program and try again",
}


class Database:
    """Opens on first use. Use it from the event loop's thread only.

    A read never waits for another process. A write may, so each is made inside `writing`.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.path = folder / "store.sqlite3"
        self._connection: sqlite3.Connection | None = None

    def execute(self, sql: str, *parameters: object) -> list[Any]:
        """Run one statement, committed at once unless inside `writing`, and return its rows."""
        with self._explained():
            return self._open().execute(sql, scrub(parameters)).fetchall()

    @asynccontextmanager
    async def writing(self) -> AsyncIterator[None]:
        """A transaction, which lets the event loop run while it waits for another process.

        Never await inside it, since other tasks share the connection.
        """
        deadline = anyio.current_time() + BUSY_SECONDS
        while not self._begin_at_once(insist=anyio.current_time() >= deadline):
            await anyio.sleep(RETRY_SECONDS)
        with self._committed():
            yield

    async def shrink(self) -> None:
        """Give the room of deleted rows back to the disk."""

        def work() -> None:
            with self._explained(), closing(sqlite3.connect(self.path, timeout=BUSY_SECONDS)) as connection:
                # VACUUM rewrites the whole file while others wait, so it is run once, to make the quick way possible.
                converted = connection.execute("PRAGMA auto_vacuum").fetchall()[0][0]
                vacuum = "PRAGMA incremental_vacuum" if converted else "PRAGMA auto_vacuum = INCREMENTAL; VACUUM"
                connection.executescript(f"{vacuum}; PRAGMA wal_checkpoint(TRUNCATE)")

        await anyio.to_thread.run_sync(work)

    def lock(self, name: str) -> FileLock:
        """The lock of that name, among all processes that share this store."""
        return FileLock(self.folder / "locks" / name)

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def _begin_at_once(self, *, insist: bool) -> bool:
        with self._explained():
            connection = self._open()
            connection.execute("PRAGMA busy_timeout = 0")
            try:
                connection.execute("BEGIN IMMEDIATE")
            except sqlite3.OperationalError as error:
                if insist or not error.sqlite_errorname.startswith("SQLITE_BUSY"):
                    raise
            finally:
                connection.execute(f"PRAGMA busy_timeout = {int(BUSY_SECONDS * 1000)}")
            return connection.in_transaction

    @contextmanager
    def _committed(self) -> Iterator[None]:
        connection = self._open()
        try:
            yield
            self.execute("COMMIT")
        finally:
            connection.rollback()

    def _open(self) -> sqlite3.Connection:
        if self._connection is None:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not self.path.exists():
                self.path.touch(mode=0o600)
            self._connection = sqlite3.connect(self.path, timeout=BUSY_SECONDS, isolation_level=None)
            try:
                self._prepare()
            except BaseException:
                self.close()
                raise
        return self._connection

    def _prepare(self) -> None:
        if self._version() < FORMAT_VERSION:
            # SQLite does not wait for other connections when it changes the journal mode.
            with self.lock("migration").held():
                self.execute("PRAGMA journal_mode = WAL")
                self.execute("BEGIN IMMEDIATE")
                with self._committed():
                    for statements in MIGRATIONS[self._version() :]:
                        for statement in statements:
                            self.execute(statement)
                    self.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
        # A killed process loses nothing this way; only a power cut can lose the last commits.
        self.execute("PRAGMA synchronous = NORMAL")
        self.execute("PRAGMA foreign_keys = ON")

    def _version(self) -> int:
        version: int = self.execute("PRAGMA user_version")[0][0]
        if version > FORMAT_VERSION:
            raise StoreError(
                f"{self.path} has format {version}, from a newer ossbridge; this one reads up to {FORMAT_VERSION}. "
                "Upgrade ossbridge, or set OSSBRIDGE_HOME to another folder."
            )
        return version

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.DatabaseError, OSError) as error:
            raise StoreError(f"Cannot use the store {self.path}: {error}. {cure_for(error)}.") from error


def cure_for(error: Exception) -> str:
    """What to do about a SQLite file that gave this error."""
    code = "_".join(getattr(error, "sqlite_errorname", "").split("_")[:2])
    return CURES.get(code, "Check that its disk has room and can be written, or set OSSBRIDGE_HOME")
