"""The household's time zone: that of `TZ`, or else the saved one, or else the system's."""

from collections.abc import Callable
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from wakeful_common.errors import ConflictError, InvalidError
from wakeful_common.messages import Empty, Preferences
from wakeful_kernel.state.records import Records

_KEY = "time_zone"


class LocalTime:
    """Tells the time in the household's zone, and saves the choice of zone."""

    def __init__(self, preferences: Records[str], from_environment: str | None, clock: Callable[[], float]) -> None:
        self._preferences, self._from_environment, self._clock = preferences, from_environment, clock

    def now(self) -> datetime:
        saved = None if self._from_environment else self._preferences.get(_KEY)
        return datetime.fromtimestamp(self._clock(), UTC).astimezone(_zone(saved) if saved else None)

    @property
    def zone_name(self) -> str | None:
        """None if it is the system's, or `TZ` holds a rule in place of a name."""
        name = self._from_environment.lstrip(":") if self._from_environment else self._preferences.get(_KEY)
        return name if name and _zone(name) else None

    @property
    def utc_offset_s(self) -> float:
        return offset.total_seconds() if (offset := self.now().utcoffset()) else 0

    async def describe(self, _: Empty) -> Preferences:
        return Preferences(self._from_environment or self._preferences.get(_KEY), locked=bool(self._from_environment))

    async def choose(self, name: str) -> Preferences:
        if self._from_environment:
            raise ConflictError("time_zone: It is set by the environment's TZ.")
        if _zone(name) is None:
            raise InvalidError(f"time_zone: There is no zone {name[:70]!r}. Give a name such as Europe/Berlin.")
        await self._preferences.put(_KEY, name)
        return await self.describe(Empty())


def _zone(name: str) -> ZoneInfo | None:
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError, TypeError):  # each kind of wrong name has an error of its own
        return None
