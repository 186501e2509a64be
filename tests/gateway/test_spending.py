"""The cap and prices that the owner sets, costs that providers report, and plugins' paid calls."""

import pytest

from tests.gateway.test_gateway import billed, spending_on, switch
from tests.support.model import call, say
from tests.support.processes import until
from tests.support.wakeful import KEY, unique

SHOP = """
@plugin.tool(effect="reads")
async def buy(name: str, quantity: float = 1, cost: float | None = None, url: str | None = None, slowly: bool = False):
    "Buy something."
    charge = Charge(name=name, unit="minute", quantity=quantity, cost_usd=cost, url=url)
    try:
        await plugin.check_spending(charge)
    except PermissionError as error:
        raise ToolError(str(error))
    try:
        note("ordered")
        while slowly and not (plugin.data_dir / "go").exists():
            await asyncio.sleep(0.01)
    finally:
        await plugin.record_spending(charge)
    return "bought"

@plugin.tool(effect="reads")
async def ponder() -> str:
    "Ask the model."
    return await plugin.complete("a plugin's question")
"""
LUA_SHOP = """
plugin.tool("post", { description = "Post a letter.", effect = "reads" }, function()
  local charge = { name = "stamp", cost_usd = 0.5 }
  plugin.check_spending(charge)
  plugin.record_spending(charge)
  return "posted"
end)
"""


def reporting(**usage):
    *chunks, done = say("ok")
    return [*chunks, {"choices": [], "usage": {"prompt_tokens": 1_000_000, "completion_tokens": 1} | usage}, done]


def spent_today(wakeful):
    return sum(day["total"]["cost_usd"] for day in wakeful.api("GET", "usage?days=1")["days"])


def set_cap(wakeful, left_usd):
    wakeful.api("PUT", "usage/cap", {"daily_cap_usd": None if left_usd is None else spent_today(wakeful) + left_usd})


def price_of(wakeful, name):
    return next(each for each in wakeful.api("GET", "prices")["prices"] if each["name"] == name)


@pytest.fixture
def wakeful(embedded):
    yield embedded
    set_cap(embedded, None)
    switch(embedded, None)


@pytest.mark.parametrize(
    ("usage", "cost_usd"),
    [
        ({"cost": 0.25, "cost_details": {"upstream_inference_cost": 0.25}}, 0.25),
        ({"cost": 0.05, "is_byok": True, "cost_details": {"upstream_inference_cost": 2}}, 2.05),
        ({"cost_in_usd_ticks": 37_756_000}, 0.0037756),
        ({"cost": {"total_cost": 0.5}}, 0.5),
        *(({"cost": odd}, 1) for odd in (0, -3, "much", [], 1e99, None)),
    ],
)
def test_a_reported_cost_counts_in_place_of_the_price(embedded, model, usage, cost_usd):
    embedded.api("PUT", "prices/openai/reporter", {"prices": {"input": 1, "output": 0}})
    switch(embedded, "openai/reporter")
    message = embedded.ask(model.on(unique("x"), reporting(**usage)))
    switch(embedded, None)
    assert message["usage"]["cost_usd"] == pytest.approx(cost_usd)


def test_a_local_proxy_that_reports_costs_is_held_to_the_cap(wakeful, model):
    switch(wakeful, "openai/proxied")
    set_cap(wakeful, 0.5)
    wakeful.ask(model.on("dear", reporting(cost=1)))
    wakeful.ask("more")
    assert [each.body["model"] for each in model.requests] == ["proxied", "scripted"]


def test_with_a_cap_a_paid_model_needs_a_price_first(wakeful, model):
    # Wakeful does not know this address to be local, and aiohttp sends nothing to it.
    wakeful.api("PUT", "providers/acme", {"base_url": model.url.replace("127.0.0.1", "127.1"), "api_key": KEY})
    switch(wakeful, "acme/new")
    assert wakeful.services()["provider-gw"]["problem"] is None
    set_cap(wakeful, 5)
    wakeful.ask("before")
    assert [each.body["model"] for each in model.requests] == ["scripted"]
    assert "acme/new cannot be used: the daily cap cannot count it without a price" in wakeful.log
    assert "can set on the Usage page" in wakeful.services()["provider-gw"]["problem"]
    assert [price_of(wakeful, name)["source"] for name in ("acme/new", "openai/scripted")] == ["missing", "free"]

    wakeful.api("PUT", "models/acme/new", {"window_tokens": 9000})
    wakeful.api("PUT", "prices/acme/new", {"prices": {"input": 1, "output": 2}})
    assert wakeful.services()["provider-gw"]["problem"] is None
    wakeful.ask("after")
    assert "acme/new failed: no request can be made to its address" in wakeful.log  # so it was admitted
    assert wakeful.api("GET", "roles")["roles"]["main"][0]["window_tokens"] == 9000
    wakeful.api("PUT", "prices/acme/new", {})
    assert price_of(wakeful, "acme/new")["source"] == "missing"


