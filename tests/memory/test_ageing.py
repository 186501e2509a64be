"""The real kernel and memory service on real stores and a simulated clock, cut off at chosen writes."""

import asyncio
import operator
import shutil
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from tests.memory.home import DAY_S, SAID, Home, eventually
from tests.support.two_towers import make_two_towers
from wakeful_common import messages
from wakeful_common.errors import ConflictError
from wakeful_common.messages import (
    Address,
    StoreRequest,
)
from wakeful_common.settings import Settings
from wakeful_memory import service
from wakeful_memory.blocks import key_of
from wakeful_memory.graph.knowledge import Knowledge
from wakeful_memory.upkeep import backfill
from wakeful_memory.vectors import Where, blocks_in
from wakeful_sdk import Document


@pytest.fixture(params=["embedded", pytest.param("servers", marks=pytest.mark.slow)])
def home(request, tmp_path):
    names = ("qdrant_url", "neo4j_url", "redis_url") if request.param == "servers" else ()
    urls = {name: request.getfixturevalue(name) for name in names}
    return Home(
        Settings(home=tmp_path, embedding_model="none", distil_batches_per_hour=36_000, recall_timeout_s=9, **urls)
    )


async def crash(home, point, mentioning=""):
    async with home.life(point, mentioning):
        await asyncio.wait_for(home.has_stopped.wait(), 30)


async def test_a_fact_ages_through_every_tier_with_a_crash_at_each_hand_over(home):
    async with home.life("before vectors.update", "heron"):
        await home.say(SAID)
        await home.assert_recalled_once()
        assert [each.tier for each in await home.copies()] == ["context"]
        leaving = asyncio.create_task(home.say("/new"))
        await home.has_stopped.wait()
        await home.assert_recalled_once()
        leaving.cancel()
    async with home.life("after vectors.update", "heron"):  # both tiers have it
        await home.has_stopped.wait()
        await home.assert_recalled_once()
    async with home.life():
        await eventually(home.copies, lambda copies: [each.tier for each in copies] == ["document"])
        await home.assert_recalled_once()
        home.now += 13 * DAY_S
        await asyncio.sleep(0.3)
        assert home.times_distilled == 0

    home.now += 3 * 365 * DAY_S
    for point in ("before records.commit", "after records.commit", "after graph.add", "after vectors.set_fields"):
        batch = f'"scope":"{home.scope}","revisions"'  # other records name the scope too
        async with home.life(point, batch if "records" in point else home.scope):
            await asyncio.wait_for(home.has_stopped.wait(), 30)
            await home.assert_recalled_once()
    async with home.life():
        [copy] = await eventually(home.copies, lambda copies: copies[0].tier == "graph")
        assert (copy.text, [each.object for each in copy.facts], home.times_distilled) == (SAID, ["heron"], 2)
        await home.assert_recalled_once()

    home.settings = replace(home.settings, source_limit_mib=0)
    await crash(home, "before vectors.upsert", home.scope)
    async with home.life():
        [copy] = await eventually(home.copies, lambda copies: copies[0].text != SAID)
        assert (copy.text, copy.tier) == ("spare key located in heron", "graph")
        await home.assert_recalled_once()


async def test_what_is_forgotten_while_it_is_distilled_leaves_no_fact(home):
    async with home.life("before graph.add", home.scope):
        await home.bus.call(messages.REMEMBER, StoreRequest(home.scope, [Document(id="key", text=SAID)]))
        home.now += 15 * DAY_S
        await home.has_stopped.wait()
        await home.bus.call(messages.FORGET, Address(home.scope, "key"))
        home.go_on()
        await eventually(lambda: home.stores.records.get("distiller", "batch"), operator.not_)
        assert await Knowledge(home.stores.graph).facts_of(home.scope, ["key"]) == {}


async def test_a_slow_write_does_not_bring_back_what_was_forgotten_meanwhile(home):
    async with home.life("before vectors.update", home.scope):
        storing = asyncio.create_task(
            home.bus.call(messages.REMEMBER, StoreRequest(home.scope, [Document(id="key", text=SAID)]))
        )
        await home.has_stopped.wait()
        await home.bus.call(messages.FORGET, Address(home.scope, "key"))
        home.go_on()
        with pytest.raises(ConflictError, match="forgotten while"):
            await storing
        assert await home.copies() == []


