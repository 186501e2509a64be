"""Removes what a write leaves behind: the old text's facts, media that nothing holds, and drafts."""

import asyncio
import logging
import time
from collections.abc import Collection

import msgspec
from msgspec import Struct

from wakeful_common.errors import UnavailableError
from wakeful_common.store import Change
from wakeful_memory.blocks import GRAPH_STATES, key_of
from wakeful_memory.media import MediaStore
from wakeful_memory.stores import Stores
from wakeful_memory.vectors import DRAFTS, Where, blocks_in

_log = logging.getLogger(__name__)

_TABLE = "writes"
_SWEEP_EVERY_S = 300
_ABANDONED_AFTER_S = 600  # the kernel has given a write up by then


class Write(Struct):
    """One that replaces documents or brings media. It is recorded before it changes anything, and holds no text."""

    scope: str
    stamp: int
    replaced: set[str]  # ids
    digests: set[str]  # of the old media and the new


async def drop_stale_facts(stores: Stores, scope: str, ids: Collection[str]) -> None:
    """A document that is in the graph is still the one that its facts were taken from, and keeps them."""
    if ids:
        in_graph = Where([scope], [key_of(scope, each) for each in ids], {"state": GRAPH_STATES})
        if stale := {*ids} - {block.document.id for block in await blocks_in(stores.vectors, in_graph, len(ids))}:
            await stores.graph.forget(scope, list(stale))


class Leftovers:
    """Clears up after a write. It goes by what is stored, so it is right whether the write took effect or not."""

    def __init__(self, stores: Stores, media: MediaStore) -> None:
        self._stores, self._vectors, self._records, self._media = stores, stores.vectors, stores.records, media
        self._first_seen: dict[str, float] = {}  # by key, on this process's own clock

    async def recorded(self, scope: str, stamp: int) -> Write:
        """With what another replica's try at the same request had begun."""
        row = await self._records.get(_TABLE, str(stamp))
        return msgspec.json.decode(row, type=Write) if row else Write(scope, stamp, set(), set())

    async def record(self, write: Write) -> None:
        await self._records.commit([Change(_TABLE, str(write.stamp), msgspec.json.encode(write))])

    async def clear(self, write: Write) -> None:
        await drop_stale_facts(self._stores, write.scope, write.replaced)
        await self._media.release(write.scope, write.digests)
        await self._records.commit([Change(_TABLE, str(write.stamp), None)])

    async def keep_sweeping(self) -> None:
        while True:
            await self.sweep(_ABANDONED_AFTER_S)
            await asyncio.sleep(_SWEEP_EVERY_S)

    async def sweep(self, age_s: float) -> None:
        """Clears up after the writes that have been open for so long. A writer that loses its draft makes another."""
        try:
            if await self._vectors.count(DRAFTS):
                await self._vectors.delete(DRAFTS)
            rows, now = await self._records.scan(_TABLE), time.monotonic()
            self._first_seen = {key: self._first_seen.get(key, now) for key, _ in rows}
            for key, row in rows:
                if now - self._first_seen[key] >= age_s:
                    await self._abandon(msgspec.json.decode(row, type=Write), may_still_land=age_s > 0)
        except UnavailableError as error:
            _log.warning("What a failed write left behind is cleared later. %s", error)

    async def _abandon(self, write: Write, may_still_land: bool) -> None:
        if may_still_land and write.replaced:  # it must not, once its new media is gone
            keys = [key_of(write.scope, each) for each in write.replaced]
            await self._vectors.set_fields(Where([write.scope], keys, up_to_stamp=write.stamp), stamp=write.stamp + 1)
        await self.clear(write)
