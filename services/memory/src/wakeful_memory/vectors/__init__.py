"""Where blocks and their vectors are kept."""

import base64
import struct
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from typing import Any, Literal, NamedTuple, Protocol

import msgspec

from wakeful_memory.blocks import Block
from wakeful_memory.words import SparseVector

FORMAT_VERSION = 1
COLLECTION = "wakeful_documents"  # on a Qdrant server
WORDS = "words"  # the name of the sparse vector
INDEXES = {
    **dict.fromkeys(("scope", "state", "strand", "slot", "digests", "embedder", "document.parents"), "keyword"),
    "order": "integer",
    "happened_at": "float",
    "used_at": "float",
}
_PAGE = 200

Order = Literal["order", "-order", "used_at"]


class DenseVector(NamedTuple):
    name: str
    values: list[float]


class Entry(NamedTuple):
    block: Block
    words: SparseVector
    meaning: DenseVector | None = None

    @classmethod
    def of(cls, payload: Mapping[str, Any] | None, vectors: object) -> "Entry":
        """From a point that was read with its vectors, of which one at most is dense."""
        named = vectors.items() if isinstance(vectors, dict) else ()
        meaning = next((DenseVector(name, values) for name, values in named if name != WORDS and values), None)
        block, words, _ = Match.of(payload)
        return cls(block, words, meaning)

    def payload(self) -> dict[str, Any]:
        """With a copy of its words, since to read a stored sparse vector costs as much again."""
        packed = struct.pack(f"<{len(self.words)}I{len(self.words)}f", *self.words, *self.words.values())
        fields = msgspec.json.decode(msgspec.json.encode(self.block), type=dict)
        return fields | {WORDS: base64.b64encode(packed).decode()}


class Match(NamedTuple):
    block: Block
    words: SparseVector
    score: float = 0

    @classmethod
    def of(cls, payload: Mapping[str, Any] | None, score: float = 0) -> "Match":
        packed = base64.b64decode(payload[WORDS] if payload else "")
        numbers = struct.unpack(f"<{(count := len(packed) // 8)}I{count}f", packed)
        return cls(msgspec.convert(payload, Block), dict(zip(numbers[:count], numbers[count:], strict=True)), score)


class Where(NamedTuple):
    """All of these must hold. Only upkeep, which serves nobody's question, gives None for `scopes`."""

    scopes: Sequence[str] | None
    keys: Collection[str] | None = None
    any_of: Mapping[str, Collection[str]] = {}
    none_of: Mapping[str, Collection[str]] = {}
    between: tuple[str, float | None, float | None] | None = None  # a field, from and up to, both included
    up_to_stamp: int | None = None  # so that a change which arrives late leaves later ones alone

    @classmethod
    def unchanged(cls, blocks: Sequence[Block]) -> "Where":
        scopes, keys = list({block.scope for block in blocks}), [block.key for block in blocks]
        revisions = {"revision": [block.revision for block in blocks]}
        return cls(scopes, keys, revisions, up_to_stamp=max((block.stamp for block in blocks), default=0))

    def wanted(self) -> dict[str, list[str]]:
        fields = {**self.any_of, **({} if self.scopes is None else {"scope": self.scopes})}
        return {field: list(values) for field, values in fields.items()}


DRAFTS = Where(None, any_of={"state": ["draft"]})


class VectorStore(Protocol):
    """Writes are durable and searchable on return. Every method raises UnavailableError if the store cannot be used."""

    async def occupied(self, scopes: Sequence[str]) -> list[str]:
        """Without those that are known to be empty, which only a store with a single writer can know."""

    async def upsert(self, entries: Sequence[Entry], only_if_unchanged: bool = False) -> None:
        """An entry replaces the one with the same key, vectors and all; or only one with its revision too."""

    async def draft(self, blocks: Sequence[Block]) -> None:
        """Adds each, unless its key has a block that is no draft."""

    async def update(self, entries: Sequence[Entry], where: Where, is_atomic: bool) -> None:
        """Replaces the blocks that meet `where`, and adds none. An atomic update is one operation of the engine."""

    async def set_fields(self, where: Where, **fields: str | float) -> None: ...

    async def drop_vectors(self, name: str) -> None: ...

    async def delete(self, where: Where) -> None: ...

    async def read(self, where: Where, limit: int, order: Order | None = None) -> list[Match]: ...

    async def count(self, where: Where) -> int: ...

    async def match_words(self, where: Where, words: SparseVector, limit: int) -> list[Match]:
        """By BM25, best first. A term's rarity is counted within the scopes, so scores tell nothing of other scopes."""

    async def match_meaning(self, where: Where, meaning: DenseVector, limit: int) -> list[Match]:
        """By cosine, best first, among the blocks that have a vector of that name."""

    def everything(self) -> AsyncIterator[list[Entry]]:
        """In pages that are not empty, with the dense vectors."""

    async def check(self) -> None: ...

    async def refusal(self) -> str | None:
        """Why it would take no new block now, as far as that is known beforehand."""


async def blocks_in(vectors: VectorStore, where: Where, limit: int, order: Order | None = None) -> list[Block]:
    return [match.block for match in await vectors.read(where, limit, order)]


async def blocks_with(vectors: VectorStore, scope: str, keys: Collection[str]) -> list[Block]:
    return await blocks_in(vectors, Where([scope], keys), len(keys)) if keys else []


async def scopes_in(vectors: VectorStore) -> list[str]:
    scopes: set[str] = set()
    while blocks := await blocks_in(vectors, Where(None, none_of={"scope": scopes} if scopes else {}), _PAGE):
        scopes |= {block.scope for block in blocks}
    return sorted(scopes)


async def in_order(vectors: VectorStore, where: Where, after: tuple[int, str] = (0, "")) -> AsyncIterator[Block]:
    """Oldest first, from after an order and a key. Two replicas may have given the same order."""
    while True:
        page = await blocks_in(vectors, where._replace(between=("order", after[0], None)), _PAGE, "order")
        is_last = len(page) < _PAGE
        for block in sorted(page, key=lambda each: (each.order, each.key)):
            if (block.order, block.key) > after and (is_last or block.order < page[-1].order):
                yield block
        if is_last:
            return
        after = max(page[-1].order, after[0] + 1), ""
