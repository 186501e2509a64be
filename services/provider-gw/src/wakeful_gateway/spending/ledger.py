"""What has been spent, by day and model. Each replica writes only its own row, and reads them all."""

import asyncio
import uuid
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager, suppress
from datetime import date, datetime, timedelta

import msgspec

from wakeful_common.errors import UnavailableError
from wakeful_common.messages import DaySpending, Spending
from wakeful_common.store import Change, Store
from wakeful_gateway.spending.day import Day

_WRITE_EVERY_S = 2
_STORE_LIMIT_S = 1  # with a cap, every request waits for a read and a write
_DAY_ROW = "spending", "day"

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

    def __init__(self, store: Store, now: Callable[[], datetime]) -> None:
        self._store, self._now, self._replica = store, now, uuid.uuid4().hex
        self._day: Day | None = None
        self._stored_day: Day | None = None  # as last read or written
        self._own: dict[date, _ByModel] = defaultdict(dict)
        self._others: dict[date, list[_ByModel]] = {}  # as last read
        self._unwritten: set[date] = set()
        self._writing, self._has_news = asyncio.Lock(), asyncio.Event()

    @property
    def day(self) -> Day:
        now = self._now()
        self._day = self._day.at(now) if self._day else Day.around(now)
        if self._day != self._stored_day:
            self._has_news.set()
        return self._day

    def add(self, name: str, spending: Spending) -> None:
        day = self.day.booked_on
        self._own[day][name] = self._own[day].get(name, Spending()) + spending
        self._unwritten.add(day)
        self._has_news.set()

    async def today(self) -> _ByModel:
        """While the store is down, by what was last read."""
        with suppress(UnavailableError):
            await self.read_day()
            self._others = {each: await self._others_on(each) for each in self.day.dates}
        return _summed(row for each in self.day.dates for row in [self._own[each], *self._others.get(each, ())])

    async def days(self, count: int) -> list[DaySpending]:
        """From today backwards, without those on which nothing was asked."""
        await self.read_day()
        found, today = [], self.day
        for back in range(count):
            day = today.shown_as - timedelta(back)
            rows = []
            for each in {day}.difference(today.dates) if back else today.dates:
                rows += [*await self._others_on(each), self._own.get(each, {})]
            if models := _summed(rows):
                found.append(DaySpending(day, sum(models.values(), Spending()), models))
        return found

    async def read_day(self) -> None:
        """Take up a day that was begun by another replica, or before a restart."""
        async with _briefly(), self._writing:
            row = await self._store.get(*_DAY_ROW)
            if row and (stored := msgspec.json.decode(row, type=Day)) != self._stored_day:
                self._day = self._stored_day = stored

    async def write(self) -> None:
        """What an outage keeps out is written later."""
        with suppress(UnavailableError):
            async with _briefly(), self._writing:
                day, days, self._unwritten = self._day, self._unwritten, set()
                try:
                    rows = [Change(_table_of(on), self._replica, msgspec.json.encode(self._own[on])) for on in days]
                    if day != self._stored_day:
                        rows.append(Change(*_DAY_ROW, msgspec.json.encode(day)))
                    if rows:
                        await self._store.commit(rows)
                    days, self._stored_day = set(), day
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


def _summed(rows: Iterable[_ByModel]) -> _ByModel:
    models: _ByModel = {}
    for row in rows:
        models |= {name: models.get(name, Spending()) + each for name, each in row.items()}
    return models


def _table_of(day: date) -> str:
    return f"spending:{day}"
