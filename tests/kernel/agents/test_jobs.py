"""Work that is handed over, and its report."""

import re
import threading

from tests.support.bridge import Bridge
from tests.support.model import Refusal, call, call_all, say


def jobs_of(model, text):
    return re.findall(r"Sent as (\w+)", " ".join(model.await_request(text, 2).results))


def test_jobs_run_at_once_and_each_reports_once_to_where_it_was_asked_through_a_crash(launch, model):
    wakeful, found = launch(), threading.Event()
    bridge = Bridge(wakeful, kid="kid")
    ferry, train = model.on("ferry?", say(found, "At nine.")), model.on("train?", Refusal(401))
    bridge.post("kid", model.on("trip", call_all(("resident_job", {"text": ferry}), ("resident_job", {"text": train}))))
    assert bridge.receive() == ("kid", "re: trip")
    assert "has failed" in bridge.receive()[1]
    assert model.await_request(ferry).transcript == [("user", ferry)]
    wakeful.restart()
    found.set()
    assert "has ended" in bridge.receive()[1]
    assert bridge.due(wait=0.3) == []
    wakeful.ask("and now?", user="kid")
    assert sum("At nine." in text for role, text in model.seen("and now?")[0].transcript if role == "user") == 1


def test_a_job_stops_with_its_parent_and_makes_no_report(wakeful, model):
    work = model.on("dig", say(threading.Event(), "never"))
    parent = wakeful.send(model.on("plan", call("resident_job", text=work), say(threading.Event(), "never")), topic="a")
    [job] = jobs_of(model, "plan")
    assert wakeful.stop(topic="a") == [parent, job]
    assert wakeful.http.get(f"/api/v1/messages/report:{job}").status_code == 404


def test_a_job_cannot_hand_work_on_and_can_be_cancelled_later(wakeful, model):
    work = model.on("dig", call("resident_job", text="deeper"), say(threading.Event(), "never"))
    wakeful.ask(model.on("plan", call("resident_job", text=work)))
    [job] = jobs_of(model, "plan")
    assert "no tool named" in model.await_request(work, 2).results[0]
    assert wakeful.use("cancel_task", id=job) == "Cancelled."


def test_the_model_learns_of_a_stopped_job_and_of_a_report_that_it_failed_to_pass_on(wakeful, model):
    found = threading.Event()
    work = [model.on("bikes", say(found, "Buy the green one.")), model.on("boats", say(threading.Event()))]
    wakeful.ask(model.on("plan", call_all(*(("resident_job", {"text": each}) for each in work))))
    bikes, boats = jobs_of(model, "plan")
    assert wakeful.ask("/stop")["reply"] == "Stopped 1 task.\nrunning: bikes\nstopped: boats"
    model.await_request("bikes")
    model.rule = lambda _: Refusal(401)
    found.set()
    wakeful.message(bikes)
    assert wakeful.message(f"report:{bikes}")["status"] == "failed"
    model.rule = None
    wakeful.ask("any news?")
    shown = str(model.seen("any news?")[0].transcript)
    assert ("Buy the green one." in shown, f"{boats} was stopped" in shown) == (True, True)
