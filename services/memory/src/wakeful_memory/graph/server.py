"""The graph on Neo4j: (:Entity)-[:FACT]->(:Entity). The user and password are given in the URL.

A write that was given up may still be on its way. Each write takes one lock first, and is committed by a message of its
own. So one that is held up before that message is rolled back, and one that is held up after it makes later ones wait.
"""

import asyncio
import hashlib
import logging
from collections.abc import AsyncIterator, Callable, Collection, Sequence
from contextlib import asynccontextmanager
from typing import Any
from urllib.parse import unquote, urlsplit

import msgspec
import neo4j
from neo4j.exceptions import AuthError, DriverError, Neo4jError

from wakeful_common.errors import UnavailableError, require_format
from wakeful_common.settings import address_of
from wakeful_memory.graph import FORMAT_VERSION, Edge, GraphStore, Probe

# Following an entity's relationships would read all of a hub's. These properties are indexed with the time instead.
_WAYS = {
    (True, False): "by_subject",
    (False, False): "by_object",
    (True, True): "by_subject_topic",
    (False, True): "by_object_topic",
}
# Without the constraints, replicas that MERGE at the same moment make duplicates.
_SCHEMA = (
    "CREATE CONSTRAINT wakeful_format IF NOT EXISTS FOR (f:WakefulFormat) REQUIRE f.name IS UNIQUE",
    "CREATE CONSTRAINT entity_key IF NOT EXISTS FOR (e:Entity) REQUIRE e.key IS UNIQUE",
    "CREATE CONSTRAINT fact_key IF NOT EXISTS FOR ()-[f:FACT]-() REQUIRE f.key IS UNIQUE",
    "CREATE INDEX entity_scope IF NOT EXISTS FOR (e:Entity) ON (e.scope)",
    "CREATE INDEX fact_source IF NOT EXISTS FOR ()-[f:FACT]-() ON (f.by_source)",
    *(f"CREATE INDEX fact_{way} IF NOT EXISTS FOR ()-[f:FACT]-() ON (f.{way}, f.at)" for way in _WAYS.values()),
    "CALL db.awaitIndexes()",
)
_READ_FORMAT = "MATCH (f:WakefulFormat) RETURN max(f.version)"
_STAMP_FORMAT = "MERGE (f:WakefulFormat {name: 'graph'}) ON CREATE SET f.version = $version"
_ADD = """
UNWIND $rows AS row
MERGE (s:Entity {key: row.by_subject}) ON CREATE SET s.scope = $scope
MERGE (o:Entity {key: row.by_object}) ON CREATE SET o.scope = $scope
MERGE (s)-[f:FACT {key: row.key}]->(o)
SET f += row
"""
_KNOWN = "MATCH (e:Entity) WHERE e.key IN $keys RETURN e.key"
_EDGE = """
RETURN f.subject, f.relation, f.object, f.topic,
       f.subject_name, f.relation_name, f.object_name, f.source, f.at, f.single
"""
_NEWEST = "UNION ALL".join(
    f"""
    UNWIND ${way} AS key
    CALL {{
        WITH key MATCH ()-[f:FACT]->() WHERE f.{way} = key AND f.at IS NOT NULL
        RETURN f ORDER BY f.{way} DESC, f.at DESC LIMIT $limit
    }} {_EDGE}"""
    for way in _WAYS.values()
)
_FOLLOWING = f"""
UNWIND $rows AS row
CALL {{
    WITH row MATCH ()-[f:FACT]->()
    WHERE f.by_subject_topic = row.by_subject_topic AND f.at > row.at
      AND f.relation = row.relation AND f.object <> row.object
    RETURN f ORDER BY f.by_subject_topic, f.at LIMIT $limit
}} {_EDGE}"""
_STATED = f"MATCH ()-[f:FACT]->() WHERE f.by_source IN $keys {_EDGE}"
_PAGE = f"""
MATCH (s)-[f:FACT]->() WHERE f.key > $after WITH s, f ORDER BY f.key LIMIT 500
{_EDGE}, s.scope, f.key"""
_ERASE_SOME = "MATCH (e:Entity {scope: $scope}) WITH e LIMIT 2000 DETACH DELETE e RETURN count(*)"
_FORGET = """
MATCH (s)-[f:FACT]->(o) WHERE f.by_source IN $keys
DELETE f
WITH collect(s) + collect(o) AS ends
UNWIND ends AS entity
WITH DISTINCT entity WHERE NOT EXISTS { (entity)--() }
DELETE entity
"""
_LOCK = "MATCH (f:WakefulFormat) SET f.locked = true REMOVE f.locked"
_TIMEOUT_S = 5
_WRITE_LIMIT_S = 20  # the server then rolls it back, and frees the lock


