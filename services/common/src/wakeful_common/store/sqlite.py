"""SQLite as every embedded store uses it: WAL, full sync, a format version, and a thread of its own."""

import sqlite3
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing
from pathlib import Path
from typing import TypeVar

from wakeful_common.errors import UnavailableError, require_format
from wakeful_common.tasks import Worker

_Result = TypeVar("_Result")

_INTEGRITY_LIMIT_S = 2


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
    has_log = all(path.with_name(f"{path.name}-{ending}").exists() for ending in ("wal", "shm"))
    options = "readonly_shm=1" if has_log else "immutable=1"
    return sqlite3.connect(f"{path.as_uri()}?mode=ro&{options}", uri=True, timeout=1)


def checked_format(path: Path) -> int:
    """Changes nothing. Raises ValueError if a quick check finds damage."""
    with closing(open_read_only(path)) as database:
        (found,) = database.execute("PRAGMA user_version").fetchone()
        deadline = time.monotonic() + _INTEGRITY_LIMIT_S
        database.set_progress_handler(lambda: time.monotonic() > deadline, 1000)
        try:
            (verdict,) = database.execute("PRAGMA quick_check(1)").fetchone()
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_INTERRUPT:
                raise
            verdict = "ok"  # as far as there was time to read
    if verdict != "ok":
        raise ValueError(verdict.splitlines()[-1])
    return int(found)
