"""Failures that belong to one vendor's wire, each under its own name."""

import base64
import json

import aiohttp
import pytest
from aiohttp import web

from tests.gateway.adapters.chat import OSLO, TWO_CALLS, Chat, adapter_of, calls_in, results, user
from tests.gateway.adapters.vendors import VENDORS
from tests.gateway.adapters.vendors.anthropic import blocks_of, cache_markers
from tests.gateway.adapters.vendors.gemini import PLACEHOLDERS
from tests.gateway.adapters.vendors.server import RefusalError, Say
from wakeful_gateway.attempt import AttemptError, TooLongError
from wakeful_sdk import ChatMessage, ToolCall, ToolSpec

COMPATIBLE = ["openai", "deepseek", "groq", "mistral", "github", "kimicode", "openrouter"]


def foreign_turn(*ids):
    calls = [ToolCall(id=each, name="weather", arguments={"city": each}) for each in ids]
    message = ChatMessage(role="assistant", tool_calls=calls)
    return [user("Hello"), message, *results(message, *ids)]


def editing_fragments(change):
    def edit(events):
        for choice in (choice for event in events[:-1] for choice in event["choices"]):
            for fragment in choice["delta"].get("tool_calls", []):
                change(fragment)
        return events

    return edit


async def answer(chat, message, **options):
    return await chat.ask(messages=[user("Hello"), message, *results(message, "snow", "sun")], **options)


@pytest.mark.parametrize("name", COMPATIBLE)
@pytest.mark.parametrize(
    "change",
    [
        pytest.param(lambda fragment: fragment.update(index=0), id="share index 0"),
        pytest.param(lambda fragment: fragment.pop("id", None), id="have no id"),
    ],
)
async def test_two_streamed_calls_are_told_apart_when_they(chat, change):
    message = (await chat.ask(Say(calls=TWO_CALLS, edit=editing_fragments(change)))).message
    assert calls_in(message) == TWO_CALLS
    assert len({call.id for call in message.tool_calls} - {""}) == 2
    assert (await answer(chat, message)).message.text == "Fine."


@pytest.mark.parametrize("name", COMPATIBLE)
async def test_arguments_that_are_not_json_are_marked_and_can_be_replayed(chat):
    def unquote(fragment):
        fragment["function"]["arguments"] = fragment["function"]["arguments"].replace('"', "")

    message = (await chat.ask(Say(calls=TWO_CALLS, edit=editing_fragments(unquote)))).message
    assert [(call.arguments, "not valid JSON" in call.malformed) for call in message.tool_calls] == [({}, True)] * 2
    assert (await answer(chat, message)).message.text == "Fine."


@pytest.mark.parametrize("name", ["deepseek", "kimicode"])
async def test_a_tool_turn_without_reasoning_content_gets_an_empty_one(chat):
    await chat.ask(messages=foreign_turn("a"))
    assert [each["reasoning_content"] for each in chat.heard.body["messages"] if "tool_calls" in each] == [""]


@pytest.mark.parametrize(
    "place",
    [
        pytest.param({"$ref": "#/$defs/Place", "description": "Where to."}, id="a description beside $ref"),
        pytest.param({"type": "object", "anyOf": [{"$ref": "#/$defs/Place"}, {"maxProperties": 0}]}, id="typed anyOf"),
    ],
)
async def test_a_schema_that_kimi_refuses_keeps_its_parameters(connect, place):
    definitions = {"Place": {"type": "object", "description": "A place.", "properties": {"street": {"type": "string"}}}}
    schema = {"type": "object", "properties": {"place": place}, "$defs": definitions}
    chat = await connect("kimicode")
    await chat.ask(tools=[ToolSpec(name="route", description="Plan a route.", parameters=schema)])
    assert list(chat.heard.tools["route"]["properties"]) == ["place"]
    assert "street" in json.dumps(chat.heard.tools["route"])


