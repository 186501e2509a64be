"""All that one Wakeful keeps, opened while none of it runs."""

import os
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from wakeful_backup.layouts import LAYOUTS
from wakeful_backup.records import Content, Fact, Point, Row
from wakeful_common import backends, messages
from wakeful_common.errors import ConflictError, InvalidError, UnavailableError
from wakeful_common.home import ensure_encryption_key, prepare_home
from wakeful_common.settings import Settings, read_variable
from wakeful_common.store import Store
from wakeful_common.store.layout import Service
from wakeful_common.vault import Vault
from wakeful_memory.blobs import BlobStore
from wakeful_memory.graph import GraphStore
from wakeful_memory.stores import open_blobs, open_graph, open_vectors
from wakeful_memory.vectors import VectorStore

_PAGE_ROWS = 50  # a row may be a whole attachment


class Storage(NamedTuple):
    home: Path
    stores: dict[Service, Store]
    vaults: dict[Service, Vault]
    vectors: VectorStore
    graph: GraphStore
    blobs: BlobStore
    webui: Settings  # which tell where the token is

    async def rows(self, service: Service) -> AsyncIterator[list[Row]]:
        store = self.stores[service]
        for table in await store.tables():
            below = None
            while page := await store.scan(table, below=below, limit=_PAGE_ROWS, reverse=True):
                yield [Row(service, table, key, value) for key, value in page]
                below = page[-1][0]


@asynccontextmanager
async def open_storage(settings: Settings, if_empty: Callable[[], None] | None = None) -> AsyncIterator[Storage]:
    """Holds the leases, so that Wakeful cannot start meanwhile. `if_empty` may refuse a server that is not set up."""
    prepare_home(settings.home)
    vaults = vaults_of(settings)
    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        stores = {
            layout.service: await enter(backends.open_store_as_it_is(settings, layout, if_empty)) for layout in LAYOUTS
        }
        for layout in LAYOUTS:
            try:
                if layout.lease:
                    await enter(stores[layout.service].lease(layout.lease))
            except ConflictError:
                raise still_running(layout.service) from None
        if settings.nats_url and await _gateway_answers(settings):  # it holds no lease
            raise still_running("provider-gw")
        vectors, graph = await enter(open_vectors(settings, if_empty)), await enter(open_graph(settings, if_empty))
        blobs = await enter(open_blobs(settings))
        await blobs.check()
        yield Storage(settings.home, stores, vaults, vectors, graph, blobs, webui_of(settings))


@asynccontextmanager
async def open_as_it_is(settings: Settings, if_empty: Callable[[], None] | None = None) -> AsyncIterator[Storage]:
    """With no lease, and with one key for all secrets."""
    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        stores = {
            layout.service: await enter(backends.open_store_as_it_is(settings, layout, if_empty)) for layout in LAYOUTS
        }
        vectors, graph = await enter(open_vectors(settings, if_empty)), await enter(open_graph(settings, if_empty))
        blobs = await enter(open_blobs(settings))
        await blobs.check()
        vaults = dict.fromkeys(stores, _vault_of(settings))
        yield Storage(settings.home, stores, vaults, vectors, graph, blobs, settings)


async def documents_and_facts(storage: Storage) -> AsyncIterator[Iterable[Content]]:
    async for entries in storage.vectors.everything():
        yield map(Point.of, entries)
    async for edges in storage.graph.everything():
        yield (Fact(scope, edge) for scope, edge in edges)


def vaults_of(settings: Settings) -> dict[Service, Vault]:
    gateway = replace(settings, encryption_key=variable("WAKEFUL_GATEWAY_ENCRYPTION_KEY") or settings.encryption_key)
    return {"kernel": _vault_of(settings), "gateway": _vault_of(gateway)}


def webui_of(settings: Settings) -> Settings:
    return replace(settings, home=Path(variable("WAKEFUL_WEBUI_HOME") or settings.home))


def variable(name: str) -> str | None:
    """As settings are read, except that an empty `NAME_FILE` is an error."""
    if (text := read_variable(os.environ, name)) is None and os.environ.get(f"{name}_FILE"):
        raise InvalidError(f"{name}_FILE names an empty file.")
    return text


def _vault_of(settings: Settings) -> Vault:
    return Vault(lambda: ensure_encryption_key(settings))


async def _gateway_answers(settings: Settings) -> bool:
    async with backends.open_bus(settings) as bus:
        try:
            await bus.call(messages.GATEWAY_HEALTH, messages.Empty(), timeout_s=3)
        except UnavailableError:
            return False
    return True


def still_running(service: str) -> ConflictError:
    return ConflictError(
        f"Wakeful is running ({service} is in use), so stop it first. "
        "Under Docker: docker compose stop kernel memory provider-gw webui"
    )
