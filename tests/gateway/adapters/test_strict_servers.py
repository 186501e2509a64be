"""Servers that want roles to alternate, want every array's items, or mislabel their replies."""

import json

import pytest

from tests.gateway.adapters.chat import TWO_CALLS, calls_in, results, user
from tests.gateway.adapters.vendors.server import RefusalError, Say
from wakeful_common.messages import Picture
from wakeful_sdk import ChatMessage, ToolCall, ToolSpec

PNG = Picture("image/png", b"\x89PNG")
CALLED = ChatMessage(role="assistant", tool_calls=[ToolCall(id="a", name="clock")])
ROUND = [CALLED, *results(CALLED, "noon")]


def said(text):
    return ChatMessage(role="assistant", text=text)


def be_strict(vendor, status):
    """Like Mistral's templates, which leave calls and results out of the count."""
    hear = vendor.hear

    def hear_strictly(body, request):
        roles = [m["role"] for m in body["messages"] if m["role"] not in ("system", "tool") and "tool_calls" not in m]
        vendor.require(roles == ["user", "assistant"] * (len(roles) // 2) + ["user"], "The template objects.", status)
        return hear(body, request)

    vendor.hear = hear_strictly


@pytest.mark.parametrize("name", ["openai", "ollama"])
async def test_neighbours_of_one_role_are_joined(chat):
    be_strict(chat.vendor, 400)
    messages = [user("Hello"), said("Hi."), said("Yes?"), user("Look."), said(" "), user("Closely.")]
    await chat.ask(messages=messages, pictures={3: [PNG]})
    assert chat.heard.conversation[:2] == [("user", "Hello"), ("assistant", "Hi.\n\nYes?")]
    assert set(chat.heard.conversation[2:]) == {("user", "Look.\n\nClosely."), ("picture", PNG.data)}


@pytest.mark.parametrize("name", ["openai", "ollama"])
@pytest.mark.parametrize("status", [400, 500])
@pytest.mark.parametrize("start", [[user("Time?"), *ROUND], [said("Welcome.")]], ids=["after a tool", "at the start"])
async def test_a_gap_that_a_template_refuses_is_filled_from_then_on(chat, status, start):
    be_strict(chat.vendor, status)
    for refusals in (1, 0):
        await chat.ask(messages=[*start, user("Look.")], pictures={len(start): [PNG]}, refusals=refusals)
        assert set(chat.heard.conversation[-2:]) == {("user", "Look."), ("picture", PNG.data)}


async def test_other_servers_get_no_filler(connect):
    chat = await connect("openai")
    await chat.ask(messages=[said("Welcome."), user("Time?"), *ROUND, user("Quick.")])
    assert [entry[0] for entry in chat.heard.conversation] == ["assistant", "user", "call", "result", "user"]


@pytest.mark.parametrize("name", ["openai", "responses"])
async def test_an_array_gets_items_at_any_depth_and_a_value_that_looks_like_one_does_not(chat):
    properties = {
        "type": {"type": ["array", "null"]},
        "rows": {"type": "array", "items": {"anyOf": [{"type": "array"}]}},
        "shape": {"const": {"type": "array"}},
    }
    schema = {"type": "object", "properties": properties, "$defs": {"List": {"type": "array"}}}
    await chat.ask(tools=[ToolSpec(name="table", description="A table.", parameters=schema)])
    assert json.dumps(chat.heard.tools["table"]).count('"items": {}') == 3
    assert chat.heard.tools["table"]["properties"]["shape"] == properties["shape"]


async def test_a_stream_labelled_as_json_is_read(chat):
    chat.vendor.content_type = "application/json"
    message = (await chat.ask(Say("Looking.", TWO_CALLS))).message
    assert (chat.shown, calls_in(message)) == ("Looking.", TWO_CALLS)


async def test_a_completion_that_comes_whole_is_read(connect):
    calls = [{"function": {"name": name, "arguments": json.dumps(arguments)}} for name, arguments in TWO_CALLS]
    choice = {"index": 0, "message": {"role": "assistant", "content": "Looking.", "tool_calls": calls}}
    whole = json.dumps({"object": "chat.completion", "choices": [choice], "usage": {"prompt_tokens": 7}}, indent=2)
    chat = await connect("openai")
    reply = await chat.ask(RefusalError(200, f"\n \n{whole}", {"Content-Type": "application/json"}))
    assert (chat.shown, calls_in(reply.message), reply.usage.input_tokens) == ("Looking.", TWO_CALLS, 7)
