"""The vector store on a Qdrant server, 1.19 or newer. An API key is given as the URL's password."""

import warnings
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from http import HTTPStatus
from typing import Any
from urllib.parse import unquote, urlsplit

from qdrant_client import AsyncQdrantClient, models
from qdrant_client.http.exceptions import ResponseHandlingException, UnexpectedResponse

from wakeful_common.errors import UnavailableError, require_format
from wakeful_common.settings import address_of
from wakeful_memory.blocks import Block
from wakeful_memory.vectors import (
    COLLECTION,
    DRAFTS,
    FORMAT_VERSION,
    INDEXES,
    WORDS,
    DenseVector,
    Entry,
    Match,
    Order,
    Where,
)
from wakeful_memory.words import SparseVector

_TIMEOUT_S = 30
_PAGE_POINTS = 200
_BATCH_CHARS = 1_000_000  # Qdrant takes 32 MiB a request, and a vector can be ten times the size of its text


class _QdrantStore:
    """A vector store in one collection on a Qdrant server."""

    def __init__(
        self, client: AsyncQdrantClient, address: str, collection: str, if_empty: Callable[[], None] | None
    ) -> None:
        self._client, self._address, self._collection, self._if_empty = client, address, collection, if_empty
        self._dense_names: set[str] = set()

    async def prepare(self) -> None:
        await self.check()
        with self._reaching():
            if not await self._client.collection_exists(self._collection):
                await self._create_collection()
            metadata = (await self._client.get_collection(self._collection)).config.metadata or {}
            require_format(f"The Qdrant at {self._address}", metadata.get("format", FORMAT_VERSION), FORMAT_VERSION)
            tenant = models.KeywordIndexParams(type=models.KeywordIndexType.KEYWORD, is_tenant=True)
            for field, kind in INDEXES.items():
                schema = tenant if field == "scope" else models.PayloadSchemaType(kind)
                await self._client.create_payload_index(self._collection, field, schema)

    async def _create_collection(self) -> None:
        try:
            await self._client.create_collection(
                self._collection,
                vectors_config={},
                sparse_vectors_config={WORDS: models.SparseVectorParams(modifier=models.Modifier.IDF)},
                metadata={"format": FORMAT_VERSION},
            )
        except UnexpectedResponse:
            if not await self._client.collection_exists(self._collection):  # or else another replica was first
                raise

    async def occupied(self, scopes: Sequence[str]) -> list[str]:
        return list(scopes)

    async def upsert(self, entries: Sequence[Entry], only_if_unchanged: bool = False) -> None:
        if only_if_unchanged:
            await self.update(entries, Where.unchanged([each.block for each in entries]), is_atomic=False)
        else:
            await self._put(entries)

    async def draft(self, blocks: Sequence[Block]) -> None:
        await self._put([Entry(block, {}) for block in blocks], _filter(DRAFTS))

    async def update(self, entries: Sequence[Entry], where: Where, is_atomic: bool) -> None:
        """All that fits one request is one operation anyway."""
        await self._put(entries, _filter(where), models.UpdateMode.UPDATE_ONLY)

    async def _put(
        self, entries: Sequence[Entry], condition: models.Filter | None = None, mode: models.UpdateMode | None = None
    ) -> None:
        with self._reaching():
            points: list[models.PointStruct] = []
            chars = 0
            for number, (block, words, meaning) in enumerate(entries, 1):
                vectors: dict[str, models.Vector] = {WORDS: _sparse(words)}
                if meaning:
                    await self._ensure_dense(meaning)
                    vectors[meaning.name] = meaning.values
                points.append(models.PointStruct(id=block.key, vector=vectors, payload=Entry(block, words).payload()))
                chars += len(block.document.text) + 500
                if chars > _BATCH_CHARS or number == len(entries):
                    await self._client.upsert(self._collection, points, update_filter=condition, update_mode=mode)
                    points, chars = [], 0

    async def set_fields(self, where: Where, **fields: str | float) -> None:
        with self._reaching():
            await self._client.set_payload(self._collection, fields, _filter(where))

    async def drop_vectors(self, name: str) -> None:
        self._dense_names.discard(name)
        with self._reaching():
            await self._client.delete_vector_name(self._collection, name)

    async def delete(self, where: Where) -> None:
        with self._reaching():
            await self._client.delete(self._collection, _filter(where))

    async def read(self, where: Where, limit: int, order: Order | None = None) -> list[Match]:
        direction = models.Direction.DESC if order == "-order" else models.Direction.ASC
        order_by = models.OrderBy(key=order.removeprefix("-"), direction=direction) if order else None
        with self._reaching():
            records, _ = await self._client.scroll(self._collection, _filter(where), limit, order_by)
        return [Match.of(record.payload) for record in records]

    async def count(self, where: Where) -> int:
        with self._reaching():
            return (await self._client.count(self._collection, _filter(where))).count

    async def match_words(self, where: Where, words: SparseVector, limit: int) -> list[Match]:
        rarity = models.SearchParams(idf=models.IdfCorpusParams(corpus=_filter(Where(where.scopes))))
        with self._reaching():
            return await self._query(where, _sparse(words), using=WORDS, limit=limit, search_params=rarity)

    async def match_meaning(self, where: Where, meaning: DenseVector, limit: int) -> list[Match]:
        with self._reaching():
            await self._ensure_dense(meaning)
            return await self._query(where, meaning.values, using=meaning.name, limit=limit)

    async def everything(self) -> AsyncIterator[list[Entry]]:
        offset = None
        while True:
            with self._reaching():
                records, offset = await self._client.scroll(
                    self._collection, limit=_PAGE_POINTS, offset=offset, with_vectors=True
                )
            if records:
                yield [Entry.of(record.payload, record.vector) for record in records]
            if offset is None:
                return

    async def check(self) -> None:
        with self._reaching():
            if not await self._client.collection_exists(self._collection) and self._if_empty:
                self._if_empty()

    async def refusal(self) -> str | None:
        return None  # the server does not tell how full its disk is

    async def _query(self, where: Where, vector: list[float] | models.SparseVector, **options: Any) -> list[Match]:
        response = await self._client.query_points(self._collection, vector, query_filter=_filter(where), **options)
        return [Match.of(point.payload, point.score) for point in response.points]

    async def _ensure_dense(self, vector: DenseVector) -> None:
        if vector.name not in self._dense_names:
            dense = models.DenseVectorConfig(size=len(vector.values), distance=models.Distance.COSINE)
            await self._client.create_vector_name(
                self._collection, vector.name, models.DenseVectorNameConfig(dense=dense)
            )
            self._dense_names.add(vector.name)

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except ResponseHandlingException as error:
            cause = str(error.source) or type(error.source).__name__
            raise UnavailableError(f"Qdrant at {self._address} cannot be reached: {cause}") from None
        except UnexpectedResponse as error:
            self._dense_names.clear()  # another replica may have dropped one
            if error.status_code in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
                raise UnavailableError(f"Qdrant at {self._address} refuses the key in WAKEFUL_QDRANT_URL.") from None
            said = error.content[:300].decode(errors="replace")
            raise UnavailableError(f"Qdrant at {self._address} answered {error.status_code}: {said}") from None