async def test_kimi_turning_a_client_away_is_not_blamed_on_the_key(connect):
    chat = await connect("kimicode")
    words = "Kimi For Coding is currently only available for Coding Agents such as Kimi CLI."
    with pytest.raises(AttemptError, match=r"(?i)coding agents") as caught:
        await chat.ask(chat.vendor.error(403, words, kind="access_terminated_error"))
    assert caught.value.retry_after_s is None


async def test_an_anthropic_thinking_block_without_its_signature_is_not_replayed(connect):
    def unsigned(events):
        return [event for event in events if "signature" not in event.get("delta", {})]

    chat = await connect("anthropic")
    await answer(chat, (await chat.ask(Say("", TWO_CALLS, "Hm.", edit=unsigned))).message)
    assert chat.heard.thoughts == []


async def test_an_anthropic_signature_that_was_cut_is_stripped_and_the_request_repeated(connect):
    def cut(events):
        for delta in (event["delta"] for event in events if "signature" in event.get("delta", {})):
            delta["signature"] = delta["signature"][:60]
        return events

    chat = await connect("anthropic")
    reply = await answer(chat, (await chat.ask(Say("", TWO_CALLS, "Hm.", edit=cut))).message, refusals=1)
    assert (reply.message.text, chat.heard.thoughts) == ("Fine.", [])


async def test_an_anthropic_signature_is_repaired_only_once(connect):
    chat = await connect("anthropic")
    message = (await chat.ask(Say("", TWO_CALLS, "Hm."))).message
    refusal = chat.vendor.error(400, "messages.1.content.0: Invalid `signature` in `thinking` block")
    with pytest.raises(AttemptError, match="signature"):
        await chat.ask(*[refusal] * 9, messages=[user("Hello"), message, *results(message, "snow", "sun")])
    assert len(chat.vendor.heard) == 3


async def test_anthropic_gets_redacted_thinking_back_unchanged(connect):
    chat = await connect("anthropic")
    chat.vendor.redacts = True
    await answer(chat, (await chat.ask(Say("Looking.", TWO_CALLS, "Hm."))).message)
    assert chat.heard.body["messages"][1]["content"][:2] == chat.vendor.signed[:2]


async def test_anthropic_cache_markers_move_on_and_never_exceed_four(connect):
    chat, messages = await connect("anthropic"), []
    for turn in range(6):
        stable = len(messages)
        messages.append(user(f"Turn {turn}"))
        for say, texts in [(Say("", TWO_CALLS, "Hm."), ["snow", "sun"]), (Say(f"Done {turn}", thought="So."), [])]:
            message = (await chat.ask(say, messages=messages, stable_messages=stable)).message
            messages += [message, *results(message, *texts)]
    body = chat.heard.body
    blocks = [block for message in body["messages"] for block in blocks_of(message["content"])]
    assert cache_markers(body["system"]) == 1
    assert [block.get("text") for block in blocks if "cache_control" in block][:2] == ["Done 3", "Done 4"]
    assert "cache_control" in blocks[-1] or "cache_control" in body


def signatures_sent(chat):
    parts = [part for content in chat.heard.body["contents"] for part in content["parts"] if "functionCall" in part]
    return [base64.urlsafe_b64decode(part.get("thoughtSignature", "") + "==") for part in parts]


async def test_a_gemini_thought_signature_stays_on_its_part(connect):
    chat = await connect("gemini")
    message = (await chat.ask(Say(calls=TWO_CALLS))).message
    [signature] = chat.vendor.signed
    await answer(chat, message)
    assert signatures_sent(chat) == [signature, b""]


async def test_gemini_gets_the_placeholder_for_a_call_without_a_thought_signature(connect):
    chat = await connect("gemini")
    await chat.ask(messages=foreign_turn("a", "b"))
    assert signatures_sent(chat)[0] in PLACEHOLDERS


