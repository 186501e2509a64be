"""SQLite as every embedded store uses it: WAL, full sync, a format version, and a thread of its own."""

import sqlite3
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing
from pathlib import Path
from typing import TypeVar

from wakeful_common.errors import UnavailableError, require_format
from wakeful_common.limits import MIB
from wakeful_common.tasks import Worker

_Result = TypeVar("_Result")

_INTEGRITY_LIMIT_BYTES = 32 * MIB  # about 0.1 s of a start
_THOROUGH_LIMIT_BYTES = 2048 * MIB


class Database:
    """One SQLite connection, used only from its own thread."""

    def __init__(self, path: Path, worker: Worker) -> None:
        self._path, self._worker = path, worker
        self._connection: sqlite3.Connection | None = None

    async def run(self, work: Callable[[sqlite3.Connection], _Result]) -> _Result:
        """Run `work` as one transaction, which is on disk when this returns."""
        return await self._worker.run(self._transact, work)

    def _transact(self, work: Callable[[sqlite3.Connection], _Result]) -> _Result:
        try:
            self._connection = self._connection or sqlite3.connect(self._path)
            with self._connection:
                return work(self._connection)
        except sqlite3.DatabaseError as error:
            raise UnavailableError(f"{self._path} cannot be used: {error}") from None

    def _close(self) -> None:
        if self._connection:
            self._connection.close()


@asynccontextmanager
async def open_database(path: Path, schema: str, version: int) -> AsyncIterator[Database]:
    def prepare(connection: sqlite3.Connection) -> None:
        (found,) = connection.execute("PRAGMA user_version").fetchone()
        require_format(str(path), found, version)
        # fullfsync is for macOS, whose plain fsync stops short of the disk.
        connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;")
        connection.execute("PRAGMA wal_autocheckpoint = 250")  # a log that is reused syncs faster than one that grows
        if found == 0:
            connection.executescript(f"BEGIN IMMEDIATE; {schema}; PRAGMA user_version = {version}; COMMIT;")

    worker = Worker(path.stem)
    database = Database(path, worker)
    try:
        await database.run(prepare)
        yield database
    finally:
        await worker.run(database._close)
        worker.close()


def open_read_only(path: Path) -> sqlite3.Connection:
    """Even a read-only connection would make a write-ahead log and its index, or rebuild the index."""
    has_log, has_index = (path.with_name(f"{path.name}-{ending}").exists() for ending in ("wal", "shm"))
    if not (has_log and path.stat().st_size):  # SQLite deletes the log of an empty file
        return sqlite3.connect(f"{path.as_uri()}?mode=ro&immutable=1", uri=True)
    if has_index:
        return sqlite3.connect(f"{path.as_uri()}?mode=ro&readonly_shm=1", uri=True, timeout=1)
    database = sqlite3.connect(f"{path.as_uri()}?mode=ro&vfs=unix-none", uri=True)
    database.execute("PRAGMA locking_mode = EXCLUSIVE")  # which builds the index in memory
    return database


def checked_format(path: Path, limit_bytes: int = _INTEGRITY_LIMIT_BYTES) -> int:
    """Changes nothing. Raises ValueError or sqlite3.DatabaseError for damage.

    Of a file over `limit_bytes`, SQLite checks only the header, the length and the schema.
    """
    with closing(open_read_only(path)) as database:
        (found,) = database.execute("PRAGMA user_version").fetchone()
        database.execute("SELECT * FROM sqlite_master").fetchall()
        (page_bytes,) = database.execute("PRAGMA page_size").fetchone()
        if (size_bytes := path.stat().st_size) % page_bytes and not path.with_name(f"{path.name}-wal").exists():
            raise ValueError("it ends in the middle of a page")
        if size_bytes <= limit_bytes and (verdict := database.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
            raise ValueError(verdict.splitlines()[-1])
    return int(found)


def checked_throughout(path: Path) -> int:
    return checked_format(path, _THOROUGH_LIMIT_BYTES)
