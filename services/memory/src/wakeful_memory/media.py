"""Media: stored once for a scope by its hash, and deleted with the last document that holds it."""

import asyncio
from collections.abc import Callable, Iterable, Sequence

from wakeful_common.errors import InvalidError, NotFoundError, TooLargeError
from wakeful_common.messages import Address, Attachment
from wakeful_memory.blobs import BlobStore
from wakeful_memory.blocks import Block, State, fingerprint, key_of
from wakeful_memory.embedders.embeddings import JointEmbeddings
from wakeful_memory.vectors import Entry, VectorStore, Where, blocks_with, in_order
from wakeful_sdk import Document

_PICTURES = ("image/png", "image/jpeg", "image/gif", "image/webp", "image/bmp", "image/tiff")


async def state_of(media: Attachment, is_strict: bool) -> State:
    """A broken picture is refused, or else kept like any file."""
    if media.mime not in _PICTURES:
        return "file"
    from wakeful_memory.embedders.pictures import check_picture  # heavy, so only when it is used

    try:
        await asyncio.to_thread(check_picture, media.data, media.name or media.digest)
    except (InvalidError, TooLargeError):
        if is_strict:
            raise
        return "file"
    return "picture"


def blob_key(scope: str, digest: str) -> str:
    return fingerprint(scope) + digest


class MediaStore:
    """Keeps each scope's pictures and files for as long as a document refers to them.

    Media is written before its holder, and shown only while it has one. A writer and a release each look at the other's
    work after their own, so neither needs a lock.
    """

    def __init__(
        self, vectors: VectorStore, blobs: BlobStore, joint: JointEmbeddings, clock: Callable[[], float]
    ) -> None:
        self._vectors, self._blobs, self._joint, self._clock = vectors, blobs, joint, clock

    async def put(self, scope: str, media: Attachment, state: State, stamp: int, wait_s: float) -> None:
        now = self._clock()
        meaning = await self._joint.of(media.data, wait_s) if state == "picture" else None
        label = Block(
            key=_label_key(scope, media.digest),
            scope=scope,
            document=Document(id=media.digest, text=media.mime, source=media.name),
            state=state,
            revision=fingerprint(scope, media.digest),
            order=stamp,
            stamp=stamp,
            happened_at=now,
            used_at=now,
            embedder=meaning.name if meaning else "",
        )
        await self._vectors.upsert([Entry(label, {}, meaning)])
        await self._blobs.put(blob_key(scope, media.digest), media.data)

    async def has(self, scope: str, digest: str) -> bool:
        return bool(await blocks_with(self._vectors, scope, [_label_key(scope, digest)]))

    async def get(self, address: Address) -> Attachment:
        for label in await blocks_with(self._vectors, address.scope, [_label_key(address.scope, address.id)]):
            is_held = await self.is_held(address.scope, address.id)
            if is_held and (data := await self._blobs.get(blob_key(address.scope, address.id))) is not None:
                return Attachment(address.id, label.document.text, label.document.source, data)
        raise NotFoundError(f"There is no media {address.id[:70]!r}.")

    async def release(self, scope: str, digests: Iterable[str]) -> None:
        """Delete those that no document holds."""
        for digest in digests:
            labels = await blocks_with(self._vectors, scope, [_label_key(scope, digest)])
            if not labels or await self.is_held(scope, digest):
                continue
            data = await self._blobs.get(blob_key(scope, digest))
            await self._delete(label := labels[0])
            if data is not None and await self.is_held(scope, digest):  # a new holder came meanwhile
                media = Attachment(digest, label.document.text, label.document.source, data)
                await self.put(scope, media, label.state, label.stamp, wait_s=0)

    async def erase(self, scope: str, stamp: int) -> None:
        labels = Where([scope], any_of={"state": ["picture", "file"]}, up_to_stamp=stamp)
        async for label in in_order(self._vectors, labels):
            await self._delete(label)

    async def is_held(self, scope: str, digest: str, besides: Sequence[Block] = ()) -> bool:
        others = {"revision": [block.revision for block in besides]} if besides else {}
        return await self._vectors.count(Where([scope], any_of={"digests": [digest]}, none_of=others)) > 0

    async def _delete(self, label: Block) -> None:
        await self._blobs.delete(blob_key(label.scope, label.document.id))
        await self._vectors.delete(Where.unchanged([label]))


def _label_key(scope: str, digest: str) -> str:
    return key_of(scope, "media", digest)
