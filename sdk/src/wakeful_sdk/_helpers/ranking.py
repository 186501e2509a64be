"""Ranks texts by the words that they share with a query."""

import math
from collections.abc import Callable, Container, Iterable, Sequence


def rarity_scores(
    terms: Iterable[str], texts: Sequence[Container[str]], weight: Callable[[str, int], float] = lambda *_: 1
) -> list[float]:
    """For each text, the share of `terms` that it holds, from 0 to 1. A term that fewer texts hold counts for more.

    A text may be a set of terms, or a string. `weight(term, place)` says how fully `texts[place]` holds a term.
    """
    scores, total = [0.0] * len(texts), 0.0
    for term in sorted(set(terms)):
        holders = [place for place, text in enumerate(texts) if term in text]
        total += (rarity := math.log((len(texts) + 1) / (len(holders) + 0.5)))  # as in BM25
        for place in holders:
            scores[place] += rarity * weight(term, place)
    return [score / (total or 1) for score in scores]
