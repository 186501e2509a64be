"""Whether a document bears a statement out, and whom and when it means."""

import re
from datetime import UTC, datetime
from itertools import accumulate

from wakeful_common.terms import normalised, telling_terms
from wakeful_memory.graph import Claim
from wakeful_memory.graph.names import FIRST_PERSON, OWN_PERSON, entity_key, words_of
from wakeful_memory.graph.relations import listed_topics, relation_of
from wakeful_memory.graph.reply import Statement
from wakeful_sdk import Document

_SELF = frozenset(["i", "me", "my", "myself", "we", "speaker", "我", "我们", "本人", "我自己"])
_USER = frozenset(["user", "用户"])
_YOU = frozenset(["you", "你", "您"])
_NOBODY = frozenset(["", "he", "she", "it", "they", "him", "her", "them", "this", "that", *"他她它", "他们", "null"])
_MY = re.compile(r"(?:my |我的)(.+)", re.IGNORECASE)
_DATE = re.compile(r"(\d{4})(?:[-/.年](\d{1,2})(?:[-/.月](\d{1,2}))?)?(?!\d)")
_ENOUGH_OF_A_NAME = 0.75
_FIRST_YEAR, _YEARS_AHEAD = 1900, 10


class SourceText:
    """A document's words, indexed for checking the statements that a model drew from it."""

    def __init__(self, document: Document, text: str) -> None:
        self._document = document
        words = words_of(text)
        self._joined, self._boundaries = "".join(words), {0, *accumulate(map(len, words))}
        self._terms = telling_terms(text)
        self._topics = self._terms | listed_topics(self._terms)
        self._is_first_person = not FIRST_PERSON.isdisjoint(words)

    def evidence_for(self, statement: Statement) -> int:
        """From 0 to 2, to choose among the documents that hold both of its names."""
        is_personal = not (_SELF | _USER).isdisjoint(map(entity_key, (statement.subject, statement.object)))
        return (relation_of(statement.relation).topic in self._topics) + (is_personal and self._is_first_person)

    def claim_of(self, statement: Statement) -> Claim | None:
        ends = statement.subject, statement.object
        people = [self._person(name) for name in ends]
        if all(people) or not all(person or self._mentions(name) for person, name in zip(people, ends, strict=True)):
            return None
        subject, object_ = (person or self._owned(name) for person, name in zip(people, ends, strict=True))
        if entity_key(subject) == entity_key(object_) or not relation_of(statement.relation).key:
            return None
        at = self._event_time(statement.date).timestamp()
        return Claim(subject, statement.relation.replace("_", " "), object_, self._document.id, at, statement.single)

    def _person(self, name: str) -> str | None:
        """Someone who need not be named in the text."""
        key, speaker = entity_key(name), self._document.speaker
        if speaker and key == entity_key(speaker):
            return speaker
        if self._document.role == "user":
            return (speaker or OWN_PERSON) if key in _SELF | _USER else None
        if self._document.role == "assistant" and key in _SELF:
            return speaker or "assistant"
        return OWN_PERSON if self._document.role == "assistant" and key in _USER | _YOU else None

    def _owned(self, name: str) -> str:
        """In a group, one speaker's "my car" is not another's."""
        match = _MY.fullmatch(name)
        return f"{self._document.speaker}'s {match[1]}" if match and self._document.speaker else name

    def _mentions(self, name: str) -> bool:
        key = entity_key(name)
        if key in _SELF or key in _YOU or (key in _NOBODY and name != "IT"):
            return False
        terms = telling_terms(name)
        if terms and len(terms & self._terms) >= _ENOUGH_OF_A_NAME * len(terms):
            return True
        start = self._joined.find(key)
        while start >= 0 and not {start, start + len(key)} <= self._boundaries:
            start = self._joined.find(key, start + 1)
        return start >= 0

    def _event_time(self, date: str) -> datetime:
        said_at = self._document.at or datetime.fromtimestamp(0, UTC)
        if not (match := _DATE.match(normalised(date))):
            return said_at
        parts = [int(part) for part in match.groups() if part]
        # The day, month or year in which it was said: the exact time keeps two changes within it in order.
        if parts == [said_at.year, said_at.month, said_at.day][: len(parts)]:
            return said_at
        year, month, day = (*parts, 1, 1)[:3]
        if not _FIRST_YEAR <= year <= said_at.year + _YEARS_AHEAD:
            return said_at
        try:
            return datetime(year, month, day, tzinfo=said_at.tzinfo or UTC)
        except ValueError:
            return said_at
