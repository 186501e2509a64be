"""What has been spent, by day and model. Each replica writes only its own row, and reads them all."""

import asyncio
import uuid
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from datetime import date, timedelta

import msgspec

from wakeful_common.errors import UnavailableError
from wakeful_common.messages import DaySpending, Spending
from wakeful_common.store import Change, Store

_WRITE_EVERY_S = 2
_STORE_LIMIT_S = 1  # with a cap, every request waits for a read and a write

_ByModel = dict[str, Spending]


@asynccontextmanager
async def _briefly() -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(_STORE_LIMIT_S):
            yield
    except TimeoutError:
        raise UnavailableError(f"The store did not answer in {_STORE_LIMIT_S:g} s.") from None


class Ledger:
    """Adds up this replica's spending, and writes it to the store in the background."""

    def __init__(self, store: Store, today: Callable[[], date]) -> None:
        self._store, self._today, self._replica = store, today, uuid.uuid4().hex
        self._own: dict[date, _ByModel] = defaultdict(dict)
        self._others: dict[date, list[_ByModel]] = {}  # as last read
        self._unwritten: set[date] = set()
        self._writing, self._has_news = asyncio.Lock(), asyncio.Event()

    def add(self, model: str, spending: Spending) -> None:
        day = self._today()
        self._own[day][model] = self._own[day].get(model, Spending()) + spending
        self._unwritten.add(day)
        self._has_news.set()

    async def spent_today_usd(self) -> float:
        """While the store is down, by what was last read."""
        day = self._today()
        with suppress(UnavailableError):
            self._others = {day: await self._others_on(day)}
        return sum(each.cost_usd for row in [self._own[day], *self._others.get(day, ())] for each in row.values())

    async def days(self, count: int) -> list[DaySpending]:
        """From today backwards, without those on which nothing was asked."""
        found, today = [], self._today()
        for day in (today - timedelta(back) for back in range(count)):
            models: _ByModel = {}
            for row in [*await self._others_on(day), self._own.get(day, {})]:
                models |= {name: models.get(name, Spending()) + each for name, each in row.items()}
            if models:
                found.append(DaySpending(day, sum(models.values(), Spending()), models))
        return found

    async def write(self) -> None:
        """What an outage keeps out is written later."""
        with suppress(UnavailableError):
            async with _briefly(), self._writing:
                days, self._unwritten = self._unwritten, set()
                try:
                    rows = [Change(_table_of(day), self._replica, msgspec.json.encode(self._own[day])) for day in days]
                    if rows:
                        await self._store.commit(rows)
                    days = set()
                finally:
                    self._unwritten |= days

    async def keep_writing(self) -> None:
        while await self._has_news.wait():
            await asyncio.sleep(_WRITE_EVERY_S)
            await self.write()
            if not (self._unwritten or self._writing.locked()):
                self._has_news.clear()

    async def _others_on(self, day: date) -> list[_ByModel]:
        async with _briefly():
            rows = await self._store.scan(_table_of(day))
        return [msgspec.json.decode(row, type=_ByModel) for replica, row in rows if replica != self._replica]


def _table_of(day: date) -> str:
    return f"spending:{day}"
