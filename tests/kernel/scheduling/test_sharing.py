"""The sharing of model requests, and conversations that run side by side."""

import random
from collections import Counter

import pytest

from tests.support.model import call
from tests.support.processes import until
from wakeful_kernel.scheduling.sharing import Request, Sharing

TOOLS = """
    plugin.tool(name="slow", guests=True)(lambda: note("slow") or await_file("go"))
    plugin.tool(name="alone", guests=True, exclusive=True)(lambda: note("alone") or await_file("done"))
    plugin.tool(name="later", guests=True)(lambda: note("later"))
"""


def order_of(*waiting):
    sharing, order = Sharing(1), []
    [running] = sharing.come(Request("first", 0))
    for user, level in waiting:
        assert sharing.come(Request(user, level)) == []
    while started := sharing.leave(running):
        [running] = started
        order.append((running.user, running.level))
    return order


def test_interrupts_go_first_and_the_owner_before_guests():
    waiting = [("a", 0), (None, 0), ("b", 1), ("c", 3), (None, 1)]
    assert order_of(*waiting) == [(None, 1), ("c", 3), ("b", 1), (None, 0), ("a", 0)]


def test_a_flood_of_interrupts_gets_one_turn_a_round():
    assert order_of(*[("kid", 3)] * 3, (None, 0), (None, 0)) == [("kid", 3), (None, 0)] * 2 + [("kid", 3)]


@pytest.mark.parametrize("seed", range(20))
def test_no_slot_is_overused_or_idle_while_someone_may_have_it(seed):
    chance = random.Random(seed)
    sharing, started, waiting = Sharing(slots := chance.choice([1, 3, 8])), [], []
    for _ in range(300):
        if chance.random() < 0.55 or not (started or waiting):
            waiting.append(request := Request(chance.choice([None, "a", "a", "a", "b"]), chance.choice([0, 3])))
            starting = sharing.come(request)
        else:
            request = chance.choice(started + waiting)
            (started if request in started else waiting).remove(request)
            starting = sharing.leave(request)
        started, waiting = started + starting, [each for each in waiting if each not in starting]
        held, half = Counter(each.user for each in started), max(slots // 2, 1)
        assert len(started) <= slots
        assert max(held["a"], held["b"]) <= half
        assert len(started) == slots or all(each.user and held[each.user] == half for each in waiting)


def test_conversations_share_the_model_and_a_stop_stays_in_its_topic(launch, model):
    wakeful = launch(WAKEFUL_PARALLEL=2)
    wakeful.begin("kid's first", user="kid")
    second = wakeful.send("kid's second", user="kid", topic="games", level=3)
    garden, _ = wakeful.begin("weeding", topic="Garden")
    main = wakeful.send("main")
    assert wakeful.message(main, wait=0.3)["status"] == "running"
    assert [request.text for request in model.requests] == ["kid's first", "weeding"]
    assert wakeful.stop(topic="garden") == [garden]
    assert wakeful.message(main)["status"] == "done"
    assert wakeful.stop(user="kid", topic="games") == [second]


def test_an_exclusive_tool_runs_alone_among_conversations(wakeful, model):
    wakeful.add_plugin("kit", TOOLS)
    wakeful.send(model.on("one", call("slow")), user="a")
    until(lambda: wakeful.notes("kit"), "the slow tool")
    alone = wakeful.send(model.on("two", call("alone")), user="b")
    wakeful.message(alone, wait=0.3)
    later = wakeful.send(model.on("three", call("later")), user="c")
    assert (wakeful.ask("needs no tool")["status"], wakeful.notes("kit")) == ("done", ["slow"])
    wakeful.touch("kit", "go")
    wakeful.await_notes("kit", 2)
    wakeful.message(later, wait=0.2)
    assert wakeful.notes("kit") == ["slow", "alone"]
    wakeful.touch("kit", "done")
    assert wakeful.message(later)["status"] == "done"
