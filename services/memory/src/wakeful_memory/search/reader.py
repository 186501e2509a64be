"""Searching, recalling and listing."""

import asyncio
import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime, timedelta, timezone
from functools import partial

from msgspec.structs import replace

from wakeful_common.errors import InvalidError, UnavailableError
from wakeful_common.messages import Address, Listing, Page, Recall, Search
from wakeful_common.notes import NOTE_LIMIT, for_prompt, shortened
from wakeful_common.scopes import RESIDENT_PREFIX
from wakeful_common.terms import telling_terms, terms_of
from wakeful_memory.blocks import TEXT_STATES, Block, key_of
from wakeful_memory.embedders.embeddings import JointEmbeddings, TextEmbeddings
from wakeful_memory.graph.knowledge import Knowledge
from wakeful_memory.graph.names import entity_key
from wakeful_memory.graph.relations import relation_of
from wakeful_memory.search.optional_graph import OptionalGraph, facts_of
from wakeful_memory.search.pool import CandidateFinder, CandidatePool
from wakeful_memory.search.ranking import Ranked, rank
from wakeful_memory.stores import Stores
from wakeful_memory.vectors import Where, blocks_in, in_order
from wakeful_sdk import Fact, Recollection

_WAITS_FOR_EMBEDDER_S = 10
_PAGE_LIMIT_CHARS = 4_000_000
_USE_LASTS_S = 3600


