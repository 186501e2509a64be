"""Finds exchanges of the context by their words, and ranks them among what the other tiers found."""

import asyncio
from collections.abc import Iterable

from msgspec.structs import asdict, replace

from wakeful_common.terms import coverage
from wakeful_kernel.conversation.context import Row
from wakeful_sdk import Recollection

_GOOD_COVERAGE = 0.5  # with less, a match by words alone goes after those by meaning


def in_context(scope: str, rows: Iterable[Row]) -> list[Recollection]:
    documents = [document for row in rows for document in row.exchange.documents(scope)]
    return [Recollection(**asdict(document), scope=scope, tier="context") for document in documents]


async def with_matches(
    older: list[Recollection], scope: str, rows: list[Row], terms: set[str], limit: int
) -> list[Recollection]:
    """In a thread, since each text may be a megabyte."""
    return await asyncio.to_thread(lambda: _merged(_matches_in(scope, rows, terms, limit), older, terms))


def _matches_in(scope: str, rows: list[Row], terms: set[str], limit: int) -> list[Recollection]:
    """Best first, and then newest first. A score is the share of the terms."""
    sharing = [row for row in reversed(rows) if not row.exchange.memory.no_memory and terms & row.terms]
    best = sorted(sharing, key=lambda row: -len(terms & row.terms))[:limit]
    found = [replace(each, score=coverage(terms, each.text)) for each in in_context(scope, best)]
    return sorted((each for each in found if each.score), key=lambda each: -each.score)[:limit]


def _merged(recent: list[Recollection], older: list[Recollection], terms: set[str]) -> list[Recollection]:
    """The scores of two tiers do not compare, so a recent one goes before the first that has no more of the terms."""
    if not recent:
        return older
    stored = {(each.scope, each.id) for each in older}
    waiting, ranked = [each for each in recent if (each.scope, each.id) not in stored], []
    for each in older:
        needed = max(coverage(terms, f"{each.speaker or ''} {each.text}"), _GOOD_COVERAGE)
        while waiting and waiting[0].score >= needed:
            ranked.append(replace(waiting.pop(0), score=each.score))
        ranked.append(each)
    return ranked + [replace(each, score=each.score * (ranked[-1].score if ranked else 1)) for each in waiting]