class _Neo4jGraph:
    """A graph store on a Neo4j server."""

    def __init__(self, driver: neo4j.AsyncDriver, address: str, if_empty: Callable[[], None] | None) -> None:
        self._driver, self._address, self._if_empty = driver, address, if_empty

    async def prepare(self) -> None:
        [(found,)] = await self._run(_READ_FORMAT)
        require_format(f"The Neo4j at {self._address}", found or FORMAT_VERSION, FORMAT_VERSION)
        if found is None:
            for statement in _SCHEMA:
                await self._run(statement)
            await self._run(_STAMP_FORMAT, version=FORMAT_VERSION)

    async def add(self, scope: str, edges: Sequence[Edge]) -> None:
        await self._write(_ADD, scope=scope, rows=[_properties(scope, edge) for edge in edges])

    async def known(self, scope: str, entities: Collection[str]) -> set[str]:
        by_key = {_key(scope, entity): entity for entity in entities}
        return {by_key[key] for (key,) in await self._run(_KNOWN, keys=list(by_key))}

    async def newest(self, scope: str, probes: Collection[Probe], limit: int) -> set[Edge]:
        keys: dict[str, list[str]] = {way: [] for way in _WAYS.values()}
        for entity, outgoing, topic in probes:
            key = _key(scope, entity) if topic is None else _key(scope, entity, topic)
            keys[_WAYS[outgoing, topic is not None]].append(key)
        return await self._edges(_NEWEST, limit=limit, **keys)

    async def following(self, scope: str, edges: Collection[Edge], limit: int) -> set[Edge]:
        return await self._edges(_FOLLOWING, limit=limit, rows=[_properties(scope, edge) for edge in edges])

    async def stated_by(self, scope: str, sources: Collection[str]) -> set[Edge]:
        return await self._edges(_STATED, keys=[_key(scope, source) for source in sources])

    async def forget(self, scope: str, sources: Collection[str]) -> None:
        await self._write(_FORGET, keys=[_key(scope, source) for source in sources])

    async def erase(self, scope: str) -> None:
        erased = True
        while erased:  # in parts, as a transaction is held in memory
            [(erased,)] = await self._write(_ERASE_SOME, scope=scope)

    async def everything(self) -> AsyncIterator[list[tuple[str, Edge]]]:
        last = ""
        while rows := list(map(list, await self._run(_PAGE, after=last))):
            yield [(row[10], Edge.of(row)) for row in rows]
            last = max(row[11] for row in rows)

    async def check(self) -> None:
        try:  # not through _run, whose retries would make a health check slow
            async with self._driver.session() as session:
                (found,) = await (await session.run(_READ_FORMAT)).value()
        except (DriverError, Neo4jError, OSError) as error:
            raise self._unavailable(error) from None
        if found is None and self._if_empty:
            self._if_empty()

    async def _edges(self, query: str, **parameters: object) -> set[Edge]:
        return {Edge.of(list(row)) for row in await self._run(query, **parameters)}

    async def _run(self, query: str, **parameters: object) -> list[neo4j.Record]:
        """The driver may run a query again after a deadlock or a lost connection, so each is idempotent."""
        try:
            return (await self._driver.execute_query(query, parameters)).records
        except (DriverError, Neo4jError, OSError) as error:
            raise self._unavailable(error) from None

    async def _write(self, query: str, **parameters: Any) -> list[neo4j.Record]:
        @neo4j.unit_of_work(timeout=_WRITE_LIMIT_S)
        async def write(transaction: neo4j.AsyncManagedTransaction) -> list[neo4j.Record]:
            await (await transaction.run(_LOCK)).consume()
            return [record async for record in await transaction.run(query, parameters)]

        try:
            async with self._driver.session(bookmark_manager=self._driver.execute_query_bookmark_manager) as session:
                return await session.execute_write(write)
        except (DriverError, Neo4jError, OSError) as error:
            raise self._unavailable(error) from None

    def _unavailable(self, error: Exception) -> UnavailableError:
        if isinstance(error, AuthError):
            return UnavailableError(f"Neo4j at {self._address} refuses the user and password in WAKEFUL_NEO4J_URL.")
        first_line = str(error).partition("\n")[0].rstrip(":")
        return UnavailableError(f"Neo4j at {self._address} cannot be used: {first_line}")


