"""Finds media whose bytes are gone. Memory serves without them, so this is a problem and stops nothing."""

from contextlib import suppress
from pathlib import Path

from wakeful_common.errors import UnavailableError
from wakeful_common.store.damage import way_back
from wakeful_memory.blobs import BlobStore
from wakeful_memory.media import blob_key
from wakeful_memory.vectors import VectorStore, Where, blocks_in, in_order

_MISSING = "Pictures or files in memory are missing from the media store."
_LABELS = Where(None, any_of={"state": ["picture", "file"]})


async def media_problem(vectors: VectorStore, blobs: BlobStore, home: Path) -> str | None:
    """A store that came back empty knows of no loss, so it is also asked for the oldest file."""
    expected = [
        blob_key(label.scope, label.document.id)
        for label in await blocks_in(vectors, _LABELS, 1, "order")
        if await vectors.count(Where([label.scope], any_of={"digests": [label.document.id]}))
    ]
    with suppress(UnavailableError):  # memory for text works through an outage
        if await blobs.lost(expected):
            return f"{_MISSING} {way_back(home, 'media')}"
    return None


async def give_up_missing_media(vectors: VectorStore, blobs: BlobStore) -> int:
    """While no service runs. Returns how many there were. The documents that held them stay."""
    present, lost = set(await blobs.keys()), set(await blobs.lost())
    for label in [each async for each in in_order(vectors, _LABELS)]:
        if (key := blob_key(label.scope, label.document.id)) not in present:
            await vectors.delete(Where([label.scope], [label.key]))
            lost.add(key)
    for key in lost:
        await blobs.delete(key)
    return len(lost)
