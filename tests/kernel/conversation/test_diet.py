"""Tool search, long output, the persona, overflow and usage, as a model and a user meet them."""

import json
import re

import openai
import pytest

from tests.support.model import Attempts, Refusal, call, call_all, say
from tests.support.processes import until
from tests.support.wakeful import TOKEN, unique

WAYS = ["embedded"]
HOUSE = """
    for number in range(40):
        plugin.tool(name=f"filler_{number}", description="Does one of many dull things.")(lambda: "dull")
    plugin.tool(name="parcelTracker", description="查询快递的物流进度")(lambda: "on its way")
    plugin.tool(name="safe_open", description="Open the safe.", sensitive=True)(lambda: "open")

    @plugin.tool(guests=True)
    def run(code: str) -> str:
        "Evaluate expressions."
        return eval(code)

    @plugin.stage("before_toolcall", guard=True)
    def guard(ctx):
        if ctx.tool_call.name == "run" and ctx.tool_call.arguments["code"] == "'no'":
            ctx.deny("Not that.")
"""
POST = """
    from typing import Annotated
    from msgspec import Meta

    @plugin.tool
    def post(
        text: Annotated[str, Meta(min_length=1, max_length=2000)],
        to: str | None,
        tag: Annotated[str, Meta(max_length=20)] | None = None,
        old: Annotated[int, Meta(extra_json_schema={"deprecated": True})] = 0,
    ):
        return f"{text} {old}"
"""
LOG = "''.join(f'\\x1b[32mline\\x1b[0m      {n} of the log\\n' for n in range(3000))"
TOO_LONG = Refusal(
    400, {"error": {"code": "context_length_exceeded", "message": "Your input exceeds the context window."}}
)


@pytest.fixture
def house(embedded):
    embedded.add_plugin("house", HOUSE)
    return embedded


def found(wakeful, query, **fields):
    [result] = wakeful.results_of(call("tool_search", query=query), **fields)
    return [json.loads(line)["name"] for line in result.splitlines() if line.startswith("{")]


def output_id(preview):
    return re.search(r'id "(\w+)"', preview)[1]


def costing(reply, input_tokens):
    usage = {"prompt_tokens": input_tokens, "completion_tokens": 7, "prompt_tokens_details": {"cached_tokens": 10}}
    return [*reply[:-1], {"choices": [], "usage": usage}, "[DONE]"]


def test_tools_are_named_and_found_while_the_prefix_stays(house, model):
    assert found(house, "evaluating an expression") == ["run"]
    assert found(house, "我的快递") == found(house, "track parcels") == ["parcelTracker"]
    assert found(house, "safe_open, resident_list") == ["safe_open", "resident_list"]
    assert found(house, "zebra") == []
    first = model.requests[0]
    assert list(first.schemas) == [
        "tool_output",
        "tool_search",
        "tool_call",
        "cancel_task",
        "memory_remember",
        "memory_search",
    ]
    assert "parcelTracker" in first.schemas["tool_search"]["description"]
    assert len({json.dumps([each.body["tools"], each.body["messages"][0]]) for each in model.requests}) == 1


def test_a_declared_schema_is_lean_and_calls_are_checked_against_the_whole(embedded, model):
    embedded.add_plugin("post", POST)
    assert embedded.use("post", text="hi", to=None, tag=None, old=3) == "hi 3"
    assert "nothing ran" in embedded.use("post", text="x" * 2001, to="Ana")
    assert model.requests[-1].schemas["post"]["parameters"] == {
        "type": "object",
        "properties": {
            "text": {"type": "string"},
            "to": {"anyOf": [{"type": "string"}, {"type": "null"}]},
            "tag": {"type": "string", "maxLength": 20},
        },
        "required": ["text", "to"],
    }


def test_a_guest_learns_only_of_their_own_tools(house, model):
    assert found(house, "open the safe, evaluate", user="kid") == ["run"]
    assert found(house, "safe_open", user="kid") == []
    assert "no tool named" in house.results_of(call("tool_call", name="parcelTracker", arguments={}), user="kid")[0]
    assert model.requests[0].tools == ["run"]
    assert "safe" not in json.dumps(model.requests[0].body["tools"])


def test_a_wrapped_call_is_the_call_itself(house, model):
    wrapped = [{"arguments": {"code": "1"}}, {"arguments": '{"code": "2"}'}, {"code": "3"}, {"code": "'no'"}]
    calls = [("tool_call", {"name": "run", **each}) for each in wrapped]
    assert house.results_of(call_all(*calls, ("run", {"code": "4"}))) == ["1", "2", "3", "Not that.", "4"]
    assert {each["function"]["name"] for each in model.requests[-1].body["messages"][-6]["tool_calls"]} == {"tool_call"}
    assert "- code (string, required)" in house.use("tool_call", name="run", arguments={"source": "1"})
    assert "arguments are wrong" in house.use("tool_call", name="run", arguments="[")

    house.send(model.on("open it", call("tool_call", name="safe_open", arguments={})))
    until(lambda: house.api("GET", "approvals")["pending"], "the question")
    assert house.api("GET", "approvals")["pending"][0]["tool"] == "safe_open"