def _properties(scope: str, edge: Edge) -> dict[str, object]:
    """Names are kept here and not on the entities, which may outlive the source that spelled them so."""
    subject, relation, object_, topic, claim = edge
    return {
        "key": _key(scope, subject, relation, object_, claim.source),
        "by_subject": _key(scope, subject),
        "by_object": _key(scope, object_),
        "by_subject_topic": _key(scope, subject, topic),
        "by_object_topic": _key(scope, object_, topic),
        "by_source": _key(scope, claim.source),
        "subject": subject,
        "relation": relation,
        "object": object_,
        "topic": topic,
        "subject_name": claim.subject,
        "relation_name": claim.relation,
        "object_name": claim.object,
        "source": claim.source,
        "at": float(claim.at),
        "single": claim.single,
    }


def _key(*parts: str) -> str:
    """Holds the scope, so that no match can cross one; and is short, as an index needs."""
    return hashlib.sha256(msgspec.json.encode(parts)).hexdigest()[:32]


def _driver(url: str, **options: Any) -> neo4j.AsyncDriver:
    parts = urlsplit(url)
    return neo4j.AsyncGraphDatabase.driver(
        f"{parts.scheme}://{address_of(url)}",
        auth=(unquote(parts.username or "neo4j"), unquote(parts.password)) if parts.password else None,
        notifications_min_severity="OFF",
        telemetry_disabled=True,
        **options,
    )


async def peek_format(url: str, connect_limit_s: float) -> int:
    """Reads the graph's format without setting it up. An empty graph has 0."""
    async with _driver(url) as driver, driver.session(default_access_mode=neo4j.READ_ACCESS) as session:
        try:
            await asyncio.wait_for(driver.verify_connectivity(), connect_limit_s)
        except TimeoutError:
            raise UnavailableError(f"It did not answer in {connect_limit_s} s.") from None
        except AuthError:
            raise UnavailableError("It refuses the user and password.") from None
        (found,) = await (await session.run(_READ_FORMAT)).value()
    return found or 0


@asynccontextmanager
async def open_neo4j_graph(url: str, if_empty: Callable[[], None] | None = None) -> AsyncIterator[GraphStore]:
    """`if_empty` is called whenever the graph is found not to be set up. It may raise, and then it is not."""
    logging.getLogger("neo4j").setLevel(logging.CRITICAL)  # it logs each retry, and the error that it then raises
    async with _driver(url, connection_timeout=_TIMEOUT_S, max_transaction_retry_time=_TIMEOUT_S) as driver:
        graph = _Neo4jGraph(driver, address_of(url), if_empty)
        await graph.check()
        await graph.prepare()
        yield graph
