"""Times in plain words, as models write them."""

from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from wakeful_plugins.cron.timing import read_timing
from wakeful_plugins.cron.when import read_when, split_zone
from wakeful_sdk import ToolError

NOW = datetime(2027, 1, 6, 14, 0, tzinfo=ZoneInfo("Europe/Berlin"))  # a Wednesday


def timing_of(text):
    return read_timing(NOW.timestamp(), NOW.tzinfo, 5, **read_when(text, NOW))


@pytest.mark.parametrize(
    ("due", "texts"),
    [
        ("01-06 14:20", ["in 20 minutes", "20 min", "20m from now", "After 1200 seconds."]),
        ("01-06 15:30", ["in 1.5 hours", "in an hour and 30 minutes", "1h30m", "in one hour, 30 mins"]),
        ("01-06 14:30", ["in half an hour"]),
        ("01-08 14:00", ["in two days"]),
        ("01-06 18:00", ["18:00", "6pm", "at 6 P.M.", "at 18", "18:00 CET", "today 6:00 PM", "6 in the evening"]),
        ("01-06 18:00", ["tonight at 6", "Wednesday 18:00", "2027-01-06T17:00:00Z", "Wednesday 2027-01-06 18:00 CET"]),
        ("01-07 09:00", ["9:00", "9am", "tomorrow 9:00", "9 a.m. tomorrow", "tomorrow morning at nine", "Thu 9am"]),
        ("01-07 00:00", ["12am", "00:00"]),
        ("01-07 12:00", ["noon", "12pm", "tomorrow at 12:00"]),
        ("01-08 09:00", ["the day after tomorrow at 9am", "in 2 days at 09:00", "next Friday, 9:00"]),
        ("01-13 09:00", ["Wednesday 9:00"]),
        ("01-13 18:00", ["next Wednesday 18:00"]),
        ("03-04 09:00", ["2027-03-04 09:00", "2027-03-04 9am", "March 4th at 9:00", "9:00 on the 4th of March 2027"]),
        ("03-04 09:00", ["9am March 4", "4 March 9 am", "Thursday, March 4, 2027 at 9:00 AM"]),
    ],
)
def test_one_time(due, texts):
    for text in texts:
        timing = timing_of(text)
        moment = datetime.fromtimestamp(timing.upcoming(NOW.timestamp(), NOW.tzinfo), NOW.tzinfo)
        assert (f"{moment:%Y-%m-%d %H:%M}", timing.cron) == (f"2027-{due}", None), text


def test_a_date_with_no_year_is_the_next_such():
    assert read_when("January 5 at 9:00", NOW) == {"at": "2028-01-05 09:00:00"}


@pytest.mark.parametrize(
    ("expression", "texts"),
    [
        ("0 9 * * 1-5", ["0 9 * * 1-5", " 0  9 * *  1-5"]),
        ("0 9 L * *", ["0 9 L * *"]),
        ("30 7 * * *", ["every day at 7:30", "daily 07:30", "7:30am everyday", "each morning at 7:30"]),
        ("0 22 * * *", ["every night at 10"]),
        ("0 8 * * TUE", ["every Tuesday 8:00", "Tuesdays at 8am", "weekly on Tue at 8:00"]),
        ("0 8 * * MON,THU", ["every Monday and Thursday at 8am", "every thu, mon 8:00"]),
        ("0 8 * * MON,TUE,WED,THU,FRI", ["every weekday 8:00", "on weekdays at 8am", "every Mon-Fri 8:00"]),
        ("0 8 * * SAT,SUN", ["weekends at 8:00", "every Saturday to Sunday 8:00"]),
        ("0 8 15 * *", ["every month on the 15th at 8:00", "8am on the 15th of each month"]),
        ("0 8 3 5 *", ["every year on May 3 at 8:00"]),
        ("*/15 * * * *", ["every 15 minutes"]),
        ("0 */1 * * *", ["hourly", "every hour"]),
        ("0 */6 * * *", ["every six hours"]),
    ],
)
def test_recurring(expression, texts):
    assert [timing_of(text).cron for text in texts] == [expression] * len(texts)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("at 6", "could be 6am or 6pm"),
        ("tonight at 1", "either side of midnight"),
        ("tomorrow", "needs a time of day"),
        ("2027-02-01", "needs a time of day"),
        ("every Monday", "needs a time of day"),
        ("every week at 9:00", "needs a day of the week"),
        ("monthly at 9:00", "needs a day of the month"),
        ("every year at 9:00", "'year' is not understood"),
        ("every other Monday 9:00", "'other' is not understood"),
        ("every 2 days at 9:00", "not understood"),
        ("every 45 minutes", "divide an hour or a day"),
        ("every day at 9:00 and 18:00", "'18:00' is not understood"),
        ("every day except Sunday 9:00", "'except' is not understood"),
        ("9:00 PST", "'pst' is not understood"),
        ("03/04 9:00", "not understood"),
        ("明天九点", "not understood"),
        ("Monday 2027-01-07 09:00", "is a Thursday"),
        ("February 30 9:00", "nothing was scheduled"),
        ("25:00", "nothing was scheduled"),
        ("18am", "there is no 18am"),
        ("today 9:00", "has passed"),
        ("in 0 minutes", "above 0"),
        ("in 99999999999 days at 9:00", "nothing was scheduled"),
        ("* * * * *", "shortest interval"),
    ],
)
def test_what_is_unclear_is_refused_and_not_guessed(text, words):
    with pytest.raises(ToolError, match=words):
        timing_of(text)


def test_a_zone_may_follow():
    assert split_zone("tomorrow 9:00 (America/New_York)") == ("tomorrow 9:00", "America/New_York")
    assert split_zone("0 9 * * */2") == ("0 9 * * */2", None)
