"""Memory's four stores, each opened on the server that its URL setting names, or else embedded."""

from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import NamedTuple

from wakeful_common.backends import client_for, open_store
from wakeful_common.settings import Settings
from wakeful_common.store import Store
from wakeful_memory.blobs import BlobStore
from wakeful_memory.graph import GraphStore
from wakeful_memory.vectors import VectorStore


class Stores(NamedTuple):
    vectors: VectorStore
    graph: GraphStore
    blobs: BlobStore
    records: Store  # tombstones, the lease, and the work in hand


@asynccontextmanager
async def open_memory_stores(settings: Settings) -> AsyncIterator[Stores]:
    async with (
        open_store(settings, "memory") as records,
        open_vectors(settings) as vectors,
        open_graph(settings) as graph,
        open_blobs(settings) as blobs,
    ):
        yield Stores(vectors, graph, blobs, records)


def open_vectors(settings: Settings) -> AbstractAsyncContextManager[VectorStore]:
    if settings.qdrant_url:
        with client_for("WAKEFUL_QDRANT_URL"):
            from wakeful_memory.vectors.server import open_qdrant_store
        return open_qdrant_store(settings.qdrant_url)
    from wakeful_memory.vectors.embedded import open_edge_store

    return open_edge_store(settings.home / "vectors")


def open_graph(settings: Settings) -> AbstractAsyncContextManager[GraphStore]:
    if settings.neo4j_url:
        with client_for("WAKEFUL_NEO4J_URL"):
            from wakeful_memory.graph.server import open_neo4j_graph
        return open_neo4j_graph(settings.neo4j_url)
    from wakeful_memory.graph.embedded import open_sqlite_graph

    return open_sqlite_graph(settings.home / "graph.sqlite")


def open_blobs(settings: Settings) -> AbstractAsyncContextManager[BlobStore]:
    if settings.nats_url:
        with client_for("WAKEFUL_NATS_URL"):
            from wakeful_memory.blobs.server import open_nats_blobs
        return open_nats_blobs(settings.nats_url)
    from wakeful_memory.blobs.embedded import open_folder_blobs

    return open_folder_blobs(settings.home / "media")
