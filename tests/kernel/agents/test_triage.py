"""While the main task runs long, what waits is looked at."""

import pytest

from tests.support.bridge import Bridge
from tests.support.model import Attempts, Refusal, call, call_all, say
from tests.support.processes import until

SETTINGS = {"WAKEFUL_TRIAGE_AFTER_S": 0.1}
TOOLS = """
    plugin.tool(name="look", read_only=True)(lambda: "seen")
    plugin.tool(name="peek", read_only=True, sensitive=True)(lambda: "seen")
    plugin.tool(name="jot", quick=True)(lambda: note("jot") or "jotted")
    plugin.tool(name="change")(lambda: note("changed"))
    plugin.stage("on_input")(lambda ctx: note(ctx.text))
"""


def test_a_quick_answer_comes_ahead_of_the_order_with_read_only_and_quick_tools(wakeful, model):
    wakeful.add_plugin("kit", TOOLS)
    long_task, finish = wakeful.begin("long", level=1)
    text = model.on("quick", call_all(("look", {}), ("jot", {})))
    answer = wakeful.ask(text, level=1)
    assert (answer["reply"], answer["while_busy"]) == ("re: quick", True)
    request = model.seen(text)[-1]
    assert (request.tools, request.results) == (["jot", "look", "defer"], ["seen", "jotted"])
    assert (wakeful.status_of(long_task), len(model.seen("long"))) == ("running", 1)
    finish.set()
    assert not wakeful.message(long_task)["while_busy"]
    wakeful.ask("later")
    assert "was written before" not in str(model.seen("later")[0].body)
    assert [text for role, text in model.seen("later")[0].transcript if role == "user"][-3:] == [
        "quick",
        "long",
        "later",
    ]


def test_it_sees_the_main_task_only_in_the_same_conversation(wakeful, model):
    wakeful.begin("a surprise party", user="planner")
    for user in ("planner", "birthday child"):
        wakeful.ask(f"news for {user}?", user=user)
    assert ["surprise party" in str(request.body) for request in model.requests[1:]] == [True, False]


def test_it_waits_for_an_exclusive_tool_like_any_interrupter(wakeful, model):
    wakeful.add_plugin("kit", "plugin.tool(name='alone', exclusive=True)(lambda: note('in') or await_file('go'))")
    wakeful.send(model.on("job", call("alone")))
    until(lambda: wakeful.notes("kit"), "the tool")
    assert wakeful.message(wakeful.send("urgent", level=2), wait=0.4)["status"] == "queued"


@pytest.mark.parametrize(
    "deferral", [call("defer"), call("change"), Refusal(401)], ids=["by choice", "by a call", "by failing"]
)
def test_a_deferred_input_is_told_once_and_nothing_passes_it(wakeful, model, deferral):
    wakeful.add_plugin("kit", TOOLS)
    bridge = Bridge(wakeful, me=None)
    _, finish = wakeful.begin("long")
    bridge.post("me", model.on("add eggs", Attempts(deferral, say("added"))))
    assert bridge.receive() == ("me", "Busy, I will come back to this.")
    behind = bridge.post("me", "read the list").json()["id"]
    assert wakeful.message(behind, wait=0.3)["status"] == "queued"
    finish.set()
    assert [bridge.receive()[1] for _ in range(2)] == ["added", "re: read the list"]
    assert model.seen("add eggs")[-1].tools == ["change", "jot", "look", "peek"]
    assert wakeful.notes("kit") == ["long", "add eggs", "read the list"]


def test_what_it_did_before_it_deferred_is_not_done_again(wakeful, model):
    wakeful.add_plugin("kit", TOOLS)
    bridge = Bridge(wakeful, me=None)
    _, finish = wakeful.begin("long")
    bridge.post("me", model.on("both", call("jot"), Attempts(call("change"), say("finished"))))
    assert bridge.receive() == ("me", "Busy, I will come back to this.")
    finish.set()
    assert bridge.receive() == ("me", "finished")
    assert (model.seen("both")[-1].results, wakeful.notes("kit").count("jot")) == (["jotted"], 1)


def test_a_message_that_was_passed_is_said_to_be_the_earlier(wakeful, model):
    bridge = Bridge(wakeful, me=None)
    _, finish = wakeful.begin("long", level=1)
    bridge.post("me", model.on("say yes", Attempts(call("defer"), say("said"))))
    assert bridge.receive() == ("me", "Busy, I will come back to this.")
    question = wakeful.send(model.on("a later question", Attempts(call("defer"), say("asked"))), level=1)
    model.await_request("a later question")
    finish.set()
    wakeful.message(question)
    assert bridge.receive() == ("me", "said")
    assert "was written before the last exchange" in str(model.seen("say yes")[-1].body)


def test_it_makes_a_note_and_a_channel_sees_that_it_was_busy(wakeful, model):
    bridge = Bridge(wakeful, me=None)
    wakeful.begin("long")
    bridge.post(
        "me", model.on("note it", call("memory_remember", text="The shed key is under the owl."), say("Noted."))
    )
    assert bridge.receive() == ("me", "Noted.\n\n(Answered while I was busy with an earlier task.)")
    assert any(each.startswith("note-") for each in wakeful.search("shed key"))


@pytest.mark.parametrize("settings", [{"WAKEFUL_TRIAGE": "false"}, {"WAKEFUL_TRIAGE_BACKLOG": 2}])
def test_it_can_be_turned_off_or_made_to_wait_for_a_backlog(launch, settings):
    wakeful = launch(WAKEFUL_TRIAGE_AFTER_S=0, **settings)
    wakeful.begin("long")
    assert wakeful.message(wakeful.send("waits"), wait=0.3)["status"] == "queued"
