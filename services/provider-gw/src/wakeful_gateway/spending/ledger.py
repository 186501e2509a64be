"""What has been spent each day. Each replica writes only its own rows, and reads them all.

    spending:DAY    replica -> Spending by model
    spenders:DAY    replica/guest -> Spending      the owner's has no name after the slash

The totals are those by model. So taking out a person's rows changes none of them.
"""

import asyncio
import uuid
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from typing import TypeVar

import msgspec

from wakeful_common.errors import UnavailableError
from wakeful_common.messages import DaySpending, Payer, PersonSpending, Spending
from wakeful_common.store import Change, Store
from wakeful_gateway.spending.day import Day

_WRITE_EVERY_S = 2
_STORE_LIMIT_S = 1  # with a cap, every request waits for a read and a write
_DAY_ROW = "spending", "day"
_SPENDERS = "spenders:"

_Key = TypeVar("_Key")


@dataclass
class Totals:
    """The same spending in two ways. What no present person has spent is only among the models."""

    models: dict[str, Spending] = field(default_factory=dict)
    people: dict[str | None, Spending] = field(default_factory=dict)  # None is the owner

    @property
    def cost_usd(self) -> float:
        return sum(each.cost_usd for each in self.models.values())

    def cost_for(self, user: str | None) -> float:
        return self.people.get(user, Spending()).cost_usd

    def add(self, other: "Totals") -> None:
        _add_to(self.models, other.models)
        _add_to(self.people, other.people)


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
        self._own: dict[date, Totals] = defaultdict(Totals)
        self._others: dict[date, Totals] = {}  # as last read
        self._unwritten: set[date] = set()
        self._writing, self._has_news = asyncio.Lock(), asyncio.Event()

    @property
    def day(self) -> Day:
        now = self._now()
        self._day = self._day.at(now) if self._day else Day.around(now)
        if self._day != self._stored_day:
            self._has_news.set()
        return self._day

    def add(self, name: str, spending: Spending, payer: Payer | None = None) -> None:
        day = self.day.booked_on
        self._own[day].add(Totals({name: spending}, {payer.sender.user: spending} if payer else {}))
        self._unwritten.add(day)
        self._has_news.set()

    async def today(self) -> Totals:
        """While the store is down, by what was last read."""
        with suppress(UnavailableError):
            await self.read_day()
            self._others = {each: await self._others_on(each) for each in self.day.dates}
        return _summed(part for each in self.day.dates for part in (self._own[each], self._others.get(each, Totals())))

    async def days(self, count: int) -> list[DaySpending]:
        """From today backwards, without those on which nothing was asked."""
        await self.read_day()
        found, today = [], self.day
        for back in range(count):
            day = today.shown_as - timedelta(back)
            parts = []
            for each in {day}.difference(today.dates) if back else today.dates:
                parts += [await self._others_on(each), self._own.get(each, Totals())]
            if (totals := _summed(parts)).models:
                people = [PersonSpending(*each) for each in totals.people.items()]
                found.append(DaySpending(day, sum(totals.models.values(), Spending()), totals.models, people))
        return found

    def drop_name(self, guest: str) -> None:
        """From this replica's memory, so that it does not write it again."""
        for totals in (*self._own.values(), *self._others.values()):
            totals.people.pop(guest, None)

    async def erase_name(self, guest: str) -> None:
        """From the rows of every replica, those that have ended included."""
        async with self._writing:
            self.drop_name(guest)
        for table in [each for each in await self._store.tables() if each.startswith(_SPENDERS)]:
            if keys := [key for key, _ in await self._store.scan(table) if key.partition("/")[2] == guest]:
                await self._store.commit([Change(table, key, None) for key in keys])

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
                    rows = [row for on in days for row in self._rows_for(on)]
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

    def _rows_for(self, day: date) -> list[Change]:
        own, encode = self._own[day], msgspec.json.encode
        return [Change(f"spending:{day}", self._replica, encode(own.models))] + [
            Change(f"{_SPENDERS}{day}", f"{self._replica}/{user or ''}", encode(each))
            for user, each in own.people.items()
        ]

    async def _others_on(self, day: date) -> Totals:
        async with _briefly():
            by_model = await self._store.scan(f"spending:{day}")
            by_model = [(replica, row) for replica, row in by_model if replica != self._replica]
            by_person = await self._store.scan(f"{_SPENDERS}{day}") if by_model else []
        totals = _summed(Totals(msgspec.json.decode(row, type=dict[str, Spending])) for _, row in by_model)
        for key, row in by_person:
            replica, _, guest = key.partition("/")
            if replica != self._replica:
                _add_to(totals.people, {guest or None: msgspec.json.decode(row, type=Spending)})
        return totals


def _summed(parts: Iterable[Totals]) -> Totals:
    totals = Totals()
    for part in parts:
        totals.add(part)
    return totals


def _add_to(sums: dict[_Key, Spending], more: dict[_Key, Spending]) -> None:
    for key, each in more.items():
        sums[key] = sums[key] + each if key in sums else each
