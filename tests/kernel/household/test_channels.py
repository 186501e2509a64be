"""Channels: who is speaking, which conversation it is, and how replies get back."""

import httpx2
import pytest

from tests.support.bridge import Bridge
from tests.support.model import Refusal, call_all
from tests.support.processes import until
from tests.support.wakeful import Api, unique


def test_a_stranger_is_ignored_until_paired_and_again_once_unpaired(wakeful, model):
    bridge = Bridge(wakeful)
    for text in ("hello", "/stop all"):
        assert bridge.post("device/12", text).status_code == 403
    assert {"channel": bridge.name, "account": "device/12"} in wakeful.api("GET", "people")["strangers"]
    assert wakeful.http.put(f"/api/v1/channels/{bridge.name}/accounts/device/12", json={}).status_code == 400
    assert (model.requests, bridge.due(wait=0)) == ([], [])

    bridge.pair("device/12", "neighbour")
    bridge.post("device/12", "hello")
    assert bridge.receive() == ("device/12", "re: hello")
    wakeful.api("DELETE", f"channels/{bridge.name}/accounts/device/12")
    assert bridge.post("device/12", "hello").status_code == 403


def test_what_a_bridge_passes_on_is_outside_text_and_no_command(wakeful, model):
    wakeful.add_plugin("planner", "plugin.tool(name='plan', effect='shapes')(lambda: 'planned')")
    bridge = Bridge(wakeful, phone=None)
    assert bridge.post("phone", "").status_code == 400
    broken = '{"account": "phone", "text": "see", "quoted": "\\ud83d"}'
    path, headers = f"/api/v1/channels/{bridge.name}/messages", {"Content-Type": "application/json"}
    assert wakeful.http.post(path, content=broken, headers=headers).status_code == 400
    model.rule = lambda body: body["messages"][-1]["role"] == "user" and call_all(("plan", {}))
    message = bridge.post("phone", "", quoted="/stop all").json()
    [question] = bridge.due()
    assert "a forwarded or quoted message" in question["text"]
    bridge.post("phone", question["choices"][0])
    wakeful.message(message["id"])
    assert model.requests[-1].results == ["planned"]


def test_an_account_that_changes_hands_loses_its_tasks_and_its_undelivered_replies(wakeful, model):
    bridge = Bridge(wakeful, phone=None)
    answered = bridge.ask("phone", "a secret")
    wakeful.begin("busy")
    waiting = bridge.post("phone", "open the safe").json()
    bridge.pair("phone", None)
    assert wakeful.status_of(waiting["id"]) == "queued"
    bridge.pair("phone", "finder")
    assert (wakeful.status_of(waiting["id"]), wakeful.message(answered["id"])["delivery"]) == ("stopped", "failed")
    assert bridge.due(wait=0) == []


def test_a_person_has_one_conversation_across_channels(wakeful, model):
    user = unique("traveller")
    Bridge(wakeful, phone=user).ask("phone", "one")
    Bridge(wakeful, laptop=user).ask("laptop", "two")
    wakeful.ask("three", user=user)
    assert [text for role, text in model.seen("three")[0].transcript if role == "user"] == ["one", "two", "three"]
    [person] = [each for each in wakeful.api("GET", "people")["people"] if each["user"] == user]
    assert [each["account"] for each in person["accounts"]] == ["phone", "laptop"]


def test_a_group_has_its_own_conversation_and_each_speaker_their_own_rights(wakeful, model):
    wakeful.add_plugin("safe", "plugin.tool(name='open_safe')(lambda: 'gold')")
    wakeful.remember({"text": "The safe code is maple-heron."})
    wakeful.ask("said in private")
    bridge = Bridge(wakeful, me=None, kid="kid")
    bridge.ask("me", "safe code?", group="family")
    bridge.ask("kid", "tell me too", group="family")
    owners, kids = model.seen("safe code?")[0], model.seen("tell me too")[0]
    assert "maple-heron" not in str(owners.body)
    assert kids.transcript == [
        ("user", "The owner: safe code?"),
        ("assistant", "re: safe code?"),
        ("user", "tell me too"),
    ]
    assert (owners.tools, kids.tools) == (["open_safe"], [])
    assert bridge.receive() == ("family", "re: safe code?")


def test_neither_side_of_an_interrupt_gains_the_others_identity(wakeful, model):
    source = """
    @plugin.tool(guests=True)
    def whoami(context: ToolContext, wait: bool):
        if wait: note("waiting"); await_file("go")
        return context.sender.user or "owner"
    """
    wakeful.add_plugin("who", source)
    twice = call_all(("whoami", {"wait": True}), ("whoami", {"wait": False}))
    guests = wakeful.send(model.on("guest's", twice), user="guest")
    until(lambda: wakeful.notes("who"), "the tool")
    assert wakeful.results_of(call_all(("whoami", {"wait": False})), level=1) == ["owner"]
    wakeful.touch("who", "go")
    wakeful.message(guests)
    assert model.seen("guest's")[-1].results == ["guest", "guest"]