async def test_a_forgetting_that_is_cut_off_is_finished_at_the_next_start(home):
    async with home.life("before vectors.delete", home.scope):
        documents = [Document(id="key", text=SAID), Document(id="echo", text="Under the heron.", parents=("key",))]
        await home.bus.call(messages.REMEMBER, StoreRequest(home.scope, documents))
        forgetting = asyncio.create_task(home.bus.call(messages.FORGET, Address(home.scope, "key")))
        await home.has_stopped.wait()
        forgetting.cancel()
    async with home.life():
        assert await home.copies() == []
        await eventually(lambda: home.stores.vectors.count(Where([home.scope])), operator.not_)


async def test_a_document_that_is_recalled_stays_warm(home, monkeypatch):
    monkeypatch.setattr(service, "_WRITE_USES_EVERY_S", 0.01)
    async with home.life("after vectors.set_fields", key_of(home.scope, "key")):
        await home.bus.call(messages.REMEMBER, StoreRequest(home.scope, [Document(id="key", text=SAID)]))
        home.now += 10 * DAY_S
        await home.assert_recalled_once()
        await home.has_stopped.wait()
        home.go_on()
        home.now += 10 * DAY_S
        await asyncio.sleep(0.3)
        assert home.times_distilled == 0
        home.now += 5 * DAY_S
        await eventually(home.copies, lambda copies: copies[0].tier == "graph")


async def test_a_document_from_a_clock_that_was_years_ahead_still_goes_cold(home):
    async with home.life():
        await home.store(key=SAID)
        home.now -= 900 * DAY_S
        ahead = Where([home.scope], between=("used_at", home.now + 1, None))
        await eventually(lambda: home.stores.vectors.count(ahead), operator.not_)
        home.now += 15 * DAY_S
        await eventually(home.copies, lambda copies: copies[0].tier == "graph")


async def test_a_store_with_all_its_vectors_is_seldom_searched_for_missing_ones(tmp_path, monkeypatch):
    tiny = make_two_towers(tmp_path / "tiny")
    shutil.copy(next(tiny.rglob("text_model*.onnx")), tiny / "model.onnx")
    home = Home(Settings(home=tmp_path, embedding_model=str(tiny), distil_batches_per_hour=36_000))
    calls = []
    monkeypatch.setattr(backfill, "time", SimpleNamespace(monotonic=lambda: home.now))

    async def note(point, arguments):
        calls.append(f"{point} {arguments}")

    async def count(*parts):
        return sum(all(part in each for part in parts) for each in calls)

    home.passing = note
    async with home.life():
        for passes in (1, 2):
            await eventually(lambda: count("after vectors.read", "'embedder': ['text-"), passes.__le__)
            rounds = await count("after records.scan", "embedders")
            await eventually(lambda: count("after records.scan", "embedders"), (rounds + 2).__le__)
            assert await count("after vectors.read", "'embedder': ['text-") == passes
            home.now += 300


async def test_a_residents_memory_is_erased_with_it(home):
    async with home.life():
        await home.bus.call(messages.CREATE_RESIDENT, messages.NewResident("clerk", "Help.", None))
        for text in (SAID, "/new"):
            await home.say(text, resident="clerk")

        async def scopes_in_graph():
            blocks = await blocks_in(home.stores.vectors, Where(None, any_of={"state": ["distilled"]}), 999)
            return [each.scope for each in blocks if home.scope in each.scope]

        [scope], knowledge = await eventually(scopes_in_graph), Knowledge(home.stores.graph)
        assert await knowledge.leads(scope, "spare key", 5)
        await home.bus.call(messages.DESTROY_RESIDENT, "clerk")
        await eventually(lambda: knowledge.leads(scope, "spare key", 5), operator.not_)
        assert await home.stores.vectors.count(Where([scope])) == 0
