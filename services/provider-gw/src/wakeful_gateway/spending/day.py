"""Which day spending counts towards: today in the household's time zone, which the kernel keeps."""

import asyncio
from contextlib import suppress
from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo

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


class SpendingDay:
    """Tells today's date in the household's time zone.

    The zone is copied to the gateway's choices, so that it is known after a start without the kernel.
    """

    def __init__(self, settings: Settings, choices: Choices, bus: Bus) -> None:
        self._has_own_zone, self._choices, self._bus = bool(settings.system_time_zone), choices, bus

    def today(self) -> date:
        zone = None
        if not self._has_own_zone and (name := self._choices.time_zone):
            with suppress(KeyError, ValueError, OSError):  # the kernel's TZ may be a rule, and not a name
                zone = ZoneInfo(name)
        return datetime.now(UTC).astimezone(zone).date()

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