def test_a_plugins_paid_calls_need_a_price_and_count_for_their_task_and_the_cap(wakeful, model):
    wakeful.add_granted("shop", SHOP, "model")
    set_cap(wakeful, 1)
    assert "shop:tea cannot be used: the daily cap cannot count it without a price" in wakeful.use("buy", name="tea")
    wakeful.api("PUT", "prices/shop:tea", {"unit_price": 0.4})
    message = wakeful.ask(model.on(unique("buy"), call("buy", name="tea", quantity=3)))
    assert (message["usage"]["cost_usd"], message["usage"]["requests"]) == (pytest.approx(1.2), 3)

    assert "is spent; wait until midnight, or raise it on the Usage page" in wakeful.use("buy", name="tea")
    assert "is spent" in wakeful.use("buy", name="cake", cost=0.1)
    assert wakeful.use("buy", name="water", url="http://192.168.1.9/v1") == "bought"
    assert wakeful.notes("shop") == ["ordered"] * 2
    assert spending_on(wakeful, "shop:tea")[0]["cost_usd"] == pytest.approx(1.2)

    set_cap(wakeful, 1)
    wakeful.use("buy", name="whisper-1", quantity=10, url="https://api.openai.com/v1")  # only looked up in the tables
    assert 0 < spending_on(wakeful, "shop:whisper-1")[0]["cost_usd"] < 1
    assert "quantity" in wakeful.use("buy", name="tea", quantity=-1)

    switch(wakeful, "openai/dear")
    wakeful.api("PUT", "prices/openai/dear", {"prices": {"input": 0.5, "output": 0}})
    model.on("a plugin's question", billed("Hm."))
    assert wakeful.ask(model.on(unique("think"), call("ponder")))["usage"]["cost_usd"] == pytest.approx(0.5, abs=0.05)


def test_a_paid_call_counts_although_it_is_stopped(embedded, model):
    embedded.add_granted("shop", SHOP, "model")
    embedded.send(model.on("slow", call("buy", name="cab", cost=2, slowly=True)))
    embedded.await_notes("shop")
    embedded.stop()
    assert until(lambda: spending_on(embedded, "shop:cab"), "the record")[0]["cost_usd"] == 2


def test_a_paid_call_and_the_cap_outlast_an_outage_of_the_gateway(launch, model):
    wakeful = launch("split")
    wakeful.add_granted("shop", SHOP, "model")
    set_cap(wakeful, 1)
    sent = wakeful.send(model.on("slow", call("buy", name="cab", cost=2, slowly=True)))
    wakeful.await_notes("shop")
    wakeful.programs["provider-gw"].kill()
    until(lambda: not wakeful.is_healthy(), "the gateway's end")
    wakeful.touch("shop", "go")
    wakeful.message(sent)
    wakeful.programs["provider-gw"].start()
    until(lambda: spent_today(wakeful) == 2, "the record")
    assert "today's cap of $1 is spent" in wakeful.use("buy", name="cab", cost=2)


def test_a_lua_plugin_asks_and_records(embedded):
    embedded.add_folder("letters", {"plugin.lua": LUA_SHOP})
    set_cap(embedded, 0.25)
    results = [embedded.use("post") for _ in range(2)]
    set_cap(embedded, None)
    assert (results[0], "is spent" in results[1]) == ("posted", True)
    assert spending_on(embedded, "letters:stamp")[0]["cost_usd"] == 0.5


@pytest.mark.parametrize(
    ("path", "body", "status"),
    [
        *(("usage/cap", {"daily_cap_usd": odd}, 400) for odd in (-1, "NaN", True, 1e9)),
        ("usage/cap", {}, 400),
        ("prices/no-provider", {"prices": {"input": 1, "output": 1}}, 400),
        ("prices/nobody:asked", {"unit_price": 1}, 404),
    ],
)
def test_a_bad_cap_or_price_is_refused(embedded, path, body, status):
    assert embedded.http.put(f"/api/v1/{path}", json=body).status_code == status
