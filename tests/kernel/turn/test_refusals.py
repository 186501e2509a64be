"""Refusals in words that Wakeful has never seen. None may leave a conversation broken."""

import json

import pytest

from tests.support.model import Refusal, call, delta, say
from wakeful_gateway.catalog.diagnosis import GREETING

WAYS = ["embedded"]
SETTINGS = {"WAKEFUL_RETRY_S": 0}
KIT = """
plugin.tool(name="news", guests=True)(lambda: "Day two of the zebra quarrel.")
plugin.tool(name="odd", guests=True)(lambda: "odd ran")
"""
REASON = {"error": {"message": "Computer says no"}}
REFUSALS = {
    "400": Refusal(400, REASON),
    "403": Refusal(403, REASON),
    "500": Refusal(500, REASON),
    "inside a 200": Refusal(200, REASON),
    "in mid-stream": [delta(content="We"), REASON],
}


@pytest.fixture
def wakeful(embedded):
    embedded.add_plugin("kit", KIT)
    embedded.api("PUT", "roles/main", {"model": None})
    return embedded


def inputs_shown(model, text):
    return [words.split()[0] for role, words in model.seen(text)[-1].transcript[:-1] if role == "user"]


@pytest.mark.parametrize("refusal", REFUSALS.values(), ids=REFUSALS)
def test_a_refused_result_fails_its_own_turn_and_only_that_is_left_out(wakeful, model, user, refusal):
    model.rule = lambda body: "zebra quarrel" in json.dumps(body) and refusal
    for text in "abc":
        wakeful.ask(text, user=user)
    error = wakeful.ask(model.on("news?", call("news")), user=user)["error"]
    assert [words in error for words in ("Computer says no", "tools have run: news.", "key")] == [True, True, False]
    assert wakeful.ask("sum", user=user)["reply"] == "re: sum"
    wakeful.ask("next", user=user)
    assert (len(model.seen("next")), inputs_shown(model, "next")) == (1, ["a", "b", "c", "sum"])
    assert wakeful.ask("What of the zebra?", user=user)["status"] == "done"
    assert "zebra quarrel" in str(model.seen("What of the zebra?")[0].body)  # as a note
    assert inputs_shown(model, "What of the zebra?") == ["a", "b", "c", "sum", "next"]


def test_a_full_window_in_unknown_words_costs_the_oldest_turns_and_the_person_is_told(wakeful, model, user):
    model.rule = lambda body: len(json.dumps(body["messages"])) > 9000 and REFUSALS["400"]
    with wakeful.events() as next_event:
        for number in range(9):
            assert wakeful.ask(f"{number} " + "filler " * 150, user=user)["status"] == "done"
        notice = next(data for name, data in iter(next_event, None) if name == "notice")
    assert ("Computer says no" in notice["text"], "no longer sees" in notice["text"]) == (True, True)
    assert inputs_shown(model, model.requests[-1].text)[-2:] == ["6", "7"]


def test_a_model_that_refuses_everything_fails_at_once_and_costs_no_history(wakeful, model, user):
    wakeful.ask("a", user=user)
    wakeful.api("PUT", "roles/main", {"model": "openai/misspelt"})
    model.rule = lambda _: REFUSALS["400"]
    assert "Computer says no; check the model's name" in wakeful.ask("b", user=user)["error"]
    assert [each.text for each in model.requests if each.body["model"] == "misspelt"] == ["b", GREETING]
    model.rule = None
    wakeful.ask("c", user=user)
    assert inputs_shown(model, "c") == ["a"]


@pytest.mark.parametrize("way", ["embedded", "split"])
def test_a_model_that_takes_no_tools_chats_and_says_so_once(launch, model, way):
    wakeful = launch(way, WAKEFUL_RETRY_S=0.1)
    wakeful.use("resident_list")
    wakeful.api("PUT", "roles/main", {"model": "openai/plain"})
    model.rule = lambda body: ("tools" in body or "tool_call" in json.dumps(body["messages"][1:])) and REFUSALS["500"]
    assert wakeful.ask("hello")["reply"].startswith(
        "re: hello\n\n[The model openai/plain can only chat, because it takes no tools (HTTP 500: Computer says no)"
    )
    assert wakeful.ask("again")["reply"] == "re: again"
    [request] = model.seen("again")
    assert "You have no tools now" in request.body["messages"][0]["content"]
    assert "takes no tools" in wakeful.ask("hello", user="guest")["reply"]
    assert "takes no tools" in wakeful.ask("/model")["reply"]
    model.rule = None
    wakeful.ask("/model openai/plain")
    wakeful.ask("mended")
    assert "tools" in model.seen("mended")[0].body


def test_a_schema_that_the_provider_refuses_costs_only_that_tool(wakeful, model, user):
    wakeful.api("PUT", "roles/main", {"model": "openai/fussy"})
    model.rule = lambda body: '"odd"' in json.dumps(body.get("tools")) and REFUSALS["400"]
    assert wakeful.ask(model.on("first", call("news"), say("Read.")), user=user)["reply"] == "Read."
    wakeful.ask("second", user=user)
    [request] = model.seen("second")
    assert (request.tools, inputs_shown(model, "second")) == (["news"], ["first"])
    assert "refuses the schema of odd" in wakeful.log


def test_silence_after_a_tool_names_the_tool_and_is_not_taken_for_a_model_without_tools(wakeful, model, user):
    model.on(GREETING, say(""))
    error = wakeful.ask(model.on("news?", call("news"), say("")), user=user)["error"]
    assert ("reply was empty" in error, "These tools have run: news." in error) == (True, True)
    wakeful.ask("next", user=user)
    assert (model.seen("next")[0].tools, inputs_shown(model, "next")) == (["news", "odd"], ["news?"])


def test_a_model_whose_calls_never_run_is_named_as_the_cause(wakeful, model, user):
    broken = say('<tool_call>{"name": "news", "arguments": {"of":')
    assert (
        "kept writing calls to news that could not run" in wakeful.ask(model.on("x", *[broken] * 9), user=user)["error"]
    )
