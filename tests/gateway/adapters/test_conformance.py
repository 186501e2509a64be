"""What every bundled adapter must do, whatever its vendor's format."""

import json
import re

import pytest

from tests.gateway.adapters.chat import BEIJING, OSLO, SYSTEM, TWO_CALLS, adapter_of, calls_in, results, user
from tests.gateway.adapters.vendors import VENDORS
from tests.gateway.adapters.vendors.server import INPUT_TOKENS, OUTPUT_TOKENS, RefusalError, Say
from wakeful_common.messages import Picture, Usage
from wakeful_gateway.attempt import AttemptError, TooLongError
from wakeful_gateway.scripting.adapter import bundled_sources
from wakeful_sdk import ChatMessage, ToolCall

TEXT = '你好，世界 🌍\n\ndata: "quoted" \\ \u2028 a < b'
PNG, JPEG = Picture("image/png", b"\x89PNG\r\n\x1a\n" + bytes(range(256))), Picture("image/jpeg", b"\xff\xd8\xff\xe0")


async def failure_of(chat, *script):
    with pytest.raises(AttemptError) as caught:
        await chat.ask(*script)
    assert not chat.vendor.refused
    return caught.value


def test_every_bundled_adapter_has_a_stand_in():
    assert set(bundled_sources()) == {vendor.name for vendor in VENDORS.values()}


def test_the_default_address_is_the_vendors(name):
    assert adapter_of(name).traits.base_url == VENDORS[name].public_url


async def test_text_arrives_whole_both_ways(chat):
    reply = await chat.ask(Say(TEXT), messages=[user(TEXT)])
    assert (chat.heard.system, chat.heard.conversation) == (SYSTEM, [("user", TEXT)])
    assert (reply.message.role, reply.message.text, reply.message.tool_calls) == ("assistant", TEXT, [])
    assert chat.shown == TEXT


async def test_a_request_needs_no_tools_and_no_system_prompt(chat):
    assert (await chat.ask(Say("Hi."), tools=[], system="")).message.text == "Hi."
    assert (chat.heard.system, chat.heard.tools) == ("", {})


async def test_a_stream_may_come_one_byte_at_a_time(chat):
    chat.vendor.cuts = 100_000
    reply = await chat.ask(Say("好🌍", [("weather", BEIJING)], "想"))
    assert (reply.message.text, calls_in(reply.message)) == ("好🌍", [("weather", BEIJING)])


async def test_tools_are_offered_with_their_parameters(chat):
    await chat.ask()
    assert list(chat.heard.tools) == ["weather", "clock"]
    weather = chat.heard.tools["weather"]
    assert (weather["properties"]["city"]["type"].lower(), weather["required"]) == ("string", ["city"])


async def test_parallel_calls_get_their_own_results(chat):
    first = (await chat.ask(Say("Looking.", [*TWO_CALLS, ("clock", {})]))).message
    assert calls_in(first) == [*TWO_CALLS, ("clock", {})]
    assert len({call.id for call in first.tool_calls} - {""}) == 3
    await chat.ask(messages=[user("Hello"), first, *results(first, "snow", "晴", "noon")])
    assert chat.heard.conversation == [
        ("user", "Hello"),
        ("assistant", "Looking."),
        ("call", "weather", OSLO),
        ("call", "weather", BEIJING),
        ("call", "clock", {}),
        ("result", OSLO, "snow"),
        ("result", BEIJING, "晴"),
        ("result", {}, "noon"),
    ]


async def test_arguments_keep_their_json_types_both_ways(chat):
    arguments = {"list": [], "object": {}, "none": None, "holes": [1, None, 2], "id": 2**53 + 1, "x": 0.1, "no": False}
    first = (await chat.ask(Say(calls=[("weather", arguments)]))).message
    await chat.ask(messages=[user("Hello"), first, *results(first, "ok")])
    for seen in (first.tool_calls[0].arguments, chat.heard.conversation[1][2]):
        assert json.dumps(seen, sort_keys=True) == json.dumps(arguments, sort_keys=True)


async def test_reasoning_is_hidden_and_goes_back_where_it_is_needed(chat):
    messages, thoughts = [user("Hello")], ["先查天气。", "Now the other city."]
    for thought, call in zip(thoughts, TWO_CALLS, strict=True):
        message = (await chat.ask(Say("Looking.", [call], thought), messages=messages)).message
        assert message.text == chat.shown == "Looking."
        messages += [message, *results(message, "snow")]
    await chat.ask(messages=messages)
    assert chat.heard.thoughts == thoughts or (not chat.heard.thoughts and not chat.vendor.needs_thoughts_back)
    assert [entry[1] for entry in chat.heard.conversation if entry[0] == "assistant"] == ["Looking."] * 2


async def test_pictures_stay_with_their_message(chat):
    messages = [user("Hello"), ChatMessage(role="assistant", text="Hi."), user("Hello")]
    await chat.ask(messages=messages, pictures={2: [PNG, JPEG]})
    before, shown = chat.heard.conversation[:2], chat.heard.conversation[2:]
    assert before == [("user", "Hello"), ("assistant", "Hi.")]
    assert [entry for entry in shown if entry != ("user", "Hello")] == [("picture", PNG.data), ("picture", JPEG.data)]
    assert ("user", "Hello") in shown


async def test_a_picture_needs_no_words(chat):
    await chat.ask(messages=[user("")], pictures={0: [PNG]})
    assert ("picture", PNG.data) in chat.heard.conversation


