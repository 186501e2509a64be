"""What Wakeful keeps for each conversation, here in memory."""

import re

from wakeful_protocol.media import Media
from wakeful_protocol.memories import Recollection
from wakeful_protocol.references import Hashed, digest_in, with_references
from wakeful_protocol.types import ChatMessage

_TERM = re.compile(r"[\u2e80-\u9fff]|[^\W\u2e80-\u9fff]+")  # Chinese has no spaces, so each character is one


class MediaStore:
    """A conversation's media, by digest."""

    def __init__(self) -> None:
        self._by_digest: dict[str, Media] = {}

    def put(self, media: object) -> str:
        """Gives the reference that the model knows it by."""
        if not isinstance(media, Media):
            raise TypeError(f"a {type(media).__name__} is neither JSON nor Media")
        hashed = Hashed.of(media)
        self._by_digest[hashed.digest] = media
        return with_references("", [hashed])

    def get(self, reference: str) -> Media:
        if media := self._by_digest.get(digest_in(reference)):
            return media
        raise ValueError(f"this conversation has no media {reference[:100]!r}")

    def with_references(self, text: str, media: list[Media]) -> str:
        return "\n".join(filter(None, [text, *map(self.put, media)]))


class FakeConversation:
    """One conversation's history, notes and media."""

    def __init__(self, scope: str) -> None:
        self._scope = scope
        self.history: list[ChatMessage] = []
        self.notes: dict[str, str] = {}
        self.media = MediaStore()

    def search(self, query: str) -> list[Recollection]:
        """A note's score is the share of the query's words that it has."""
        wanted = _terms(query)
        shared = [(note_id, text, wanted & _terms(text)) for note_id, text in list(self.notes.items())]
        found = [
            Recollection(id=note_id, text=text, scope=self._scope, score=len(terms) / len(wanted))
            for note_id, text, terms in shared
            if terms
        ]
        return sorted(found, key=lambda each: -each.score)


def _terms(text: str) -> set[str]:
    return set(_TERM.findall(text.casefold()))
