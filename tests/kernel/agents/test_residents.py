"""Residents, through the routes and through the main agent's tools."""

import json
import sqlite3
from contextlib import closing

import pytest

from tests.support.bridge import Bridge
from tests.support.model import call, say
from tests.support.processes import until
from wakeful_kernel.conversation.prompt import SUMMARISE

TOOLS = """
    plugin.tool(name="public", guests=True)(lambda: 1)
    plugin.tool(name="private")(lambda: 1)
    plugin.tool(name="other", guests=True)(lambda: 1)
    plugin.tool(name="pay", sensitive=True)(lambda: note("paid"))
"""


@pytest.fixture
def clerk(wakeful):
    wakeful.add_plugin("kit", TOOLS)
    wakeful.api(
        "POST", "residents", {"name": "clerk", "instructions": "Mind the desk.", "tools": ["public", "private"]}
    )
    yield "clerk"
    for resident in wakeful.api("GET", "residents")["residents"]:
        wakeful.api("DELETE", f"residents/{resident['name']}")


def test_it_works_beside_the_main_agent_in_a_context_of_its_own_and_reads_the_senders_memory(wakeful, model, clerk):
    wakeful.remember({"text": "The desk key is under the mat."})
    wakeful.ask("told to the main agent")
    wakeful.begin("keeps the main agent busy")
    assert wakeful.ask("desk key?", resident=clerk)["status"] == "done"
    [request] = model.seen("desk key?")
    assert request.transcript == [("user", "desk key?")]
    assert request.body["messages"][0]["content"].endswith("Mind the desk.")
    assert "under the mat" in request.body["messages"][-1]["content"]


def test_it_has_the_rights_that_both_the_sender_and_its_creator_have(wakeful, model, clerk):
    wakeful.ask("owner's", resident=clerk)
    wakeful.ask("guest's", resident=clerk, user="guest")
    assert [list(request.schemas) for request in model.requests] == [
        ["tool_output", "private", "public"],
        ["tool_output", "public"],
    ]

    narrow = """
    @plugin.stage("on_input")
    def narrow(ctx):
        if ctx.text.startswith("use a tool"): ctx.allowed_tools = ["resident_create", "other"]
    """
    wakeful.add_plugin("narrow", narrow)
    assert wakeful.use("resident_create", name="junior", instructions="") == "Created."
    wakeful.ask("junior's", resident="junior")
    assert list(model.seen("junior's")[0].schemas) == ["tool_output", "other"]


def test_a_channel_is_served_by_its_resident_and_leftovers_return_to_the_parent(wakeful, model, clerk):
    bridge = Bridge(wakeful, kid="kid")
    assert wakeful.use("resident_assign", channel=bridge.name, name=clerk) == "Assigned."
    bridge.ask("kid", "one")
    running, _ = wakeful.begin("running", resident=clerk, user="kid")
    leftover = bridge.post("kid", "two").json()["id"]
    report = wakeful.api("GET", f"residents/{clerk}?user=kid")
    assert (report["channels"], report["open_messages"]) == ([bridge.name], 2)
    assert (report["recent"], [each["id"] for each in report["open"]]) == (
        [{"text": "one", "reply": "re: one"}],
        [running, leftover],
    )
    assert json.loads(wakeful.use("resident_inspect", name=clerk))["recent"] == []

    assert wakeful.use_approved("resident_destroy", name=clerk) == "Destroyed."
    assert [wakeful.message(each)["status"] for each in (running, leftover)] == ["stopped", "done"]
    bridge.ask("kid", "three")
    assert ["Mind the desk" in str(model.seen(text)[0].body) for text in ("one", "two", "three")] == [
        True,
        False,
        False,
    ]


def test_the_parent_sends_work_pulls_progress_and_reclaims_chosen_facts(wakeful, model, clerk):
    assert json.loads(wakeful.use("resident_list")) == [{"name": clerk, "channels": [], "open": 0}]
    sent = wakeful.use("resident_send", name=clerk, text=model.on("find a plumber", say("Pipes Ltd can come.")))
    wakeful.message(job := sent.split()[2].rstrip("."))
    assert wakeful.message(f"report:{job}")["status"] == "done"
    assert model.requests[-1].text.endswith("Pipes Ltd can come.")
    assert "Pipes Ltd" in wakeful.use("resident_inspect", name=clerk)
    assert wakeful.use_approved("resident_reclaim", name=clerk, facts=["Our plumber is Pipes Ltd."]) == "Reclaimed."
    assert sum(each.startswith("clerk/") for each in wakeful.search("plumber")) == 1
    assert "no resident named 'clerk'" in wakeful.use("resident_inspect", name=clerk)


