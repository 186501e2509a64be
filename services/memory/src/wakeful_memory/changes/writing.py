"""Stores documents and their media."""

import asyncio
import logging
import uuid
from collections.abc import Callable
from datetime import UTC

from msgspec.structs import replace

from wakeful_common.errors import ConflictError, UnavailableError
from wakeful_common.messages import Empty, StoreRequest
from wakeful_common.scopes import RESIDENT_PREFIX
from wakeful_memory.blocks import Block, fingerprint, key_of, slot_of
from wakeful_memory.changes.leftovers import Leftovers, Write
from wakeful_memory.changes.tombstones import Tombstones
from wakeful_memory.embedders.embeddings import TextEmbeddings
from wakeful_memory.media import MediaStore, state_of
from wakeful_memory.stores import Stores
from wakeful_memory.vectors import Entry, Where, blocks_in, blocks_with
from wakeful_memory.words import document_vector, spoken
from wakeful_protocol.references import digests_in
from wakeful_sdk import Document

_log = logging.getLogger(__name__)

_WAITS_FOR_EMBEDDER_S = 60
_ROUNDS = 20


class Writer:
    """Stores documents, each only over the block that it has read, and reads again until all of them are there."""

    def __init__(self, stores: Stores, text: TextEmbeddings, media: MediaStore, clock: Callable[[], float]) -> None:
        self._vectors, self._blobs, self._text, self._media = stores.vectors, stores.blobs, text, media
        self._tombstones, self._leftovers, self._clock = Tombstones(stores.records), Leftovers(stores, media), clock

    async def store(self, request: StoreRequest) -> Empty:
        scope, stamp = request.scope, request.stamp
        states = [await state_of(each, is_strict=not request.is_archive) for each in request.media]
        write = await self._leftovers.recorded(scope, stamp)
        if request.media:
            await self._blobs.check()
            write.digests |= {each.digest for each in request.media}
            await self._leftovers.record(write)
        for media, state in zip(request.media, states, strict=True):
            await self._media.put(scope, media, state, stamp, _wait_s(request))
        forgotten = await self._store_documents(request, write)
        for media, state in zip(request.media, states, strict=True):
            if not await self._media.has(scope, media.digest):  # it was released before it had its holder
                await self._media.put(scope, media, state, stamp, _wait_s(request))
        if write.replaced or write.digests:
            try:
                await self._leftovers.clear(write)
            except UnavailableError as error:  # the new state is whole all the same
                _log.warning("What a write has replaced is cleared later. %s", error)
        if forgotten and not request.is_archive:
            raise ConflictError(f"{min(forgotten)!r} was forgotten while it was being stored. The rest is stored.")
        return Empty()

    async def _store_documents(self, request: StoreRequest, write: Write) -> set[str]:
        """Returns the ids of those that a later forgetting has overtaken."""
        scope, stamp, forgotten = request.scope, request.stamp, set[str]()
        documents = list({each.id: each for each in request.documents}.values())
        for _ in range(_ROUNDS):
            blocks = await blocks_with(self._vectors, scope, [key_of(scope, each.id) for each in documents])
            stored = {block.document.id: block for block in blocks if block.state != "draft"}
            documents = [each for each in documents if not _is_settled(stored.get(each.id), each, stamp)]
            if not documents:
                return forgotten
            if same := {each.id: stored[each.id] for each in documents if _is_same(stored.get(each.id), each)}:
                # They keep their facts. The new stamp keeps off a change that was sent in between and is late.
                where = Where.unchanged([*same.values()])._replace(up_to_stamp=stamp)
                await self._vectors.set_fields(where, stamp=stamp)
            if changed := [each for each in documents if each.id not in same]:
                forgotten |= await self._write(request, changed, stored, write)
            documents = [each for each in documents if each.id not in forgotten]
        raise UnavailableError(f"{documents[0].id[:200]!r} is being changed by too many requests at once. Try again.")

    async def _write(
        self, request: StoreRequest, documents: list[Document], stored: dict[str, Block], write: Write
    ) -> set[str]:
        scope, stamp = request.scope, request.stamp
        meanings = await self._text.of_texts([spoken(each) for each in documents], _wait_s(request))
        blocks = await self._blocks_for(request, documents, stored, meanings[0].name if meanings else "")
        words = await asyncio.to_thread(lambda: [document_vector(each) for each in documents])
        if replaced := [stored[each.id] for each in documents if each.id in stored]:
            write.replaced |= {block.document.id for block in replaced}
            write.digests |= {digest for block in replaced for digest in block.digests}
            await self._leftovers.record(write)
        mark = uuid.uuid4().hex  # so that only this very write can fill these drafts
        if drafts := [_draft_of(block, mark) for block in blocks if block.document.id not in stored]:
            await self._vectors.draft(drafts)
        # After the drafts: a forgetting that is not seen here will find them.
        gone = await self._tombstones.after(scope, stamp)
        forgotten = {each.id for each in documents if not gone.isdisjoint([each.id, *each.parents])}
        entries = [
            Entry(block, words[n], meanings[n] if meanings else None)
            for n, block in enumerate(blocks)
            if block.document.id not in forgotten
        ]
        if entries:
            as_read = Where([scope], any_of={"revision": [mark, *(block.revision for block in replaced)]})
            await self._vectors.update(entries, as_read._replace(up_to_stamp=stamp), is_atomic=bool(replaced))
        if forgotten:
            await self._vectors.delete(
                Where([scope], [key_of(scope, each) for each in forgotten], {"revision": [mark]})
            )
        return forgotten

    async def _blocks_for(
        self, request: StoreRequest, documents: list[Document], stored: dict[str, Block], embedder: str
    ) -> list[Block]:
        scope, now, blocks = request.scope, self._clock(), []
        orders = {each.id: order for order, each in enumerate(request.documents, request.stamp + 1)}
        ends: dict[str, int] = {}
        for document in documents:
            strand = fingerprint(scope, document.thread or [document.id])
            if (old := stored.get(document.id)) and old.strand == strand:
                order, position = old.order, old.position
            else:
                if strand not in ends:
                    ends[strand] = await self._end_of(scope, strand) if document.thread else -1
                position = ends[strand] = ends[strand] + 1
                order = orders[document.id]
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
                stamp=request.stamp,
            )
            blocks.append(block)
        return blocks

    async def _end_of(self, scope: str, strand: str) -> int:
        last = await blocks_in(self._vectors, Where([scope], any_of={"strand": [strand]}), 1, "-order")
        return last[0].position if last else -1


def _wait_s(request: StoreRequest) -> float:
    return 0 if request.is_archive else _WAITS_FOR_EMBEDDER_S


def _draft_of(block: Block, mark: str) -> Block:
    """It has only what a forgetting needs to find it."""
    document = Document(id=block.document.id, text="", parents=block.document.parents)
    return replace(block, document=document, state="draft", revision=mark, strand="", slot="", embedder="")


def _is_same(block: Block | None, document: Document) -> bool:
    return block is not None and block.state != "abridged" and block.revision == fingerprint(block.scope, document)


def _is_settled(block: Block | None, document: Document, stamp: int) -> bool:
    """This request has stored it, or a later one has replaced it."""
    if block is None:
        return False
    return block.stamp > stamp or (block.stamp == stamp and block.revision == fingerprint(block.scope, document))
