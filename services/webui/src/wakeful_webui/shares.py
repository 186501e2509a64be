"""Divides something scarce, such as memory, so that nobody can use up the owner's part."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from wakeful_common.errors import QueueFullError
from wakeful_webui.callers import OWNER, Party

TURN_LIMIT_S = 120


class Shares:
    """What each party has in use. Each may have one share, and all but the owner two between them."""

    def __init__(self, share: int, what: str) -> None:
        self._share, self._what = share, what
        self._used = Counter[Party]()
        self._freed = asyncio.Event()

    @asynccontextmanager
    async def taking(self, party: Party, amount: int) -> AsyncIterator[None]:
        """Waits for room. What is larger than a share takes all of it."""
        amount = min(amount, self._share)
        try:
            async with asyncio.timeout(TURN_LIMIT_S):
                while not self._fits(party, amount):
                    self._freed.clear()
                    await self._freed.wait()
        except TimeoutError:
            raise QueueFullError(f"Too many {self._what} are under way. Try again when some have ended.") from None
        self._used[party] += amount
        try:
            yield
        finally:
            self._used[party] -= amount
            self._freed.set()

    def _fits(self, party: Party, amount: int) -> bool:
        by_others = self._used.total() - self._used[OWNER]
        return self._used[party] + amount <= self._share and (party == OWNER or by_others + amount <= 2 * self._share)
