"""OpenRouter, by its name and as a plain compatible server."""

import json

import pytest

from tests.gateway.adapters.chat import TWO_CALLS, Chat, adapter_of, results, user
from tests.gateway.adapters.vendors.anthropic import cache_markers
from tests.gateway.adapters.vendors.server import KEY, Say
from tests.support.model import delta
from wakeful_common.settings import Provider
from wakeful_gateway.attempt import AttemptError, TooLongError
from wakeful_gateway.call.route import Route

CAUSE = 'tools.3: "名" is \\ not valid'


@pytest.fixture(params=["openrouter", "openai"])
async def chat(connect, request):
    chat = await connect("openrouter")
    chat.route = Route(request.param, chat.vendor.model, adapter_of(request.param), Provider(KEY, chat.vendor.url))
    return chat


@pytest.mark.parametrize(
    "raw",
    [json.dumps({"error": {"message": CAUSE, "code": 1}}, indent=1), {"error": {"message": CAUSE}}, CAUSE],
    ids=["JSON text", "an object", "words"],
)
@pytest.mark.parametrize("place", ["status", "chunk", "choice"])
async def test_an_upstream_error_gives_its_cause_and_is_not_tried_again(chat, raw, place):
    refusal = chat.vendor.error(400, "Provider returned error", raw=raw, provider_name="Acme")
    chunk = refusal.body if place == "chunk" else {"choices": [{"finish_reason": "error"} | refusal.body]}
    with pytest.raises(AttemptError) as caught:
        await chat.ask(refusal if place == "status" else Say("Half a reply", edit=lambda events: [*events[:3], chunk]))
    assert f"HTTP 400: Acme: {CAUSE}" in str(caught.value)
    assert caught.value.retry_after_s is None


async def test_an_overflow_is_known_by_its_type(chat):
    with pytest.raises(TooLongError):
        await chat.ask(chat.vendor.error(400, "No.", error_type="context_length_exceeded"))


@pytest.mark.parametrize(
    ("status", "words", "metadata"),
    [(403, "Your input was flagged", {"reasons": ["x"]}), (404, "No endpoints found that support tool use", {})],
)
async def test_refused_content_is_not_blamed_on_the_key_or_the_address(chat, status, words, metadata):
    with pytest.raises(AttemptError, match=f"^HTTP 400: {words}"):
        await chat.ask(chat.vendor.error(status, words, **metadata))


async def test_fragments_go_back_whole_with_their_call(chat):
    message = (await chat.ask(Say("", TWO_CALLS, "A thought in many pieces."))).message
    await chat.ask(messages=[user("Hello"), message, *results(message, "snow", "sun")])
    assert chat.heard.thoughts == ["A thought in many pieces."]


async def test_details_that_share_an_index_stay_apart_and_geminis_outlive_a_change(connect):
    shared = {"index": 0, "format": "google-gemini-v1"}
    sealed = [shared | {"type": "reasoning.encrypted", "data": data, "id": data} for data in "ab"]
    summary = shared | {"type": "reasoning.summary"}
    fragments = [summary | {"summary": "Fir"}, sealed[0], summary | {"summary": "st"}, sealed[1]]
    chunks = [delta(reasoning_details=[each]) for each in fragments]
    chat = await connect("openai")
    chat.vendor.untyped_message_fields = ("reasoning_details",)
    message = (await chat.ask(Say("", TWO_CALLS, edit=lambda events: [*chunks, *events]))).message
    await chat.ask(messages=[user("Hello"), message, *results(message, "snow", "sun")], system="Other rules.")
    assert chat.heard.body["messages"][2]["reasoning_details"] == [summary | {"summary": "First"}, *sealed]


@pytest.mark.parametrize(
    ("model", "markers"),
    [("anthropic/claude-sonnet-5.6", 4), ("openai/gpt-6-luna", 4), ("openai/gpt-oss-120b", 0), ("google/gemini-x", 0)],
)
async def test_models_that_cache_only_up_to_a_marker_get_markers(connect, model, markers):
    chat, messages = await connect("openrouter"), []
    chat.vendor.model = model
    chat = Chat(chat.vendor, chat.session)
    for turn in range(4):
        messages.append(user(f"Turn {turn}"))
        messages.append((await chat.ask(messages=messages, stable_messages=2 * turn)).message)
    assert cache_markers(chat.heard.body) == markers
