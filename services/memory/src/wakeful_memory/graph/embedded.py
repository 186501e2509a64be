"""The graph on SQLite. An entity exists only as the ends of its edges."""

import sqlite3
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import msgspec

from wakeful_common.store.sqlite import Database, open_database
from wakeful_memory.graph import FORMAT_VERSION, Edge, GraphStore, Probe

_SCHEMA = """
CREATE TABLE IF NOT EXISTS edges (
    scope TEXT, subject TEXT, relation TEXT, object TEXT, topic TEXT,
    subject_name TEXT, relation_name TEXT, object_name TEXT, source TEXT, at REAL NOT NULL, single INTEGER,
    UNIQUE (scope, source, subject, relation, object)
);
CREATE INDEX IF NOT EXISTS by_subject ON edges (scope, subject, at);
CREATE INDEX IF NOT EXISTS by_object ON edges (scope, object, at);
CREATE INDEX IF NOT EXISTS by_subject_topic ON edges (scope, subject, topic, at);
CREATE INDEX IF NOT EXISTS by_object_topic ON edges (scope, object, topic, at)
"""
_ADD = "INSERT OR REPLACE INTO edges VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
_KNOWN = """
SELECT value FROM json_each(:items)
WHERE EXISTS (SELECT 1 FROM edges WHERE scope = :scope AND subject = value)
   OR EXISTS (SELECT 1 FROM edges WHERE scope = :scope AND object = value)
"""
# Runs the inner query for each item, so that each has a limit of its own.
_FOR_EACH = """
SELECT subject, relation, object, topic, subject_name, relation_name, object_name, source, at, single
FROM json_each(:items) CROSS JOIN edges WHERE edges.rowid IN (SELECT rowid FROM edges {} LIMIT :limit)
"""
_NEWEST = " UNION ALL ".join(
    _FOR_EACH.format(
        f"INDEXED BY by_{end}{index} WHERE scope = :scope AND {end} = json_extract(value, '$[0]') {topic}"
        " ORDER BY at DESC"
    )
    + f"AND json_extract(value, '$[1]') = {outgoing} AND json_type(value, '$[2]') = '{topic_type}'"
    for end, outgoing in (("subject", 1), ("object", 0))
    for index, topic, topic_type in (("", "", "null"), ("_topic", "AND topic = json_extract(value, '$[2]')", "text"))
)
_FOLLOWING = _FOR_EACH.format("""
INDEXED BY by_subject_topic WHERE scope = :scope AND subject = json_extract(value, '$[0]')
AND relation = json_extract(value, '$[1]') AND object != json_extract(value, '$[2]')
AND topic = json_extract(value, '$[3]') AND at > json_extract(value, '$[4]') ORDER BY at
""")
_STATED = _FOR_EACH.format("WHERE scope = :scope AND source = value")
_PAGE = "SELECT rowid, * FROM edges WHERE rowid > :last ORDER BY rowid LIMIT 500"
_NO_LIMIT = -1


class _SqliteGraph:
    """A graph store in one SQLite file."""

    def __init__(self, database: Database) -> None:
        self._database = database

    async def add(self, scope: str, edges: Sequence[Edge]) -> None:
        await self._write(_ADD, [(scope, *edge[:4], *edge.claim) for edge in edges])

    async def known(self, scope: str, entities: Collection[str]) -> set[str]:
        return {key for (key,) in await self._read(_KNOWN, scope=scope, items=_as_json(entities))}

    async def newest(self, scope: str, probes: Collection[Probe], limit: int) -> set[Edge]:
        return await self._edges(_NEWEST, scope, probes, limit)

    async def following(self, scope: str, edges: Collection[Edge], limit: int) -> set[Edge]:
        return await self._edges(_FOLLOWING, scope, [(*edge[:4], edge.claim.at) for edge in edges], limit)

    async def stated_by(self, scope: str, sources: Collection[str]) -> set[Edge]:
        return await self._edges(_STATED, scope, sources, _NO_LIMIT)

    async def forget(self, scope: str, sources: Collection[str]) -> None:
        await self._purge("DELETE FROM edges WHERE scope = ? AND source = ?", [(scope, source) for source in sources])

    async def erase(self, scope: str) -> None:
        await self._purge("DELETE FROM edges WHERE scope = ?", [(scope,)])

    async def everything(self) -> AsyncIterator[list[tuple[str, Edge]]]:
        last = 0
        while rows := await self._read(_PAGE, last=last):
            yield [(row[1], Edge.of(row[2:])) for row in rows]
            last = rows[-1][0]

    async def check(self) -> None:
        await self.known("", [""])

    async def _edges(self, query: str, scope: str, items: Collection[object], limit: int) -> set[Edge]:
        return set(map(Edge.of, await self._read(query, scope=scope, items=_as_json(items), limit=limit)))

    async def _read(self, query: str, **parameters: object) -> list[Any]:
        return await self._database.run(lambda connection: connection.execute(query, parameters).fetchall())

    async def _write(self, statement: str, rows: Sequence[tuple[object, ...]]) -> None:
        def write(connection: sqlite3.Connection) -> None:
            connection.execute("PRAGMA secure_delete = ON")  # or freed pages keep their names
            connection.executemany(statement, rows)

        await self._database.run(write)

    async def _purge(self, statement: str, rows: Sequence[tuple[object, ...]]) -> None:
        await self._write(statement, rows)
        # The log holds the pages as they were.
        await self._database.run(lambda connection: connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").close())


def _as_json(items: Collection[object]) -> str:
    return msgspec.json.encode(list(items)).decode()


@asynccontextmanager
async def open_sqlite_graph(path: Path) -> AsyncIterator[GraphStore]:
    async with open_database(path, _SCHEMA, FORMAT_VERSION) as database:
        yield _SqliteGraph(database)