class Reader:
    """Answers searches, recalls and listings, and notes which documents were used."""

    def __init__(
        self, stores: Stores, text: TextEmbeddings, joint: JointEmbeddings, clock: Callable[[], float], timeout_s: float
    ) -> None:
        """`timeout_s` is how long a turn waits for a recall."""
        self._vectors, self._text, self._joint, self._clock = stores.vectors, text, joint, clock
        self._knowledge = Knowledge(stores.graph, clock)
        self._recalls_graph = OptionalGraph(self._knowledge, timeout_s=0.4 * timeout_s)
        self._searches_graph = OptionalGraph(self._knowledge, timeout_s=max(4, timeout_s))
        self._used: set[str] = set()

    async def search(self, request: Search) -> list[Recollection]:
        query = shortened(request.query)
        if request.pictures:
            return await self._by_pictures(request.scopes, request.picture or query, request.limit)
        ranked, pool = await self._rank(request, telling_terms(query) or set(terms_of(query)), request.limit)
        return await self._best(ranked, pool, request.limit, self._searches_graph)

    async def recall(self, request: Recall) -> list[Recollection]:
        terms = telling_terms(shortened(request.query))
        ranked, pool = await self._rank(request, terms, NOTE_LIMIT)
        if not ranked or not (relevant := await asyncio.to_thread(_relevant, ranked, terms)):
            return []
        self._note_use([each.block for each in relevant[:NOTE_LIMIT]])
        best = await self._best(relevant, pool, NOTE_LIMIT, self._recalls_graph)
        return await asyncio.to_thread(for_prompt, best, terms, request.budget_tokens)

    async def get(self, address: Address) -> list[Recollection]:
        where = Where([address.scope], [key_of(address.scope, address.id)], {"state": TEXT_STATES})
        return await self._whole(await blocks_in(self._vectors, where, 1))

    async def list_page(self, request: Listing) -> Page:
        order, _, key = (request.after or "0").partition(".")
        if not (order.isascii() and order.isdigit() and len(order) < 19):
            raise InvalidError("`after` must be the `next` of an earlier page.")
        blocks: list[Block] = []
        chars = 0
        where = Where([request.scope], any_of={"state": TEXT_STATES})
        async for block in in_order(self._vectors, where, (int(order), key)):
            if len(blocks) == request.limit or chars > _PAGE_LIMIT_CHARS:
                return Page(await self._whole(blocks), f"{blocks[-1].order}.{blocks[-1].key}")
            blocks.append(block)
            chars += len(block.document.text)
        return Page(await self._whole(blocks), None)

    async def write_uses(self) -> None:
        """In batches, and never on a question's path. A lost mark only lets a document go cold sooner."""
        used, self._used = self._used, set()
        if used:
            with suppress(UnavailableError):
                await self._vectors.set_fields(Where(None, used), used_at=self._clock())

    def _note_use(self, blocks: list[Block]) -> None:
        stale = self._clock() - _USE_LASTS_S
        self._used |= {
            each.key for each in blocks if each.used_at < stale and not each.scope.startswith(RESIDENT_PREFIX)
        }

    async def _rank(self, request: Search | Recall, terms: set[str], limit: int) -> tuple[list[Ranked], CandidatePool]:
        """A turn waits for no embedder, and only briefly for the graph."""
        query, is_turn = shortened(request.query), isinstance(request, Recall)
        graph = self._recalls_graph if is_turn else self._searches_graph
        leads = partial(graph.leads, query=query, speaker=request.speaker)
        finder = CandidateFinder(
            self._vectors, self._text, request.scopes, limit, 0 if is_turn else _WAITS_FOR_EMBEDDER_S
        )
        now = datetime.fromtimestamp(self._clock(), timezone(timedelta(seconds=request.utc_offset_s)))
        pool = await finder.gather(query, terms, now, leads)
        return rank(pool, request.scene), pool

    async def _best(
        self, ranked: list[Ranked], pool: CandidatePool, limit: int, graph: OptionalGraph
    ) -> list[Recollection]:
        """With their facts. What the graph led to may move up, if it supersedes one of the best."""
        ranked = [each for n, each in enumerate(ranked) if n < limit or pool.candidates[each.block.key].closeness]
        facts = await graph.facts_of([each.block for each in ranked])
        found = [block.recollection(_above_zero(score), facts.get(block.key, ())) for block, score, *_ in ranked]
        return (found if pool.period else _current_first(found))[:limit]

    async def _whole(self, blocks: Sequence[Block]) -> list[Recollection]:
        facts = await facts_of(self._knowledge, blocks)
        return [block.recollection(facts=facts.get(block.key, ())) for block in blocks]

    async def _by_pictures(self, scopes: list[str], subject: str | bytes, limit: int) -> list[Recollection]:
        if isinstance(subject, bytes):
            from wakeful_memory.embedders.pictures import check_picture  # heavy, so only when it is used

            await asyncio.to_thread(check_picture, subject, "The picture to search by")
        joint = self._joint
        if not await self._vectors.count(Where(scopes, any_of={"state": ["picture"]})):
            return []
        if (meaning := await joint.of(subject, _WAITS_FOR_EMBEDDER_S)) is None:
            cause = "The image embedder is loading." if joint.model else "WAKEFUL_IMAGE_EMBEDDING_MODEL is none."
            raise UnavailableError(joint.problem or cause)
        found: dict[str, Recollection] = {}
        for label, _, cosine in await self._vectors.match_meaning(Where(scopes), meaning, limit):
            holders = Where([label.scope], any_of={"digests": [label.document.id], "state": TEXT_STATES})
            for block in await blocks_in(self._vectors, holders, 1, "order"):
                found.setdefault(block.key, block.recollection(cosine))
        return list(found.values())


def _relevant(ranked: list[Ranked], terms: set[str]) -> list[Ranked]:
    return [each for n, each in enumerate(ranked) if (each.is_relevant(terms) if n < 3 * NOTE_LIMIT else each.is_close)]


def _above_zero(score: float) -> float:
    return math.log1p(math.exp(score))


def _matter_of(fact: Fact) -> tuple[str, str]:
    """The same for "lives in" and "moved to"."""
    return entity_key(fact.subject), relation_of(fact.relation).key


def _current_first(found: list[Recollection]) -> list[Recollection]:
    """Whatever holds a relation's present value goes just before anything that holds an earlier one."""
    to_beat: dict[tuple[str, str], float] = {}
    for each in reversed(found):
        to_beat |= {_matter_of(fact): each.score * 1.01 for fact in each.facts if fact.until}

    def score_of(each: Recollection) -> float:
        return max([each.score, *(to_beat.get(_matter_of(f), 0) for f in each.facts if not f.until)])

    return sorted((replace(each, score=score_of(each)) for each in found), key=lambda each: -each.score)
