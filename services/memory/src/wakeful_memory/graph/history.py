"""Supersession: a later, different value of a single-valued relation ends the older one, once it has begun."""

from collections import defaultdict
from collections.abc import Collection

from wakeful_memory.graph import Edge, GraphStore, Probe
from wakeful_memory.graph.aliases import Aliases
from wakeful_memory.graph.relations import is_single_valued, may_end

_LIMIT = 8
_ZONES_AHEAD_S = 14 * 3600  # a local time with no zone is read as UTC


class FactHistory:
    """Finds which of a scope's facts have been superseded, and by what."""

    def __init__(self, graph: GraphStore, scope: str, aliases: Aliases, now: float) -> None:
        self._graph, self._scope, self._aliases = graph, scope, aliases
        self._begun_by = now + _ZONES_AHEAD_S

    async def ends_of(self, edges: Collection[Edge]) -> dict[Edge, float]:
        """When each superseded edge stopped being true."""
        if not (edges := await self._mortal(edges)):
            return {}
        as_each_alias = [edge._replace(subject=name) for edge in edges for name in self._aliases.of(edge.subject)]
        later = await self._later(edges, await self._graph.following(self._scope, as_each_alias, _LIMIT))
        return {edge: min(other.claim.at for other in others if self._ends(other, edge)) for edge, others in later}

    async def replacements_of(self, edges: Collection[Edge]) -> dict[Edge, Edge]:
        """For each superseded edge, the one that is current."""
        if not (edges := await self._mortal(edges)):
            return {}
        probes = {Probe(name, True, edge.topic) for edge in edges for name in self._aliases.of(edge.subject)}
        later = await self._later(edges, await self._graph.newest(self._scope, probes, _LIMIT))
        return {edge: max(others, key=lambda other: (other.claim.at, other)) for edge, others in later}

    async def _mortal(self, edges: Collection[Edge]) -> list[Edge]:
        mortal = [edge for edge in edges if may_end(edge)]
        await self._aliases.look_up(edge.subject for edge in mortal)
        return mortal

    async def _later(self, edges: Collection[Edge], candidates: set[Edge]) -> list[tuple[Edge, list[Edge]]]:
        """The superseded edges, each with the later values of its relation."""
        values = defaultdict(list)
        for other in candidates:
            values[self._aliases.of(other.subject), other.relation].append(other)
        contested = []
        for edge in edges:
            others = [
                other
                for other in values[self._aliases.of(edge.subject), edge.relation]
                if edge.claim.at < other.claim.at <= self._begun_by
            ]
            if any(self._ends(other, edge) for other in others):
                contested.append((edge, others))
        await self._aliases.look_up(edge.object for edge, _ in contested)  # it may be the same value by another name
        return [(edge, others) for edge, others in contested if any(self._ends(other, edge) for other in others)]

    def _ends(self, later: Edge, edge: Edge) -> bool:
        return later.object not in self._aliases.of(edge.object) and (is_single_valued(edge) or is_single_valued(later))
