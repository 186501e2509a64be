"""The real kernel and memory service on real stores and a simulated clock, cut off at chosen writes."""

import asyncio
import operator
import shutil
import uuid
from contextlib import AsyncExitStack, asynccontextmanager, nullcontext

import pytest
from msgspec.structs import replace

from tests.support.memory import fact
from tests.support.two_towers import make_two_towers
from wakeful_common import messages
from wakeful_common.bus import Bus
from wakeful_common.bus.embedded import InProcessTransport
from wakeful_common.errors import ConflictError
from wakeful_common.messages import (
    Address,
    Listing,
    MessageQuery,
    ModelReply,
    Search,
    StoreRequest,
    Submission,
    Throwaway,
    Usage,
)
from wakeful_common.settings import Settings
from wakeful_common.store.embedded import open_sqlite_store
from wakeful_common.vault import Vault
from wakeful_kernel.assembly import assemble
from wakeful_memory import service
from wakeful_memory.graph.knowledge import Knowledge
from wakeful_memory.service import run_memory
from wakeful_memory.stores import Stores, open_memory_stores
from wakeful_memory.vectors import Where, blocks_in
from wakeful_sdk import ChatMessage, Document, Sender

SAID = "The spare key is under the heron, as it has been for years."
DAY_S = 86_400


async def eventually(look, is_right=bool):
    async with asyncio.timeout(30):
        while not is_right(seen := await look()):  # noqa: ASYNC110
            await asyncio.sleep(0.02)
    return seen


class Mortal:
    """A store whose caller can be stopped just before or after any call."""

    def __init__(self, home, name, store):
        self._home, self._name, self._store = home, name, store

    def __getattr__(self, method):
        real = getattr(self._store, method)

        async def call(*arguments, **options):
            await self._home.passing(f"before {self._name}.{method}", arguments)
            result = await real(*arguments, **options)
            await self._home.passing(f"after {self._name}.{method}", arguments)
            return result

        return real if method == "lease" else call


class Home:
    def __init__(self, settings):
        self.settings, self.now, self.requests = settings, 1_700_000_000.0, []
        self.sender = Sender(uuid.uuid4().hex)
        self.scope = messages.audience_of(self.sender)
        self.distil_reply = fact("spare key", "located in", "heron")

    @asynccontextmanager
    async def life(self, stop_at=None, mentioning=""):
        """Whoever first gets to `stop_at` stands there until `go_on`. If the life ends first, that is a crash."""
        self._stop_at, self._mentioning = stop_at, mentioning
        self.has_stopped, self._go_on = asyncio.Event(), asyncio.Event()
        self.bus, clock, vault = Bus(InProcessTransport()), lambda: self.now, Vault(lambda: "a key")
        async with AsyncExitStack() as running:
            enter = running.enter_async_context
            self.stores = await enter(open_memory_stores(self.settings))
            journal = Mortal(self, "journal", await enter(open_sqlite_store(self.settings.home)))
            await enter(self.bus.serve_stream(messages.COMPLETE, self._complete))
            mortals = Stores(*(Mortal(self, name, store) for name, store in self.stores._asdict().items()))
            await enter(run_memory(self.settings, self.bus, mortals, clock))
            await enter(
                assemble(
                    self.settings, self.bus, journal, vault, lambda _: nullcontext(), clock, lambda: uuid.uuid4().hex
                )
            )
            yield

    async def passing(self, point, arguments):
        if point == self._stop_at and self._mentioning in repr(arguments):
            self._stop_at = None
            self.has_stopped.set()
            await self._go_on.wait()

    def go_on(self):
        self._go_on.set()

    async def say(self, text, **fields):
        sent = await self.bus.call(
            messages.SUBMIT, Submission(id=uuid.uuid4().hex, text=text, sender=self.sender, **fields)
        )
        return await self.bus.call(messages.GET_MESSAGE, MessageQuery(sent.id, 9))

    async def copies(self):
        page = await self.bus.call(messages.LIST_MEMORIES, Listing(self.scope, None, 100))
        return [each for each in page.documents if "heron" in each.text]

    async def assert_recalled_once(self):
        found = await self.bus.call(messages.FIND_MEMORIES, Search([self.scope], "spare key", 10))
        assert len([each for each in found if "heron" in each.text]) == len(await self.copies()) == 1
        await self.say("Where is the spare key?", throwaway=None if found[0].tier == "context" else Throwaway())
        assert repr([each for each in self.requests if each.role == "main"][-1]).count("heron") == 1

    @property
    def times_distilled(self):
        return sum(each.role == "distil" and "heron" in each.messages[0].text for each in self.requests)

    async def _complete(self, request, _):
        self.requests.append(request)
        text = self.distil_reply if request.role == "distil" else "Noted."
        return ModelReply(ChatMessage(role="assistant", text=text), Usage(), window_tokens=32_000)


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
    async with home.life("before vectors.upsert", "heron"):
        await home.say(SAID)
        await home.assert_recalled_once()
        assert [each.tier for each in await home.copies()] == ["context"]
        leaving = asyncio.create_task(home.say("/new"))
        await home.has_stopped.wait()
        await home.assert_recalled_once()
        leaving.cancel()
    async with home.life("after vectors.upsert", "heron"):  # both tiers have it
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
        async with home.life(point, home.scope):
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
    async with home.life("before vectors.upsert", home.scope):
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


async def test_a_document_that_is_recalled_stays_warm(home, monkeypatch):
    monkeypatch.setattr(service, "_WRITE_USES_EVERY_S", 0.01)
    async with home.life("after vectors.set_fields"):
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


async def test_a_store_with_all_its_vectors_is_seldom_searched_for_missing_ones(tmp_path):
    tiny = make_two_towers(tmp_path / "tiny")
    shutil.copy(next(tiny.rglob("text_model*.onnx")), tiny / "model.onnx")
    home = Home(Settings(home=tmp_path, embedding_model=str(tiny), distil_batches_per_hour=36_000))
    calls = []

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
