"""Breadth-first from the entities that a question names. Closeness is a product of one factor for each step."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from wakeful_common.terms import telling_terms
from wakeful_memory.graph import Edge, GraphStore, Probe
from wakeful_memory.graph.aliases import Aliases
from wakeful_memory.graph.names import OWN_PERSON
from wakeful_memory.graph.question import Question, relation_match

_DEPTH = 2
_BREADTH = 8  # entities followed at each depth
_FAN_OUT = 32  # edges read for an entity in each direction, and as many for each topic of the question
_ASKED, _UNASKED = 0.95, 0.7
_DETOUR = 0.7  # for going on from a fact that was not asked about
_PART_OF_A_NAME = 0.6
_WORTH_FOLLOWING = 0.35


class _Visit(NamedTuple):
    closeness: float
    entity: str
    terms: frozenset[str]  # those not used up on the way, or "Where do I live?" would find the neighbours


class GraphWalk:
    """One question's search through a scope's graph."""

    def __init__(self, graph: GraphStore, scope: str, question: Question, aliases: Aliases) -> None:
        self._graph, self._scope, self._question, self._aliases = graph, scope, question, aliases
        self._visited: set[str] = set()

    async def closeness_of_edges(self) -> dict[Edge, float]:
        question = self._question
        named = await self._graph.known(self._scope, question.names)
        reached = [
            _Visit(_PART_OF_A_NAME if question.is_part_of_another(entity, named) else 1, entity, question.terms)
            for entity in named
        ]
        found: dict[Edge, float] = {}
        for _ in range(_DEPTH + 1):
            if not (visits := await self._closest_unvisited(reached)):
                break
            edges, reached = await self._edges_around(visits), []
            for visit in visits:
                for edge, closeness, onward in self._steps(visit, edges):
                    found[edge] = max(closeness, found.get(edge, 0))
                    reached.append(onward)
        return found

    async def _closest_unvisited(self, reached: list[_Visit]) -> list[_Visit]:
        fresh = [v for v in reached if v.closeness >= _WORTH_FOLLOWING and v.entity not in self._visited]
        fresh.sort(key=lambda v: (-v.closeness, v.entity != self._question.asker, -len(v.entity), v.entity))
        entities = list(dict.fromkeys(visit.entity for visit in fresh))[:_BREADTH]
        await self._aliases.look_up(entities)
        visits = []
        for visit in fresh:
            if visit.entity in entities and visit.entity not in self._visited:
                self._visited |= self._aliases.of(visit.entity)
                visits.append(visit)
        return visits

    async def _edges_around(self, visits: list[_Visit]) -> dict[str, set[Edge]]:
        # By topic as well, or a hub's newest facts would hide the old one that is asked about.
        probes = [
            Probe(name, outgoing, topic)
            for visit in visits
            for name in self._aliases.of(visit.entity)
            for topic in (None, *(topic for topic in self._question.topics if topic in visit.terms))
            for outgoing in (True, False)
        ]
        by_entity = defaultdict(set)
        for edge in await self._graph.newest(self._scope, probes, _FAN_OUT):
            by_entity[edge.subject].add(edge)
            by_entity[edge.object].add(edge)
        return by_entity

    def _steps(self, visit: _Visit, by_entity: dict[str, set[Edge]]) -> Iterator[tuple[Edge, float, _Visit]]:
        names = self._aliases.of(visit.entity)
        is_named = self._question.spells_out(visit.entity)
        # Nearly every query says "I", so that alone makes no fact close.
        is_asker = visit.entity in (OWN_PERSON, self._question.asker) and not is_named
        edges = {edge for name in names for edge in by_entity[name]}
        matches = {edge: relation_match(edge, visit.terms) for edge in edges}
        of_topic = Counter(edge.topic for edge in edges)
        unasked = _UNASKED / _crowding(len(edges), 0.085)
        for edge, match in matches.items():
            is_outgoing = edge.subject in names
            far, name = (edge.object, edge.claim.object) if is_outgoing else (edge.subject, edge.claim.subject)
            if match:
                asked = _ASKED * match / _crowding(of_topic[edge.topic], 0.04)
                closeness = visit.closeness * max(asked, 0 if is_asker else unasked)
                yield edge, closeness, _Visit(closeness, far, visit.terms - {edge.topic})
            elif not is_asker:
                # What merely points at an entity that was reached is further off than what is said of it.
                is_aside = not (is_named or is_outgoing)
                closeness = visit.closeness * unasked * (_DETOUR if is_aside else 1)
                yield edge, closeness, _Visit(closeness * _DETOUR, far, visit.terms)
            elif (words := telling_terms(name)) and 2 * len(words & visit.terms) >= len(words):
                closeness = visit.closeness * _UNASKED
                yield edge, closeness, _Visit(closeness, far, visit.terms)


def _crowding(edge_count: int, cost_of_doubling: float) -> float:
    return 1 + cost_of_doubling * math.log2(max(edge_count, 1))
