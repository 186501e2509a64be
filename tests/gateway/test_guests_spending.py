"""Usage by person, and the guests' shares of the daily cap."""

import threading
from datetime import UTC, datetime

import pytest

from tests.gateway.test_gateway import billed
from tests.gateway.test_spending import SHOP
from tests.support.model import call
from tests.support.processes import until
from wakeful_common.messages import Payer, Spending
from wakeful_common.store.embedded import open_sqlite_store
from wakeful_gateway.spending.ledger import Ledger
from wakeful_sdk import Sender


def cost_by_person(wakeful):
    [today] = wakeful.api("GET", "usage?days=1")["days"]
    return {each["user"]: round(each["total"]["cost_usd"]) for each in today["people"]}


def test_each_guest_has_a_share_of_the_cap_and_together_they_leave_the_owner_some(launch, model):
    wakeful = launch(WAKEFUL_DAILY_CAP_USD=8)
    wakeful.api("PUT", "prices/openai/scripted", {"prices": {"input": 1, "output": 0}})
    hold = threading.Event()
    model.on("a dollar", [hold, *billed("ok")])

    def at_once(*users):
        hold.clear()
        ids = [wakeful.send("a dollar", user=user, topic=f"topic {n}") for n, user in enumerate(users)]
        hold.set()
        return [message["error"] for message in map(wakeful.message, ids) if message["status"] != "done"]

    refusals = at_once(*["kid"] * 8)
    assert len(refusals) == 5
    assert all("your share of today's allowance is spent; try again after midnight" in each for each in refusals)
    assert not any("WAKEFUL" in each or "$" in each for each in refusals)

    refusals = at_once(*(f"guest{n}" for n in range(8)))
    assert len(refusals) == 5
    assert all("the guests' share of today's allowance is spent" in each for each in refusals)

    assert at_once(None, None) == []
    spent = cost_by_person(wakeful)
    assert (spent.pop("kid"), spent.pop(None), sum(spent.values())) == (3, 2, 3)
    assert "the household's allowance for today is spent" in at_once("late")[0]


def test_a_guests_paid_calls_count_from_when_they_are_allowed(launch, model):
    wakeful = launch(WAKEFUL_DAILY_CAP_USD=9)
    wakeful.add_granted("shop", SHOP.replace('effect="reads"', 'effect="reads", guests=True'), "model")
    first = wakeful.send(model.on("slow", call("buy", name="cab", cost=2, slowly=True)), user="kid", topic="one")
    until(lambda: wakeful.notes("shop"), "the order")
    [refusal] = wakeful.results_of(call("buy", name="cab", cost=2), user="kid", topic="two")
    assert "your share of today's allowance has too little left for this" in refusal
    wakeful.touch("shop", "go")
    wakeful.message(first)
    assert wakeful.results_of(call("buy", name="bus", cost=0.9), user="kid") == ["bought"]
    assert wakeful.use("buy", name="cab", cost=4) == "bought"
    assert cost_by_person(wakeful) == {"kid": 3, None: 4}


async def test_a_name_is_erased_from_every_day_and_replica_and_the_totals_stay(tmp_path):
    async with open_sqlite_store(tmp_path) as store:
        ledgers = [Ledger(store, lambda day=day: datetime(2026, 1, day, tzinfo=UTC)) for day in (1, 2, 2)]
        for ledger in ledgers:
            for user in ("ann/b", "ann", None):
                ledger.add("a/b", Spending(requests=1, cost_usd=1), Payer(Sender(user)))
            await ledger.write()
        await ledgers[-1].erase_name("ann")
        ledgers[-1].add("a/b", Spending(requests=1), None)
        await ledgers[-1].write()
        days = await Ledger(store, lambda: datetime(2026, 1, 2, tzinfo=UTC)).days(2)
    assert [day.total.cost_usd for day in days] == pytest.approx([6, 3])
    assert [{each.user: each.total.cost_usd for each in day.people} for day in days] == [
        {"ann/b": 2, None: 2},
        {"ann/b": 1, None: 1},
    ]
