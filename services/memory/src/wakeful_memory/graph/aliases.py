"""Which entities are one, by the alias claims that stand now."""

from collections.abc import Iterable

from wakeful_memory.graph import GraphStore, Probe
from wakeful_memory.graph.relations import ALIAS

_HOPS = 3
_LIMIT = 8  # aliases read for an entity, and followed up after a hop


class Aliases:
    """Caches, for one read, which entity names refer to the same thing."""

    def __init__(self, graph: GraphStore, scope: str) -> None:
        self._graph, self._scope = graph, scope
        self._looked_up: set[str] = set()
        self._groups: dict[str, frozenset[str]] = {}

    async def look_up(self, entities: Iterable[str]) -> None:
        pending = set(entities) - self._looked_up
        for _ in range(_HOPS):
            if not pending:
                return
            self._looked_up |= pending
            probes = [Probe(entity, outgoing, ALIAS.topic) for entity in pending for outgoing in (True, False)]
            for edge in await self._graph.newest(self._scope, probes, _LIMIT):
                if edge.relation == ALIAS.key:
                    group = self.of(edge.subject) | self.of(edge.object)
                    self._groups.update(dict.fromkeys(group, group))
            pending = set(sorted(self._groups.keys() - self._looked_up)[:_LIMIT])

    def of(self, entity: str) -> frozenset[str]:
        """Itself included."""
        return self._groups.get(entity) or frozenset([entity])
