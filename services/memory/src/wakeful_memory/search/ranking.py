"""Scores each candidate by a weighted sum of signals. bench/memory/recall_weights.py fits the weights."""

import math
import operator
import re
import statistics
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from wakeful_common.terms import is_telling, terms_of
from wakeful_memory.blocks import Block
from wakeful_memory.periods import DAY_S
from wakeful_memory.search.pool import REACH, Candidate, CandidatePool
from wakeful_memory.words import titled


class Signals(NamedTuple):
    words: float
    meaning: float
    coverage: float  # of the question's terms, by their rarity
    coverage_around: float
    asked: float  # how well the turn before matches, if that asked something
    before: float
    after: float
    thread_words: float
    thread_meaning: float
    speaker: float
    first_speaker: float  # of several that are named
    day: float
    longer_period: float
    tells_when: float  # and the question asks when
    tells_time: float
    tells_of_self: float
    names_something: float
    only_asks: float
    opens_thread: float
    length: float


WEIGHTS = Signals(
    words=0.28,
    meaning=0.32,
    coverage=0.38,
    coverage_around=2.46,
    asked=0.78,
    before=0.18,
    after=0.15,
    thread_words=1.42,
    thread_meaning=0.45,
    speaker=2.16,
    first_speaker=1.15,
    day=2.29,
    longer_period=1.42,
    tells_when=1.92,
    tells_time=0.21,
    tells_of_self=0.32,
    names_something=0.83,
    only_asks=-0.4,
    opens_thread=0.8,
    length=0.18,
)
# These three are chosen, since the conversations that the others are fitted on have no scenes, graph or retractions.
_SCENE, _GRAPH, _RECENCY = 0.7, 4, 0.3

_RELATED_COSINE = 0.4
_RELATED_IN_GRAPH = 0.5
_SHARE_OF_BEST_BM25 = 0.3
_LEAST_COSINE_SPREAD = 0.08  # so that a small pool does not blow slight differences up
_READ_CHARS = 600

_ASKS = re.compile(r"[?？]\s*(\[[^\]]*\]\s*)?$")
_ASKS_WHEN = re.compile(
    r"^when\b|\bhow long\b|\b(what|which) (year|month|day|date|time)\b|什么时候|何时|哪[天年]|几[月号]|多久"
)
_WORD = re.compile(r"[a-z]+")
_TIME_IN_ENGLISH = """yesterday tomorrow today tonight ago recently last next since week weeks weekend weekends month
months year years january february march april june july august september october november december monday tuesday
wednesday thursday friday saturday sunday"""
_TIME_WORDS, _SELF_WORDS = frozenset(_TIME_IN_ENGLISH.split()), frozenset(["i", "my", "we", "our"])
_YEAR = re.compile(r"(?:19|20)\d\d")
_TIME_IN_CHINESE = re.compile(
    rf"{_YEAR.pattern}|[昨今明前][天晚年]|去年|[上下]个?[周月]|星期|最近|[\d一二三四五六七八九十][月号]|周[一二三四五六日末]"
)
_NAME = re.compile(r'[a-z,] [A-Z][a-z]+ [a-zA-Z]|["“《]')  # within a sentence, so not whoever is greeted


class Ranked(NamedTuple):
    block: Block
    score: float
    is_close: bool  # in meaning, in the graph or in time
    word_matches: list[Block]  # itself, or the question that it answers, if that matches well by words
    signals: Signals

    def is_relevant(self, terms: set[str]) -> bool:
        """The best match by words may still be a poor one, or only by its date."""
        texts = (titled(block.document) for block in self.word_matches)
        return self.is_close or any(is_telling(terms.intersection(terms_of(text))) for text in texts)


class _OwnMatch(NamedTuple):
    """How a candidate matches by itself."""

    by_term: dict[int, float]
    words: float
    meaning: float
    asks: bool
    is_close: bool
    word_match: Block | None
    strength: float  # what it lends its neighbours


_NO_FIT = _OwnMatch({}, 0, 0, asks=False, is_close=False, word_match=None, strength=0)


def rank(pool: CandidatePool, scene: str | None) -> list[Ranked]:
    """Best first, and without those that match nothing."""
    return sorted(_Ranker(pool).ranked(scene), key=lambda each: -each.score) if pool.candidates else []


