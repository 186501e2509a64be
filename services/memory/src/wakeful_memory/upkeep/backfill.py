"""Gives a vector to each block that was stored with no embedder, or with another one."""

import time

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from wakeful_common.errors import InvalidError, TooLargeError
from wakeful_common.store import Change, Lease
from wakeful_memory.blocks import TEXT_STATES
from wakeful_memory.embedders.embeddings import JointEmbeddings, TextEmbeddings
from wakeful_memory.media import blob_key
from wakeful_memory.stores import EMBEDDERS_TABLE, Stores
from wakeful_memory.vectors import Entry, Where
from wakeful_memory.words import spoken

_BATCH = 64
_FIRST_REST_S, _LAST_REST_S = 5, 300


class _Embedder(Struct):
    """Recorded under the name of its vector, which holds its size."""

    model: str
    is_for_pictures: bool


def texts_without(vector_name: str) -> Where:
    return Where(None, any_of={"state": TEXT_STATES}, none_of={"embedder": [vector_name]})


class VectorBackfill:
    """Embeds the blocks that lack a vector from the current embedder, one batch at a time."""

    def __init__(self, stores: Stores, text: TextEmbeddings, joint: JointEmbeddings, lease: Lease) -> None:
        self._vectors, self._blobs, self._records, self._lease = stores.vectors, stores.blobs, stores.records, lease
        self._text, self._joint = text, joint
        self._rest_s, self._rests_until = 0.0, 0.0

    async def step(self) -> bool:
        """False once there is nothing to do."""
        rows = await self._records.scan(EMBEDDERS_TABLE)
        known = {name: msgspec.json.decode(row, type=_Embedder) for name, row in rows}
        return await self._fill_texts(known) | await self._fill_picture(known)

    async def _fill_texts(self, known: dict[str, _Embedder]) -> bool:
        """Looks ever less often while there is nothing to fill, since it takes a pass over every block to know."""
        text, now = self._text, time.monotonic()
        if not (text.model and (name := text.vector_name)) or now < self._rests_until:
            return False
        matches = await self._vectors.read(texts_without(name), _BATCH)
        await self._record(known, name, _Embedder(text.model, is_for_pictures=False), is_complete=not matches)
        self._rest_s = 0 if matches else min(2 * self._rest_s or _FIRST_REST_S, _LAST_REST_S)
        self._rests_until = now + self._rest_s
        if meanings := await text.of_texts([spoken(match.block.document) for match in matches], wait_s=0):
            entries = [
                Entry(replace(block, embedder=name), words, meanings[n]) for n, (block, words, _) in enumerate(matches)
            ]
            await self._vectors.upsert(entries, only_if_unchanged=True)
        return bool(meanings)

    async def _fill_picture(self, known: dict[str, _Embedder]) -> bool:
        """The embedder is large, so the record stands in for it until a picture needs it."""
        joint = self._joint
        if not joint.model:
            return False
        embedder = _Embedder(joint.model, is_for_pictures=True)
        name = joint.vector_name or next((name for name, each in known.items() if each == embedder), "unknown")
        labels = await self._vectors.read(Where(None, any_of={"state": ["picture"]}, none_of={"embedder": [name]}), 1)
        if labels:
            joint.want()
        if name != joint.vector_name:
            return False
        await self._record(known, name, embedder, is_complete=not labels)
        for label, _, _ in labels:
            data = await self._blobs.get(blob_key(label.scope, label.document.id))
            try:
                entry = Entry(replace(label, embedder=name), {}, await joint.of(data or b"", wait_s=0))
            except (InvalidError, TooLargeError):
                await self._vectors.set_fields(Where.unchanged([label]), state="file")
            else:
                await self._vectors.upsert([entry], only_if_unchanged=True)
        return bool(labels)

    async def _record(self, known: dict[str, _Embedder], name: str, embedder: _Embedder, is_complete: bool) -> None:
        if name not in known:
            await self._records.commit([Change(EMBEDDERS_TABLE, name, msgspec.json.encode(embedder))], self._lease)
        for old, each in known.items():
            if is_complete and old != name and each.is_for_pictures == embedder.is_for_pictures:
                await self._vectors.drop_vectors(old)
                await self._records.commit([Change(EMBEDDERS_TABLE, old, None)], self._lease)
