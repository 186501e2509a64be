"""Entities and the dated relations between them. Every question is confined to one scope.

Only claims are stored. Which names are one entity, and which facts are history, is worked out when they are read,
so the order of arrival does not matter and forgetting a claim undoes all that followed from it.
"""

from collections.abc import AsyncIterator, Collection, Sequence
from typing import Any, NamedTuple, Protocol

FORMAT_VERSION = 1


class Claim(NamedTuple):
    """One source's word for a relation. What two sources both say outlives forgetting either."""

    subject: str
    relation: str
    object: str
    source: str  # a document's id
    at: float  # when it became true, in seconds since 1970
    single: bool = False  # the model's opinion that the relation has one value at a time


class Edge(NamedTuple):
    """A claim with the keys that it is found by. It is unique by its subject, relation, object and source."""

    subject: str
    relation: str
    object: str
    topic: str  # the relation's main word
    claim: Claim

    @classmethod
    def of(cls, row: Sequence[Any]) -> "Edge":
        """From a row that starts with the four keys, and then the claim's fields."""
        return cls._make((*row[:4], Claim._make((*row[4:9], bool(row[9])))))


class Probe(NamedTuple):
    """The edges that leave an entity, or else those that arrive at it; of one topic, or of any."""

    entity: str
    outgoing: bool
    topic: str | None = None


class GraphStore(Protocol):
    """Every method raises UnavailableError if the store cannot be used. No read scans a scope."""

    async def add(self, scope: str, edges: Sequence[Edge]) -> None:
        """Idempotent, also between replicas. An edge that is there already takes the new claim."""

    async def known(self, scope: str, entities: Collection[str]) -> set[str]:
        """Those that are an end of some edge."""

    async def newest(self, scope: str, probes: Collection[Probe], limit: int) -> set[Edge]:
        """Up to `limit` for each probe."""

    async def following(self, scope: str, edges: Collection[Edge], limit: int) -> set[Edge]:
        """For each edge, the first `limit` later ones with its subject and relation, and another object."""

    async def stated_by(self, scope: str, sources: Collection[str]) -> set[Edge]: ...

    async def forget(self, scope: str, sources: Collection[str]) -> None:
        """Remove the sources' edges, and the entities that have no others."""

    async def erase(self, scope: str) -> None: ...

    def everything(self) -> AsyncIterator[list[tuple[str, Edge]]]:
        """The edges of all scopes, each with its scope, in pages that are not empty."""

    async def check(self) -> None: ...