async def test_a_user_may_speak_straight_after_results(chat):
    first = (await chat.ask(Say(calls=TWO_CALLS))).message
    messages = [user("Hello"), first, *results(first, "snow", "sun"), user("Look.")]
    await chat.ask(messages=messages, pictures={4: [PNG]})
    assert chat.heard.conversation[3:5] == [("result", OSLO, "snow"), ("result", BEIJING, "sun")]
    assert set(chat.heard.conversation[-2:]) == {("user", "Look."), ("picture", PNG.data)}


async def test_usage_counts_cache_hits_and_reasoning(chat):
    usage = (await chat.ask(Say("Hi.", thought="Hm."))).usage
    assert usage == Usage(INPUT_TOKENS, OUTPUT_TOKENS, chat.vendor.cached_tokens, chat.vendor.cache_write_tokens)


async def test_a_reply_at_the_length_limit_says_so(chat):
    assert re.fullmatch(r"Once upon\s+\[Cut off.*", (await chat.ask(Say("Once upon", is_cut_off=True))).message.text)


async def test_models_are_listed_by_the_names_that_requests_take(chat):
    assert {model.name for model in await chat.route.models(chat.session)} == {
        chat.vendor.model,
        chat.vendor.other_model,
    }


async def test_the_window_is_known_if_the_vendor_tells_it(chat):
    assert await chat.route.window(chat.session) == chat.vendor.listed_window


async def test_no_temperature_is_sent_unless_it_is_set(chat):
    chat.vendor.takes_temperature = False
    await chat.ask()
    assert "temperature" not in json.dumps(chat.heard.body)


@pytest.mark.parametrize("temperature", [0, 0.7])
async def test_a_temperature_that_is_set_is_sent(connect, name, temperature):
    chat = await connect(name, temperature=temperature)
    await chat.ask()
    assert chat.heard.temperature == temperature


async def test_a_blank_turn_is_left_out_and_a_blank_result_filled_in(chat):
    called = ChatMessage(role="assistant", text="\n", tool_calls=[ToolCall(id="a", name="clock")])
    blanks = [ChatMessage(role="assistant"), user("Well?"), ChatMessage(role="assistant", text=" \n"), user("Time?")]
    await chat.ask(messages=[user("Hello"), *blanks, called, *results(called, "")])
    *turns, result = [entry for entry in chat.heard.conversation if entry != ("assistant", "\n")]
    assert "\n\n".join(entry[1] for entry in turns[:-1]) == "Hello\n\nWell?\n\nTime?"
    assert [entry[0] for entry in turns] == ["user"] * len(turns[:-1]) + ["call"]
    assert result[2].strip()


async def test_inline_think_tags_are_neither_shown_nor_stored(chat):
    reply = await chat.ask(Say("<think>a secret < plan</think>\n\nIt is 3 < 4."))
    assert reply.message.text.strip() == chat.shown.strip() == "It is 3 < 4."


async def test_an_error_inside_a_stream_is_a_failure(chat):
    error = await failure_of(chat, Say("Half an answer", edit=lambda sent: [*sent[:4], chat.vendor.failure_event()]))
    assert error.retry_after_s is not None
    assert "Half an answer".startswith(chat.shown)
    assert "broke off" not in str(error)


async def test_an_error_as_the_body_of_a_200_is_a_failure(chat):
    error = await failure_of(chat, RefusalError(200, chat.vendor.overload().body))
    assert "overloaded" in str(error).lower()
    assert chat.shown == ""


@pytest.mark.parametrize(
    "say",
    [
        pytest.param(Say(edit=lambda events: []), id="no events"),
        pytest.param(Say(), id="no content"),
        pytest.param(Say(thought="Only a thought."), id="only a thought"),
        pytest.param(Say("An answer that never ends", edit=lambda events: events[:5]), id="just ends"),
        pytest.param(Say("An answer that never ends", edit=lambda events: events[:5], hangs_up=True), id="hangs up"),
        pytest.param(Say(calls=TWO_CALLS * 3, edit=lambda events: events[:5]), id="ends among calls"),
    ],
)
async def test_an_empty_or_broken_off_stream_is_worth_another_attempt(chat, say):
    assert (await failure_of(chat, say)).retry_after_s is not None


async def test_a_refused_key_is_named_but_not_quoted(connect, name):
    chat = await connect(name, key="a-wrong-key")
    for attempt in (chat.ask, lambda: chat.route.models(chat.session)):
        with pytest.raises(AttemptError, match=f"{chat.vendor.name.upper()}_API_KEY") as caught:
            await attempt()
        assert caught.value.retry_after_s is None
        assert "a-wrong-key" not in str(caught.value)


async def test_a_spent_quota_is_reported_and_not_tried_again_soon(chat):
    error = await failure_of(chat, chat.vendor.spent_quota())
    assert error.retry_after_s is None or error.retry_after_s > 3600
    assert re.search("quota|balance|limit", str(error), re.IGNORECASE)
    assert not isinstance(error, TooLongError)


@pytest.mark.parametrize("seconds", [7, 3600])
async def test_a_rate_limit_says_how_long_to_wait(chat, seconds):
    assert (await failure_of(chat, chat.vendor.rate_limit(seconds))).retry_after_s == seconds


async def test_an_overloaded_vendor_is_worth_another_attempt(chat):
    assert (await failure_of(chat, chat.vendor.overload())).retry_after_s == 0


async def test_another_bad_request_is_reported_and_not_repeated(chat):
    error = await failure_of(chat, chat.vendor.error(400, "Your region is not served."))
    assert (type(error), error.retry_after_s, len(chat.vendor.heard)) == (AttemptError, None, 1)
    assert "Your region is not served" in str(error)


async def test_a_request_that_is_too_long_is_told_apart(chat):
    error = await failure_of(chat, chat.vendor.too_long())
    assert isinstance(error, TooLongError)
    assert error.window_tokens == chat.vendor.refused_window
