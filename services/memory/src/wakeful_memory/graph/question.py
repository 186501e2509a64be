"""What a query may be naming, and how well a fact answers it."""

import re
from collections.abc import Collection, Iterator

from wakeful_common.terms import telling_terms, terms_of
from wakeful_memory.graph import Edge
from wakeful_memory.graph.names import FIRST_PERSON, OWN_PERSON, entity_key, words_of
from wakeful_memory.graph.relations import listed_topics

_HALF_LIMIT_CHARS = 300  # of a longer query, this much of the start and of the end is read
_NAME_LIMIT_WORDS = 6
_UNSPACED_NAME_LIMIT_CHARS = 12
_TOPIC_LIMIT = 24
_POLITENESS = re.compile(r"(?:would|['’]d) (?:like|love)\b", re.IGNORECASE)
_CAPITALISED_MIDWAY = re.compile(r"(?<=[\w,] )[A-Z]\w+")


class Question:
    """A query, parsed into the entities that it may name and the terms that it asks about."""

    def __init__(self, query: str, speaker: str | None) -> None:
        if len(query) > 2 * _HALF_LIMIT_CHARS:
            query = f"{query[:_HALF_LIMIT_CHARS]} {query[-_HALF_LIMIT_CHARS:]}"
        query = _POLITENESS.sub("", query)
        words = words_of(query)
        self._spans = dict(_possible_names(words, {word.lower() for word in _CAPITALISED_MIDWAY.findall(query)}))
        self._spans.pop(OWN_PERSON, None)
        self.asker = entity_key(speaker or OWN_PERSON)
        self.names = self._spans.keys() | ({self.asker} if FIRST_PERSON.intersection(words) else set())

        telling = telling_terms(query)
        listed = listed_topics(telling)
        self.terms = frozenset(telling | listed)
        in_order = [*sorted(listed), *(term for term in reversed(terms_of(query)) if term in telling)]
        self.topics = list(dict.fromkeys(in_order))[:_TOPIC_LIMIT]

    def spells_out(self, entity: str) -> bool:
        return entity in self._spans

    def is_part_of_another(self, entity: str, named: Collection[str]) -> bool:
        """As York is of New York."""
        if (span := self._spans.get(entity)) is None:
            return False
        others = (self._spans[other] for other in named if other in self._spans)
        return any(len(other) > len(span) and span[0] in other and span[-1] in other for other in others)


def relation_match(edge: Edge, terms: frozenset[str]) -> float:
    """From 0 to 1. The main word counts most, so that a favourite food is not taken for a favourite colour."""
    words = {word for word in edge.relation.split() if len(word) > 2 and word != "favourit"}
    if edge.topic in terms:
        return 1 if words <= terms or not telling_terms(edge.claim.relation) - terms else 0.9
    return 0.7 if words & terms else 0


def _possible_names(words: list[str], capitalised: set[str]) -> Iterator[tuple[str, range]]:
    # A common word is a name only when it is written as one: Will, the US.
    is_telling = [word in capitalised or bool(telling_terms(word)) for word in words]
    for start in range(len(words)):
        key = ""
        for end, word in enumerate(words[start : start + _UNSPACED_NAME_LIMIT_CHARS], start + 1):
            if end - start > _NAME_LIMIT_WORDS and word.isascii():
                break
            if end - start > 1 or is_telling[start]:
                forms = _singular_and_plural(word) if is_telling[end - 1] else [word]
                if any(is_telling[start:end]) or not word.isascii():
                    yield from ((key + form, range(start, end)) for form in forms)
            key += word


def _singular_and_plural(word: str) -> list[str]:
    if len(word) < 3 or not word.isascii():
        return [word]
    if word.endswith("ies"):
        return [word, word[:-1], f"{word[:-3]}y"]
    if word.endswith(("ses", "xes", "ches", "shes", "oes")):
        return [word, word[:-1], word[:-2]]
    if word.endswith(("ss", "x", "ch", "sh")):
        return [word, f"{word}es"]
    if word.endswith("s"):
        return [word, word[:-1]]
    return [word, f"{word}s", f"{word[:-1]}ies"] if word.endswith("y") else [word, f"{word}s"]
