"""The vector store on Qdrant's own engine, inside this process."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path

import qdrant_edge as edge

from wakeful_common.errors import UnavailableError
from wakeful_common.tasks import background
from wakeful_memory.blocks import Block
from wakeful_memory.vectors import DRAFTS, WORDS, DenseVector, Entry, Match, Order, VectorStore, Where
from wakeful_memory.vectors.shard import Shard
from wakeful_memory.words import SparseVector

_POINTS_AT_ONCE = 50  # the whole process waits for the engine
_PAGE_POINTS = 500


class _EdgeStore:
    """A vector store on one embedded shard, with a cached size for each scope."""

    def __init__(self, shard: Shard) -> None:
        self._shard = shard
        self._sizes: dict[str, int] = {}  # by scope, and never too low
        self._only_scope: str | None = None  # while there is no other, its word statistics need no counting
        self._dense_names: set[str] = set()

    async def occupied(self, scopes: Sequence[str]) -> list[str]:
        for scope in scopes:
            if scope not in self._sizes:
                size, total = await self._shard.read(partial(_sizes_of, scope))
                if self._sizes.setdefault(scope, size) == total > 0 and sum(self._sizes.values()) == total:
                    self._only_scope = scope
        return [scope for scope in scopes if self._sizes[scope]]

    async def upsert(self, entries: Sequence[Entry], only_if_unchanged: bool = False) -> None:
        if only_if_unchanged:
            await self.update(entries, Where.unchanged([each.block for each in entries]), is_atomic=False)
        else:
            await self._put(entries)

    async def draft(self, blocks: Sequence[Block]) -> None:
        await self._put([Entry(block, {}) for block in blocks], _filter(DRAFTS))

    async def update(self, entries: Sequence[Entry], where: Where, is_atomic: bool) -> None:
        at_once = max(len(entries), 1) if is_atomic else _POINTS_AT_ONCE
        await self._put(entries, _filter(where), edge.UpdateMode.UpdateOnly, at_once)

    async def _put(
        self,
        entries: Sequence[Entry],
        condition: edge.Filter | None = None,
        mode: edge.UpdateMode | None = None,
        at_once: int = _POINTS_AT_ONCE,
    ) -> None:
        await self.occupied(list({entry.block.scope for entry in entries}))
        for entry in entries if mode is None else ():
            self._sizes[entry.block.scope] += 1
            self._only_scope = self._only_scope if entry.block.scope == self._only_scope else None
        for meaning in filter(None, (entry.meaning for entry in entries)):
            await self._ensure_dense(meaning)
        points = list(map(_point, entries))
        slices = [points[start : start + at_once] for start in range(0, len(points), at_once)]
        operations = [edge.UpdateOperation.upsert_points(each, condition, mode) for each in slices]
        await self._shard.write(operations, len(points), are_drafts=condition is not None and mode is None)

    async def set_fields(self, where: Where, **fields: str | float) -> None:
        await self._shard.write([edge.UpdateOperation.set_payload_by_filter(_filter(where), fields)])

    async def drop_vectors(self, name: str) -> None:
        self._dense_names.discard(name)
        await self._shard.reshape(edge.UpdateOperation.delete_vector_name(name))

    async def delete(self, where: Where) -> None:
        await self._shard.write([edge.UpdateOperation.delete_points_by_filter(_filter(where))])

    async def read(self, where: Where, limit: int, order: Order | None = None) -> list[Match]:
        direction = edge.Direction.Desc if order == "-order" else edge.Direction.Asc
        order_by = edge.OrderBy(order.removeprefix("-"), direction) if order else None
        request = edge.ScrollRequest(None, limit, _filter(where), True, False, order_by)
        return await self._shard.read(lambda engine: [Match.of(record.payload) for record in engine.scroll(request)[0]])

    async def count(self, where: Where) -> int:
        return await self._shard.read(lambda engine: engine.count(edge.CountRequest(True, _filter(where))))

    async def match_words(self, where: Where, words: SparseVector, limit: int) -> list[Match]:
        largest = sorted(where.scopes or (), key=lambda scope: self._sizes.get(scope, 0))[-1:]  # all would be slow
        rarity = edge.SearchParams(
            idf=edge.IdfParams(corpus=None if largest == [self._only_scope] else _filter(Where(largest)))
        )
        return await self._query(where, edge.Query.Nearest(_sparse(words), WORDS), limit, rarity)

    async def match_meaning(self, where: Where, meaning: DenseVector, limit: int) -> list[Match]:
        with suppress(UnavailableError):  # on a nearly full disk, where the name is most likely there already
            await self._ensure_dense(meaning)
        effort = edge.SearchParams(hnsw_ef=2 * limit)
        return await self._query(where, edge.Query.Nearest(meaning.values, meaning.name), limit, effort)

    async def everything(self) -> AsyncIterator[list[Entry]]:
        records, offset = await self._page_from(None)
        while records:
            yield [Entry.of(record.payload, record.vector) for record in records]
            records, offset = await self._page_from(offset) if offset else ([], None)

    async def check(self) -> None:
        await self._shard.read(lambda engine: engine.info())

    async def refusal(self) -> str | None:
        return self._shard.refusal()

    async def _page_from(self, offset: "edge.PointId | None") -> "tuple[list[edge.Record], edge.PointId | None]":
        request = edge.ScrollRequest(offset, _PAGE_POINTS, None, True, True)
        return await self._shard.read(lambda engine: engine.scroll(request))

    async def _query(self, where: Where, query: edge.Query, limit: int, params: edge.SearchParams) -> list[Match]:
        request = edge.QueryRequest(limit, query=query, filter=_filter(where), params=params, with_payload=True)
        return await self._shard.read(
            lambda engine: [Match.of(point.payload, point.score) for point in engine.query(request)]
        )

    async def _ensure_dense(self, vector: DenseVector) -> None:
        if vector.name not in self._dense_names:
            size = len(vector.values)
            await self._shard.reshape(edge.UpdateOperation.create_dense_vector(vector.name, size, edge.Distance.Cosine))
            self._dense_names.add(vector.name)


def _sizes_of(scope: str, engine: edge.EdgeShard) -> tuple[int, int]:
    return engine.count(edge.CountRequest(True, _filter(Where([scope])))), engine.count(edge.CountRequest(True))


def _point(entry: Entry) -> edge.Point:
    vectors: dict[str, edge.NamedVector] = {WORDS: _sparse(entry.words)}
    if entry.meaning:
        vectors[entry.meaning.name] = entry.meaning.values
    return edge.Point(entry.block.key, vectors, entry.payload())


def _sparse(words: SparseVector) -> edge.SparseVector:
    return edge.SparseVector(list(words), list(words.values()))


def _filter(where: Where) -> edge.Filter:
    must: list[edge.ConditionType] = [_has_any(field, values) for field, values in where.wanted().items()]
    if where.keys is not None:
        must.append(edge.HasIdCondition(set(where.keys)))
    if where.between:
        field, low, high = where.between
        must.append(edge.FieldCondition(field, range=edge.RangeFloat(gte=low, lte=high)))
    must_not: list[edge.ConditionType] = [_has_any(field, list(values)) for field, values in where.none_of.items()]
    if where.up_to_stamp is not None:  # put this way round, it also holds for a block that has no stamp
        must_not.append(edge.FieldCondition("stamp", range=edge.RangeFloat(gt=where.up_to_stamp)))
    return edge.Filter(must, must_not=must_not or None)


def _has_any(field: str, values: list[str]) -> edge.FieldCondition:
    return edge.FieldCondition(field, match=edge.MatchValue(values[0]) if len(values) == 1 else edge.MatchAny(values))


@asynccontextmanager
async def open_edge_store(folder: Path) -> AsyncIterator[VectorStore]:
    shard = Shard(folder)
    await shard.open()
    try:
        async with background() as tasks:
            tasks.spawn(shard.keep_tidy())
            yield _EdgeStore(shard)
    finally:
        await shard.close()