@pytest.mark.parametrize("depth", [32, 900])
def test_wrapped_arguments_in_a_string_have_the_nesting_limit_too(house, depth):
    arguments = f'{{"code": {"[" * depth}{"]" * depth}}}'
    assert "nested over 32 deep" in house.use("tool_call", name="run", arguments=arguments)
    assert house.ask("still there")["reply"] == "re: still there"


def test_long_output_is_previewed_paged_and_searched(house):
    assert house.use("run", code="'\\x1b[1ma     b\\n\\n\\n\\n'") == "\x1b[1ma     b\n\n\n\n"
    preview = house.use("run", code=LOG)
    assert preview.startswith("line  0 of the log\n")
    assert preview.endswith("line  2999 of the log")
    assert len(preview) < 8200
    kept = output_id(preview)
    assert "line  1500 of the log" in house.use("tool_output", id=kept, find="LINE  1500 ")
    assert "more matches" in house.use("tool_output", id=kept, find="line")
    assert house.use("tool_output", id=kept, raw=True).startswith("\x1b[32mline")
    assert "offset must be" in house.use("tool_output", id=kept, offset=-1)
    assert "no output" in house.results_of(call("tool_output", id=kept), user="kid")[0]

    whole, note = "", "from offset 0"
    while offset := re.search(r"from offset (\d+)", note):
        page, _, note = house.use("tool_output", id=kept, offset=int(offset[1])).rpartition("\n")
        whole += page
    assert whole.splitlines() == [f"line  {n} of the log" for n in range(3000)]


def test_output_that_fits_once_cleaned_is_shown_whole(house):
    assert house.use("run", code="'[1.10,' + ' ' * 9000 + '\"a  b\"]'").startswith('[1.10,"a  b"]\n[Tidied.')
    noisy = "'1%\\r99%\\r\\n' + '    again\\n' * 2000 + '\\n\\n\\nend'"
    assert house.use("run", code=noisy).startswith("99%\n    again\n[that line 2,000 times in all]\n\nend\n")


def test_a_cycle_of_wrapped_calls_with_long_output_is_ended(house, model):
    text = model.on("loop", *(call("tool_call", name="run", arguments={"code": LOG}) for _ in range(9)))
    assert "repeated run 5 times" in house.ask(text)["error"]


def test_output_outlives_a_restart_and_the_diet_can_be_left(launch, model):
    wakeful = launch()
    wakeful.add_plugin("house", HOUSE)
    kept = output_id(wakeful.use("run", code=LOG))
    wakeful.environment |= {"WAKEFUL_DIET": "false", "WAKEFUL_PERSONA": "terse"}
    wakeful.restart()
    assert "line  1500 " in wakeful.use("tool_output", id=kept, find="1500")
    assert wakeful.use("run", code="'x   ' * 3000") == "x   " * 3000
    last = model.requests[-1]
    assert (len(last.tools), "tool_search" in last.schemas) == (45, False)
    assert "Be terse." in last.body["messages"][0]["content"]


def test_the_persona_follows_its_file(embedded, model):
    def opens_with(words):
        embedded.ask(unique("who"), user="curious")
        return model.requests[-1].body["messages"][0]["content"].startswith(words)

    file = embedded.home / "persona.md"
    file.write_bytes("你是家里的管家。\r\n说话要客气。\r\n".encode("gbk"))
    until(lambda: opens_with("你是家里的管家。\n说话要客气。\n\n"), "the persona")
    file.write_text("x" * 20_000)
    until(lambda: opens_with("You are Wakeful"), "the default")
    assert "persona.md cannot be used" in embedded.log
    assert "over 16,384 bytes" in str(embedded.services()["kernel"])
    file.unlink()


def test_an_overflow_leaves_out_the_oldest_turns_and_wedges_nothing(embedded, model):
    def asked(text):
        return [[words for role, words in each.transcript if role == "user"][:-1] for each in model.seen(text)]

    for number in "abcd":
        embedded.ask(number, user="wordy")
    failed = embedded.ask(model.on("huge", TOO_LONG), user="wordy")
    assert "too long for the model even without" in failed["error"]
    assert asked("huge") == [list("abcd"), list("cd"), ["d"], []]
    assert embedded.ask(model.on("large", Attempts(TOO_LONG, say("fits"))), user="wordy")["reply"] == "fits"
    embedded.ask("next", user="wordy")
    assert (asked("large"), asked("next")) == ([list("abcd"), list("cd")], [["c", "d", "large"]])


def test_a_turn_says_what_it_cost(embedded, model):
    text = model.on("count", costing(call("resident_list"), 100), costing(say("none"), 200))
    usage = embedded.ask(text)["usage"]
    assert [usage[key] for key in ("requests", "input_tokens", "output_tokens", "cached_tokens")] == [2, 300, 14, 20]
    assert embedded.ask("/status")["usage"] is None
    with openai.OpenAI(base_url=f"{embedded.url}/v1", api_key=TOKEN) as client:
        asking = {"model": "wakeful", "messages": [{"role": "user", "content": text}]}
        whole = client.chat.completions.create(**asking).usage
        *_, last = client.chat.completions.create(**asking, stream=True, stream_options={"include_usage": True})
        assert all(chunk.choices and not chunk.usage for chunk in client.chat.completions.create(**asking, stream=True))
    assert (whole.prompt_tokens, whole.total_tokens, whole.prompt_tokens_details.cached_tokens) == (300, 314, 20)
    assert (last.choices, last.usage) == ([], whole)
