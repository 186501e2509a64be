"""Forgets documents and all that was made of them, and erases scopes."""

from contextlib import suppress

from wakeful_common.errors import UnavailableError
from wakeful_common.messages import Empty, EraseRequest, ForgetRequest, Forgotten, Lineage
from wakeful_memory.blocks import Block, key_of
from wakeful_memory.changes.leftovers import drop_stale_facts
from wakeful_memory.changes.tombstones import Tombstones
from wakeful_memory.media import MediaStore
from wakeful_memory.stores import Stores
from wakeful_memory.vectors import Where, blocks_with, in_order

_TEXTS_LIMIT_CHARS = 4_000_000


class Remover:
    """Removes documents from every store. Their text goes first, so what a failure leaves cannot be found."""

    def __init__(self, stores: Stores, media: MediaStore) -> None:
        self._stores, self._vectors, self._media = stores, stores.vectors, media
        self._tombstones = Tombstones(stores.records)

    async def trace(self, request: ForgetRequest) -> Lineage:
        known = Forgotten(frozenset(request.ids))
        with suppress(UnavailableError):  # searches wait for this, and need no records themselves
            known = await self._tombstones.find(request)
        while (found := _joined(known, blocks := await self._blocks_of(request, known))) != known:
            known = found
        shared = {each for each in known.digests if await self._media.is_held(request.scope, each, besides=blocks)}
        named, share = set(request.ids), _TEXTS_LIMIT_CHARS // len(request.ids)
        texts = [block.document.text[:share] for block in blocks if block.document.id in named]
        return Lineage(Forgotten(known.ids, known.message_ids, known.digests - shared), texts)

    async def forget(self, request: ForgetRequest) -> Forgotten:
        scope, known = request.scope, await self._tombstones.find(request)
        while True:  # until a look after the tombstone finds nothing more
            await self._tombstones.put(request, known)
            if (found := _joined(known, blocks := await self._blocks_of(request, known))) == known:
                break
            known = found
        staying = request.ids if request.is_correction else ()
        if keys := [block.key for block in blocks if block.document.id not in staying]:
            await self._vectors.delete(Where([scope], keys, up_to_stamp=request.stamp))
        await drop_stale_facts(self._stores, scope, known.ids)  # second, since the distiller looks at documents last
        await self._media.release(scope, known.digests)
        return known

    async def erase(self, request: EraseRequest) -> Empty:
        await self._media.erase(request.scope, request.stamp)
        await self._vectors.delete(Where([request.scope], up_to_stamp=request.stamp))
        await self._stores.graph.erase(request.scope)
        return Empty()

    async def _blocks_of(self, request: ForgetRequest, known: Forgotten) -> list[Block]:
        """Those that it names, and the heirs of all that are known so far."""
        named = await blocks_with(self._vectors, request.scope, {key_of(request.scope, each) for each in request.ids})
        heirs = Where([request.scope], any_of={"document.parents": known.ids})
        return [*named, *[block async for block in in_order(self._vectors, heirs)]]


def _joined(known: Forgotten, blocks: list[Block]) -> Forgotten:
    return Forgotten(
        known.ids | {block.document.id for block in blocks},
        known.message_ids | {block.document.message_id for block in blocks if block.document.message_id},
        known.digests | {digest for block in blocks for digest in block.digests},
    )
