"""Serves memory on the bus. It keeps no state of its own, so replicas can share the work."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial

from msgspec.structs import replace

from wakeful_common import messages
from wakeful_common.bus import Bus
from wakeful_common.masking import KnownSecrets
from wakeful_common.messages import Embedded, Empty, Health, StoreRequest
from wakeful_common.settings import Settings
from wakeful_common.tasks import background
from wakeful_memory.changes.forgetting import Remover
from wakeful_memory.changes.leftovers import Leftovers
from wakeful_memory.changes.stamps import reserve_stamps
from wakeful_memory.changes.writing import Writer
from wakeful_memory.embedders.embeddings import JointEmbeddings, TextEmbeddings
from wakeful_memory.media import MediaStore
from wakeful_memory.missing_media import media_problem
from wakeful_memory.search.reader import Reader
from wakeful_memory.stores import Stores
from wakeful_memory.upkeep.backfill import VectorBackfill, texts_without
from wakeful_memory.upkeep.distiller import Distiller
from wakeful_memory.upkeep.worker import Upkeep
from wakeful_memory.vectors import scopes_in

_WRITE_USES_EVERY_S = 10
_EMBEDDER_WAIT_S = 2  # enough for one that is on disk to load, and little to lose to a download


@asynccontextmanager
async def run_memory(
    settings: Settings, bus: Bus, stores: Stores, clock: Callable[[], float] = time.time
) -> AsyncIterator[None]:
    secrets = KnownSecrets(settings.secrets())
    text, joint = TextEmbeddings(settings.embedding_model), JointEmbeddings(settings.image_embedding_model)
    text.want()
    media = MediaStore(stores.vectors, stores.blobs, joint, clock)
    reader, writer = Reader(stores, text, joint, clock, settings.recall_timeout_s), Writer(stores, text, media, clock)
    leftovers, remover = Leftovers(stores, media), Remover(stores, media)
    make_backfill = partial(VectorBackfill, stores, text, joint)
    make_distiller = partial(Distiller, stores, clock, settings, bus)
    upkeep = Upkeep(stores.records, make_backfill, make_distiller, settings.distil_batches_per_hour)

    async def store(request: StoreRequest) -> Empty:
        """The kernel has masked all but the passwords that only this service is told."""
        documents = [replace(each, text=secrets.mask(each.text)) for each in request.documents]
        upkeep.has_news.set()
        return await writer.store(replace(request, documents=documents))

    if not settings.qdrant_url:  # so there is no other replica, and no write is under way
        await leftovers.sweep(age_s=0)
    async with AsyncExitStack() as running:
        tasks = await running.enter_async_context(background())
        for work in (text.load_when_wanted(), joint.load_when_wanted(), upkeep.run(), _write_uses(reader)):
            tasks.spawn(work)
        tasks.spawn(leftovers.keep_sweeping())
        for endpoint in (
            bus.serve(messages.STORE_DOCUMENTS, store),
            bus.serve(messages.RESERVE_STAMPS, lambda _: reserve_stamps(stores)),
            bus.serve(messages.TRACE_LINEAGE, remover.trace),
            bus.serve(messages.FORGET_DOCUMENTS, remover.forget),
            bus.serve(messages.ERASE_SCOPE, remover.erase),
            bus.serve(messages.LIST_SCOPES, lambda _: scopes_in(stores.vectors)),
            bus.serve(messages.SEARCH, reader.search),
            bus.serve(messages.RECALL, reader.recall),
            bus.serve(messages.LIST_DOCUMENTS, reader.list_page),
            bus.serve(messages.GET_DOCUMENT, reader.get),
            bus.serve(messages.GET_MEDIA, media.get),
            bus.serve(messages.EMBED, lambda texts: _embed(text, texts)),
            bus.serve(messages.MEMORY_HEALTH, lambda _: _health(settings, stores, text, joint, upkeep)),
        ):
            await running.enter_async_context(endpoint)
        yield


async def _write_uses(reader: Reader) -> None:
    while True:
        await asyncio.sleep(_WRITE_USES_EVERY_S)
        await reader.write_uses()


async def _embed(text: TextEmbeddings, texts: list[str]) -> Embedded:
    """Each vector loses what it shares with the empty text's, or vague texts would be close to every short one."""
    if not (made := await text.of_texts(["", *texts], _EMBEDDER_WAIT_S)):
        return Embedded()
    from wakeful_memory.embedders.runtime import without_direction  # heavy, so only with an embedder

    empty, *vectors = (each.values for each in made)
    return Embedded(text.vector_name, without_direction(vectors, empty))


async def _health(
    settings: Settings, stores: Stores, text: TextEmbeddings, joint: JointEmbeddings, upkeep: Upkeep
) -> Health:
    await stores.vectors.check()
    await stores.graph.check()
    detail = "recall by words"
    if text.vector_name:
        detail += f" and by meaning ({text.model})"
        if waiting := await stores.vectors.count(texts_without(text.vector_name)):
            detail += f"; {waiting:,} documents wait for their vectors"
    elif text.model and not text.problem:
        detail += "; the embedder is loading"
    refusal = await stores.vectors.refusal()
    problems = [refusal and f"Nothing new is remembered, because {refusal}.", text.problem, joint.problem]
    lost = await media_problem(stores.vectors, stores.blobs, settings.home)
    return Health(detail, " ".join(filter(None, [*problems, *upkeep.problems.values(), lost])) or None)
