"""A time in plain English, as the arguments of a `cron` back end.

Every word must be understood, and nothing is guessed: a time that could mean two things is refused.
"""

import re
from datetime import date, datetime, time, timedelta

from wakeful_sdk import ToolError

FORMS = '"in 20 minutes", "18:00", "tomorrow 9am", "2027-01-04 09:00", "every Friday 17:30" or a cron expression'

_NUMBERS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve")
_UNIT_MINUTES = {"s": 1 / 60, "m": 1, "h": 60, "d": 24 * 60, "w": 7 * 24 * 60}
_WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")

_CRON = r"([\d*][\d*,/-]* ){2}[\d*l][\w*,/-]* [\w*,/-]+ [\w*,/#-]+"
_ISO = r"\d{4}-\d\d-\d\d[t ]\d\d:\d\d(:\d\d(\.\d+)?)?(z|[+-]\d\d(:?\d\d)?)?"
_SPAN = r"(\d+(?:\.\d+)?) ?(s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|weeks?)(?![a-z])"
_WEEKDAY = r"(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:days?)?"
_MONTH = (
    r"(jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?"
    r"|(?:nov|dec)(?:ember)?)"
)
_DAY_OF_MONTH = r"(?<!:)(\d\d?)(?:st|nd|rd|th)?(?!:| [ap]m)"
_FILLER = r"at|on|in|the|of|and|this|o'clock"


Arguments = dict[str, str | float]


class _Words:
    """What is yet to be understood of a text."""

    def __init__(self, text: str) -> None:
        self.rest = text

    def take(self, pattern: str) -> re.Match[str] | None:
        if found := re.search(rf"\b(?:{pattern})\b", self.rest):
            self.rest = f"{self.rest[: found.start()]}|{self.rest[found.end() :]}"
        return found

    def finish(self) -> None:
        if left := re.sub(rf"\b({_FILLER})\b|[|,]", " ", self.rest).split():
            raise ValueError(f"{' '.join(left)!r} is not understood")


def split_zone(text: str) -> tuple[str, str | None]:
    """Takes a name such as Asia/Tokyo off the end."""
    found = re.fullmatch(r"(.*) \(?(UTC|[A-Za-z]{3,}/[A-Za-z][\w/+-]+)\)?", text.strip())
    return (found[1], found[2]) if found else (text, None)


def read_when(text: str, now: datetime) -> Arguments:
    """`now` is in the zone that the text is meant in."""
    plain = " ".join(text.lower().split()).removesuffix(f" {now:%Z}".lower())
    if re.fullmatch(_CRON, plain) and re.search(r"\*|^[\d ,/-]+$", plain):
        return {"cron": plain.upper()}
    if re.fullmatch(_ISO, plain):
        return {"at": plain.upper()}
    try:
        plain = _in_figures(plain)
        return _delay(plain) or _interval(plain) or _by_the_clock(_Words(plain), now.replace(tzinfo=None))
    except (ValueError, OverflowError) as error:
        raise ToolError(f"nothing was scheduled for {text[:100]!r}: {error}. Write `when` like {FORMS}") from None


def _in_figures(text: str) -> str:
    text = re.sub(r"(?<![a-z])([ap])\.?m\b\.?", r" \1m", text).removesuffix(".").replace("half an hour", "30 minutes")
    text = re.sub(r"\ban?\b", "1", text).replace("everyday", "every day")
    text = re.sub(rf"\b({'|'.join(_NUMBERS)})\b", lambda found: str(_NUMBERS.index(found[0]) + 1), text)
    return " ".join(re.sub(r"\b(noon|midday)\b", "12:00", text).split())


def _delay(text: str) -> Arguments | None:
    if not re.fullmatch(rf"(in |after |\+)?({_SPAN},? ?(and )?)+(from now|later)?", text):
        return None
    if not (minutes := sum(float(count) * _UNIT_MINUTES[unit[0]] for count, unit in re.findall(_SPAN, text))):
        raise ValueError("a delay must be above 0")
    return {"in_minutes": minutes}


def _interval(text: str) -> Arguments | None:
    if not (found := re.fullmatch(r"hourly|(?:every|each) (\d+)? ?(?:(m|mins?|minutes?)|h|hours?)", text)):
        return None
    count, whole = int(found[1] or 1), 60 if found[2] else 24
    if not count or whole % count:
        raise ValueError("an interval must divide an hour or a day evenly")
    step = "0" if count == whole else f"*/{count}"
    return {"cron": f"{step} * * * *" if found[2] else f"0 {step} * * *"}


