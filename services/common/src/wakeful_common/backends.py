"""Opens the bus and a service's store, each chosen by its URL setting. Unset means embedded."""

from collections.abc import AsyncIterator, Iterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager

from wakeful_common.bus import Bus
from wakeful_common.errors import WakefulError
from wakeful_common.settings import Settings
from wakeful_common.store import Store
from wakeful_common.store.layout import StoreLayout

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
    async with open_store_as_it_is(settings, layout) as store:
        await refuse_half_restored(store)
        yield store


async def refuse_half_restored(store: Store) -> None:
    if await store.get(*RESTORING) is not None:
        raise WakefulError("A restore has not finished, so the data is incomplete. Run `wakeful restore` again.")


def open_store_as_it_is(settings: Settings, layout: StoreLayout) -> AbstractAsyncContextManager[Store]:
    if settings.redis_url:
        with client_for("WAKEFUL_REDIS_URL"):
            from wakeful_common.store.server import open_redis_store
        return open_redis_store(settings.redis_url, layout.redis_prefix)
    from wakeful_common.store.embedded import open_sqlite_store

    return open_sqlite_store(settings.home, layout.sqlite_name)


@contextmanager
def client_for(variable: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise WakefulError(
            f"{variable} is set, but the package {error.name} is missing. In a clone, run: pip install '.[servers]'"
        ) from None
