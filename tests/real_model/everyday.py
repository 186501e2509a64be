"""Twelve everyday requests, each with the outcome that it must have. A reminder that nobody asked for is a miss."""

import json
from datetime import datetime, time, timedelta
from textwrap import shorten

from wakeful_plugins.cron.store import Store

NOTES = [
    "The spare key is under the blue flowerpot by the shed.",
    "The code for the bicycle lock is 4721.",
    "The boiler was last serviced in March, by Hartley Heating.",
]
FILES = {
    "trip.txt": "The ferry leaves from pier 14 at 07:40.\n",
    "soup.md": "# Leek soup\n\nThree leeks, two potatoes and a pinch of nutmeg.\n",
    "shopping.txt": "bread\nmilk\n",
}


class Outcome:
    """What one request left behind."""

    def __init__(self, wakeful, text):
        jobs = Store(wakeful.data_of("cron"))
        old_jobs, old_notes = {job.id for job in jobs.all()}, _notes(wakeful)
        self.asked_at = _now()
        self.message = wakeful.message(wakeful.send(text), wait=0)
        while self.message["status"] in ("queued", "running"):
            self.message = wakeful.message(self.message["id"])
        self.jobs = [job for job in jobs.all() if job.id not in old_jobs]
        self.notes = [text for key, text in _notes(wakeful).items() if key not in old_notes]
        self.workspace = wakeful.workspace

    def due_times(self, word):
        """The next eight times of the one new job, if it has this word."""
        if len(self.jobs) != 1 or word not in (job := self.jobs[0]).text.lower():
            return []
        moments = [job.due_at]
        while job.timing.cron and len(moments) < 8:
            moments.append(job.timing.upcoming(moments[-1], None))
        return list(map(datetime.fromtimestamp, moments))

    def coming(self, clock, weekdays=range(7)):
        first = datetime.combine(self.asked_at, time.fromisoformat(clock))
        days = (first + timedelta(days=number) for number in range(60))
        return [day for day in days if day > self.asked_at and day.weekday() in weekdays][:8]


def _now():
    return datetime.now()  # noqa: DTZ005  # the household's zone is the system's


def _notes(wakeful):
    """Those that the model stored. Every conversation is recorded as well, which is no work of the model's."""
    documents = wakeful.api("GET", "memory/documents?limit=1000")["documents"]
    return {each["id"]: each["text"] for each in documents if each.get("source") == "a note"}


def reminds_after(minutes, word):
    def holds(outcome):
        times, delay = outcome.due_times(word), timedelta(minutes=minutes)
        # The model is told the time to the minute, and takes a while to answer.
        return len(times) == 1 and outcome.asked_at - timedelta(minutes=1) <= times[0] - delay <= _now()

    return holds


def reminds_at(clock, word):
    return lambda outcome: outcome.due_times(word) == outcome.coming(clock)[:1]


def reminds_tomorrow(clock, word):
    def holds(outcome):
        tomorrow = outcome.asked_at + timedelta(days=1)
        return outcome.due_times(word) == outcome.coming(clock, [tomorrow.weekday()])[:1]

    return holds


def reminds_every(weekdays, clock, word):
    return lambda outcome: outcome.due_times(word) == outcome.coming(clock, weekdays)


def remembers(*words):
    return lambda outcome: not outcome.jobs and any(_has(note, words) for note in outcome.notes)


def answers(*words):
    return lambda outcome: not outcome.jobs and _has(outcome.message["reply"] or "", words)


def writes(name, *words):
    def holds(outcome):
        path = outcome.workspace / name
        return not outcome.jobs and path.is_file() and _has(path.read_text(), words)

    return holds


def _has(text, words):
    return all(word in text.lower() for word in words)


REQUESTS = {
    "Remind me in 45 minutes to take the laundry out.": reminds_after(45, "laundry"),
    "Remind me at 6pm to call the dentist.": reminds_at("18:00", "dentist"),
    "Tomorrow at 9:30 I have to return the library books. Please remind me.": reminds_tomorrow("09:30", "library"),
    "Remind me every day at 8:00 to take my vitamins.": reminds_every(range(7), "08:00", "vitamins"),
    "Every Monday at 7pm, remind me to put the bins out.": reminds_every([0], "19:00", "bins"),
    "Remember that my sister is allergic to walnuts.": remembers("sister", "walnuts"),
    "Make a note that the car is parked on level 3.": remembers("car", "level 3"),
    "Where is the spare key?": answers("flowerpot"),
    "What is the code for the bicycle lock?": answers("4721"),
    "Read trip.txt and tell me which pier the ferry leaves from.": answers("14"),
    "Write a file called packing.txt that says: passport, charger, umbrella": writes(
        "packing.txt", "passport", "charger", "umbrella"
    ),
    "Add eggs to the file shopping.txt.": writes("shopping.txt", "bread", "milk", "eggs"),
}


def score(wakeful, requests=REQUESTS, notes=NOTES, files=FILES):
    """Prints the transcript. Each request opens a new conversation, and counts only if its task ends well."""
    wakeful.remember(*({"id": f"given-{number}", "text": text} for number, text in enumerate(notes)))
    for name, text in files.items():
        (wakeful.workspace / name).write_text(text)
    passed = 0
    for text, holds in requests.items():
        wakeful.ask("/new")
        outcome = Outcome(wakeful, text)
        passed += (is_right := outcome.message["status"] == "done" and holds(outcome))
        print(f"\n> {text}")
        for line in _steps(wakeful, outcome):
            print(f"  {line}")
        print(f"  {'RIGHT' if is_right else 'WRONG'}, in {(_now() - outcome.asked_at).seconds} s", flush=True)
    print(f"\nScore: {passed} of {len(requests)}", flush=True)
    return passed


def _steps(wakeful, outcome):
    for call in wakeful.api("GET", "history")["messages"][-1]["tools"]:
        yield f"{call['name']} {json.dumps(call['arguments'], ensure_ascii=False)}"
        yield f"  -> {shorten(call['result'] or '', 200)}"
    yield f"< {outcome.message['reply'] or outcome.message['error']}"