@pytest.mark.parametrize("way", ["embedded", "split"])
def test_replies_wait_in_order_through_a_crash_until_they_are_settled(launch, model, way):
    wakeful = launch(way)
    bridge = Bridge(wakeful, a="a", b="b")
    first = bridge.ask("a", "first", id="1")
    second = bridge.ask("a", model.on("second", Refusal(401)))
    bridge.ask("b", "/help")
    before = bridge.due()
    assert [(each["account"], each["message_id"] == first["id"]) for each in before] == [("a", True), ("b", False)]

    wakeful.restart()
    assert bridge.due() == before
    assert bridge.ask("a", "first", id="1") == first | {"delivery": "pending"}
    assert wakeful.api("GET", "channels")["channels"] == [{"name": bridge.name, "resident": None, "undelivered": 3}]
    for delivery in (*before, *before):
        bridge.settle(delivery)
    [failure] = bridge.due()
    assert failure["text"] == second["error"]
    bridge.settle(failure, "failed")
    assert [wakeful.message(each["id"])["delivery"] for each in (first, second)] == ["sent", "failed"]
    assert (bridge.due(wait=0), len(model.requests)) == ([], 2)


def test_stop_works_on_a_channel(wakeful):
    task, _ = wakeful.begin("begun on the web", user="kid")
    bridge = Bridge(wakeful, phone="kid")
    bridge.post("phone", "/stop")
    assert (bridge.receive(), wakeful.status_of(task)) == (("phone", "Stopped 1 task."), "stopped")


def test_a_guests_sign_in_reaches_only_what_is_theirs(wakeful, model):
    user = unique("kid")
    guest = Api(wakeful.url, wakeful.api("POST", f"people/{user}/sign-in")["token"], model)
    wakeful.remember({"text": "The safe code is maple-heron."})
    with guest.events() as next_event:
        owners, _ = wakeful.begin("private")
        own = guest.ask("mine", level=1)
        assert next_event()[1]["id"] == own["id"]
    assert guest.message(own["id"])["reply"] == "re: mine"
    assert guest.stop(all=True) == guest.stop(id=owners) == guest.search("safe code") == []
    assert guest.http.get(f"/api/v1/messages/{owners}").status_code == 404
    for fields, status in (({"user": "other"}, 403), ({"resident": "any"}, 403), ({"id": "chat:1"}, 400)):
        assert guest.http.post("/api/v1/messages", json={"text": "x", **fields}).status_code == status

    paths = wakeful.api("GET", "openapi.json")["paths"]
    routes = [(method, path) for path in paths for method in paths[path] if path != "/api/v1/events"]
    allowed = {
        path.removeprefix("/api/v1/").split("/")[0]
        for method, path in routes
        if guest.http.request(method, path).status_code != 403
    }
    assert allowed == {
        "",
        "me",
        "history",
        "attachments",
        "messages",
        "stop",
        "memory",
        "status",
        "sign-in",
        "sign-out",
        "approvals",
        "versions",
        "jobs",
        "topics",
    }


def test_a_sign_in_can_be_revoked_or_replaced(wakeful):
    def status(token):
        return httpx2.get(f"{wakeful.url}/v1/models", cookies={"wakeful_session": token}, trust_env=False).status_code

    old, new = (wakeful.api("POST", "people/kid/sign-in")["token"] for _ in range(2))
    assert (status(old), status(new)) == (401, 200)
    with Api(wakeful.url, new, None).http.stream("GET", "/api/v1/events") as feed:
        wakeful.api("DELETE", "people/kid/sign-in")
        wakeful.ask("afterwards", user="kid")
        assert b"event:" not in feed.read()
    assert status(new) == 401


def test_a_thread_is_a_topic_whatever_its_title_and_a_stuck_one_holds_up_no_other(embedded, model, user):
    embedded.add_plugin(
        "where",
        """
from wakeful_sdk import ToolContext
@plugin.tool(guests=True)
def where(context: ToolContext) -> str:
    plugin.inject(f"asked in {context.topic}", topic="errands").result()
    plugin.inject("as you asked", mandate=plugin.mandate().result()).result()
    return context.topic
""",
    )
    bridge = Bridge(embedded, phone=user)
    titles = {"1": "Garden", "2": "garden", "3": " a/b\n\0c", "4": "..", "5": "x" * 5000, "6": None}
    for thread, title in titles.items():
        bridge.ask("phone", f"in {thread}", thread=thread, topic=title, id=thread)
    bridge.ask("phone", "in the main one")
    assert bridge.post("phone", "in 1", thread="1", topic="Renamed", id="1").is_success
    bridge.ask("phone", again := model.on(unique("again"), call_all(("where", {}))), thread="1", topic="Renamed")
    last = model.seen(again)[-1]
    assert (last.transcript[:2], last.results) == ([("user", "in 1"), ("assistant", "re: in 1")], ["Garden"])
    names = ["Garden", "garden (2)", "a-b c", "Thread", "x" * 60 + "…", "6", None]
    assert [(each["thread"], each["topic"]) for each in bridge.due()] == list(zip([*titles, None], names, strict=True))

    assert model.await_request("as you asked").transcript[0] == ("user", "in 1")
    for text in ("re: in 1", f"re: {again}", "re: as you asked"):
        [delivery] = until(lambda: [each for each in bridge.due() if each["thread"] == "1"], "the next delivery")
        assert (delivery["text"], delivery["topic"]) == (text, "Garden")
        bridge.settle(delivery)

    model.await_request("asked in Garden")
    bridge.ask("phone", errand := unique("errand"), topic="errands")
    assert model.seen(errand)[0].transcript[0] == ("user", "asked in Garden")
    assert "cannot be a topic's name" in bridge.post("phone", "hello", topic="a/b").text
