"""The routes that the pages are drawn from."""

import threading

import httpx2

from tests.support.memory import fetch, prompt_for
from tests.support.model import call, say
from tests.support.processes import until
from tests.support.two_towers import picture
from tests.support.wakeful import TOKEN, unique

WAYS = ["embedded"]
TOYS = """
    @plugin.tool(guests=True)
    def roll() -> str:
        "Rolls."
        return "six"

    @plugin.tool(guests=True)
    async def pass_on(text: str) -> str:
        "Passes on."
        await plugin.inject(text)
        return "passed on"
"""


def test_the_history_has_past_turns_with_their_tools_and_then_what_is_being_streamed(wakeful, model, user):
    wakeful.ask(model.on("look it up", call("memory_search", query="heron"), say("Nothing.")), user=user)
    hold = threading.Event()
    wakeful.send(model.on("go on", say("So far", hold)), user=user)
    wakeful.send("and then", user=user)

    def history():
        return wakeful.api("GET", f"history?user={user}")["messages"]

    until(lambda: history()[1]["preview"], "the preview")
    assert [(each["text"], each["status"], each["reply"], each["preview"]) for each in history()] == [
        ("look it up", "done", "Nothing.", ""),
        ("go on", "running", None, "So far"),
        ("and then", "queued", None, ""),
    ]
    assert history()[0]["tools"] == [{"name": "memory_search", "arguments": {}, "result": None, "outcome": "ran"}]
    hold.set()
    wakeful.use("memory_search", query="quince")
    owners = wakeful.api("GET", "history")["messages"]
    assert "look it up" not in str(owners)
    assert owners[-1]["tools"] == [
        {"name": "memory_search", "arguments": {"query": "quince"}, "result": "Nothing matches.", "outcome": "ran"}
    ]


def test_a_withheld_tool_is_refused_to_that_guest_also_through_a_resident_or_a_plugin(wakeful, model, user):
    wakeful.add_plugin("toys", TOYS)
    wakeful.api(
        "POST", "residents", {"name": (resident := unique("helper").replace(" ", "-")), "instructions": "Help."}
    )
    refusal = ["Error: no tool named 'roll' is available."]
    wakeful.api("PUT", f"people/{user}/withheld-tools", {"tools": ["roll"]})
    listing = wakeful.api("GET", "people")
    assert [each["withheld_tools"] for each in listing["people"] if each["user"] == user] == [["roll"]]
    assert {"name": "roll", "description": "Rolls."} in listing["guest_tools"]

    assert wakeful.results_of(call("roll"), user=user) == refusal
    assert wakeful.results_of(call("roll"), user=user, resident=resident) == refusal
    wakeful.results_of(call("pass_on", text=(text := model.on(unique("roll for me"), call("roll")))), user=user)
    until(lambda: len(model.seen(text)) == 2, "the injected input's call")
    assert model.seen(text)[-1].results == refusal
    assert wakeful.results_of(call("roll"), user=unique("another")) == [wakeful.use("roll")] == ["six"]

    guest = {"Authorization": f"Bearer {wakeful.api('POST', f'people/{user}/sign-in')['token']}"}
    path = f"people/{user}/withheld-tools"
    assert wakeful.http.put(f"/api/v1/{path}", json={"tools": []}, headers=guest).status_code == 403
    wakeful.api("PUT", path, {"tools": []})
    assert wakeful.results_of(call("roll"), user=user) == ["six"]
    wakeful.api("DELETE", f"residents/{resident}")


def test_the_scheduler_shows_its_stack_its_queue_and_who_preempted_whom(wakeful):
    slow, _ = wakeful.begin("slow")
    urgent, _ = wakeful.begin("urgent", level=2)
    later = wakeful.send("later")
    view = wakeful.api("GET", "scheduler")
    [main] = view["agents"]
    assert [task["id"] for task in (main["running"], *main["suspended"], *main["waiting"])] == [urgent, slow, later]
    assert [(each["victim"]["id"], each["by"]["level"]) for each in view["preemptions"]][-1] == (slow, 2)


def test_an_attachment_is_shown_to_the_model_and_to_nobody_else(wakeful, user):
    response = wakeful.http.post("/api/v1/attachments", content=picture("red"), params={"name": "a.png", "user": user})
    reference = response.json()["reference"]
    assert "data:image/png" in prompt_for(wakeful, f"What is this?\n{reference}", user=user)
    assert "data:image/png" not in prompt_for(wakeful, f"And this?\n{reference}")
    assert (fetch(wakeful, reference, user=user).content, fetch(wakeful, reference).status_code) == (
        picture("red"),
        404,
    )


def test_the_time_zone_is_saved_unless_the_environment_sets_it(launch):
    wakeful = launch(TZ=None)
    for wrong in ("Mars/Olympus", "../../etc/passwd", "Europe"):
        assert "time_zone: There is no zone" in wakeful.http.put("/api/v1/settings", json={"time_zone": wrong}).text
    wakeful.api("PUT", "settings", {"time_zone": "Asia/Tokyo"})
    wakeful.restart()
    assert " JST" in prompt_for(wakeful, "time?")
    wakeful.environment["TZ"] = "UTC"
    wakeful.restart()
    assert wakeful.api("GET", "settings") == {"time_zone": "UTC", "from_environment": ["time_zone"]}
    assert " UTC" in prompt_for(wakeful, "time now?")
    assert wakeful.http.put("/api/v1/settings", json={"time_zone": "Asia/Tokyo"}).status_code == 409


def test_a_model_can_be_tried(wakeful):
    assert wakeful.api("POST", "roles/main/test") == {
        "model": "openai/scripted",
        "reply": "re: Say hello in a few words.",
    }


def test_wrong_sign_ins_from_the_same_address_do_not_lock_the_owner_out(wakeful):
    with httpx2.Client(base_url=wakeful.url, trust_env=False) as proxy:
        guesses = ["wrong", "guest_wrong"] * 15
        statuses = [proxy.post("/api/v1/sign-in", json={"token": each}).status_code for each in [*guesses, TOKEN]]
    assert statuses == [401] * 30 + [204]
