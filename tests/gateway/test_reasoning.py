"""Reasoning through the whole product, against stand-ins that refuse what their vendors refuse."""

import pytest

from tests.gateway.adapters.vendors import VENDORS
from tests.gateway.adapters.vendors.server import KEY, Say

PLUGIN = '''
@plugin.tool
def look(place: str) -> str:
    """Look somewhere."""
    if place == "slowly":
        note("began")
        await_file("go")
    return f"nothing {place}"
'''


def looking(place, thought):
    return Say("Looking.", [("look", {"place": place})], thought)


@pytest.mark.parametrize("name", ["anthropic", "responses"])
def test_each_round_is_one_request_with_its_own_tasks_reasoning(launch, name):
    with VENDORS[name]().serving_in_thread() as vendor:
        wakeful = launch(
            WAKEFUL_MODEL=f"{vendor.name}/{vendor.model}",
            WAKEFUL_OPENAI_API="responses",
            WAKEFUL_REASONING_EFFORT="low",
            WAKEFUL_DISTIL_BATCHES_PER_HOUR=0,
            **{f"{vendor.name.upper()}_BASE_URL": vendor.url, f"{vendor.name.upper()}_API_KEY": KEY},
        )
        wakeful.add_plugin("eyes", PLUGIN)
        for turn in "ab":
            vendor.script = [looking("up", f"{turn}1"), looking("down", f"{turn}2"), Say("Nothing.", thought="So.")]
            assert wakeful.ask("Look around.")["reply"] == "Nothing."
        # In mid-task another message is answered, which adds to the history, and a new plugin adds a tool.
        vendor.script = [looking("slowly", "c1"), Say("Noon.", thought="Easy."), looking("up", "c2"), Say("Still no.")]
        slow = wakeful.send("Look again.", level=1)
        wakeful.await_notes("eyes")
        urgent = wakeful.send("What time is it?", level=3)
        wakeful.add_plugin("more_eyes", PLUGIN.replace("look", "peek"))
        wakeful.touch("eyes", "go")
        assert [wakeful.message(each)["reply"] for each in (urgent, slow)] == ["Noon.", "Still no."]

    assert vendor.refused == []
    assert {heard.effort for heard in vendor.heard} == {"low"}
    thoughts = [heard.thoughts for heard in vendor.heard]
    assert thoughts[:8] == [[], ["a1"], ["a1", "a2"], [], ["b1"], ["b1", "b2"], [], []]
    assert thoughts[8:] == ([[], ["c2"]] if name == "anthropic" else [["c1"], ["c1", "c2"]])
