"""OpenAI's Responses API: what the conformance suite does not cover."""

import json

import pytest

from tests.gateway.adapters.chat import TWO_CALLS, Chat, calls_in, results, user
from tests.gateway.adapters.vendors.responses import event, parts_of
from tests.gateway.adapters.vendors.server import KEY, Say
from wakeful_common.settings import Provider, Settings
from wakeful_gateway.attempt import AttemptError, TooLongError
from wakeful_gateway.call.routing import RouteSpec
from wakeful_gateway.catalog.adapters import AdapterRegistry


@pytest.fixture
def name():
    return "responses"


@pytest.mark.parametrize(
    ("provider", "url", "chosen", "path"),
    [
        ("openai", None, None, "/responses"),
        ("openai", "https://API.openai.com:443/v1/", None, "/responses"),
        ("openai", "https://eu.api.openai.com", None, "/responses"),
        ("work", "https://api.openai.com/v1", "chat", "/responses"),
        ("openai", "http://127.0.0.1:1/v1", "responses", "/responses"),
        ("openai", None, "chat", "/chat/completions"),
        ("openai", "http://127.0.0.1:1/api.openai.com", None, "/chat/completions"),
        ("local", "http://127.0.0.1:1/v1", "responses", "/chat/completions"),
    ],
)
async def test_the_address_chooses_the_api_unless_the_setting_does(tmp_path, provider, url, chosen, path):
    adapters = AdapterRegistry(Settings(home=tmp_path, openai_api=chosen), None)
    route = await adapters.route("openai", RouteSpec(provider, "m", Provider(KEY, url), None, 32_000), list)
    assert route._adapter.request({"model": "m", "system": ""}, {}).path == path  # nothing is sent


async def test_assistant_messages_go_back_with_their_phase(chat):
    first = (await chat.ask(Say("Looking.", TWO_CALLS))).message
    messages = [user("Hello"), first, *results(first, "snow", "sun")]
    messages += [(await chat.ask(Say("Snow."), messages=messages)).message, user("Thanks.")]
    await chat.ask(messages=messages)
    assert [item["phase"] for item in chat.heard.body["input"] if "phase" in item] == ["commentary", "final_answer"]


async def test_two_messages_in_one_reply_do_not_run_together(chat):
    second = event("output_text.delta", output_index=1, item_id="m", content_index=0, delta="Snow.", logprobs=[])
    reply = await chat.ask(Say("Let me see.", edit=lambda events: [*events[:-1], second, events[-1]]))
    assert reply.message.text == "Let me see.\n\nSnow."


async def test_a_refusal_is_the_answer(chat):
    refusal = event("refusal.delta", output_index=0, item_id="m", content_index=0, delta="I cannot help with that.")
    reply = await chat.ask(Say(edit=lambda events: [events[0], refusal, events[-1]]))
    assert reply.message.text == "I cannot help with that."


async def test_a_reply_that_the_filter_stops_says_so(chat):
    def filtered(events):
        events[-1]["response"]["incomplete_details"]["reason"] = "content_filter"
        return events

    assert (await chat.ask(Say("Once", is_cut_off=True, edit=filtered))).cut_off == "content_filter"


async def test_a_server_may_send_whole_items_and_no_deltas(chat):
    say = Say("Looking.", TWO_CALLS, edit=lambda events: [each for each in events if "delta" not in each])
    message = (await chat.ask(say)).message
    assert (message.text, calls_in(message)) == ("Looking.", TWO_CALLS)


@pytest.mark.parametrize(("code", "is_passing"), [("rate_limit_exceeded", True), ("invalid_prompt", False)])
async def test_a_failed_response_is_tried_again_only_if_that_may_help(chat, code, is_passing):
    with pytest.raises(AttemptError, match="The reason") as caught:
        await chat.ask(Say(edit=lambda events: [events[0], chat.vendor.failed(code, "The reason.")]))
    assert (caught.value.retry_after_s is not None) == is_passing


@pytest.mark.parametrize("is_nested", [False, True])
async def test_an_error_event_may_tell_of_an_overflow(chat, is_nested):
    error = {"code": "context_length_exceeded", "message": "Too much."}
    with pytest.raises(TooLongError):
        await chat.ask(Say(edit=lambda events: [{"type": "error"} | ({"error": error} if is_nested else error)]))


async def test_reasoning_that_can_no_longer_be_read_is_left_out(chat):
    first = (await chat.ask(Say("", TWO_CALLS, "Hm."))).message
    chat.vendor.sealed.clear()  # as after a change of key
    await chat.ask(messages=[user("Hello"), first, *results(first, "snow", "sun")], refusals=1)
    assert chat.heard.thoughts == []


@pytest.mark.parametrize(("model", "reasons"), [("gpt-4o", False), ("gpt-5.5", True)])
async def test_an_older_model_is_sent_nothing_that_it_refuses(chat, model, reasons):
    chat.vendor.model, chat.vendor.reasons, chat.vendor.takes_breakpoints = model, reasons, False
    older = Chat(chat.vendor, chat.session)
    await older.ask()
    assert ("include" in older.heard.body) == reasons


@pytest.mark.parametrize("ability", ["reasons", "takes_breakpoints"])
async def test_an_option_that_the_models_name_gave_no_warning_of_is_refused_only_once(chat, ability):
    setattr(chat.vendor, ability, False)
    await chat.ask(refusals=1)
    await chat.ask(refusals=0)


async def test_breakpoints_end_the_system_prompt_the_last_two_turns_and_the_request(chat):
    messages = []
    for turn in range(4):
        stable = len(messages)
        messages.append(user(f"Turn {turn}"))
        messages.append((await chat.ask(messages=messages, stable_messages=stable, system="Rules")).message)
    parts = [part for item in chat.heard.body["input"] for part in parts_of(item)]
    marked = [part["text"] for part in parts if "prompt_cache_breakpoint" in part]
    assert marked == ["Rules", "Turn 1", "Turn 2", "Turn 3"]
    assert len({json.dumps(heard.body["prompt_cache_key"]) for heard in chat.vendor.heard}) == 1
