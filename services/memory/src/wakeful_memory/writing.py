"""Storing and forgetting. Each can be repeated, by any replica, after a crash at any point."""

import asyncio
from collections.abc import Callable, Sequence
from datetime import UTC

from wakeful_common.errors import ConflictError
from wakeful_common.messages import Empty, ForgetRequest, Forgotten, StoreRequest
from wakeful_common.scopes import RESIDENT_PREFIX
from wakeful_memory.blocks import Block, fingerprint, key_of, slot_of
from wakeful_memory.embedders.embeddings import TextEmbeddings
from wakeful_memory.media import MediaStore, state_of
from wakeful_memory.stores import Stores
from wakeful_memory.tombstones import Tombstones
from wakeful_memory.vectors import Entry, Where, blocks_in, blocks_with, in_order
from wakeful_memory.words import document_vector, spoken
from wakeful_protocol.references import digests_in
from wakeful_sdk import Document

_WAITS_FOR_EMBEDDER_S = 60


class Writer:
    """Stores, forgets and erases documents, and keeps their vectors, facts and media in step."""

    def __init__(self, stores: Stores, text: TextEmbeddings, media: MediaStore, clock: Callable[[], float]) -> None:
        self._vectors, self._graph, self._blobs = stores.vectors, stores.graph, stores.blobs
        self._text, self._media, self._clock = text, media, clock
        self._tombstones = Tombstones(stores.records)
        self._last_order = 0

    async def store(self, request: StoreRequest) -> Empty:
        scope, wait_s = request.scope, 0 if request.is_archive else _WAITS_FOR_EMBEDDER_S
        states = [await state_of(each, is_strict=not request.is_archive) for each in request.media]
        if request.media:
            await self._blobs.check()
        documents = {each.id: each for each in request.documents}
        late = await self._forgotten_since(request)
        await self._write(scope, [each for each in documents.values() if each.id not in late], wait_s)
        if overtaken := await self._forgotten_since(request) - late:
            revisions = [fingerprint(scope, documents[each]) for each in overtaken]
            await self._vectors.delete(Where([scope], _keys(scope, [*overtaken]), {"revision": revisions}))
        for media, state in zip(request.media, states, strict=True):
            await self._media.put(scope, media, state, wait_s)
        if (late or overtaken) and not request.is_archive:
            raise ConflictError(
                f"{min(late | overtaken)!r} was forgotten while it was being stored. The rest is stored."
            )
        return Empty()

    async def forget(self, request: ForgetRequest) -> Forgotten:
        scope, known = request.scope, await self._tombstones.find(request)
        while True:  # until a look after the tombstone finds nothing more
            await self._tombstones.put(request, known)
            blocks = await blocks_with(self._vectors, scope, _keys(scope, [*known.ids]))
            heirs = Where([scope], any_of={"document.parents": known.ids})
            blocks += [block async for block in in_order(self._vectors, heirs)]
            found = Forgotten(
                known.ids | {block.document.id for block in blocks},
                known.message_ids | {block.document.message_id for block in blocks if block.document.message_id},
                known.digests | _digests_of(blocks),
            )
            if found == known:
                break
            known = found
        await self._vectors.delete(Where([scope], _keys(scope, [*known.ids])))
        await self._graph.forget(scope, [*known.ids])  # second, since the distiller looks at documents last
        await self._media.release(scope, known.digests - request.spares)
        return known

    async def erase(self, scope: str) -> Empty:
        await self._media.erase(scope)
        await self._vectors.delete(Where([scope]))
        await self._graph.erase(scope)
        return Empty()

    async def _forgotten_since(self, request: StoreRequest) -> set[str]:
        def as_of(document: Document) -> float:
            return document.at.timestamp() if request.is_archive and document.at else request.as_of

        times = await self._tombstones.since(request.scope, min(map(as_of, request.documents), default=request.as_of))
        return {
            document.id
            for document in request.documents
            if any(times.get(each, 0) > round(as_of(document), 6) for each in (document.id, *document.parents))
        }

    async def _write(self, scope: str, documents: list[Document], wait_s: float) -> None:
        stored = await blocks_with(self._vectors, scope, _keys(scope, [each.id for each in documents]))
        earlier = {block.document.id: block for block in stored}
        changed = [each for each in documents if not _is_same(earlier.get(each.id), scope, each)]
        if not changed:
            return
        meanings = await self._text.of_texts([spoken(each) for each in changed], wait_s)
        blocks = await self._blocks_for(scope, changed, earlier, meanings[0].name if meanings else "")
        words = await asyncio.to_thread(lambda: [document_vector(each) for each in changed])
        replaced = [earlier[each.id] for each in changed if each.id in earlier]
        let_go = _digests_of(replaced) - _digests_of(blocks)
        # Before, because a repeat would find nothing changed; and after, because others may have been at work.
        await self._media.release(scope, let_go, leaving=replaced)
        await self._drop_facts(scope, replaced)
        await self._vectors.upsert(
            [Entry(each, words[n], meanings[n] if meanings else None) for n, each in enumerate(blocks)]
        )
        await self._drop_facts(scope, replaced)
        await self._media.release(scope, let_go)

    async def _drop_facts(self, scope: str, blocks: list[Block]) -> None:
        if blocks:
            await self._graph.forget(scope, [block.document.id for block in blocks])

    async def _blocks_for(
        self, scope: str, documents: list[Document], earlier: dict[str, Block], embedder: str
    ) -> list[Block]:
        now, blocks = self._clock(), []
        ends: dict[str, int] = {}
        for document in documents:
            strand = fingerprint(scope, document.thread or [document.id])
            if (old := earlier.get(document.id)) and old.strand == strand:
                order, position = old.order, old.position
            else:
                if strand not in ends:
                    ends[strand] = await self._end_of(scope, strand) if document.thread else -1
                position = ends[strand] = ends[strand] + 1
                order = self._last_order = max(int(now * 1e6), self._last_order + 1)
            block = Block(
                key=key_of(scope, document.id),
                scope=scope,
                document=document,
                state="waiting" if document.role == "user" else "kept",
                revision=fingerprint(scope, document),
                order=order,
                happened_at=document.at.replace(tzinfo=document.at.tzinfo or UTC).timestamp() if document.at else now,
                used_at=0 if scope.startswith(RESIDENT_PREFIX) else now,  # a resident may not live until it is cold
                strand=strand,
                position=position,
                slot=slot_of(strand, position),
                digests=tuple(digests_in(document.text)),
                embedder=embedder,
            )
            blocks.append(block)
        return blocks

    async def _end_of(self, scope: str, strand: str) -> int:
        last = await blocks_in(self._vectors, Where([scope], any_of={"strand": [strand]}), 1, "-order")
        return last[0].position if last else -1


def _keys(scope: str, ids: Sequence[str]) -> list[str]:
    return [key_of(scope, each) for each in ids]


def _digests_of(blocks: list[Block]) -> set[str]:
    return {digest for block in blocks for digest in block.digests}


def _is_same(block: Block | None, scope: str, document: Document) -> bool:
    return block is not None and block.state != "abridged" and block.revision == fingerprint(scope, document)