def _sparse(words: SparseVector) -> models.SparseVector:
    return models.SparseVector(indices=list(words), values=list(words.values()))


def _filter(where: Where) -> models.Filter:
    must: list[models.Condition] = [_has_any(field, values) for field, values in where.wanted().items()]
    if where.keys is not None:
        must.append(models.HasIdCondition(has_id=list(where.keys)))
    if where.between:
        field, low, high = where.between
        must.append(models.FieldCondition(key=field, range=models.Range(gte=low, lte=high)))
    must_not: list[models.Condition] = [_has_any(field, list(values)) for field, values in where.none_of.items()]
    if where.up_to_stamp is not None:  # put this way round, it also holds for a block that has no stamp
        must_not.append(models.FieldCondition(key="stamp", range=models.Range(gt=where.up_to_stamp)))
    return models.Filter(must=must, must_not=must_not or None)


def _has_any(field: str, values: list[str]) -> models.FieldCondition:
    match = models.MatchValue(value=values[0]) if len(values) == 1 else models.MatchAny(any=values)
    return models.FieldCondition(key=field, match=match)


@asynccontextmanager
async def open_qdrant_store(
    url: str, collection: str = COLLECTION, if_empty: Callable[[], None] | None = None
) -> AsyncIterator[_QdrantStore]:
    """`if_empty` is called whenever the collection is found to be missing. It may raise, and then none is made."""
    parts, address = urlsplit(url), address_of(url)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Api key is used with an insecure connection")  # compose's network is private
        client = AsyncQdrantClient(
            url=parts._replace(netloc=address).geturl(),
            api_key=unquote(parts.password) if parts.password else None,
            timeout=_TIMEOUT_S,
            check_compatibility=False,
        )
    try:
        store = _QdrantStore(client, address, collection, if_empty)
        await store.prepare()
        yield store
    finally:
        await client.close()
