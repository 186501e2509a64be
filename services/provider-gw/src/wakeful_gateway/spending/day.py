"""Which day spending counts towards: today in the household's time zone, which the kernel keeps."""

import asyncio
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from msgspec import Struct

from wakeful_common import messages
from wakeful_common.bus import Bus
from wakeful_common.errors import WakefulError
from wakeful_common.messages import Empty
from wakeful_common.settings import Settings
from wakeful_common.telemetry import continuing
from wakeful_gateway.catalog.choices import Choices

_ASK_EVERY_S = 5
_ASK_LIMIT_S = 1
_UNSAMPLED = {"traceparent": f"00-{1:032x}-{1:016x}-00"}  # or each asking would be a trace of its own


class Day(Struct, frozen=True):
    """The day that the cap goes by. Its end is fixed as it begins, so that a change of zone cannot end it early.

    It has several `dates` only after the clock was set back past its start. What was spent on any of them then counts
    until the next midnight, so a clock that was far ahead cannot keep the cap spent until that date comes.
    """

    dates: tuple[date, ...]
    begins_at: float
    ends_at: float

    @classmethod
    def around(cls, now: datetime, also: tuple[date, ...] = ()) -> "Day":
        begins, ends = (datetime.combine(now.date() + timedelta(days), time(), now.tzinfo) for days in (0, 1))
        return cls((*(each for each in also if each != now.date()), now.date()), begins.timestamp(), ends.timestamp())

    @property
    def shown_as(self) -> date:
        return self.dates[-1]

    @property
    def booked_on(self) -> date:
        """The latest, which is the true one if the clock is only wrong for a while."""
        return max(self.dates)

    def at(self, now: datetime) -> "Day":
        if now.timestamp() < self.begins_at:
            return Day.around(now, also=self.dates)
        has_ended = now.timestamp() >= self.ends_at and now.date() > self.shown_as
        return Day.around(now) if has_ended else self


class HouseholdClock:
    """Tells the time in the household's time zone.

    The zone is copied to the gateway's choices, so that it is known after a start without the kernel.
    """

    def __init__(self, settings: Settings, choices: Choices, bus: Bus) -> None:
        self._has_own_zone, self._choices, self._bus = bool(settings.system_time_zone), choices, bus

    def now(self) -> datetime:
        """Naive in the system's zone, where a fixed offset would misplace midnight as summer time begins."""
        zone = None
        if not self._has_own_zone and (name := self._choices.time_zone):
            with suppress(KeyError, ValueError, OSError):  # the kernel's TZ may be a rule, and not a name
                zone = ZoneInfo(name)
        return datetime.now(zone)

    async def refresh(self) -> None:
        """While the kernel or the store is down, the last zone holds."""
        if self._has_own_zone:
            return
        with suppress(WakefulError, TimeoutError), continuing(_UNSAMPLED):
            async with asyncio.timeout(_ASK_LIMIT_S):
                name = (await self._bus.call(messages.PREFERENCES, Empty())).time_zone
                if name != self._choices.time_zone:
                    await self._choices.note_time_zone(name)

    async def follow(self) -> None:
        while True:
            await self.refresh()
            await asyncio.sleep(_ASK_EVERY_S)
