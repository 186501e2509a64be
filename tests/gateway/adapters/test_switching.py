"""A conversation outlives the provider that it began with."""

import json
from itertools import permutations

import pytest

from tests.gateway.adapters.chat import BEIJING, OSLO, TWO_CALLS, results, user
from tests.gateway.adapters.vendors import VENDORS
from tests.gateway.adapters.vendors.server import Say


@pytest.mark.parametrize(("first_name", "second_name"), list(permutations(VENDORS, 2)))
@pytest.mark.slow
async def test_a_conversation_moves_in_mid_turn_and_back(connect, first_name, second_name):
    first, second = await connect(first_name), await connect(second_name)
    messages = [user("Weather?")]

    async def step(chat, say, *texts):
        message = (await chat.ask(say, messages=messages, stable_messages=1)).message
        messages.extend([message, *results(message, *texts)])

    await step(first, Say("", TWO_CALLS, "First thought."), "snow", "晴")
    await step(second, Say("And the time.", [("clock", {})], "Second thought."), "noon")
    await step(first, Say("Snow and sun.", thought="Third thought."))
    messages.append(user("Thanks."))
    await step(second, Say("Welcome."))

    conversation = [
        ("user", "Weather?"),
        ("call", "weather", OSLO),
        ("call", "weather", BEIJING),
        ("result", OSLO, "snow"),
        ("result", BEIJING, "晴"),
        ("assistant", "And the time."),
        ("call", "clock", {}),
        ("result", {}, "noon"),
        ("assistant", "Snow and sun."),
        ("user", "Thanks."),
    ]
    assert (first.heard.conversation, second.heard.conversation) == (conversation[:8], conversation)
    assert "First thought." in first.heard.thoughts or not first.vendor.needs_thoughts_back
    assert "Second thought." not in json.dumps(first.heard.body)