async def test_a_schema_with_keywords_that_gemini_refuses_keeps_its_parameters(connect):
    place = {"type": "object", "properties": {"street": {"type": "string"}}, "additionalProperties": False}
    properties = {
        "place": {"$ref": "#/$defs/Place"},
        "tree": {"$ref": "#/$defs/Tree"},
        "stops": {"type": "array", "items": {"type": "number", "exclusiveMinimum": 0}, "uniqueItems": True},
        "anything": {"type": "array"},
        "note": {"type": ["string", "null"], "examples": ["a"]},
        "mode": {"oneOf": [{"const": "fast"}, {"type": "integer", "enum": [1, 2]}]},
        "maybe": {"anyOf": [{"type": "string"}, {"type": "null"}], "default": None},
        "labels": {"type": "object", "additionalProperties": {"type": "string"}},
        "const": {"type": "boolean"},  # a parameter may be named like a keyword
    }
    tree = {"type": "object", "properties": {"branches": {"type": "array", "items": {"$ref": "#/$defs/Tree"}}}}
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", "$defs": {"Place": place, "Tree": tree}}
    schema |= {"type": "object", "properties": properties, "required": ["place"], "additionalProperties": False}
    chat = await connect("gemini")
    await chat.ask(tools=[ToolSpec(name="route", description="Plan a route.", parameters=schema)])
    sent = chat.heard.tools["route"]
    assert (set(sent["properties"]), sent["required"]) == (set(properties), ["place"])
    assert "street" in json.dumps(sent)


async def test_gemini_is_told_of_a_free_form_object_in_json_schema(connect):
    schema = {"type": "object", "properties": {"name": {"type": "string"}, "arguments": {"type": "object"}}}
    chat = await connect("gemini")
    await chat.ask(tools=[ToolSpec(name="tool_call", description="Call a tool.", parameters=schema)])
    assert chat.heard.tools["tool_call"]["properties"]["arguments"] == {"type": "object", "additionalProperties": True}


