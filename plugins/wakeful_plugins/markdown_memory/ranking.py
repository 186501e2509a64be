"""Ranks texts by the words that they share with a query, where a rarer word counts for more."""

import math
import re
import sys
import unicodedata
from itertools import pairwise

import Stemmer

from wakeful_sdk import rarity_scores

_UNSPACED = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"  # Chinese, Japanese and Korean
_RUN = re.compile(f"[{_UNSPACED}]+")
_WORD = re.compile(f"[^\\W_{_UNSPACED}]+")
_COMMON_WORDS = """a about am an and are as at be been but by can could d did do does for from had has have he her him
his how i if in is it its ll m me my of on or our re s she should so t that the their them then there they this to us ve
was we were what when where which who why will with would you your"""
_COMMON_CHARACTERS = "的了是我你他她它们在吗呢吧啊什么怎哪这那个有和就也都不一"
_COMMON = frozenset([*_COMMON_WORDS.split(), *_COMMON_CHARACTERS])
_SHARE_OF_BEST = 0.25


def terms_of(text: str) -> frozenset[str]:
    """Stemmed words; and for scripts without spaces, characters and their pairs."""
    text = unicodedata.normalize("NFKC", text).casefold()
    terms = Stemmer.Stemmer("english", 0).stemWords(set(_WORD.findall(text)) - _COMMON)
    for run in _RUN.findall(text):
        terms += set(run) - _COMMON
        terms += ["".join(pair) for pair in pairwise(run) if not _COMMON.issuperset(pair)]
    return frozenset(map(sys.intern, terms))


def relevant(query: str, texts: list[frozenset[str]]) -> list[tuple[float, int]]:
    """Scores, each with its place among the texts, best first. A weak match is left out, since it would be recalled."""
    wanted = terms_of(query)
    characters = {term for term in wanted if len(term) == 1 and _RUN.match(term)}
    scores = [
        (share / math.log(10 + len(terms)), place)
        for place, (terms, share) in enumerate(zip(texts, rarity_scores(wanted, texts), strict=True))
        # Lone characters meet by chance, unless they are much of the query.
        if share and ((shared := wanted & terms) - characters or 2 * len(shared) >= len(characters))
    ]
    scores.sort(reverse=True)
    return [(score, place) for score, place in scores if score >= _SHARE_OF_BEST * scores[0][0]]
