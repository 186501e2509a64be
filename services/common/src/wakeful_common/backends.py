"""Opens the bus and a service's store, each chosen by its URL setting. Unset means embedded."""

from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager

from wakeful_common.bus import Bus
from wakeful_common.errors import WakefulError
from wakeful_common.settings import Settings, address_of
from wakeful_common.store import FORMAT_VERSION, Store
from wakeful_common.store.damage import EmbeddedStore, Witness, witnessed
from wakeful_common.store.layout import StoreLayout
from wakeful_common.store.sqlite import checked_format

RESTORING = ("restore", "unfinished")  # the table and key of a row that each store has while it is being restored


@asynccontextmanager
async def open_bus(settings: Settings) -> AsyncIterator[Bus]:
    if settings.nats_url:
        with client_for("WAKEFUL_NATS_URL"):
            from wakeful_common.bus.server import connect_nats
        async with connect_nats(settings.nats_url) as transport:
            yield Bus(transport)
    else:
        from wakeful_common.bus.embedded import InProcessTransport

        yield Bus(InProcessTransport())


@asynccontextmanager
async def open_store(settings: Settings, layout: StoreLayout) -> AsyncIterator[Store]:
    """For a service, which must not start on a store that is damaged or half restored."""
    if settings.redis_url:
        witness = redis_witness(settings, layout)
        opening = witnessed(witness, open_store_as_it_is(settings, layout, witness.refuse_empty, upgrade=True))
    else:
        opening = sqlite_store(settings, layout).guarding(open_store_as_it_is(settings, layout, upgrade=True))
    async with opening as store:
        await refuse_half_restored(store)
        yield store


def redis_witness(settings: Settings, layout: StoreLayout) -> Witness:
    return Witness(settings.home, layout.title, f"Redis at {address_of(settings.redis_url or '')}")


def sqlite_store(settings: Settings, layout: StoreLayout) -> EmbeddedStore:
    return EmbeddedStore(layout.title, layout.sqlite_path(settings.home), checked_format, FORMAT_VERSION)


async def refuse_half_restored(store: Store) -> None:
    if await store.get(*RESTORING) is not None:
        raise WakefulError("A restore has not finished, so the data is incomplete. Run `wakeful restore` again.")


def open_store_as_it_is(
    settings: Settings, layout: StoreLayout, if_empty: Callable[[], None] | None = None, upgrade: bool = False
) -> AbstractAsyncContextManager[Store]:
    if settings.redis_url:
        with client_for("WAKEFUL_REDIS_URL"):
            from wakeful_common.store.server import open_redis_store
        return open_redis_store(settings.redis_url, layout.redis_prefix, if_empty, upgrade)
    from wakeful_common.store.embedded import open_sqlite_store

    return open_sqlite_store(settings.home, layout.sqlite_name, upgrade)


@contextmanager
def client_for(variable: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise WakefulError(
            f"{variable} is set, but the package {error.name} is missing. In a clone, run: pip install '.[servers]'"
        ) from None
