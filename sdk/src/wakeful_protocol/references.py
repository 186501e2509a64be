"""How text refers to media: `[mime digest]`."""

import hashlib
import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from wakeful_protocol.media import Media

_DIGEST_CHARS = 16
_REFERENCE = re.compile(rf"\[[\w.+-]{{1,60}}/[\w.+-]{{1,100}} ([0-9a-f]{{{_DIGEST_CHARS}}})\]")


class Hashed(NamedTuple):
    media: Media
    digest: str

    @classmethod
    def of(cls, media: Media) -> "Hashed":
        return cls(media, hashlib.sha256(media.data).hexdigest()[:_DIGEST_CHARS])


class Reference(NamedTuple):
    text: str
    mime: str
    digest: str


def with_references(text: str, media: Sequence[Hashed]) -> str:
    references = [f"[{each.media.mime.partition(';')[0]} {each.digest}]" for each in media]
    return "\n".join(filter(None, [text, *references]))


def without_references(text: str, digests: Collection[str]) -> str:
    return _REFERENCE.sub(lambda found: "" if found[1] in digests else found[0], text).strip() if digests else text


def digests_in(text: str) -> list[str]:
    return list(dict.fromkeys(_REFERENCE.findall(text)))


def references_in(text: str) -> list[Reference]:
    return [Reference(found[0], found[0][1:].partition(" ")[0], found[1]) for found in _REFERENCE.finditer(text)]


def has_attachment(text: str) -> bool:
    """Sound does not count: a model is given only its transcript."""
    return any(not found[0].startswith("[audio/") for found in _REFERENCE.finditer(text))


def digest_in(reference: str) -> str:
    """Models often give the digest alone. Empty if there is none."""
    found = re.search(rf"\b[0-9a-f]{{{_DIGEST_CHARS}}}\b", reference[:300])
    return found[0] if found else ""
