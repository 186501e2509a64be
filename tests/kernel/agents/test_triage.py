"""While the main task runs long, what waits is looked at."""

import pytest

from tests.support.bridge import Bridge
from tests.support.model import Attempts, Refusal, call, call_all, say
from tests.support.processes import until

SETTINGS = {"WAKEFUL_TRIAGE_AFTER_S": 0.1}
TOOLS = """
    plugin.tool(name="look", read_only=True)(lambda: "seen")
    plugin.tool(name="peek", read_only=True, sensitive=True)(lambda: "seen")
    plugin.tool(name="change")(lambda: note("changed"))
    plugin.stage("on_input")(lambda ctx: note(ctx.text))
"""


def test_a_quick_answer_comes_ahead_of_the_order_with_read_only_tools(wakeful, model):
    wakeful.add_plugin("kit", TOOLS)
    long_task, finish = wakeful.begin("long", level=1)
    text = model.on("quick", call_all(("look", {}), ("change", {})))
    assert wakeful.ask(text, level=1)["reply"] == "re: quick"
    request = model.seen(text)[-1]
    assert (request.tools, request.results) == (
        ["look", "defer"],
        ["seen", "Error: no tool named 'change' is available."],
    )
    assert (wakeful.status_of(long_task), len(model.seen("long"))) == ("running", 1)
    finish.set()
    wakeful.message(long_task)
    wakeful.ask("later")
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


@pytest.mark.parametrize("deferral", [call("defer"), Refusal(401)], ids=["by choice", "by failing"])
def test_a_deferred_input_is_told_once_and_keeps_its_place(wakeful, model, deferral):
    wakeful.add_plugin("kit", TOOLS)
    bridge = Bridge(wakeful, me=None)
    _, finish = wakeful.begin("long")
    for text in ("first", "second"):
        message_id = bridge.post("me", model.on(text, Attempts(deferral, say(f"now {text}")))).json()["id"]
        assert bridge.receive() == ("me", "Busy, I will come back to this.")
    assert wakeful.ask("third")["status"] == "done"
    assert wakeful.status_of(message_id) == "queued"
    finish.set()
    assert [bridge.receive()[1] for _ in range(2)] == ["now first", "now second"]
    assert model.seen("second")[-1].tools == ["change", "look", "peek"]
    assert wakeful.notes("kit") == ["long", "first", "second", "third"]


@pytest.mark.parametrize("settings", [{"WAKEFUL_TRIAGE": "false"}, {"WAKEFUL_TRIAGE_BACKLOG": 2}])
def test_it_can_be_turned_off_or_made_to_wait_for_a_backlog(launch, settings):
    wakeful = launch(WAKEFUL_TRIAGE_AFTER_S=0, **settings)
    wakeful.begin("long")
    assert wakeful.message(wakeful.send("waits"), wait=0.3)["status"] == "queued"