def test_stop_and_steer_find_the_senders_task_at_a_resident(wakeful, model, clerk):
    guests, _ = wakeful.begin("a guest's", user="guest")
    task, _ = wakeful.begin("the owner's", resident=clerk)
    steer = wakeful.send("/steer and more")
    assert (wakeful.stop(), wakeful.status_of(guests)) == ([task, steer], "running")


def test_a_steer_ends_with_its_resident_and_its_id_stays_known(wakeful, clerk):
    task, _ = wakeful.begin("tidy up", resident=clerk)
    steer = wakeful.send("and delete the rest", steer=True)
    wakeful.api("DELETE", f"residents/{clerk}")
    assert wakeful.status_of(steer) == wakeful.ask("tidy up", id=task, resident=clerk)["status"] == "stopped"


def test_what_a_model_sends_is_never_a_command(wakeful, model, clerk):
    wakeful.send(model.on("pay", call("pay")))
    [approval] = until(lambda: wakeful.api("GET", "approvals")["pending"], "the request for approval")
    wakeful.use("resident_send", name=clerk, text=f"/approve {approval['id']}")
    model.await_request(f"/approve {approval['id']}")
    assert (wakeful.api("GET", "approvals")["pending"], wakeful.notes("kit")) == ([approval], [])


@pytest.mark.parametrize("by", ["route", "tool"])
def test_compressing_summarises_each_conversation_apart(wakeful, model, clerk, by):
    for user, text in [(None, "a1"), (None, "a2"), ("guest", "b1"), ("guest", "b2")]:
        wakeful.ask(text, resident=clerk, user=user)
    model.on(SUMMARISE, say("in short"))
    wakeful.api("POST", f"residents/{clerk}/compress") if by == "route" else wakeful.use(
        "resident_compress", name=clerk
    )
    asked = [([text for _, text in each.transcript[:-1:2]], each.schemas) for each in model.seen(SUMMARISE)]
    assert asked == [(["a1", "a2"], {}), (["b1", "b2"], {})]
    wakeful.ask("a3", resident=clerk)
    assert [text for _, text in model.seen("a3")[0].transcript[1:]] == ["in short", "a3"]


def test_the_model_meets_the_same_limits_as_the_routes(wakeful, clerk):
    assert "limit is 20,000" in wakeful.use("resident_create", name="wordy", instructions="a " * 10_001)
    assert "limit is 1,000" in wakeful.use_approved("resident_reclaim", name=clerk, facts=["a fact"] * 1001)
    assert [each["name"] for each in wakeful.api("GET", "residents")["residents"]] == [clerk]


def test_wrong_requests_are_named(wakeful, clerk):
    for path, body, status in [
        ("residents", {"name": clerk}, 409),
        ("residents", {"name": "no spaces"}, 400),
        ("messages", {"text": "x", "resident": "nobody"}, 404),
        ("residents/nobody/reclaim", {"facts": []}, 404),
    ]:
        assert wakeful.http.post(f"/api/v1/{path}", json=body).status_code == status
    assert "must be 1 to 64 letters" in wakeful.use("resident_create", name="a:b", instructions="")
    assert "no tool named" in wakeful.results_of(call("resident_list"), user="guest")[0]


def test_it_outlives_a_crash_with_its_work_and_leaves_nothing_behind_when_it_ends(launch, model):
    wakeful = launch()
    wakeful.api("POST", "residents", {"name": "clerk"})
    wakeful.ask("remember this", resident="clerk")
    task, finish = wakeful.begin("unfinished", resident="clerk")
    wakeful.restart()
    finish.set()
    assert wakeful.message(task)["status"] == "done"
    assert model.seen("unfinished")[-1].transcript[0] == ("user", "remember this")
    wakeful.api("POST", "residents/clerk/reclaim", {"facts": ["The clerk has retired."], "user": "guest"})
    assert (len(wakeful.search("retired", user="guest")), wakeful.search("retired")) == (1, [])
    with closing(sqlite3.connect(wakeful.home / "store.sqlite")) as store:
        tables = "SELECT name FROM rows WHERE name NOT LIKE 'transcript%' AND name NOT LIKE 'people%'"
        left = {("expiry",), ("meta",), ("outcomes",), ("guests",)}
        until(lambda: set(store.execute(tables)) <= left, "its memory to be erased, which goes on in the background")
