"""What people are told when a provider misbehaves, or is set up wrongly."""

import pytest

from tests.support.model import Attempts, Refusal, delta, say
from tests.support.processes import free_port
from tests.support.wakeful import KEY

WAYS = ["embedded"]
PASSING_FAULTS = {
    "overloaded": Refusal(503),
    "rate limit": Refusal(429, headers={"Retry-After": "0"}),
    "stream just ends": [delta(content="half a ")],
    "broken chunk": [delta(content="do "), '{"choices": [{"delta": {"content": "not', *say("go")],
    "empty stream": ["[DONE]"],
    "error in the stream": [delta(content="half a "), {"error": {"message": "overloaded"}}],
}
LASTING_FAULTS = {
    "wrong key": (
        Refusal(401, {"error": {"message": f"Incorrect key {KEY[:12]}"}}),
        "refused (HTTP 401); check OPENAI_API_KEY",
    ),
    "quoted key": (Refusal(400, {"error": {"message": f"bad\nheader {KEY}"}}), "HTTP 400: bad header [secret]"),
    "unknown model": (Refusal(404), "check WAKEFUL_MODEL and OPENAI_BASE_URL"),
    "long wait": (Refusal(429, headers={"Retry-After": "3600"}), "HTTP 429: not now"),
    "spent quota": (Refusal(429, {"error": {"message": "pay up", "code": "insufficient_quota"}}), "pay up"),
    "error inside a 200": (Refusal(200), "HTTP 200: not now"),
    "redirect": (Refusal(307, headers={"Location": "/v1/chat/completions"}), "HTTP 307"),
    "nonsense": ([{"choices": [{"delta": {"content": {"a": 1}}}]}], "openai.lua gave a wrong result"),
}


@pytest.mark.parametrize("fault", PASSING_FAULTS.values(), ids=PASSING_FAULTS)
def test_a_passing_fault_is_retried_from_the_start(wakeful, model, fault):
    assert wakeful.ask(model.on("x", Attempts(fault, say("whole reply"))))["reply"] == "whole reply"


def test_a_reply_that_ran_out_of_room_says_so(wakeful, model):
    reply = wakeful.ask(model.on("x", [delta("length", content="The dose is 1")]))["reply"]
    assert reply == "The dose is 1\n\n[Cut off at the model's length limit.]"


def test_a_retry_takes_back_its_preview(wakeful, model):
    with wakeful.events() as next_event:
        wakeful.ask(model.on("x", Attempts(PASSING_FAULTS["stream just ends"], say("whole"))))
        assert [next_event()[0] for _ in range(6)] == ["message", "message", "delta", "reset", "delta", "message"]


@pytest.mark.parametrize(("fault", "cause"), LASTING_FAULTS.values(), ids=LASTING_FAULTS)
def test_a_lasting_fault_fails_at_once_and_leaves_no_trace_in_the_conversation(wakeful, model, fault, cause):
    model.rule = lambda _: fault
    message = wakeful.ask("poison")
    model.rule = None
    assert (message["status"], message["reply"], len(model.seen("poison"))) == ("failed", None, 1)
    assert cause in message["error"]
    assert KEY[:12] not in message["error"] + wakeful.log
    wakeful.ask("next")
    assert "poison" not in str(model.seen("next")[0].transcript)


def test_the_next_model_answers_under_its_own_name(launch, model):
    wakeful = launch(WAKEFUL_MODEL="nowhere/zeroth, openai/first,openai/org/second")
    assert wakeful.ask(model.on("x", Attempts(Refusal(404), say("second choice"))))["reply"] == "second choice"
    assert [request.body["model"] for request in model.seen("x")] == ["first", "org/second"]


def assert_starts_and_advises(wakeful, *advice):
    assert wakeful.is_healthy()
    for told in (wakeful.log, wakeful.services()["provider-gw"]["problem"], wakeful.ask("hello")["error"]):
        assert [each for each in advice if each not in told] == []


def test_without_a_model_it_starts_and_says_what_to_set(launch):
    assert_starts_and_advises(launch(WAKEFUL_MODEL=None), "Choose one on the web page. Or set WAKEFUL_MODEL=openai/")


def test_each_unusable_model_says_what_to_set_and_a_server_that_is_not_there_is_named(launch):
    address = f"127.0.0.1:{free_port()}"
    advice = {
        "gpt-5": "such as openai/gpt-5",
        "acme/x": "no provider 'acme'",
        "openai/x": "set OPENAI_API_KEY",
        "twice/x": "not both",
        "bare/x": "BARE_BASE_URL is not a URL",
    }
    wakeful = launch(
        WAKEFUL_MODEL=",".join([*advice, "absent/x"]),
        WAKEFUL_RETRY_S=0,
        OPENAI_API_KEY="",
        OPENAI_BASE_URL=None,
        TWICE_API_KEY=KEY,
        TWICE_BASE_URL=f"http://me:secret@{address}/v1",
        BARE_BASE_URL=address,
        ABSENT_BASE_URL=f"http://{address}/v1",
    )
    assert_starts_and_advises(wakeful, *advice.values())
    assert f"{address} cannot be reached (Connection refused)" in wakeful.ask("hello")["error"]
