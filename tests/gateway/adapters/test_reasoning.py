"""Reasoning: how much is asked for, and which of it goes back."""

import json

import pytest
from msgspec.structs import replace

from tests.gateway.adapters.chat import OSLO, SYSTEM, TOOLS, Chat, results, user
from tests.gateway.adapters.vendors.server import Say
from wakeful_common.errors import InvalidError
from wakeful_common.messages import Picture
from wakeful_common.settings import Settings
from wakeful_gateway.attempt import AttemptError
from wakeful_sdk import ChatMessage

EFFORTS = ["none", "minimal", "low", "medium", "high", "xhigh", "max"]
SENT_AS = {
    "anthropic": ["disabled", "low", "low", "medium", "high", "xhigh", "max"],
    "deepseek": ["disabled", "low", "low", "high", "high", "high", "max"],
    "gemini": [0, "MINIMAL", "LOW", "MEDIUM", "HIGH", "XHIGH", "XHIGH"],
    "groq": ["none", "low", "low", "medium", "high", "high", "high"],
    "kimicode": ["disabled", "low", "low", "high", "high", "high", "max"],
    "mistral": ["none", "none", "high", "high", "high", "high", "high"],
    "ollama": [False, "low", "low", "medium", "high", "high", "high"],
}
CLAUDE = ["anthropic", "openrouter"]
PNG = Picture("image/png", b"\x89PNG")


async def test_each_effort_is_sent_in_the_vendors_terms_and_none_unless_it_is_set(chat, name):
    for effort in [None, *EFFORTS]:
        await Chat(chat.vendor, chat.session, effort=effort).ask()
    assert [heard.effort for heard in chat.vendor.heard] == [None, *SENT_AS.get(name, EFFORTS)]


async def test_a_model_that_takes_no_effort_answers_and_is_not_asked_for_it_again(connect, name, caplog):
    chat = await connect(name, effort="high")
    chat.vendor.efforts = []
    await chat.ask(refusals=1)
    await chat.ask(refusals=0)
    assert caplog.text.count("refuses the reasoning effort high") == 1


@pytest.mark.parametrize(("effort", "nearest", "refusals"), [("none", "low", 1), ("max", "high", 2)])
async def test_a_level_that_the_model_lacks_gives_way_to_the_nearest(connect, effort, nearest, refusals):
    chat = await connect("responses", effort=effort)
    chat.vendor.efforts = ["low", "medium", "high"]
    await chat.ask(refusals=refusals)
    assert chat.heard.effort == nearest


async def test_a_refusal_with_another_cause_does_not_cost_the_effort(connect):
    chat = await connect("openai", effort="high")
    refusal = chat.vendor.error(400, "content must be a string")
    await chat.ask(refusal, refusal, pictures={0: [PNG]})
    await chat.ask()
    assert chat.heard.effort == "high"
    with pytest.raises(AttemptError):  # by now the effort is known to be taken, so nothing is left to try
        await chat.ask(refusal)


async def test_claude_without_adaptive_thinking_gets_a_budget_below_its_limit(connect):
    chat = await connect("anthropic")
    chat.vendor.model = "claude-haiku-4-5"
    for effort in EFFORTS[1:]:
        await (chat := Chat(chat.vendor, chat.session, effort=effort)).ask()
        assert 1024 <= chat.heard.body["thinking"]["budget_tokens"] < chat.heard.body["max_tokens"]


def test_a_wrong_effort_is_answered_with_the_right_ones():
    with pytest.raises(InvalidError, match="EFFORT=lots cannot be used: it must be one of none, minimal, low"):
        Settings.from_environment({"WAKEFUL_REASONING_EFFORT": "lots"})


async def work(chat, messages, *thoughts, **fields):
    for thought in thoughts:
        message = (await chat.ask(Say("", [("weather", OSLO)], thought), messages=messages, **fields)).message
        messages += [message, *results(message, "snow")]
    return messages


