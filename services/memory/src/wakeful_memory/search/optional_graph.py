"""The graph as a question uses it: by block, and done without if it is down or slow."""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from wakeful_common.errors import UnavailableError
from wakeful_memory.blocks import Block, key_of
from wakeful_memory.graph.knowledge import Knowledge
from wakeful_sdk import Fact

_log = logging.getLogger(__name__)

_Value = TypeVar("_Value")

_LEADS = 20
_RESTS_S = 5


async def facts_of(knowledge: Knowledge, blocks: Sequence[Block]) -> dict[str, tuple[Fact, ...]]:
    """By block key."""
    sources = defaultdict(list)
    for block in blocks:
        if block.is_in_graph:
            sources[block.scope].append(block.document.id)
    return {
        key_of(scope, source): facts
        for scope, ids in sources.items()
        for source, facts in (await knowledge.facts_of(scope, ids)).items()
    }


class OptionalGraph:
    """Queries the graph with a timeout, and skips it for a few seconds after a failure."""

    def __init__(self, knowledge: Knowledge, timeout_s: float) -> None:
        self._knowledge, self._timeout_s = knowledge, timeout_s
        self._rests_until = 0.0

    async def leads(self, scopes: list[str], query: str, speaker: str | None) -> dict[str, float]:
        """Closeness by block key."""

        async def walk() -> dict[str, float]:
            return {
                key_of(scope, source): closeness
                for scope in scopes
                for source, closeness in (await self._knowledge.leads(scope, query, _LEADS, speaker)).items()
            }

        return await self._or_nothing(walk)

    async def facts_of(self, blocks: Sequence[Block]) -> dict[str, tuple[Fact, ...]]:
        return await self._or_nothing(lambda: facts_of(self._knowledge, blocks))

    async def _or_nothing(self, ask: Callable[[], Awaitable[dict[str, _Value]]]) -> dict[str, _Value]:
        if time.monotonic() < self._rests_until:
            return {}
        try:
            async with asyncio.timeout(self._timeout_s):
                return await ask()
        except (UnavailableError, TimeoutError) as error:
            _log.warning("Searching without the graph. %s", str(error) or "It is slow.")
            self._rests_until = time.monotonic() + _RESTS_S
            return {}