class _Ranker:
    """Scores the candidates of one pool."""

    def __init__(self, pool: CandidatePool) -> None:
        self._pool, self._candidates = pool, list(pool.candidates.values())
        self._fits = _fits_of(self._candidates, pool)
        self._threads: defaultdict[str, dict[int, _OwnMatch]] = defaultdict(dict)
        self._all_rarity = sum(pool.rarities.values()) or 1
        self._asks_when = bool(_ASKS_WHEN.search(pool.question))
        for each, fit in zip(self._candidates, self._fits, strict=True):
            self._threads[each.block.strand][each.block.position] = fit
        self._thread_words = {strand: self._coverage(fits.values()) for strand, fits in self._threads.items()}
        self._thread_meaning = {
            strand: max(fit.meaning for fit in fits.values()) for strand, fits in self._threads.items()
        }

    def ranked(self, scene: str | None) -> list[Ranked]:
        newest, ranked = max(each.block.happened_at for each in self._candidates), []
        for each, fit in zip(self._candidates, self._fits, strict=True):
            block = each.block
            around = [self._threads[block.strand].get(block.position + step, _NO_FIT) for step in REACH]
            signals = self._signals(each, fit, around)
            score = sum(map(operator.mul, WEIGHTS, signals)) + _GRAPH * each.closeness
            score += _SCENE * (scene is not None and block.document.scene == scene)
            score += _RECENCY * math.exp((block.happened_at - newest) / (365 * DAY_S))
            telling = [fit, around[1]] if around[1].asks else [fit]
            is_close = any(one.is_close for one in telling) or max(signals.day, signals.longer_period) == 1
            matches = [each.closeness, (each.cosine or 0) > 0, self._pool.period, signals.coverage_around]
            if is_close or any(matches) or any(other.by_term for other in around):
                ranked.append(
                    Ranked(block, score, is_close, [one.word_match for one in telling if one.word_match], signals)
                )
        return ranked

    def _signals(self, candidate: Candidate, fit: _OwnMatch, around: list[_OwnMatch]) -> Signals:
        block, speakers, period = candidate.block, self._pool.speakers, self._pool.period
        text, is_first_named = block.document.text[:_READ_CHARS].lower(), [block.document.speaker] == speakers[:1]
        two_before, before, after, two_after = around if block.document.thread else [fit, _NO_FIT, fit, fit]
        words, is_ascii = set(_WORD.findall(text)), text.isascii()
        tells_time = not _TIME_WORDS.isdisjoint(words) or bool((_YEAR if is_ascii else _TIME_IN_CHINESE).search(text))
        timeliness = self._timeliness(block)
        is_day = period is not None and period.days < 2
        return Signals(
            words=fit.words,
            meaning=fit.meaning,
            coverage=self._coverage([fit]),
            coverage_around=self._coverage([two_before, before, fit, after]),
            asked=before.strength * before.asks,
            before=two_before.strength,
            after=max(after.strength, two_after.strength),
            thread_words=self._thread_words[block.strand],
            thread_meaning=self._thread_meaning[block.strand],
            speaker=is_first_named and len(speakers) == 1,
            first_speaker=is_first_named and len(speakers) > 1,
            day=timeliness * is_day,
            longer_period=timeliness * (not is_day),
            tells_when=tells_time and self._asks_when,
            tells_time=tells_time,
            tells_of_self=not _SELF_WORDS.isdisjoint(words) or "我" in text,
            names_something=bool(_NAME.search(block.document.text, 0, _READ_CHARS)),
            only_asks=fit.asks,
            opens_thread=block.position == 0,
            length=math.log(min(len(text.encode()), 300) + 1),
        )

    def _coverage(self, fits: Iterable[_OwnMatch]) -> float:
        return (
            sum({index: self._pool.rarities[index] for fit in fits for index in fit.by_term}.values())
            / self._all_rarity
        )

    def _timeliness(self, block: Block) -> float:
        """What was said before a period is less likely to be about it than what was said after."""
        if not (period := self._pool.period):
            return 0
        gap_s = max(3 * (period.start - block.happened_at), block.happened_at - period.end, 0)
        return math.exp(-gap_s / (7 * DAY_S))


def _fits_of(candidates: list[Candidate], pool: CandidatePool) -> list[_OwnMatch]:
    """Words and meaning are standardised within the pool. With no vector, words stand in for meaning."""
    by_terms = [
        {index: rarity * each.words[index] for index, rarity in pool.rarities.items() if index in each.words}
        for each in candidates
    ]
    bm25s = [sum(by_term.values()) for by_term in by_terms]
    best = max(bm25s)
    words_mean, words_spread = _mean_and_spread(bm25s, best / 6 or 1)
    cosines = [each.cosine for each in candidates if each.cosine is not None]
    cosine_mean, cosine_spread = _mean_and_spread(cosines or [0], _LEAST_COSINE_SPREAD)
    fits = []
    for each, by_term, bm25 in zip(candidates, by_terms, bm25s, strict=True):
        words = (bm25 - words_mean) / words_spread
        meaning = words if each.cosine is None else (each.cosine - cosine_mean) / cosine_spread
        is_close = (each.cosine or 0) >= _RELATED_COSINE or each.closeness >= _RELATED_IN_GRAPH
        asks = bool(_ASKS.search(each.block.document.text[-_READ_CHARS:]))
        word_match = each.block if bm25 > best * _SHARE_OF_BEST_BM25 else None
        fits.append(_OwnMatch(by_term, words, meaning, asks, is_close, word_match, max(0.4 * words + 0.6 * meaning, 0)))
    return fits


def _mean_and_spread(values: list[float], least_spread: float) -> tuple[float, float]:
    mean = statistics.fmean(values)
    return mean, max(math.sqrt(statistics.fmean([(value - mean) ** 2 for value in values])), least_spread)
