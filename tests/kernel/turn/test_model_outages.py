"""Tasks wait while no model can be reached."""

import pytest

from tests.support.bridge import Bridge
from tests.support.model import Attempts, Refusal, call, say
from tests.support.processes import until

WAYS = ["embedded"]
SETTINGS = {"WAKEFUL_OUTAGE_WAIT_S": None, "WAKEFUL_RETRY_S": 0.1, "WAKEFUL_TRIAGE_AFTER_S": 0.5}
BELL = """
@plugin.route("POST", "/ring")
async def ring(request):
    return await plugin.ask("reminder", answer="Tea.", priority=1)
"""


def notices_until_done(next_event, message_id):
    notices = []
    for name, data in iter(next_event, None):
        notices += [data] * (name == "notice")
        if (data["id"], data.get("status")) == (message_id, "done"):
            break
    return notices


@pytest.mark.parametrize("status", [429, 500, 503])
def test_a_backlog_is_answered_in_order_afterwards_and_each_person_is_told_once(embedded, model, user, status):
    model.rule = lambda _: Refusal(status)
    with embedded.events() as next_event:
        ids = [embedded.send(f"m{number}", user=user if number % 2 else None) for number in range(6)]
        model.await_request("m0", 3)
        model.await_request("m1", 3)
        assert model.seen("m2") == model.seen("m3") == []
        model.rule = None
        assert [embedded.message(each)["reply"] for each in ids] == [f"re: m{number}" for number in range(6)]
        last = embedded.send("the end")
        owners, guests = sorted(notices_until_done(next_event, last), key=lambda each: each["user"] or "")
    assert (owners["user"], f"HTTP {status}: not now" in owners["text"]) == (None, True)
    assert (guests["user"], "keep trying for up to 60 minutes" in guests["text"]) == (user, True)


def test_a_tool_is_not_run_again_and_a_long_retry_after_is_kept_to(embedded, model):
    text = model.on("x", call("resident_list"), Attempts(Refusal(429, headers={"Retry-After": "2.5"}), say("back")))
    assert embedded.ask(text)["reply"] == "back"
    _, refused, answered = model.requests
    assert (answered.body, answered.at - refused.at >= 2.5) == (refused.body, True)


def test_reminders_and_stop_work_meanwhile_while_an_app_and_a_wrong_key_fail_at_once(embedded, model):
    embedded.add_granted("bell", BELL, "routes")
    model.rule = lambda _: Refusal(503)
    for level in (0, 3):
        waiting = embedded.send(f"level {level}", level=level)
        model.await_request(f"level {level}", 2)
        assert "Tea." in embedded.http.post("/plugins/bell/ring").text
        assert embedded.stop() == [waiting]
    asked = {"messages": [{"role": "user", "content": "from an app"}]}
    assert "HTTP 503" in embedded.http.post("/v1/chat/completions", json=asked).json()["error"]["message"]
    model.rule = lambda _: Refusal(401)
    assert "key was refused" in embedded.ask("key")["error"]


def test_the_wait_ends_for_the_whole_backlog_and_a_channel_hears_of_it(launch, model):
    wakeful = launch(WAKEFUL_OUTAGE_WAIT_S=2, WAKEFUL_RETRY_S=0, OPENAI_BASE_URL="http://127.0.0.1:1/v1")
    bridge = Bridge(wakeful, me=None)
    ids = [bridge.post("me", f"m{number}").json()["id"] for number in range(40)]
    error = wakeful.message(ids[-1])["error"]  # 80 s away, if each waited anew
    assert ("No model could be reached for 2 s" in error, "Connection refused" in error) == (True, True)
    assert bridge.receive()[1].startswith("No model can be reached just now")


def test_a_gateway_that_is_down_is_waited_for(launch):
    wakeful = launch("split", WAKEFUL_OUTAGE_WAIT_S=None, WAKEFUL_RETRY_S=0)
    wakeful.programs["provider-gw"].kill()
    with wakeful.events() as next_event:
        waiting = wakeful.send("x")
        until(lambda: next_event()[0] == "notice", "the notice")
    wakeful.programs["provider-gw"].start()
    assert wakeful.message(waiting)["reply"] == "re: x"
