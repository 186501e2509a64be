"""What the host does for every adapter, and the scripts that the docs show."""

import json
import re
from pathlib import Path

import msgspec
import pytest

from wakeful_common.errors import InvalidError
from wakeful_common.messages import ModelRequest
from wakeful_common.settings import Provider
from wakeful_gateway.call.conversion import GENERATION_REQUESTS, Converter
from wakeful_gateway.call.route import Route
from wakeful_gateway.scripting.adapter import Adapter, bundled_sources
from wakeful_gateway.scripting.lua import ScriptError
from wakeful_sdk import ChatMessage, ToolCall, ToolSpec

EXAMPLES = re.findall(r"```lua\n(.*?)```", (Path(__file__).parents[2] / "docs/adapters.md").read_text(), re.DOTALL)
HELLO = ChatMessage(role="user", text="hello")
COUNTING = """
    local count, message, request = 0, adapter.message, adapter.request
    function adapter.message(each) count = count + 1 return message(each) end
    function adapter.request(each) local http = request(each) http.body.count, count = count, 0 return http end
"""


def converter_of(provider, changes="", secrets=list):
    source = f"local adapter = require('{provider}')\n{changes}\nreturn adapter"
    return Converter(provider, Adapter("mine.lua", source), secrets)


def body_of(converter, *messages, tools=(), system="be brief"):
    http = converter.convert(ModelRequest(system, list(messages), list(tools)), "m")
    return json.loads(msgspec.json.encode(http.body))


def exchange(call_id, arguments=None, result="done"):
    call = ToolCall(id=call_id, name="run", arguments=arguments or {})
    return ChatMessage(role="assistant", tool_calls=[call]), ChatMessage(role="tool", tool_call_id=call_id, text=result)


def test_the_examples_in_the_docs_work():
    whole, compatible = (Adapter("acme.lua", source) for source in EXAMPLES)
    turns = [{"speaker": "user", "says": "hello"}]
    assert body_of(Converter("acme", whole, list), HELLO) == {"model": "m", "rules": "be brief", "turns": turns}
    update = whole.stream_reader()(b'{"words": "hi", "last": true}')
    assert (update.text, update.done, whole.failure(b'{"error": "no"}', 400).message) == ("hi", True, "no")
    assert body_of(Converter("acme", compatible, list), HELLO, *exchange("c"))["messages"][2]["reasoning_content"] == ""


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ("adapter.chunk = nil", "must define chunk"),
        ("adapter.base_url = nil", "base_url"),
        ("adapter.headers = { Name = 'a\\nb' }", "headers"),
        ("function adapter.request() return { path = '.example.com/' } end", "path"),
        ("adapter.merge_field = 'content'", "not a role and a list of content"),
    ],
)
def test_a_script_that_breaks_the_contract_is_told_how(changes, cause):
    with pytest.raises(ScriptError, match=rf"mine\.lua.*{cause}"):
        body_of(converter_of("openai", changes), HELLO)


@pytest.mark.parametrize("provider", bundled_sources())
def test_a_longer_history_converts_only_what_is_new(provider):
    converter = converter_of(provider, COUNTING)
    history = [HELLO, *(message for number in range(50) for message in exchange(f"c{number}"))]
    assert body_of(converter, *history)["count"] == 101
    assert body_of(converter, *history, *exchange("new"))["count"] <= 3  # the former last one loses its cache marker


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_pruned_history_leaves_the_cache_and_live_history_stays(provider):
    converter, pruned = converter_of(provider, COUNTING), ChatMessage(role="user", text="long ago")
    body_of(converter, pruned)
    assert sum(body_of(converter, HELLO)["count"] for _ in range(2 * GENERATION_REQUESTS)) == 1
    assert body_of(converter, pruned)["count"] == 1


@pytest.mark.parametrize("provider", bundled_sources())
def test_a_secret_is_replaced_even_in_messages_converted_before_it_was_known(provider):
    secret, secrets = 'hunter"2é-long', []
    converter = converter_of(provider, secrets=lambda: secrets)
    messages = [ChatMessage(role="user", text=secret), *exchange("c", {"key": [secret]}, json.dumps(secret))]
    tools = [ToolSpec(name="run", description=secret, parameters={"type": "object"})]
    assert str(body_of(converter, *messages, tools=tools, system=secret)).count("hunter") == 5
    secrets += [secret, "assistant"]
    sent = str(body_of(converter, *messages, tools=tools, system=secret))
    assert (sent.count("hunter"), sent.count("[secret]")) == (0, 5)


def test_a_call_id_used_twice_is_sent_as_two():
    turns = body_of(converter_of("anthropic"), HELLO, *exchange("run:0"), *exchange("run:0"))["messages"]
    calls, results = ([turn["content"][0] for turn in turns[start::2]] for start in (1, 2))
    assert [call["id"] for call in calls] == [result["tool_use_id"] for result in results]
    assert calls[0]["id"] != calls[1]["id"]


def test_a_schema_that_contains_itself_is_cut_for_gemini():
    node = {
        "type": "object",
        "additionalProperties": False,
        "properties": {
            "next": {"anyOf": [{"$ref": "#/$defs/node"}, {"type": "null"}]},
            "size": {"enum": [1, None, 2]},
            "type": {"type": ["array", "null"]},
        },
        "required": ["size", "gone"],
    }
    tool = ToolSpec(name="run", description="Run.", parameters={"$ref": "#/$defs/node", "$defs": {"node": node}})
    [declared] = body_of(converter_of("gemini"), HELLO, tools=[tool])["tools"][0]["functionDeclarations"]
    assert declared["parametersJsonSchema"] == {
        "type": "object",
        "properties": {
            "next": {"type": ["object", "null"], "additionalProperties": True},
            "size": {"type": "number", "description": "One of: 1, 2."},
            "type": {"type": ["array", "null"], "items": {"type": "string"}},
        },
        "required": ["size"],
    }


def test_another_servers_key_is_never_sent_to_the_adapters_vendor():
    with pytest.raises(InvalidError, match="set ACME_BASE_URL"):
        Route("acme", "m", Adapter("openai.lua", bundled_sources()["openai"]), Provider("acme-key"))