def _by_the_clock(words: _Words, now: datetime) -> Arguments:
    if words.take(r"every|each") or re.search(r"\b(daily|weekly|monthly|yearly|weekends|[a-z]+days)\b", words.rest):
        days = _recurring_days(words)
        clock = _clock(words)
        return {"cron": f"{clock.minute} {clock.hour} {days}"}
    days_named, weekday = _days(words, now.date()), words.take(rf"(next )?({_WEEKDAY})")
    clock = _clock(words)
    first = now.date() + timedelta(days=bool(weekday and weekday[1]))
    days_meant = days_named or [first + timedelta(days=number) for number in range(8)]
    moments = [datetime.combine(day, clock) for day in days_meant]
    moment = next((each for each in moments if each > now), moments[-1])
    if weekday and not days_named:
        moment = next(each for each in moments if each > now and each.weekday() == _weekday_number(weekday[2]))
    elif weekday and moment.weekday() != _weekday_number(weekday[2]):
        raise ValueError(f"{moment:%Y-%m-%d} is a {moment:%A}")
    return {"at": moment.isoformat(" ")}


def _days(words: _Words, today: date) -> list[date]:
    """Those that a date can mean, of which the first that is still to come is meant."""
    if found := words.take(r"(\d{4})-(\d\d?)-(\d\d?)"):
        return [date(*map(int, found.groups()))]
    if month_and_day := _month_and_day(words):
        years = [int(found[0])] if (found := words.take(r"20\d\d")) else [today.year, today.year + 1]
        return [date(year, *month_and_day) for year in years]
    if found := words.take(r"in (\d+) (day|week)s?"):
        return [today + timedelta(days=int(found[1]) * (7 if found[2] == "week" else 1))]
    if found := words.take(r"(day after )?tomorrow"):
        return [today + timedelta(days=2 if found[1] else 1)]
    is_today = words.take("today") or re.search(r"\b(tonight|this (morning|afternoon|evening))\b", words.rest)
    return [today] if is_today else []


def _month_and_day(words: _Words) -> tuple[int, int] | None:
    if found := words.take(rf"{_MONTH} (?:the )?{_DAY_OF_MONTH}"):
        return _MONTHS.index(found[1][:3]) + 1, int(found[2])
    if found := words.take(rf"{_DAY_OF_MONTH} (?:of )?{_MONTH}"):
        return _MONTHS.index(found[2][:3]) + 1, int(found[1])
    return None


def _recurring_days(words: _Words) -> str:
    """The last three fields of a cron expression."""
    if month_and_day := _month_and_day(words):
        words.take("year(ly)?")
        return f"{month_and_day[1]} {month_and_day[0]} *"
    if words.take("month(ly)?"):
        if not (found := words.take(r"(\d\d?)(?:st|nd|rd|th)")):
            raise ValueError('it needs a day of the month, such as "the 15th"')
        return f"{found[1]} * *"
    weekdays = {*range(5)} if words.take("weekdays?") else {5, 6} if words.take("weekends?") else set()
    while found := words.take(rf"({_WEEKDAY})(?:(?: ?- ?| to | through )({_WEEKDAY}))?"):
        first, last = _weekday_number(found[1]), _weekday_number(found[2] or found[1])
        weekdays |= {(first + step) % 7 for step in range((last - first) % 7 + 1)}
    if words.take("week(ly)?") and not weekdays:
        raise ValueError("it needs a day of the week")
    words.take("day|daily")
    return f"* * {','.join(_WEEKDAYS[day].upper() for day in sorted(weekdays)) or '*'}"


def _weekday_number(name: str) -> int:
    return _WEEKDAYS.index(name[:3])


def _clock(words: _Words) -> time:
    """Takes the last of the words."""
    part = words.take("morning|afternoon|evening|(to)?night")
    found = words.take(r"(\d\d?)(?::(\d\d)(?::(\d\d))?)?(?: ([ap])m)?")
    words.finish()
    if not found:
        raise ValueError("it needs a time of day")
    hour, half = int(found[1]), found[4]
    if not half and 1 <= hour <= 12:
        if part and (hour == 12 or (part[0].endswith("night") and hour < 6)) and part[0] != "afternoon":
            raise ValueError("that could be either side of midnight, so give the day and a 24-hour time")
        if not part and not found[2]:
            raise ValueError(f"that could be {hour}am or {hour}pm")
        half = part and ("a" if part[0] == "morning" else "p")
    if half and 1 <= hour <= 12:
        hour = hour % 12 + 12 * (half == "p")
    elif half and (half == "p") != (hour > 12):
        raise ValueError(f"there is no {hour}{half}m")
    return time(hour, int(found[2] or 0), int(found[3] or 0))
