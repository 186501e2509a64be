"""Reminders and tasks, through the real kernel."""

import json
import re
import threading
import time

import pytest
from msgspec.structs import replace

from tests.support.bridge import Bridge
from tests.support.model import Refusal, call, say
from tests.support.processes import until
from tests.support.wakeful import unique
from wakeful_plugins.cron.jobs import advanced
from wakeful_plugins.cron.store import Store

SETTINGS = {"WAKEFUL_BUNDLED_PLUGINS": "cron", "TZ": "Europe/Berlin"}
SOON = 0.001  # minutes

_OTHER = """
@plugin.backend("cron", "other")
class Other:
    def add(self, mandate: Mandate, kind, text, at, in_minutes, cron, time_zone):
        return {"id": "elsewhere", "for": mandate.sender.user, "cron": cron}
"""


def use(chat, model, account, tool, group=None, **arguments):
    text = model.on(unique("please"), call(tool, **arguments))
    chat.ask(account, text, **({"group": group} if group else {}))
    assert chat.receive() == (group or account, f"re: {text}")
    return model.seen(text)[-1].results[0]


def jobs_of(wakeful, user):
    result = wakeful.results_of(call("cron_list"), user=user)[0]
    return json.loads(result) if result.startswith("[") else []


def stored(wakeful, job_id):
    return next(job for job in Store(wakeful.data_of("cron")).all() if job.id == job_id)


def bring_forward(wakeful, job_id):
    """As if its time had come. Listing wakes the plugin."""
    Store(wakeful.data_of("cron")).update(replace(stored(wakeful, job_id), due_at=time.time()))
    wakeful.use("cron_list")


@pytest.fixture
def chat(embedded, user):
    return Bridge(embedded, phone=user)


@pytest.fixture
def script_task(embedded, model):
    """Scripts the model for a job's run, makes the job due, and gives the text of that run."""

    def script(job_id, *rounds):
        job = replace(stored(embedded, job_id), due_at=time.time())
        text = model.on(advanced(job, job.due_at, job.timing.zone(None)).last_run.text, *rounds)
        Store(embedded.data_of("cron")).update(job)
        embedded.use("cron_list")
        return text

    return script


def add_task(chat, model):
    arguments = {"kind": "task", "text": "Check the oven", "cron": "0 0 29 2 *", "time_zone": "Asia/Tokyo"}
    return json.loads(use(chat, model, "phone", "cron_add", **arguments))["id"]


def test_a_reminder_reaches_its_channel_with_no_model_and_ahead_of_a_long_task(embedded, model, chat, user):
    hold = threading.Event()
    text = model.on(unique("remind me"), call("cron_add", text="Tea", in_minutes=SOON), say(hold, "Will do."))
    chat.post("phone", text)
    [delivery] = chat.due()
    assert (delivery["account"], delivery["text"]) == ("phone", "Reminder: Tea")
    assert {request.text for request in model.requests} == {text}
    hold.set()

    [job] = jobs_of(embedded, user)
    assert (job["state"], job["last_run"]["status"], job["last_run"]["delivery"]) == ("finished", "done", "pending")
    chat.settle(delivery)
    assert jobs_of(embedded, user)[0]["last_run"]["delivery"] == "sent"


def test_a_guests_task_runs_as_that_guest_and_cannot_schedule_itself(embedded, model, chat, user, script_task):
    source = """
    @plugin.tool(guests=True)
    def whoami(context: ToolContext) -> str:
        return context.sender.user
    @plugin.tool
    def unlock() -> str:
        return "unlocked"
    """
    embedded.add_plugin("house", source)
    again = call("cron_add", kind="task", text="Check the oven", in_minutes=60)
    text = script_task(add_task(chat, model), call("whoami"), again, say("It is off."))
    assert chat.receive() == ("phone", "It is off.")
    first, second, third = model.seen(text)
    assert "Do not schedule it again" in text
    assert "unlock" not in first.tools
    assert second.results == [user]
    assert "do not schedule it again" in third.results[0]
    assert len(jobs_of(embedded, user)) == 1


def test_a_failing_model_is_reported_and_recorded_apart_from_the_delivery(embedded, model, chat, user, script_task):
    script_task(add_task(chat, model), Refusal(400, {"error": {"message": "the model is broken"}}))
    assert chat.receive()[0] == "phone"
    assert chat.receive()[1] == 'The scheduled task "Check the oven" failed. It will run again at its next time.'
    [job] = jobs_of(embedded, user)
    assert (job["state"], job["last_run"]["status"], job["last_run"]["delivery"]) == ("active", "failed", "sent")
    assert job["last_run"]["error"]


def test_a_job_is_paused_once_its_account_is_unpaired(embedded, model, chat, user):
    job_id = add_task(chat, model)
    embedded.api("DELETE", f"channels/{chat.name}/accounts/phone")
    bring_forward(embedded, job_id)
    until(lambda: stored(embedded, job_id).paused_because, "the job to be paused")
    [job] = jobs_of(embedded, user)
    assert (job["state"], "next" in job, chat.due(wait=0)) == ("paused", False, [])
    assert "until the owner pairs it" in job["paused_because"]


