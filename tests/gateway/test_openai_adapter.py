"""The OpenAI adapter, checked against the types of OpenAI's own client."""

import json
from itertools import pairwise

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openai.types.chat import ChatCompletionChunk
from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming
from pydantic import TypeAdapter

from tests.support.model import delta
from wakeful_common.messages import ModelRequest, Usage
from wakeful_common.sse import EventParser
from wakeful_gateway.call.conversion import Converter
from wakeful_gateway.reply.builder import ReplyBuilder
from wakeful_gateway.scripting.adapter import Adapter, bundled_sources
from wakeful_sdk import ChatMessage, ToolCall, ToolSpec

ADAPTER = Adapter("openai.lua", bundled_sources()["openai"])


def fragment(index=0, id=None, name=None, arguments=None):
    return delta(tool_calls=[{"index": index, "id": id, "function": {"name": name, "arguments": arguments}}])


def stream_of(*chunks, line_end="\n"):
    header = {"id": "c", "object": "chat.completion.chunk", "created": 1, "model": "m"}
    lines = [ChatCompletionChunk.model_validate(header | chunk).model_dump_json() for chunk in chunks]
    return "".join(f": comment{line_end}data: {line}{line_end * 2}" for line in [*lines, "[DONE]"]).encode()


def reply_from(*pieces):
    parser, read, builder = EventParser(), ADAPTER.stream_reader(), ReplyBuilder("openai", ModelRequest("", [], []))
    for event in [*(event for piece in pieces for event in parser.feed(piece)), *parser.close()]:
        builder.add(read(event.data))
    builder.close()
    return builder.reply()


def test_a_request_is_what_openai_expects():
    schema = {"type": "object", "properties": {}, "required": [], "default": None}
    call = ToolCall(id="c1", name="roll", arguments={"of": [], "big": 2**70})
    messages = [
        ChatMessage(role="user", text='"$json" \x00'),
        ChatMessage(role="assistant", tool_calls=[call]),
        ChatMessage(role="tool", tool_call_id="c1", text="4"),
    ]
    request = ModelRequest("be brief", messages, [ToolSpec(name="roll", description="Roll.", parameters=schema)])
    body = json.loads(msgspec.json.encode(Converter("openai", ADAPTER, list).convert(request, "m").body))
    checker = TypeAdapter(CompletionCreateParamsStreaming)
    checked = checker.validate_python(body)
    assert len([*checked["messages"], *checked["tools"]]) == 5  # iterables are validated as they are read
    assert body["tools"][0]["function"]["parameters"] == schema
    assert [message["content"] for message in body["messages"]] == ["be brief", '"$json" \x00', None, "4"]
    assert json.loads(body["messages"][2]["tool_calls"][0]["function"]["arguments"]) == call.arguments
    assert set(body) == {"model", "messages", "tools", "stream", "stream_options"}


@given(st.lists(st.integers(0, 3000), unique=True), st.sampled_from(["\n", "\r\n", "\r"]))
def test_a_stream_may_be_cut_at_any_byte(cuts, line_end):
    stream = stream_of(
        delta(role="assistant", content="你"),
        delta(content="好\u2028"),
        fragment(0, "a", "roll", '{"sides"'),
        fragment(1, "b", "flip", ""),
        fragment(0, arguments=": 6}"),
        delta("tool_calls"),
        {"choices": [], "usage": {"prompt_tokens": 9, "completion_tokens": 2, "total_tokens": 11}},
        line_end=line_end,
    )
    reply = reply_from(*(stream[start:end] for start, end in pairwise([0, *sorted(cuts), None])))
    calls = [ToolCall(id="a", name="roll", arguments={"sides": 6}), ToolCall(id="b", name="flip")]
    assert reply.message == ChatMessage(role="assistant", text="你好\u2028", tool_calls=calls)
    assert reply.usage == Usage(9, 2)


@pytest.mark.parametrize(
    "fragments",
    [
        pytest.param([(0, "a", "f", '{"n":1}'), (0, "b", "f", '{"n"'), (0, None, None, ":2}")], id="one index"),
        pytest.param([(0, None, "f", '{"n":1}'), (1, None, "f", '{"n":2}')], id="no ids"),
        pytest.param([(0, None, "f", '{"n":1}'), (0, None, "f", '{"n"'), (0, None, "f", ":2}")], id="neither"),
    ],
)
def test_calls_are_told_apart_however_a_server_marks_them(fragments):
    calls = reply_from(stream_of(*(fragment(*each) for each in fragments))).message.tool_calls
    assert [(call.name, call.arguments) for call in calls] == [("f", {"n": 1}), ("f", {"n": 2})]
    assert len({call.id for call in calls} - {""}) == 2
