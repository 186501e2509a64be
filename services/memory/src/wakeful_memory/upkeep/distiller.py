"""Moves cold documents to the graph, and keeps their source text within its cap. One replica does this at a time."""

import asyncio
import time
from collections.abc import Callable
from datetime import UTC, datetime

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from wakeful_common.bus import Bus
from wakeful_common.errors import UnavailableError, WakefulError, WindowError
from wakeful_common.limits import MIB
from wakeful_common.messages import COMPLETE
from wakeful_common.settings import Settings
from wakeful_common.store import Change, Lease
from wakeful_memory.blocks import Block, key_of
from wakeful_memory.graph import Claim
from wakeful_memory.graph.extraction import BATCH_LIMIT_CHARS, BATCH_LIMIT_DOCUMENTS, batch_of, claims_in, request_for
from wakeful_memory.graph.knowledge import Knowledge
from wakeful_memory.periods import DAY_S
from wakeful_memory.stores import Stores
from wakeful_memory.vectors import Entry, Where, blocks_in, blocks_with, in_order
from wakeful_memory.words import document_vector
from wakeful_sdk import Document

_TABLE = "distiller"
_DISTILLED = Where(None, any_of={"state": ["distilled"]})


class _Batch(Struct):
    """The model's answer. It is recorded first, so that a crash costs no second request and leaves no stray fact."""

    scope: str
    revisions: dict[str, str]  # by document id
    claims: list[Claim]


class Distiller:
    """Asks a model for the facts in cold documents, one batch at a time."""

    def __init__(self, stores: Stores, clock: Callable[[], float], settings: Settings, bus: Bus, lease: Lease) -> None:
        self._vectors, self._graph, self._records = stores.vectors, stores.graph, stores.records
        self._knowledge = Knowledge(stores.graph, clock)
        self._clock, self._settings, self._bus, self._lease = clock, settings, bus, lease
        self._measure_again_at = 0.0
        self._batch_limit_chars = BATCH_LIMIT_CHARS

    async def step(self) -> None:
        """Distil one batch, if anything is cold."""
        row = await self._records.get(_TABLE, "batch")
        if batch := msgspec.json.decode(row, type=_Batch) if row else await self._ask():
            await self._apply(batch)
            await self._records.commit([Change(_TABLE, "batch", None)], self._lease)
        await self._trim()

    async def _ask(self) -> _Batch | None:
        await self._redate_future_uses()
        cold_at = self._clock() - self._settings.cold_after_days * DAY_S
        cold = Where(None, any_of={"state": ["waiting"]}, between=("used_at", None, cold_at))
        if not (coldest := await blocks_in(self._vectors, cold, 1, "used_at")):
            return None
        scope = coldest[0].scope
        blocks = await blocks_in(self._vectors, cold._replace(scopes=[scope]), BATCH_LIMIT_DOCUMENTS, "order")
        if not blocks:
            return None
        blocks = blocks[: len(documents := batch_of([_dated(block) for block in blocks], self._batch_limit_chars))]
        try:
            reply = await self._bus.stream(COMPLETE, request_for(documents))
        except UnavailableError:
            raise
        except WakefulError as error:
            if isinstance(error, WindowError) and len(blocks) > 1:
                self._batch_limit_chars = sum(len(each.text) for each in documents) // 2
            else:
                await self._put_off(blocks, cold_at)
            raise
        claims = await asyncio.to_thread(claims_in, reply.message.text, documents)
        batch = _Batch(scope, {block.document.id: block.revision for block in blocks}, claims)
        sources = {claim.source for claim in claims}
        size = await self._source_bytes() + sum(_size(block) for block in blocks if block.document.id in sources)
        changes = [Change(_TABLE, "batch", msgspec.json.encode(batch)), Change(_TABLE, "bytes", b"%d" % size)]
        await self._records.commit(changes, self._lease)
        return batch

    async def _redate_future_uses(self) -> None:
        """What was used or put off under a clock that was far ahead would otherwise wait until that date."""
        now = self._clock()
        ahead = Where(None, between=("used_at", now + 2 * DAY_S, None))
        if await self._vectors.count(ahead):
            await self._vectors.set_fields(ahead, used_at=now)

    async def _put_off(self, blocks: list[Block], cold_at: float) -> None:
        """They come back apart, over a day, or one that the model refuses would hold up the same others each time."""
        for place, block in enumerate(reversed(blocks)):
            wait_s = DAY_S * place / BATCH_LIMIT_DOCUMENTS if len(blocks) > 1 else DAY_S
            await self._vectors.set_fields(Where.unchanged([block]), used_at=cold_at + wait_s)

    async def _apply(self, batch: _Batch) -> None:
        """A document changes tier once the graph has its facts. One that gave none stays as it is."""
        scope, before = batch.scope, await self._still_there(batch)
        claims = [claim for claim in batch.claims if claim.source in before]
        if fresh := [each for each, block in before.items() if not block.is_in_graph]:
            await self._graph.forget(scope, fresh)  # a replace that was cut off may have left the old text's facts
        await self._knowledge.learn(scope, claims)
        sources = {claim.source for claim in claims}
        for state, ids in (("distilled", sources), ("kept", before.keys() - sources)):
            if ids:
                await self._vectors.set_fields(Where.unchanged([before[each] for each in ids]), state=state)
        if gone := batch.revisions.keys() - await self._still_there(batch):  # forgotten or replaced meanwhile
            await self._graph.forget(scope, list(gone))

    async def _still_there(self, batch: _Batch) -> dict[str, Block]:
        blocks = await blocks_with(self._vectors, batch.scope, [key_of(batch.scope, each) for each in batch.revisions])
        return {block.document.id: block for block in blocks if block.revision == batch.revisions[block.document.id]}

    async def _trim(self) -> None:
        limit = self._settings.source_limit_mib * MIB
        if (size := await self._source_bytes()) <= limit:
            return
        if time.monotonic() >= self._measure_again_at:  # the count leaves out what has been forgotten
            size = sum([_size(block) async for block in in_order(self._vectors, _DISTILLED)])
            self._measure_again_at = time.monotonic() + DAY_S
        while size > limit:
            least_used = await blocks_in(self._vectors, _DISTILLED, 1, "used_at")
            size = size - await self._abridge(least_used[0]) if least_used else 0
        await self._records.commit([Change(_TABLE, "bytes", b"%d" % max(size, 0))], self._lease)

    async def _abridge(self, block: Block) -> int:
        """Its facts take the place of its text. It still holds its media."""
        document = block.document
        facts = (await self._knowledge.facts_of(block.scope, [document.id])).get(document.id, ())
        text = "; ".join(f"{fact.subject} {fact.relation.replace('_', ' ')} {fact.object}" for fact in facts)
        if text:
            short = replace(block, document=replace(document, text=text), state="abridged", embedder="")
            await self._vectors.upsert([Entry(short, document_vector(short.document))], only_if_unchanged=True)
        else:
            await self._vectors.set_fields(Where.unchanged([block]), state="kept")
        return _size(block)

    async def _source_bytes(self) -> int:
        return int(await self._records.get(_TABLE, "bytes") or 0)


def _dated(block: Block) -> Document:
    at = block.document.at or datetime.fromtimestamp(block.happened_at, UTC)
    return replace(block.document, at=at.replace(tzinfo=at.tzinfo or UTC))


def _size(block: Block) -> int:
    return len(block.document.text.encode())
