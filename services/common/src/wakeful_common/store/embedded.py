"""The store on SQLite. A lease is a file lock, which the system frees when its holder dies."""

import fcntl
import sqlite3
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, closing
from pathlib import Path

from wakeful_common.errors import ConflictError
from wakeful_common.store import FORMAT_VERSION, Change, Lease, LeaseLostError, Store
from wakeful_common.store.sqlite import Database, open_database, open_read_only

# Not WITHOUT ROWID: a search would then read the whole of each value that it passes, and one may be 50 MiB.
_SCHEMA = "CREATE TABLE IF NOT EXISTS rows (name TEXT, key TEXT, value BLOB NOT NULL, PRIMARY KEY (name, key))"


class _SqliteStore:
    """A store in one SQLite file, with the leases that this process holds."""

    def __init__(self, folder: Path, database: Database) -> None:
        self._folder, self._database = folder, database
        self._held: set[Lease] = set()
        self._epoch = 0

    async def get(self, table: str, key: str) -> bytes | None:
        query = "SELECT value FROM rows WHERE name = ? AND key = ?"
        row = await self._database.run(lambda connection: connection.execute(query, (table, key)).fetchone())
        return row[0] if row else None

    async def scan(
        self, table: str, *, below: str | None = None, limit: int | None = None, reverse: bool = False
    ) -> list[tuple[str, bytes]]:
        query = (
            f"SELECT key, value FROM rows WHERE name = :table {'' if below is None else 'AND key < :below'}"
            f" ORDER BY key {'DESC' if reverse else 'ASC'} LIMIT :limit"
        )
        parameters = {"table": table, "below": below, "limit": -1 if limit is None else limit}
        return await self._database.run(lambda connection: connection.execute(query, parameters).fetchall())

    async def tables(self) -> list[str]:
        query = "SELECT DISTINCT name FROM rows ORDER BY name"
        return await self._database.run(lambda connection: [name for (name,) in connection.execute(query)])

    async def commit(self, changes: Sequence[Change], lease: Lease | None = None) -> None:
        def apply(connection: sqlite3.Connection) -> None:
            for change in changes:
                if change.value is None:
                    connection.execute("DELETE FROM rows WHERE name = ? AND key = ?", change[:2])
                else:
                    connection.execute("INSERT OR REPLACE INTO rows VALUES (?, ?, ?)", change)

        if lease and lease not in self._held:
            raise LeaseLostError(lease.name)
        await self._database.run(apply)

    @asynccontextmanager
    async def lease(self, name: str) -> AsyncIterator[Lease]:
        with (self._folder / f"{name}.lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise ConflictError(
                    f"Another {name} is already using {self._folder}. Stop it, or choose another WAKEFUL_HOME."
                ) from None
            self._epoch += 1
            lease = Lease(name, self._epoch)
            self._held.add(lease)
            try:
                yield lease
            finally:
                self._held.remove(lease)


@asynccontextmanager
async def open_sqlite_store(folder: Path, name: str = "store", upgrade: bool = False) -> AsyncIterator[Store]:
    """`upgrade` marks a store of an earlier format as one of this, so that an earlier Wakeful refuses it."""

    def mark(connection: sqlite3.Connection) -> None:
        if connection.execute("PRAGMA user_version").fetchone()[0] < FORMAT_VERSION:
            connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")

    async with open_database(folder / f"{name}.sqlite", _SCHEMA, FORMAT_VERSION) as database:
        if upgrade:
            await database.run(mark)
        yield _SqliteStore(folder, database)


def peek_table(path: Path, table: str) -> list[tuple[str, bytes]]:
    """Reads a table without locking or changing the store."""
    with closing(open_read_only(path)) as database:
        return database.execute("SELECT key, value FROM rows WHERE name = ?", (table,)).fetchall()
