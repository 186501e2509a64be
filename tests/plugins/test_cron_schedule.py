"""The rules of the cron plugin, on a simulated clock."""

import random
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from msgspec.structs import replace

from wakeful_plugins.cron.jobs import Job, advanced, planned
from wakeful_plugins.cron.timing import read_timing
from wakeful_sdk import Mandate, ToolError

BERLIN, NEW_YORK = ZoneInfo("Europe/Berlin"), ZoneInfo("America/New_York")


def moment(text):
    local = datetime.fromisoformat(text)
    return local.replace(tzinfo=local.tzinfo or BERLIN).timestamp()


class Simulation:
    """Berlin's clocks go forward on 2027-03-28, and back on 2027-10-31."""

    def __init__(self, start, kind="reminder", **when):
        self.now, self.zone, self.runs, self.fired, self.do_runs_end = moment(start), BERLIN, [], [], True
        timing = read_timing(self.now, self.zone, 5, **when)
        job = Job(id="j", kind=kind, text="tea", timing=timing, mandate=Mandate(), created_at=self.now)
        self.job = planned(job, self.now, self.zone)

    def tick(self):
        self.job = advanced(self.job, self.now, self.zone)
        if (run := self.job.last_run) and run.status == "starting":
            self.runs.append(run)
            self.fired.append(f"{datetime.fromtimestamp(self.now, self.zone):%d %H:%M%z}"[:-2])
        if run:
            self.job = replace(self.job, last_run=replace(run, status="done" if self.do_runs_end else "running"))

    def jump_to(self, text):
        self.now = moment(text)
        self.tick()

    def run_to(self, text):
        end = moment(text)
        while self.now < end:
            self.now += 60
            self.tick()
        return self.fired


@pytest.mark.parametrize(
    ("start", "when", "end", "fired"),
    [
        ("2027-03-26 00:00", {"cron": "0 9 * * 1-5"}, "2027-03-30 00:00", ["26 09:00+01", "29 09:00+02"]),
        ("2027-10-29 00:00", {"cron": "0 9 * * 1-5"}, "2027-11-02 00:00", ["29 09:00+02", "01 09:00+01"]),
        ("2027-03-28 00:00", {"cron": "30 2 * * *"}, "2027-03-30 00:00", ["28 03:00+02", "29 02:30+02"]),
        ("2027-10-31 00:00", {"cron": "30 2 * * *"}, "2027-11-02 00:00", ["31 02:30+02", "01 02:30+01"]),
        ("2027-10-31 02:10+01:00", {"cron": "30 2 * * *"}, "2027-11-02 00:00", ["01 02:30+01"]),
        ("2027-10-31 02:00", {"cron": "30 * * * *"}, "2027-10-31 03:00", ["31 02:30+02", "31 02:30+01"]),
        ("2027-03-28 00:00", {"at": "2027-03-28 02:30"}, "2027-03-29 00:00", ["28 03:30+02"]),
        ("2027-10-31 00:00", {"at": "2027-10-31T02:30"}, "2027-11-01 00:00", ["31 02:30+02"]),
        ("2027-03-28 01:30", {"in_minutes": 60}, "2027-03-29 00:00", ["28 03:30+02"]),
        ("2027-03-27 10:00", {"at": "9:00", "cron": ""}, "2027-03-30 00:00", ["28 09:00+02"]),
        ("2027-01-04 00:00", {"cron": "0 9 * * *", "time_zone": "Asia/Tokyo"}, "2027-01-05 00:00", ["04 01:00+01"]),
    ],
)
def test_jobs_keep_local_time_across_clock_changes(start, when, end, fired):
    simulation = Simulation(start, **when)
    assert simulation.run_to(end) == fired
    assert {run.answer for run in simulation.runs} == {"Reminder: tea"}


def test_a_week_of_suspension_gives_one_late_run():
    simulation = Simulation("2027-01-04 08:00", cron="0 9 * * *")
    simulation.jump_to("2027-01-11 12:00")
    assert simulation.run_to("2027-01-12 10:00") == ["11 12:00+01", "12 09:00+01"]
    assert simulation.runs[0].answer == "Reminder (late, it was due Mon 2027-01-04 09:00 Europe/Berlin): tea"


