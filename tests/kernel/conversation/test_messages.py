"""Sending messages, and what the model is shown of them."""

import threading
from unittest.mock import ANY

from tests.support.model import say
from tests.support.wakeful import KEY, unique


def test_a_message_is_answered(wakeful, model):
    text = model.on("你好", say("你好, ", "world"))
    response = wakeful.http.post("/api/v1/messages?wait=30", json={"text": text, "id": "a/b 一"})
    assert response.status_code == 200
    assert response.json() == {
        "id": "a/b 一",
        "status": "done",
        "reply": "你好, world",
        "error": None,
        "delivery": "sent",
        "usage": ANY,
        "cut_off": None,
        "changes": [],
        "while_busy": False,
    }
    assert wakeful.message("a/b 一") == response.json()
    [request] = model.seen(text)
    assert (request.body["model"], request.headers["Authorization"]) == ("scripted", f"Bearer {KEY}")


def test_an_open_message_is_202_until_it_is_final(wakeful, model):
    hold = threading.Event()
    first = wakeful.send(model.on("slow", say(hold, "done")))
    second = wakeful.http.post("/api/v1/messages?wait=0.05", json={"text": "next"})
    assert (second.status_code, second.json()["status"]) == (202, "queued")
    assert wakeful.status_of(first) == "running"
    hold.set()
    assert wakeful.message(second.json()["id"])["reply"] == "re: next"


def test_resending_an_id_is_harmless_and_reusing_it_is_refused(wakeful, model):
    hold, message_id = threading.Event(), unique("id")
    text = model.on("once", say(hold, "only once"))
    for _ in range(3):
        wakeful.send(text, id=message_id)
    hold.set()
    assert [wakeful.ask(text, id=message_id)["reply"] for _ in range(2)] == ["only once"] * 2
    assert len(model.seen(text)) == 1
    for other in ({"text": "twice"}, {"text": text, "user": "guest"}):
        response = wakeful.http.post("/api/v1/messages", json={"id": message_id, **other})
        assert (response.status_code, response.json()["error"]["code"]) == (409, "conflict")


def test_a_burst_is_answered_in_order(wakeful, model):
    hold = threading.Event()
    texts = [model.on("first", say(hold, "re: first")), *map(str, range(199))]
    ids = [wakeful.send(text, user="burst") for text in texts]
    hold.set()
    assert [wakeful.message(each)["reply"] for each in ids] == [f"re: {text}" for text in texts]
    assert [request.text for request in model.requests] == texts


def test_each_person_has_a_conversation_of_their_own(wakeful, model):
    for user, text in (("one", "my secret"), ("two", "my question"), ("one", "and again")):
        wakeful.ask(text, user=user)
    assert model.seen("my question")[0].transcript == [("user", "my question")]
    assert model.seen("and again")[0].transcript == [
        ("user", "my secret"),
        ("assistant", "re: my secret"),
        ("user", "and again"),
    ]


def test_a_request_repeats_the_last_one_up_to_its_input(wakeful, model):
    for text in ("a", "b", "c"):
        wakeful.ask(text, user="prefix")
    second, third = (model.seen(text)[0].body["messages"] for text in "bc")
    assert third[: len(second) - 1] == second[:-1]


def test_the_largest_text_arrives_whole_and_does_not_crowd_out_the_conversation(wakeful, model):
    text = '"' * 2**20
    wakeful.ask("remember me", user="large")
    assert wakeful.ask(text, user="large")["status"] == "done"
    assert len(model.seen(text)) == 1
    wakeful.ask("after", user="large")
    transcript = model.seen("after")[0].transcript
    assert transcript[0] == ("user", "remember me")
    assert len(str(transcript)) < 20_000


def test_a_long_conversation_keeps_its_newest_turns_across_a_restart(launch, model):
    wakeful = launch(WAKEFUL_WINDOW_TOKENS=3000)
    for number in range(40):
        wakeful.ask(model.on(f"turn {number}", say("la " * 90)), user="guest")
    wakeful.restart()
    wakeful.ask("turn 40", user="guest")
    for number in (39, 40):
        questions = [text for role, text in model.seen(f"turn {number}")[0].transcript if role == "user"]
        assert 10 < len(questions) < 30
        assert questions == [f"turn {each}" for each in range(number + 1)][-len(questions) :]


def test_events_preview_the_reply_as_it_comes(wakeful, model):
    hold = threading.Event()
    with wakeful.events() as next_event:
        message_id = wakeful.send(model.on("stream", say("one ", hold, "two")), user="guest")
        assert [next_event()[1]["status"] for _ in range(2)] == ["queued", "running"]
        assert next_event() == ("delta", {"id": message_id, "user": "guest", "text": "one "})
        hold.set()
        assert next_event()[1]["text"] == "two"
        final = {"id": message_id, "user": "guest", "status": "done", "reply": "one two", "error": None}
        final |= {"delivery": "sent", "usage": ANY, "cut_off": None, "changes": [], "while_busy": False}
        assert next_event() == ("message", final)