@pytest.mark.parametrize("name", [*CLAUDE, "responses"])
async def test_blocks_go_back_only_within_their_turn(chat):
    messages = await work(chat, [user("Hello")], "One.")
    messages += [ChatMessage(role="assistant", text="Snow."), user("Again.")]
    await work(chat, messages, "Two.", "Three.", stable_messages=4)
    await chat.ask(messages=messages, stable_messages=4)
    assert chat.heard.thoughts == ["Two.", "Three."]


@pytest.mark.parametrize("name", ["deepseek", "kimicode", "mistral"])
async def test_reasoning_text_of_earlier_turns_still_goes_to_those_that_need_it(chat):
    messages = await work(chat, [user("Hello")], "One.")
    await chat.ask(messages=[*messages, ChatMessage(role="assistant", text="Snow."), user("More.")], stable_messages=4)
    assert chat.heard.thoughts == ["One."]


@pytest.mark.parametrize("name", CLAUDE)
@pytest.mark.parametrize(
    "change",
    [{"system": f"{SYSTEM} Or not."}, {"tools": TOOLS[:1]}, {"pictures": {0: [PNG]}}],
    ids=["system", "tools", "picture"],
)
async def test_claude_is_sent_no_block_from_before_a_change_and_every_one_after(chat, change):
    messages = await work(chat, [user("Hello")], "One.", "Two.")
    await work(chat, messages, "Three.", "Four.", **change)
    await chat.ask(messages=messages, **change)
    assert chat.heard.thoughts == ["Three.", "Four."]


@pytest.mark.parametrize("name", CLAUDE)
async def test_a_shortened_result_costs_only_the_blocks_after_it(chat):
    messages = await work(chat, [user("Hello")], "One.", "Two.", "Three.")
    messages[4] = replace(messages[4], text="(shortened)")
    await chat.ask(messages=await work(chat, messages, "Four."))
    assert chat.heard.thoughts == ["One.", "Two.", "Four."]


@pytest.mark.parametrize("name", CLAUDE)
async def test_a_new_secret_changes_what_came_before(connect, name):
    secrets = []
    chat = await connect(name, secrets=lambda: secrets)
    messages = await work(chat, [user("It is a-long-password")], "One.")
    secrets.append("a-long-password")
    await chat.ask(messages=messages)
    assert chat.heard.thoughts == []


@pytest.mark.parametrize("name", CLAUDE)
async def test_blocks_that_were_refused_all_the_same_are_refused_only_once(chat):
    messages = await work(chat, [user("Hello")], "One.")
    chat.vendor.signed.clear()  # as after a change of account
    await work(chat, messages, "Two.", refusals=1)
    await chat.ask(messages=await work(chat, messages, "Three."))
    assert chat.heard.thoughts == ["Two.", "Three."]


@pytest.mark.parametrize("name", [*CLAUDE, "responses"])
async def test_another_model_of_the_provider_gets_no_blocks(chat):
    messages = await work(chat, [user("Hello")], "One.")
    chat.vendor.model = chat.vendor.other_model
    await Chat(chat.vendor, chat.session).ask(messages=messages)
    assert chat.heard.thoughts == []


async def test_thinking_that_followed_text_is_not_moved_before_it(connect):
    def text_first(events):
        text = [each for each in events if each.get("index") == 1]
        return [*events[:2], *text, *(each for each in events[2:] if each not in text)]

    chat = await connect("anthropic")
    message = (await chat.ask(Say("Looking.", [("weather", OSLO)], "Hm.", edit=text_first))).message
    await chat.ask(messages=[user("Hello"), message, *results(message, "snow")])
    assert "Hm." not in json.dumps(chat.heard.body)


async def test_reasoning_that_is_bound_to_nothing_outlives_a_change(connect):
    chat = await connect("responses")
    await chat.ask(messages=await work(chat, [user("Hello")], "One."), system="Other rules.")
    assert chat.heard.thoughts == ["One."]
