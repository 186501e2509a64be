"""Gathers the candidates for a question: by words, meaning, time and the graph, and then their neighbours."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from datetime import datetime

from wakeful_common.terms import normalised
from wakeful_memory.blocks import GRAPH_STATES, TEXT_STATES, Block, slot_of
from wakeful_memory.embedders.embeddings import TextEmbeddings
from wakeful_memory.periods import DAY_S, Period, period_in
from wakeful_memory.vectors import DenseVector, Match, VectorStore, Where
from wakeful_memory.words import SparseVector, query_vector

REACH = (-2, -1, 1, 2)  # a turn's neighbours in its thread
_PER_SIDE = 30
_IN_PERIOD = 20
_WITH_NEIGHBOURS = 3  # of each side
_TOLD_WITHIN_S = 10 * DAY_S  # people speak of things afterwards


@dataclass
class Candidate:
    """A block that may answer a question, with the evidence for it so far."""

    block: Block
    words: SparseVector
    cosine: float | None = None
    closeness: float = 0  # in the graph


@dataclass
class CandidatePool:
    """The candidates for one question, and what ranking needs to know of that question."""

    question: str  # normalised
    period: Period | None
    speakers: list[str] = field(default_factory=list)  # those that it names, in its order
    rarities: SparseVector = field(default_factory=dict)  # of its terms
    candidates: dict[str, Candidate] = field(default_factory=dict)

    def add(self, matches: list[Match], has_cosines: bool = False) -> None:
        for block, words, score in matches:
            candidate = self.candidates.setdefault(block.key, Candidate(block, words))
            if has_cosines:
                candidate.cosine = score


class CandidateFinder:
    """Runs the searches that fill one question's pool."""

    def __init__(
        self, vectors: VectorStore, text: TextEmbeddings, scopes: list[str], limit: int, wait_s: float
    ) -> None:
        self._vectors, self._text, self._wait_s = vectors, text, wait_s
        self._where, self._limit = Where(scopes), max(limit, _PER_SIDE)
        self._meaning: DenseVector | None = None

    async def gather(
        self, question: str, terms: set[str], now: datetime, leads: Callable[[list[str]], Awaitable[dict[str, float]]]
    ) -> CandidatePool:
        """`leads` gives the closeness in those scopes' graphs, by block key."""
        pool = CandidatePool(plain := normalised(question), period_in(plain, now))
        if not (scopes := await self._vectors.occupied(self._where.scopes or ())):
            return pool
        self._where = Where(scopes)
        wanted = query_vector(terms)
        by_words = await self._vectors.match_words(self._where, wanted, self._limit) if terms else []
        pool.speakers = _speakers_named(pool.question, by_words)
        embedding = self._text.of_texts([_without(pool.speakers, question)], self._wait_s)
        meanings, closeness = await asyncio.gather(embedding, leads(scopes))
        self._meaning = meanings[0] if meanings else None
        pool.add(by_words)
        pool.rarities = _rarities(by_words, wanted)
        by_meaning = await self._add(pool, self._where, self._limit) if self._meaning else []
        if pool.period:
            during = ("happened_at", pool.period.start, pool.period.end + _TOLD_WITHIN_S)
            await self._add(pool, self._where._replace(any_of={"state": TEXT_STATES}, between=during), _IN_PERIOD)
        if closeness:  # the facts of a text that has just been replaced must not lead to the new one
            sources = self._where._replace(keys=closeness, any_of={"state": GRAPH_STATES})
            pool.add(led_to := await self._vectors.read(sources, len(closeness)))
            for block, _, _ in led_to:
                pool.candidates[block.key].closeness = closeness[block.key]
        best = [match.block for match in (*by_words[:_WITH_NEIGHBOURS], *by_meaning[:_WITH_NEIGHBOURS])]
        if slots := self._slots_missing(pool, best):
            await self._add(pool, self._where._replace(any_of={"slot": slots}), len(slots))
        return pool

    async def _add(self, pool: CandidatePool, where: Where, limit: int) -> list[Match]:
        vectors = self._vectors
        matches = await (
            vectors.match_meaning(where, self._meaning, limit) if self._meaning else vectors.read(where, limit)
        )
        pool.add(matches, has_cosines=self._meaning is not None)
        return matches

    def _slots_missing(self, pool: CandidatePool, best: list[Block]) -> set[str]:
        """Those of the neighbours, and those that have no cosine yet."""
        slots = {slot_of(each.strand, each.position + step) for each in best if each.document.thread for step in REACH}
        known = {each.block.slot for each in pool.candidates.values() if each.cosine is not None or not self._meaning}
        return (slots | {each.block.slot for each in pool.candidates.values()}) - known


def _rarities(matches: list[Match], wanted: SparseVector) -> SparseVector:
    """Qdrant does not tell its inverse document frequencies, but each score is a sum of them with known weights."""
    if not matches:
        return {}
    import numpy as np  # heavy, so only once there is something to rank

    found = [index for index in wanted if any(index in match.words for match in matches)]
    weights = np.array([[match.words.get(index, 0) for index in found] for match in matches])
    solved = np.linalg.lstsq(weights, np.array([match.score for match in matches]), rcond=1e-4)[0]
    return dict(zip(found, solved.clip(1e-6).tolist(), strict=True))


def _speakers_named(question: str, matches: list[Match]) -> list[str]:
    speakers = {match.block.document.speaker for match in matches}
    places = {
        each: found.start() for each in speakers if each and (found := _mention(normalised(each)).search(question))
    }
    return sorted(places, key=lambda each: places[each])


def _without(speakers: list[str], question: str) -> str:
    """A name would make everything that its bearer ever said seem close."""
    rest = question
    for speaker in speakers:
        rest = _mention(speaker).sub("", rest)
    return " ".join(rest.split()) or question


def _mention(name: str) -> re.Pattern[str]:
    """In full, or by its first word."""
    forms = "|".join(map(re.escape, [name, *(first for first in name.split()[:1] if len(first) > 2)]))
    return re.compile(rf"(?<![a-z])(?:{forms})(?:['’]s)?(?![a-z])", re.IGNORECASE)
