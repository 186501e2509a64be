"""Calls as small models make them: written as text, with values of the wrong type, or to tools that do not exist."""

import json

import pytest

from tests.support.model import call, say
from tests.support.wakeful import unique

KIT = '''
    import dataclasses
    from typing import Annotated, Literal
    from msgspec import Meta

    @dataclasses.dataclass
    class Stop:
        minutes: int
        is_paid: bool = False

    @plugin.tool
    def trip(stops: list[Stop], code: str = "", speed: float | None = 1, seats: Literal[2, 4] = 2) -> object:
        return [stops, code, speed, seats]

    @plugin.tool
    def timer_start(minutes: Annotated[int, Meta(description="How long.")], tags: list[str] | None = None) -> int:
        """Start a countdown."""
        note(minutes)
        return minutes

    @plugin.tool(sensitive=True)
    def pay(amount: int) -> int:
        return amount

    @plugin.stage("before_toolcall", guard=True)
    def cap(ctx):
        if ctx.tool_call.arguments.get("amount", 0) > 100:
            ctx.deny("Too much.")
'''


@pytest.fixture
def kit(wakeful):
    wakeful.add_plugin("kit", KIT)
    return wakeful


def test_a_call_written_as_text_gets_feedback_and_then_runs(kit, model):
    written = "Done.\n<function=timer_start>\n<parameter=minutes>\n15\n</parameter>\n</function>"
    text = model.on(unique("tea"), say(written.partition("5")[0]), say(*written), say("It is running."))
    assert kit.ask(text)["reply"] == "It is running."
    [feedback], [result] = (request.results for request in model.seen(text)[1:])
    assert ("nothing ran, because the call is not well formed" in feedback, result) == (True, "15")
    assert kit.notes("kit") == ["15"]


def test_arguments_are_taken_as_meant(kit):
    stops = [{"minutes": 5, "is_paid": True}]
    for given, meant in [
        ({"stops": '[{"minutes": "05", "is_paid": "True"}]', "code": 1234}, [stops, "1234", 1, 2]),
        ({"stops": [json.dumps(stops[0])], "speed": "2.5", "seats": "4"}, [stops, "", 2.5, 4]),
        ({"stops": [], "code": None, "speed": "null", "seats": ""}, [[], "", None, 2]),
        ({"stops": [], "code": "[1]", "speed": None}, [[], "[1]", None, 2]),
    ]:
        assert json.loads(kit.use("trip", **given)) == meant
    assert "arguments are wrong" in kit.use("trip", stops="[" * 500 + "]" * 500)


def test_guards_and_approvals_see_the_arguments_that_the_tool_gets(kit, model):
    assert "Too much." in kit.use("pay", amount="500")
    sent = kit.send(model.on(unique("pay"), call("pay", amount="50")))
    assert kit.approve()["arguments"] == {"amount": 50}
    kit.message(sent)


def test_a_wrong_call_is_told_how_to_be_right(kit):
    assert kit.use("timer_start", minutes=None, tags="tea").splitlines() == [
        'Error: nothing ran, because the arguments are wrong. tags: "tea" is not of type "array"; '
        'arguments: "minutes" is a required property',
        "Call timer_start again with these arguments:",
        "- minutes (integer, required): How long.",
        "- tags (list of string, optional)",
    ]
    for name in ("timerstart", "set_countdown"):
        assert "Did you mean timer_start" in kit.use(name)
    assert "timer_start" not in kit.results_of(call("timerstart"), user="guest")[0]
