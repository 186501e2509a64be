"""Odd numbers, bad settings and broken parts: each fails alone, if at all."""

import asyncio
import gc
import socket
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from types import SimpleNamespace

import aiohttp
import pytest

from tests.gateway.adapters.chat import TWO_CALLS, adapter_of, user
from tests.gateway.adapters.vendors.server import INPUT_TOKENS, KEY, Say
from wakeful_common.bus import Bus
from wakeful_common.bus.embedded import InProcessTransport
from wakeful_common.errors import InvalidError, UnavailableError, WakefulError
from wakeful_common.messages import SWITCH_MODEL, ModelRequest, ModelSwitch, Spending, Usage
from wakeful_common.settings import Provider, Settings
from wakeful_common.store.embedded import open_sqlite_store
from wakeful_common.tasks import background
from wakeful_common.vault import Vault
from wakeful_gateway.attempt import AttemptError, TooLongError
from wakeful_gateway.call.route import Route
from wakeful_gateway.call.routing import RouteSpec
from wakeful_gateway.isolation.remote import AdapterProcess, RemoteRoute
from wakeful_gateway.isolation.wire import WorkerSetup
from wakeful_gateway.service import run_gateway
from wakeful_gateway.spending.ledger import Ledger

SECRET = "a-secret-of-the-owner"
REQUEST = ModelRequest("", [user(f"It is {SECRET}")], [])


async def ignore(_):
    pass


@asynccontextmanager
async def dropped_in(vendor, changes=""):
    source = f"local adapter = require('{vendor.name}') {changes} return adapter"
    spec = RouteSpec("mine", vendor.model, Provider(KEY, vendor.url), None, 32_000)
    async with background() as tasks:
        yield RemoteRoute(AdapterProcess(WorkerSetup("mine.lua", source, 10), tasks), spec, lambda: [SECRET])
    await asyncio.sleep(0.2)  # for the loop to reap the killed process


async def test_a_dropped_adapter_keeps_its_secrets_while_it_is_asked_for_the_window(serve):
    async with dropped_in(vendor := await serve("openai")) as route:
        await asyncio.gather(route.complete(None, REQUEST, ignore, print), route.window(None))
    assert vendor.heard[0].conversation == [("user", "It is [secret]")]


async def test_raw_json_that_is_not_json_is_blamed_on_the_adapter(serve):
    changes = (
        "function adapter.chunk() return { text = 'a', done = true, reasoning_blocks = {{ a = raw_json('{') }} } end"
    )
    async with dropped_in(await serve("openai"), changes) as route:
        failure, *_ = await asyncio.gather(route.complete(None, REQUEST, ignore, print), return_exceptions=True)
    assert isinstance(failure, WakefulError)
    assert "mine.lua gave a wrong result" in str(failure)


async def test_a_dropped_adapter_reports_the_usage_of_a_reply_that_broke_off(serve):
    vendor, wasted = await serve("anthropic"), []
    vendor.script = [Say("", TWO_CALLS, edit=lambda events: events[:-2])]
    async with dropped_in(vendor) as route:
        with pytest.raises(AttemptError, match="broke off"):
            await route.complete(None, REQUEST, ignore, wasted.append)
    assert [(usage.input_tokens, usage.output_tokens > 1) for usage in wasted] == [(INPUT_TOKENS, True)]


@pytest.mark.parametrize(("told", "count"), [(-5, 0), (12.0, 12), ("12", 12), ("many", 0), ([1], 0), (1e30, 10**8)])
async def test_an_odd_count_does_not_fail_the_reply(connect, told, count):
    odd = {"choices": [], "usage": {"prompt_tokens": told, "completion_tokens": 3}}
    chat = await connect("openai")
    assert (await chat.ask(Say("Hi.", edit=lambda events: [*events[:-1], odd, events[-1]]))).usage == Usage(count, 3)


async def test_a_window_too_small_for_any_request_is_ignored(connect):
    chat = await connect("ollama", window_tokens=16_000)
    chat.vendor.trained_window = 511
    assert await chat.route.window(chat.session) == 16_000
    assert TooLongError("too long", 511).window_tokens is None


async def test_errors_name_a_hyphenated_providers_real_variables(serve):
    vendor, adapter = await serve("openai"), adapter_of("openai")
    with pytest.raises(InvalidError, match="set MY_AI_BASE_URL"):
        Route("my-ai", "m", adapter, Provider("a-key"))
    async with aiohttp.ClientSession() as session:
        with pytest.raises(AttemptError, match="check MY_AI_API_KEY"):
            await Route("my-ai", "m", adapter, Provider("wrong", vendor.url)).complete(session, REQUEST, ignore)


async def test_a_connection_that_times_out_is_not_blamed_on_the_models_time_limit():
    with socket.create_server(("127.0.0.1", 0)) as silent:  # so the TLS handshake never ends
        route = Route(
            "openai", "m", adapter_of("openai"), Provider(KEY, f"https://127.0.0.1:{silent.getsockname()[1]}")
        )
        async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(sock_connect=0.05)) as session:
            with pytest.raises(
                AttemptError, match=r"\(connecting timed out\); start that server, or check OPENAI_BASE_URL"
            ):
                await route.complete(session, REQUEST, ignore)


async def test_a_model_that_was_switched_away_from_is_let_go(serve, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", (await serve("openai")).url)
    bus = Bus(InProcessTransport())
    async with (
        open_sqlite_store(tmp_path) as store,
        run_gateway(Settings(home=tmp_path, model="openai/base"), bus, store, Vault(lambda: "a key")),
    ):
        for number in range(5):
            await bus.call(SWITCH_MODEL, ModelSwitch(role="main", models=f"openai/tried-{number}"))
        gc.collect()
        alive = {each.model for each in gc.get_objects() if type(each) is Route}
    assert "tried-4" in alive
    assert alive.isdisjoint({"tried-0", "tried-1", "tried-2"})


async def test_a_store_that_hangs_holds_the_ledger_up_only_briefly():
    store = SimpleNamespace(**dict.fromkeys(("get", "scan", "commit"), lambda *_: asyncio.Future()))
    ledger, written = Ledger(store, lambda: datetime(2026, 1, 1, tzinfo=UTC)), []
    ledger.add("a/b", Spending(cost_usd=2))
    async with asyncio.timeout(4):
        spent, _, days = await asyncio.gather(ledger.today(), ledger.write(), ledger.days(1), return_exceptions=True)
    assert (spent.models["a/b"].cost_usd, type(days)) == (2, UnavailableError)
    store.commit = lambda rows: asyncio.sleep(0, written.extend(rows))
    await ledger.write()
    assert [row.table for row in written] == ["spending:2026-01-01", "spending"]
