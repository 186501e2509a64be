"""Memory's four stores, each opened on the server that its URL setting names, or else embedded."""

from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from pathlib import Path
from typing import NamedTuple, TypeVar

from wakeful_common.backends import client_for, open_store
from wakeful_common.settings import Settings, address_of
from wakeful_common.store import Store
from wakeful_common.store.damage import EmbeddedStore, Witness, witnessed
from wakeful_common.store.layout import StoreLayout
from wakeful_common.store.sqlite import checked_format
from wakeful_memory import graph, vectors
from wakeful_memory.blobs import BlobStore
from wakeful_memory.blobs import embedded as media
from wakeful_memory.graph import GraphStore
from wakeful_memory.vectors import VectorStore, sizes

_Store = TypeVar("_Store")
_IfEmpty = Callable[[], None] | None

EMBEDDERS_TABLE = "embedders"
MEMORY_STORE = StoreLayout(
    "memory",
    title="memory",
    sqlite_name="memory",
    redis_prefix="wakeful-memory",
    lease="memory",
    startup_tables=(EMBEDDERS_TABLE,),
)
_VECTORS_FOLDER, _GRAPH_FILE, _MEDIA_FOLDER = "vectors", "graph.sqlite", "media"


class Stores(NamedTuple):
    vectors: VectorStore
    graph: GraphStore
    blobs: BlobStore
    records: Store  # tombstones, the lease, and the work in hand


@asynccontextmanager
async def open_memory_stores(settings: Settings) -> AsyncIterator[Stores]:
    folder = _embedded(settings).get("media")
    async with (
        open_store(settings, MEMORY_STORE) as records,
        _guarded(settings, "vectors", open_vectors) as vectors,
        _guarded(settings, "graph", open_graph) as graph,
        folder.guarding(open_blobs(settings)) if folder else open_blobs(settings) as blobs,
    ):
        yield Stores(vectors, graph, blobs, records)


def open_vectors(settings: Settings, if_empty: _IfEmpty = None) -> AbstractAsyncContextManager[VectorStore]:
    if settings.qdrant_url:
        with client_for("WAKEFUL_QDRANT_URL"):
            from wakeful_memory.vectors.server import open_qdrant_store
        return open_qdrant_store(settings.qdrant_url, if_empty=if_empty)
    from wakeful_memory.vectors.embedded import open_edge_store

    return open_edge_store(settings.home / _VECTORS_FOLDER)


def open_graph(settings: Settings, if_empty: _IfEmpty = None) -> AbstractAsyncContextManager[GraphStore]:
    if settings.neo4j_url:
        with client_for("WAKEFUL_NEO4J_URL"):
            from wakeful_memory.graph.server import open_neo4j_graph
        return open_neo4j_graph(settings.neo4j_url, if_empty)
    from wakeful_memory.graph.embedded import open_sqlite_graph

    return open_sqlite_graph(settings.home / _GRAPH_FILE)


def open_blobs(settings: Settings) -> AbstractAsyncContextManager[BlobStore]:
    if settings.nats_url:
        with client_for("WAKEFUL_NATS_URL"):
            from wakeful_memory.blobs.server import open_nats_blobs
        return open_nats_blobs(settings.nats_url)
    return media.open_folder_blobs(settings.home / _MEDIA_FOLDER)


def embedded_stores(settings: Settings) -> list[EmbeddedStore]:
    """The graph, the vectors and the media, except where a server replaces them."""
    return list(_embedded(settings).values())


def server_witness(settings: Settings, title: str) -> Witness:
    """Of the vectors or the graph."""
    server, url = ("Qdrant", settings.qdrant_url) if title == "vectors" else ("Neo4j", settings.neo4j_url)
    return Witness(settings.home, title, f"{server} at {address_of(url or '')}")


def _guarded(
    settings: Settings, title: str, open_it: Callable[[Settings, _IfEmpty], AbstractAsyncContextManager[_Store]]
) -> AbstractAsyncContextManager[_Store]:
    if store := _embedded(settings).get(title):
        return store.guarding(open_it(settings, None))
    witness = server_witness(settings, title)
    return witnessed(witness, open_it(settings, witness.refuse_empty))


def _embedded(settings: Settings) -> dict[str, EmbeddedStore]:
    home = settings.home
    stores = [
        (settings.neo4j_url, EmbeddedStore("graph", home / _GRAPH_FILE, checked_format, graph.FORMAT_VERSION)),
        (
            settings.qdrant_url,
            EmbeddedStore("vectors", home / _VECTORS_FOLDER, sizes.checked_format, vectors.FORMAT_VERSION),
        ),
        (settings.nats_url, EmbeddedStore("media", home / _MEDIA_FOLDER, _media_format, media.FORMAT_VERSION)),
    ]
    return {store.title: store for server_url, store in stores if not server_url}


def _media_format(folder: Path) -> int:
    with suppress(FileNotFoundError):
        if not (text := (folder / "format").read_bytes().strip()).isdigit():
            raise ValueError("its file `format` holds no number")
        return int(text)
    return 0
