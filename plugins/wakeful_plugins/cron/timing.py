"""When a job is due: once, at a local time or a fixed moment, or by a cron expression. Moments are Unix time."""

from datetime import UTC, datetime, time, timedelta, tzinfo
from itertools import pairwise
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from msgspec import Struct

from wakeful_sdk import ToolError

_HORIZON_S = 10 * 366 * 86_400
_DAY_MINUTES = 24 * 60


class Timing(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Has `cron` or `at`. Unless it names a zone, or `at` has an offset, it moves with the household's zone."""

    cron: str | None = None
    at: datetime | None = None
    zone_name: str | None = None

    def zone(self, household: tzinfo) -> tzinfo:
        return ZoneInfo(self.zone_name) if self.zone_name else household

    def upcoming(self, now: float, household: tzinfo) -> float | None:
        """The expression's next time after `now`, or else the one time, even if that has passed."""
        zone = self.zone(household)
        if self.at:
            return self.at.replace(tzinfo=self.at.tzinfo or zone).timestamp()
        assert self.cron
        moments = (each.timestamp() for each in CronSim(self.cron, datetime.fromtimestamp(now, zone)))
        # In the second pass of a doubled hour, cronsim begins with the times of the first.
        return next((moment for moment in moments if moment > now), None)


def read_timing(
    now: float,
    household: tzinfo,
    shortest_interval_minutes: int,
    *,
    at: str | None = None,
    in_minutes: float | None = None,
    cron: str | None = None,
    time_zone: str | None = None,
) -> Timing:
    """From a model's arguments, of which the empty ones count as not given."""
    if sum(map(bool, (at, in_minutes, cron))) != 1:
        raise ToolError("give exactly one of at, in_minutes and cron")
    zone_name = time_zone or None
    local_now = datetime.fromtimestamp(now, named_zone(zone_name) if zone_name else household)
    if cron:
        timing = Timing(cron=_checked_expression(cron, local_now, shortest_interval_minutes), zone_name=zone_name)
    elif at:
        timing = Timing(at=_local_time(at.strip(), local_now), zone_name=zone_name)
    elif in_minutes and 0 < in_minutes * 60 <= _HORIZON_S:
        return Timing(at=datetime.fromtimestamp(now + in_minutes * 60, UTC), zone_name=zone_name)
    else:
        raise ToolError("in_minutes must be above 0, and within ten years")
    due_at = timing.upcoming(now, household)
    if due_at is None or due_at > now + _HORIZON_S:
        raise ToolError("that time does not come in the next ten years")
    if due_at <= now:
        raise ToolError(f"that time has passed: it is now {spelled(now, timing.zone(household))}")
    return timing


def spelled(moment: float, zone: tzinfo) -> str:
    return f"{datetime.fromtimestamp(moment, zone):%a %Y-%m-%d %H:%M} {zone}"


def named_zone(name: str) -> tzinfo:
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ToolError(f"there is no time zone {name[:70]!r}; give a name such as Europe/Berlin") from None


def _local_time(text: str, local_now: datetime) -> datetime:
    try:
        if ":" not in text:  # a bare date would ring at midnight
            raise ValueError(text)
        if len(text) > len("HH:MM:SS"):
            return datetime.fromisoformat(text)
        today = datetime.combine(local_now.date(), time.fromisoformat(text.zfill(len("HH:MM"))))
        if today.tzinfo:  # 18:00Z is not a local time
            raise ValueError(text)
    except ValueError:
        raise ToolError(f"{text[:70]!r} is not a time; write YYYY-MM-DD HH:MM, or HH:MM for the next such") from None
    return today if today > local_now.replace(tzinfo=None) else today + timedelta(days=1)


def _checked_expression(text: str, local_now: datetime, shortest_interval_minutes: int) -> str:
    if len(fields := text.split()) != 5 or len(text) > 200:
        raise ToolError("cron takes five short fields: minute, hour, day, month and weekday, as in 0 9 * * 1-5")
    try:
        parsed = CronSim(text, local_now)
    except (CronSimError, ValueError) as error:
        raise ToolError(f"{text!r} is not a cron expression: {error}") from None
    minutes = sorted(hour * 60 + minute for hour in parsed.hours for minute in parsed.minutes)
    gap = min(later - earlier for earlier, later in pairwise([*minutes, minutes[0] + _DAY_MINUTES]))
    if gap < shortest_interval_minutes:
        raise ToolError(f"that repeats after {gap} min, and the shortest interval is {shortest_interval_minutes} min")
    return " ".join(fields)
