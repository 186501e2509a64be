"""Tasks that outgrow the model's window, or the round limit."""

import json
import re
from itertools import pairwise

import pytest

from tests.support.model import Refusal, call, call_all, say

pytestmark = pytest.mark.slow

WAYS = ["embedded"]
SETTINGS = {"WAKEFUL_ROUND_LIMIT": 210}
BOOK = """
@plugin.tool(guests=True)
def page(n: int, size: int = 7900) -> str:
    return (f"FINDING{n}X " + "costs and staff numbers rose " * 300)[:size]

@plugin.tool(guests=True)
def save(n: int, text: str) -> str:
    return "saved"
"""


@pytest.fixture
def wakeful(embedded):
    embedded.add_plugin("book", BOOK)
    return embedded


def is_over(body, tokens):
    return len(json.dumps(body)) > 4 * tokens


def stub_id(text):
    return re.search(r'tool_output, id \\?"(\w+)', text)[1]


def prefix_changes(requests):
    return sum(b.body["messages"][: len(a.body["messages"])] != a.body["messages"] for a, b in pairwise(requests))


def test_200_rounds_stay_within_the_window_and_an_early_result_can_be_reopened(wakeful, model, user):
    def reopen_the_third(body):
        results = [message["content"] for message in body["messages"] if message["role"] == "tool"]
        return len(results) == 200 and call("tool_output", id=stub_id(results[2]))

    model.rule = reopen_the_third
    wakeful.ask("The report is for the bank.", user=user)
    text = model.on("read all", *(call("page", n=n) for n in range(1, 202)), say("the report"))
    assert wakeful.ask(text, user=user)["reply"] == "the report"
    requests = model.seen(text)
    assert (len(requests), [each for each in requests if is_over(each.body, 32_000)]) == (202, [])
    assert requests[-1].results[0].startswith("FINDING3X costs")
    assert "FINDING3X" not in str(requests[-2].body)
    assert sum("tool_calls" in message for message in requests[-1].body["messages"]) == 201
    assert requests[-1].transcript[0] == ("user", "The report is for the bank.")
    assert prefix_changes(requests) < 50


def test_long_arguments_become_stubs_too(wakeful, model, user):
    calls = [call("save", n=n, text=f"CHAPTER{n} " + "and so on " * 800) for n in range(25)]
    assert wakeful.ask(model.on("write", *calls, say("written")), user=user)["reply"] == "written"
    assert not any(is_over(each.body, 32_000) for each in model.requests)
    first = model.requests[-1].body["messages"][2]["tool_calls"][0]["function"]["arguments"]
    assert wakeful.results_of(call("tool_output", id=stub_id(first)), user=user)[0].startswith("CHAPTER0 and")
    assert "has no output" in wakeful.results_of(call("tool_output", id=stub_id(first)), user="another")[0]


def test_results_of_one_round_that_pass_the_window_are_cut_and_can_be_read_on(wakeful, model, user):
    results = wakeful.results_of(call_all(*(("page", {"n": n}) for n in range(30))), user=user)
    assert [each.split()[0] for each in results] == [f"FINDING{n}X" for n in range(30)]
    assert not any(is_over(each.body, 32_000) for each in model.requests)
    shown, offset = results[0].split("\n[Cut")[0], int(re.search(r"offset (\d+)", results[0])[1])
    [rest] = wakeful.results_of(call("tool_output", id=stub_id(results[0]), offset=offset), user=user)
    assert shown + rest == ("FINDING0X " + "costs and staff numbers rose " * 300)[:7900] + "\n[The end.]"


@pytest.mark.parametrize("status", [400, 500])
def test_a_long_task_finishes_in_a_window_that_nobody_names(wakeful, model, user, status):
    model.rule = lambda body: is_over(body, 8000) and Refusal(status, {"error": {"message": "nope"}})
    text = model.on("read", *(call("page", n=n) for n in range(5)), say("the report"))
    assert wakeful.ask(text, user=user)["reply"] == "the report"


def test_a_task_keeps_its_prefix_though_its_history_is_nearly_full(wakeful, model, user):
    def counted(reply, tokens):
        return [*reply[:-1], {"choices": [], "usage": {"prompt_tokens": tokens}}, reply[-1]]

    for number in range(14):
        wakeful.ask(f"{number} " + "word " * 1000, user=user)
    # The provider's count shrinks the budget for history in mid-task.
    text = model.on("go", *(counted(call("page", n=n, size=9), 24_000) for n in range(3)))
    wakeful.ask(text, user=user)
    assert (len(model.seen(text)), prefix_changes(model.seen(text))) == (4, 0)


def test_at_the_round_limit_the_model_sums_up_and_continue_carries_on(launch, model):
    wakeful = launch(WAKEFUL_ROUND_LIMIT=8)
    wakeful.add_plugin("book", BOOK)
    message = wakeful.ask(model.on("read", *(call("page", n=n) for n in range(8)), say("I have read 8 of 20.")))
    assert (message["status"], message["cut_off"]) == ("done", "length")
    assert re.fullmatch(r'I have read 8 of 20.\n\n\[Paused .* Say "continue" to carry on.\]', message["reply"])
    assert ["what is left to do" in str(each.body) for each in model.requests] == [False] * 8 + [True]
    assert prefix_changes(model.requests) == 0

    assert wakeful.ask(model.on("continue", call("page", n=8), say("All read.")))["reply"] == "All read."
    shown = model.seen("continue")[0].transcript
    assert (shown[0], shown[-2], len(shown)) == (("user", "read"), ("assistant", message["reply"]), 19)
    assert wakeful.use("tool_output", id=stub_id(shown[2][1])).startswith("FINDING0X")

    wakeful.api("PUT", "models/openai/scripted", {"window_tokens": 6000})
    wakeful.ask(model.on("read the rest", *(call("page", n=n) for n in range(8)), say("I am half way.")))
    wakeful.ask(model.on("go on", call_all(*(("page", {"n": n}) for n in range(6)))))
    shown = model.seen("go on")[-1].transcript
    assert (("user", "read the rest") in shown, "I am half way." in str(shown)) == (True, True)