async def test_a_prompt_that_gemini_blocks_is_not_tried_again(connect):
    chat = await connect("gemini")
    with pytest.raises(AttemptError) as caught:
        await chat.ask(Say(edit=lambda events: [{"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}}]))
    assert caught.value.retry_after_s is None


async def test_a_reply_that_gemini_would_continue_is_marked_as_cut(connect):
    def unfinished(events):
        events[-1]["candidates"][0]["finishReason"] = "CONTINUATION"
        return events

    chat = await connect("gemini")
    assert (await chat.ask(Say("Once upon", edit=unfinished))).cut_off == "length"


async def test_a_call_that_gemini_finds_malformed_is_tried_again(connect):
    chat = await connect("gemini")
    malformed = {"candidates": [{"finishReason": "MALFORMED_FUNCTION_CALL"}]}
    reply = await chat.ask(Say(edit=lambda events: [malformed]), Say(calls=TWO_CALLS))
    assert calls_in(reply.message) == TWO_CALLS


async def test_a_gemini_signature_that_is_refused_gives_way_to_the_placeholder(connect):
    chat = await connect("gemini")
    message = (await chat.ask(Say(calls=TWO_CALLS))).message
    chat.vendor.signed.clear()  # as after a change of key or model
    await answer(chat, message, refusals=1)
    assert signatures_sent(chat)[0] in PLACEHOLDERS


@pytest.mark.parametrize("name", ["openai", "anthropic"])
async def test_llama_cpp_says_too_long_in_its_own_words_on_both_routes(chat):
    words = "request (7010 tokens) exceeds the available context size (6144 tokens), try increasing it"
    error = {"code": 400, "message": words, "type": "exceed_context_size_error", "n_ctx": 6144}
    with pytest.raises(TooLongError) as caught:
        await chat.ask(RefusalError(400, {"error": error}))
    assert caught.value.window_tokens == 6144


@pytest.mark.parametrize("name", ["openai", "anthropic"])
async def test_llama_cpp_tells_its_window_whatever_its_model_is_called(name):
    async def models(request):
        card = {"id": "weights.gguf", "object": "model", "meta": {"n_ctx": 6144, "n_ctx_train": 8192}}
        return web.json_response({"object": "list", "data": [card]})

    vendor = VENDORS[name]()
    vendor.routes = lambda: [web.get("/v1/models", models)]
    async with vendor.serving(), aiohttp.ClientSession() as session:
        assert await Chat(vendor, session).route.window(session) == 6144


@pytest.mark.parametrize("name", ["mistral", "anthropic", "openai", "github"])
async def test_call_ids_of_a_shape_that_the_vendor_refuses_are_mapped_alike_every_time(chat):
    ids = ["a", "call_00000000001", "call_00000000002", "f.x:0", "f:x.0", "x" * 60, "x" * 61, "Ab3dEf6h9"]
    for _ in range(2):
        await chat.ask(messages=foreign_turn(*ids))
    assert chat.heard.conversation[-len(ids) :] == [("result", {"city": each}, each) for each in ids]
    assert chat.vendor.heard[0].body == chat.heard.body


@pytest.mark.parametrize("trained_window", [4096, 131_072])
async def test_ollama_is_given_the_window_that_is_budgeted_so_that_it_cuts_nothing(connect, trained_window):
    chat = await connect("ollama", window_tokens=16_000)
    chat.vendor.trained_window = trained_window
    window = await chat.route.window(chat.session)
    await chat.ask()
    assert window == min(trained_window, 16_000)
    assert window <= chat.heard.body["options"]["num_ctx"] <= 16_000


async def test_ollama_calls_on_unfinished_lines_count_only_once_it_is_done(connect):
    chat = await connect("ollama")
    assert calls_in((await chat.ask(Say(calls=TWO_CALLS))).message) == TWO_CALLS
    with pytest.raises(AttemptError, match="broke off"):
        await chat.ask(Say(calls=TWO_CALLS, edit=lambda lines: lines[:-1]))


@pytest.mark.parametrize("is_streamed", [False, True], ids=["as a 400", "in the stream"])
async def test_groq_tool_use_failed_is_tried_again_with_feedback(connect, is_streamed):
    chat = await connect("groq")
    failure = chat.vendor.tool_use_failed()
    first = Say(edit=lambda events: [events[0], failure.body]) if is_streamed else failure
    reply = await chat.ask(first, Say(calls=[("weather", OSLO)]))
    assert calls_in(reply.message) == [("weather", OSLO)]
    before, after = (json.dumps(heard.body["messages"]) for heard in chat.vendor.heard)
    assert len(after) > len(before)


async def test_groq_tool_use_failed_is_not_tried_for_ever(connect):
    chat = await connect("groq")
    with pytest.raises(AttemptError):
        await chat.ask(*[chat.vendor.tool_use_failed()] * 20)
    assert 2 <= len(chat.vendor.heard) <= 4


async def test_a_stream_that_groq_stops_early_is_a_failure(connect):
    chat = await connect("groq")
    stop = chat.vendor.chunk({}, x_groq={"error": "over_capacity"})
    with pytest.raises(AttemptError, match="over_capacity"):
        await chat.ask(Say("Half an answer", edit=lambda events: [*events[:3], stop, "[DONE]"]))


async def test_a_request_over_groqs_whole_allowance_for_a_minute_is_too_long(connect):
    chat = await connect("groq")
    words = "Request too large for model `m` on tokens per minute (TPM): Limit 8000, Requested 12000, please reduce it."
    with pytest.raises(TooLongError):
        await chat.ask(chat.vendor.error(413, words, "rate_limit_exceeded", "tokens"))


@pytest.mark.parametrize(
    ("name", "field"),
    [
        ("openai", "shutdown_date"),
        ("openrouter", "expiration_date"),
        ("mistral", "deprecation"),
        ("anthropic", "retires_at"),
    ],
)
def test_a_listed_model_tells_when_it_retires(name, field):
    page = adapter_of(name).models({"data": [{"id": "old", field: "2027-01-14"}, {"id": "new", field: None}]})
    assert [model.retires_on for model in page.models] == ["2027-01-14", None]


@pytest.mark.parametrize("status", [404, 410])
async def test_github_models_being_gone_is_explained(connect, status):
    chat = await connect("github")
    with pytest.raises(AttemptError, match="retired") as caught:
        await chat.ask(RefusalError(status, "Gone"))
    assert "GITHUB_BASE_URL" in str(caught.value)
    assert caught.value.retry_after_s is None