def test_a_late_task_is_told_so():
    simulation = Simulation("2027-01-04 08:00", "task", in_minutes=5)
    simulation.jump_to("2027-01-04 12:00")
    assert "running late" in simulation.runs[0].text


@pytest.mark.parametrize("wrong_time", ["2027-01-04 08:30", "1970-01-02 00:00"])
def test_a_clock_that_goes_back_repeats_nothing(wrong_time):
    simulation = Simulation("2027-01-04 08:00", cron="0 9 * * *")
    simulation.run_to("2027-01-04 09:10")
    simulation.jump_to(wrong_time)
    simulation.jump_to("2027-01-04 08:50")
    assert simulation.run_to("2027-01-05 10:00") == ["04 09:00+01", "05 09:00+01"]


def test_a_clock_that_was_years_ahead_does_not_silence_a_job():
    simulation = Simulation("2027-01-04 08:00", cron="0 9 * * *")
    simulation.jump_to("2035-06-01 12:00")
    simulation.jump_to("2027-01-04 12:00")
    assert simulation.run_to("2027-01-05 10:00")[1:] == ["05 09:00+01"]


@pytest.mark.parametrize(
    ("when", "fired"),
    [
        ({"cron": "0 9 * * 1"}, ["04 09:00+01", "11 09:00-05"]),
        ({"cron": "0 9 * * 1", "time_zone": "Europe/Berlin"}, ["04 09:00+01", "11 03:00-05"]),
        ({"at": "2027-01-08 09:00"}, ["08 09:00-05"]),
        ({"in_minutes": 4 * 24 * 60}, ["08 02:00-05"]),
    ],
)
def test_local_times_move_with_the_household(when, fired):
    simulation = Simulation("2027-01-04 08:00", **when)
    simulation.run_to("2027-01-07 00:00")
    simulation.zone = NEW_YORK
    assert simulation.run_to("2027-01-12 00:00") == fired


def test_times_are_skipped_while_a_run_is_unfinished():
    simulation = Simulation("2027-01-04 08:00", "task", cron="*/10 * * * *")
    simulation.do_runs_end = False
    simulation.run_to("2027-01-04 08:45")
    simulation.do_runs_end = True
    assert simulation.run_to("2027-01-04 08:55") == ["04 08:10+01", "04 08:50+01"]
    assert simulation.job.times_skipped == 3


@pytest.mark.parametrize("seed", range(5))
def test_no_time_fires_twice_on_an_erratic_clock(seed):
    chance, simulation = random.Random(seed), Simulation("2027-10-29 00:00", cron="0,30 1-3 * * *")
    latest = simulation.now
    for _ in range(500):
        simulation.now = latest + chance.uniform(-7200, 3600)
        latest = max(latest, simulation.now)
        simulation.tick()
        assert simulation.job.due_at > latest
    due = [run.due_at for run in simulation.runs]
    assert due == sorted(set(due)) != []


@pytest.mark.parametrize(
    ("when", "words"),
    [
        ({}, "exactly one"),
        ({"at": "09:00", "in_minutes": 5}, "exactly one"),
        ({"at": "2027-01-03 09:00"}, "has passed: it is now Mon 2027-01-04 08:00 Europe/Berlin"),
        ({"at": "2027-02-01"}, "not a time"),
        ({"at": "25:00"}, "not a time"),
        ({"at": "18:00Z"}, "not a time"),
        ({"at": "9999-12-31 23:59"}, "ten years"),
        ({"in_minutes": -1}, "above 0"),
        ({"in_minutes": 1e30}, "ten years"),
        ({"in_minutes": 1, "time_zone": "Europe"}, "no time zone"),
        ({"cron": "* * * * * *"}, "five short fields"),
        ({"cron": "0 9 31 2 *"}, "Bad day-of-month"),
        ({"cron": "0,1 9 * * *"}, "shortest interval is 5"),
        ({"cron": "0,58 0,23 * * *"}, "repeats after 2 min"),
    ],
)
def test_a_wrong_timing_is_explained(when, words):
    with pytest.raises(ToolError, match=words):
        Simulation("2027-01-04 08:00", **when)
