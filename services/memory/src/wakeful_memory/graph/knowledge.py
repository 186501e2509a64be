"""What memory asks of the graph."""

import time
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from heapq import nlargest

from wakeful_memory.graph import Claim, Edge, GraphStore
from wakeful_memory.graph.aliases import Aliases
from wakeful_memory.graph.history import FactHistory
from wakeful_memory.graph.names import entity_key
from wakeful_memory.graph.question import Question
from wakeful_memory.graph.relations import relation_of
from wakeful_memory.graph.walk import GraphWalk
from wakeful_sdk import Fact

_SUPERSEDED = 0.6


class Knowledge:
    """Adds facts to the graph, and finds the facts and documents that bear on a question."""

    def __init__(self, graph: GraphStore, clock: Callable[[], float] = time.time) -> None:
        self._graph, self._clock = graph, clock

    async def learn(self, scope: str, claims: Sequence[Claim]) -> None:
        # Of a source's repeats, the latest is written last and so stays.
        edges = [edge_of(claim) for claim in sorted(claims, key=lambda claim: (claim.at, claim))]
        if edges := [edge for edge in edges if edge.subject and edge.relation and edge.object]:
            await self._graph.add(scope, edges)

    async def leads(self, scope: str, query: str, limit: int, speaker: str | None = None) -> dict[str, float]:
        """Source ids, closest first. From 0.5 up, one is worth putting in a prompt.

        "I" in the query is `speaker`, or else the scope's own person.
        """
        aliases = Aliases(self._graph, scope)
        found = await GraphWalk(self._graph, scope, Question(query, speaker), aliases).closeness_of_edges()
        # More than are wanted, since some will share a source or turn out to be history.
        found = dict(nlargest(3 * limit, found.items(), key=lambda item: (item[1], item[0].claim.at, item[0])))
        replacements = await FactHistory(self._graph, scope, aliases, self._clock()).replacements_of(found)
        ranked = [(closeness * (_SUPERSEDED if edge in replacements else 1), edge) for edge, closeness in found.items()]
        ranked += [(found[edge], current) for edge, current in replacements.items()]
        leads: dict[str, float] = {}
        for closeness, edge in sorted(ranked, key=lambda item: (item[0], item[1].claim.at), reverse=True):
            if len(leads) < limit:
                leads.setdefault(edge.claim.source, closeness)
        return leads

    async def facts_of(self, scope: str, source_ids: Sequence[str]) -> dict[str, tuple[Fact, ...]]:
        """A source with no facts is left out."""
        if not source_ids:
            return {}
        edges = await self._graph.stated_by(scope, source_ids)
        ends = await FactHistory(self._graph, scope, Aliases(self._graph, scope), self._clock()).ends_of(edges)
        facts: dict[str, tuple[Fact, ...]] = {}
        for edge in sorted(edges, key=lambda edge: (edge.claim.at, edge)):
            claim, until = edge.claim, _moment(ends[edge]) if edge in ends else None
            fact = Fact(claim.subject, claim.relation, claim.object, _moment(claim.at), until)
            facts[claim.source] = (*facts.get(claim.source, ()), fact)
        return facts


def edge_of(claim: Claim) -> Edge:
    relation = relation_of(claim.relation)
    return Edge(entity_key(claim.subject), relation.key, entity_key(claim.object), relation.topic, claim)


def _moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
