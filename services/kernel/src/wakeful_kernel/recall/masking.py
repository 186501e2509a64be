"""Secrets are masked on the way into memory, and on the way out, since a document may be older than a secret."""

import asyncio
from functools import cache
from typing import TypeVar

from msgspec.structs import replace

from wakeful_common.scopes import audience_in
from wakeful_kernel.household.secret_filter import SecretFilter
from wakeful_sdk import Document, Recollection

_Document = TypeVar("_Document", bound=Document)

_FIELDS = ("text", "speaker", "thread", "source", "scene")
_INLINE_LIMIT_CHARS = 16 * 1024


async def masked(secrets: SecretFilter, scope: str, documents: list[_Document]) -> list[_Document]:
    mask = cache(secrets.masker(audience_in(scope)))

    def one(document: _Document) -> _Document:
        fields: dict[str, object] = {name: mask(text) for name in _FIELDS if (text := getattr(document, name))}
        if isinstance(document, Recollection):
            fields["facts"] = tuple(replace(f, subject=mask(f.subject), object=mask(f.object)) for f in document.facts)
        return replace(document, **fields)

    is_short = sum(len(each.text) for each in documents) <= _INLINE_LIMIT_CHARS
    return list(map(one, documents)) if is_short else await asyncio.to_thread(lambda: list(map(one, documents)))
