"""The overhead of a turn and of a tool step, beside a library's, against a model that answers at once.

Wakeful is timed through HTTP, with its journal synced and lexical recall on. The peer is timed inside its own process,
and stores nothing.
"""

import sys
from collections.abc import Callable, Iterator
from itertools import pairwise

from bench.rig import Row, medians, print_rows, side_by_side, timed_turn
from tests.support.model import ScriptedModel, call

_ECHO = "@plugin.tool(guests=True)\ndef echo(text: str) -> str:\n    return text"
_STEPS = 10

_Turn = Callable[[str, str], float]


def _tool_steps(model: ScriptedModel, turn: _Turn, name: str) -> list[float]:
    """From one model request to the next."""
    turn(name, model.on(name, *(call("echo", text=f"step {number}") for number in range(_STEPS))))
    requests = model.seen(name)
    assert [request.results for request in requests[1:]] == [[f"step {number}"] for number in range(_STEPS)]
    return [later.at - earlier.at for earlier, later in pairwise(requests)]


def _measure(model: ScriptedModel, ours: _Turn, theirs: _Turn, library: str) -> Iterator[Row]:
    steps: list[tuple[float, float]] = []
    for run in range(10):
        steps += zip(_tool_steps(model, ours, f"ours{run}"), _tool_steps(model, theirs, f"theirs{run}"), strict=True)
    turns = [(ours("long", f"hello {number}"), theirs("long", f"hello {number}")) for number in range(250)]
    assert [len(request.body["messages"]) for request in model.seen("hello 249")] == [500, 499]  # whole histories

    yield medians("Turns 1 to 50", turns[:50], library, 1.0)
    yield medians("Turns 201 to 250", turns[200:], library, 0.5)
    yield medians("Tool step", steps, library, 0.75)


def measure(peer_python: str, library: str = "openai-agents") -> Iterator[Row]:
    with side_by_side(peer_python, library) as (model, wakeful, peer):
        wakeful.add_plugin("echo", _ECHO)
        yield from _measure(model, lambda name, text: timed_turn(wakeful, text, user=name), peer.turn, library)


if __name__ == "__main__":
    print_rows(measure(*sys.argv[1:]))