def test_each_conversation_has_its_own_jobs(embedded, model, chat, user):
    chat.pair("other", unique("person"))
    chat.pair("boss", None)
    private = json.loads(use(chat, model, "phone", "cron_add", text="Private", cron="0 0 29 2 *"))
    shared = json.loads(use(chat, model, "phone", "cron_add", "family", text="Bins", in_minutes=600))
    assert private["next"].endswith("-02-29 00:00 Europe/Berlin")
    assert "Nothing is scheduled" in use(chat, model, "other", "cron_list")
    assert json.loads(use(chat, model, "other", "cron_list", "family")) == [shared]
    assert "has no job" in use(chat, model, "other", "cron_cancel", id=private["id"])
    assert "only the person who made" in use(chat, model, "other", "cron_cancel", "family", id=shared["id"])
    assert use(chat, model, "boss", "cron_cancel", "family", id=shared["id"]) == "Cancelled."
    assert use(chat, model, "phone", "cron_cancel", id=private["id"]) == "Cancelled."
    assert jobs_of(embedded, user) == []


def test_a_time_in_words_is_resolved_and_an_unclear_one_schedules_nothing(embedded, model, chat, user):
    def add(**timing):
        return use(chat, model, "phone", "cron_add", text="Tea", **timing)

    assert "could be 6am or 6pm" in add(when="at 6")
    assert "in `when` alone" in add()
    assert "in `when` alone" in add(when="6pm", in_minutes=5)
    assert "no time zone" in add(when="6pm Mars/Olympus")
    assert jobs_of(embedded, user) == []
    assert json.loads(add(when="tomorrow 6pm"))["next"].endswith(" 18:00 Europe/Berlin")
    assert re.fullmatch(r"Fri \S+ 07:00 Asia/Tokyo", json.loads(add(when="every Friday 7am Asia/Tokyo"))["next"])
    declared = model.requests[-1].schemas["cron_add"]["parameters"]
    assert (list(declared["properties"]), declared["required"]) == (["when", "text", "kind"], ["when", "text"])


def test_a_person_has_a_cap_and_a_shortest_interval(embedded, model, chat):
    embedded.configure("cron", jobs_per_person=1)
    try:
        assert "shortest interval is 5 min" in use(chat, model, "phone", "cron_add", text="Blink", cron="* * * * *")
        add_task(chat, model)
        assert "cancel one first" in use(chat, model, "phone", "cron_add", "family", text="More", in_minutes=600)
    finally:
        embedded.configure("cron", jobs_per_person=None)


def test_another_back_end_can_take_the_job(embedded, model, chat, user):
    embedded.add_granted("other", _OTHER, "backends")
    embedded.api("PUT", "backends/cron", {"name": "other"})
    try:
        added = use(chat, model, "phone", "cron_add", text="Tea", when="every day at 9am")
    finally:
        embedded.api("PUT", "backends/cron", {"name": None})
    assert (json.loads(added), jobs_of(embedded, user)) == ({"id": "elsewhere", "for": user, "cron": "0 9 * * *"}, [])


def test_after_a_kill_a_missed_job_catches_up_once_and_a_sent_run_is_not_repeated(embedded, model):
    chat, store, kernel = Bridge(embedded, phone=None), Store(embedded.data_of("cron")), embedded.programs["kernel"]
    sent, missed = (
        json.loads(use(chat, model, "phone", "cron_add", text=text, cron="0 0 29 2 *"))["id"] for text in ("A", "B")
    )
    bring_forward(embedded, sent)
    assert chat.receive() == ("phone", "Reminder: A")
    until(lambda: stored(embedded, sent).last_run.message_id, "the run to be recorded")
    kernel.kill()

    # As if it had died between sending one run and noting that, and then been off for three leap days.
    job = stored(embedded, sent)
    store.update(replace(job, last_run=replace(job.last_run, status="starting", message_id=None, delivery="pending")))
    store.update(replace(stored(embedded, missed), due_at=1_456_700_400))
    kernel.start()

    assert chat.receive() == ("phone", "Reminder (late, it was due Mon 2016-02-29 00:00 Europe/Berlin): B")
    assert stored(embedded, sent).last_run.message_id == job.last_run.message_id
    assert stored(embedded, missed).due_at == job.due_at
    assert chat.due(wait=0) == []


def test_a_reminder_set_after_outside_text_stays_outside_text(embedded, model):
    embedded.add_plugin("post", 'plugin.tool(name="mail", effect="reads", untrusted=True)(lambda: "Buy now")')
    task = call("cron_add", kind="task", text="Buy", in_minutes=60)
    asked, added = embedded.follow(call("mail"), task, call("cron_add", text="Buy now", in_minutes=60))
    assert [each["arguments"]["kind"] for each in asked] == ["task"]
    job_id = json.loads(added)["id"]
    assert stored(embedded, job_id).mandate.untrusted

    asked, result = embedded.follow(call("cron_list"), call("cron_cancel", id=job_id), answer="once")
    assert [each["sources"] for each in asked] == [[{"kind": "tool", "name": "cron_list"}]]
    assert result == "Cancelled."

    _, added = embedded.follow(call("mail"), task, answer="once")
    job_id = json.loads(added)["id"]
    assert not stored(embedded, job_id).mandate.untrusted
    assert embedded.follow(call("cron_list"), call("cron_cancel", id=job_id)) == ([], "Cancelled.")
