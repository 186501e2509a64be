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

    A holder is written before its media, and each side looks at the other after writing, so none needs a lock.
    """

    def __init__(
        self, vectors: VectorStore, blobs: BlobStore, joint: JointEmbeddings, clock: Callable[[], float]
    ) -> None:
        self._vectors, self._blobs, self._joint, self._clock = vectors, blobs, joint, clock

    async def put(self, scope: str, media: Attachment, state: State, wait_s: float) -> None:
        now = self._clock()
        meaning = await self._joint.of(media.data, wait_s) if state == "picture" else None
        label = Block(
            key=_label_key(scope, media.digest),
            scope=scope,
            document=Document(id=media.digest, text=media.mime, source=media.name),
            state=state,
            revision=fingerprint(scope, media.digest),
            order=int(now * 1e6),
            happened_at=now,
            used_at=now,
            embedder=meaning.name if meaning else "",
        )
        await self._vectors.upsert([Entry(label, {}, meaning)])
        await self._blobs.put(blob_key(scope, media.digest), media.data)
        await self.release(scope, [media.digest])

    async def get(self, address: Address) -> Attachment:
        for label in await blocks_with(self._vectors, address.scope, [_label_key(address.scope, address.id)]):
            if (data := await self._blobs.get(blob_key(address.scope, address.id))) is not None:
                return Attachment(address.id, label.document.text, label.document.source, data)
        raise NotFoundError(f"There is no media {address.id[:70]!r}.")

    async def release(self, scope: str, digests: Iterable[str], leaving: Sequence[Block] = ()) -> None:
        """Delete those that no document holds, or only those that are `leaving`."""
        for digest in digests:
            labels = await blocks_with(self._vectors, scope, [_label_key(scope, digest)])
            if not labels or await self._is_held(scope, digest, leaving):
                continue
            data = await self._blobs.get(blob_key(scope, digest))
            await self._delete(labels[0])
            if data is not None and await self._is_held(scope, digest, leaving):  # a new holder came meanwhile
                label = labels[0].document
                await self.put(scope, Attachment(digest, label.text, label.source, data), labels[0].state, wait_s=0)

    async def erase(self, scope: str) -> None:
        async for label in in_order(self._vectors, Where([scope], any_of={"state": ["picture", "file"]})):
            await self._delete(label)

    async def _delete(self, label: Block) -> None:
        await self._blobs.delete(blob_key(label.scope, label.document.id))
        await self._vectors.delete(Where([label.scope], [label.key]))

    async def _is_held(self, scope: str, digest: str, leaving: Sequence[Block]) -> bool:
        others = {"revision": [block.revision for block in leaving]} if leaving else {}
        return await self._vectors.count(Where([scope], any_of={"digests": [digest]}, none_of=others)) > 0


def _label_key(scope: str, digest: str) -> str:
    return key_of(scope, "media", digest)
