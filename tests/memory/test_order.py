"""Which of two changes wins, whatever the clock says and however late one arrives; and a forgetting that is stuck."""

import asyncio
import operator
import shutil
from collections import Counter
from contextlib import AsyncExitStack

import msgspec
import pytest

from tests.memory.home import SAID, Home, eventually
from tests.support.slow_link import SlowLink
from wakeful_common import messages
from wakeful_common.errors import NotFoundError, UnavailableError
from wakeful_common.messages import Address, Attachment
from wakeful_common.settings import Settings
from wakeful_common.store import Change
from wakeful_common.store.embedded import open_sqlite_store
from wakeful_memory.changes import leftovers
from wakeful_memory.graph import Claim
from wakeful_memory.graph import server as neo4j_server
from wakeful_memory.graph.knowledge import edge_of
from wakeful_memory.service import run_memory
from wakeful_memory.stores import open_memory_stores
from wakeful_memory.vectors import Entry, Where
from wakeful_sdk import Document

HOUR_S = 3600
SCAN = Attachment("0123456789abcdef", "application/pdf", "scan.pdf", b"a scan")
WITH_SCAN = f"The lease is [{SCAN.mime} {SCAN.digest}]"


def home_in(folder, **urls):
    return Home(Settings(home=folder, embedding_model="none", distil_batches_per_hour=0, recall_timeout_s=9, **urls))


@pytest.fixture
def home(tmp_path):
    return home_in(tmp_path)


def leave_free(monkeypatch, folder, mib):
    usage = shutil.disk_usage(folder)._replace(free=mib * 2**20)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)


async def test_the_last_change_wins_while_the_clock_goes_back_also_across_restarts(home):
    async with home.life():
        await home.store(gate="Gate 1111", shed="Shed owl", bins="Bins Monday")
        await home.correct("gate", "Gate 2222")
        await home.forget("shed")
        home.now -= HOUR_S
        await home.correct("gate", "Gate 3333")
    home.now -= HOUR_S
    async with home.life():
        await home.correct("gate", "Gate 4444")
        await home.store(shed="Shed heron", bins="Bins Tuesday")
        assert [*(await home.texts()).values()] == ["Gate 4444", "Bins Tuesday", "Shed heron"]
        await home.say("What opens the gate?")
        await home.say("/new")
        page = await home.bus.call(messages.LIST_MEMORIES, messages.Listing(home.scope, None, 9))
        assert [each.tier for each in page.documents] == ["document"] * 5


async def test_changes_go_on_winning_when_memorys_records_have_been_lost(home):
    for text in ("one", "two", "three"):
        async with home.life():
            await home.store(gate=text)
    async with home.life():
        await home.stores.records.commit(
            [Change("stamps", key, None) for key, _ in await home.stores.records.scan("stamps")]
        )
        await home.store(gate="four")
        assert await home.texts() == {"gate": "four"}


async def test_a_home_that_format_1_jammed_heals(home):
    """Its correction is older by the clock than a tombstone, and its blocks have times for their order."""
    async with home.life():
        await home.store(shed="Shed owl")
        [[entry]] = [page async for page in home.stores.vectors.everything()]
        old = msgspec.structs.replace(entry.block, order=int((home.now + HOUR_S) * 1e6), stamp=0)
        await home.stores.vectors.upsert([Entry(old, entry.words)])
        tombstones = [
            Change(f"tombstones:{home.scope}", f"{at:020.6f} gate", b'{"ids":["gate"],"message_ids":[],"digests":[]}')
            for at in (home.now + HOUR_S, home.now)
        ]
        await home.stores.records.commit(tombstones)
    pending = {"scope": home.scope, "id": "gate", "at": home.now, "replacement": {"id": "gate", "text": "Gate 3333"}}
    async with open_sqlite_store(home.settings.home) as journal:
        await journal.commit([Change("forgettings", f"{home.now:020.6f}", msgspec.json.encode(pending))])
    async with home.life():
        assert await home.search("gate") == ["Gate 3333"]
        await eventually(lambda: home.stores.vectors.count(Where([home.scope])), (2).__eq__)
        await home.store(shed="Shed heron")
        assert [*(await home.texts()).values()] == ["Shed heron", "Gate 3333"]


async def test_a_stuck_forgetting_is_hidden_shown_in_the_status_and_holds_up_nothing_else(home):
    is_stuck = True

    async def refuse(point, arguments):
        if (
            is_stuck
            and point == "before records.commit"
            and "tombstones" in (said := repr(arguments))
            and "lease" in said
        ):
            raise UnavailableError("The store refuses.")

    home.passing = refuse
    async with home.life():
        heirs = [
            Document(id="echo", text="The lease again", parents=("lease",)),
            Document(id="echo2", text="The lease once more", parents=("echo",)),
        ]
        await home.store(*heirs, media=[SCAN], lease=WITH_SCAN, bins="Bins Monday", shed="Shed owl")
        for _ in range(2):
            with pytest.raises(UnavailableError, match="no longer recalled"):
                await home.forget("lease")
        await home.store(gate="Gate 1111")
        await home.correct("bins", "Bins Tuesday")
        await home.forget("shed")
        assert await home.texts() == {"bins": "Bins Tuesday", "gate": "Gate 1111"}
        assert await home.search("lease gate") == ["Gate 1111"]
        await home.say("Lease?")
        assert "The lease" not in repr(home.requests)
        for endpoint, name in ((messages.READ_MEMORY, "echo2"), (messages.READ_MEDIA, SCAN.digest)):
            with pytest.raises(NotFoundError):
                await home.bus.call(endpoint, Address(home.scope, name))
        with pytest.raises(UnavailableError):  # its next try would take the new text too
            await home.store(lease="A new lease")
        problem = await home.problem(messages.KERNEL_HEALTH)
        assert problem.startswith("Unfinished forgettings and corrections: 1.")
        assert problem.endswith("The store refuses.")

        is_stuck = False
        await eventually(lambda: home.problem(messages.KERNEL_HEALTH), operator.not_)
        assert (await home.stores.vectors.count(Where([home.scope])), await home.stores.blobs.keys()) == (2, [])


async def test_a_nearly_full_disk_shows_in_the_status_keeps_the_old_state_and_still_forgets(home, monkeypatch):
    async with home.life():
        await home.store(media=[SCAN], lease=WITH_SCAN, gate="Gate 1111", shed="Shed owl")
    leave_free(monkeypatch, home.settings.home, 100)
    async with home.life():
        assert "less than 128 MiB free" in await home.problem(messages.MEMORY_HEALTH)
        with pytest.raises(UnavailableError):
            await home.store(lease="No lease")
        assert await home.bus.call(messages.READ_MEDIA, Address(home.scope, SCAN.digest)) == SCAN
        for name in ("gate", "shed"):
            with pytest.raises(UnavailableError):
                await home.correct(name, f"New {name}")
        assert await home.search("gate") == ["New gate"]
        await home.forget("shed")
        assert await home.texts() == {"lease": WITH_SCAN, "gate": "New gate"}

        leave_free(monkeypatch, home.settings.home, 1000)
        await eventually(lambda: home.problem(messages.KERNEL_HEALTH), operator.not_)
        assert await home.problem(messages.MEMORY_HEALTH) is None
        assert await home.texts() == {"lease": WITH_SCAN, "gate": "New gate"}


async def test_a_corrected_line_of_the_chat_keeps_its_media(home):
    async with home.life():
        reference = await home.bus.call(
            messages.ATTACH, messages.Upload(sender=home.sender, data=SCAN.data, mime=SCAN.mime, name=SCAN.name)
        )
        await home.say(f"The old lease {reference}")
        await home.correct(next(iter(await home.texts())), f"The new lease {reference}")
        found = await home.bus.call(messages.GET_MEDIA, Address(home.scope, reference[-17:-1]))
        assert found.data == SCAN.data


async def test_forgetting_many_passages_takes_about_as_many_store_calls_as_storing_them(home):
    calls = Counter()

    async def count(point, _):
        calls[point] += 1

    home.passing, ids = count, [f"p{number}" for number in range(1199)]
    async with home.life():
        calls.clear()
        for part in (ids[:1000], ids[1000:]):
            await home.store(*(Document(id=each, text=each, thread="file") for each in part))
        storing = calls.total()
        calls.clear()
        for part in (ids[:1000], ids[1000:]):
            await home.forget(*part)
        assert calls.total() <= 2 * storing
        assert await home.stores.vectors.count(Where([home.scope])) == 0


async def test_replicas_whose_clocks_differ_keep_the_order_of_writes(tmp_path, qdrant_url, neo4j_url, redis_url):
    home = home_in(tmp_path, qdrant_url=qdrant_url, neo4j_url=neo4j_url, redis_url=redis_url)
    async with home.life(), AsyncExitStack() as replicas:
        for offset_s in (-HOUR_S, HOUR_S):
            stores = await replicas.enter_async_context(open_memory_stores(home.settings))
            replica = run_memory(home.settings, home.bus, stores, (home.now + offset_s).__float__)
            await replicas.enter_async_context(replica)
        for number in range(7):
            await home.store(Document(id=str(number), text="line", thread="t"), gate=f"Gate {number}")
            await home.correct("gate", f"Gate {number}, mended")
        await asyncio.gather(*(home.store(same=f"Text {number}") for number in range(4)))
        texts = await home.texts()
        assert [*texts] == ["0", "gate", *"123456", "same"]
        assert texts["gate"] == "Gate 6, mended"
        await home.forget(*texts)


@pytest.mark.parametrize(
    ("before", "afterwards", "left"),
    [
        ({}, lambda home: home.forget("key"), {}),
        ({}, lambda home: home.forget("parent"), {}),
        ({}, lambda home: home.store(key="new"), {"key": "new"}),
        ({"key": "old"}, lambda home: home.forget("key"), {}),
        ({"key": "old"}, lambda home: home.store(key="new"), {"key": "new"}),
        ({"key": "old"}, lambda home: home.store(key="old"), {"key": "old"}),
    ],
    ids=["forgotten", "parent forgotten", "stored", "old forgotten", "old replaced", "old stored again"],
)
async def test_a_late_qdrant_write_undoes_nothing(tmp_path, qdrant_url, before, afterwards, left):
    async with SlowLink(qdrant_url, holds=b"heron") as link, (home := home_in(tmp_path, qdrant_url=link.url)).life():
        await home.store(**before)
        storing = asyncio.create_task(home.store(Document(id="key", text=SAID, parents=("parent",))))
        await link.has_held(1)
        storing.cancel()
        await afterwards(home)
        await link.deliver()
        assert await home.texts() == left
        await home.forget("key")


async def test_a_late_qdrant_delete_leaves_what_was_stored_since(tmp_path, qdrant_url):
    async with SlowLink(qdrant_url, holds=b"never") as link, (home := home_in(tmp_path, qdrant_url=link.url)).life():
        await home.store(key="old")
        link.holds = b'"key":"stamp"'
        forgetting = asyncio.create_task(home.forget("key"))
        await link.has_held(1)
        link.holds = b"never"
        forgetting.cancel()
        await home.store(key="new")
        await link.deliver()
        assert await home.texts() == {"key": "new"}
        await home.forget("key")


async def test_a_replace_that_was_given_up_cannot_land_once_its_media_is_cleared(tmp_path, qdrant_url, monkeypatch):
    monkeypatch.setattr(leftovers, "_SWEEP_EVERY_S", 0.2)
    async with (
        SlowLink(qdrant_url, holds=b"The lease") as link,
        (home := home_in(tmp_path, qdrant_url=link.url)).life(),
    ):
        await home.store(lease="old")
        storing = asyncio.create_task(home.store(media=[SCAN], lease=WITH_SCAN))
        await link.has_held(1)
        storing.cancel()
        assert await home.stores.blobs.keys()
        monkeypatch.setattr(leftovers, "_ABANDONED_AFTER_S", 0.1)
        await eventually(home.stores.blobs.keys, operator.not_)
        await link.deliver()
        assert await home.texts() == {"lease": "old"}
        await home.forget("lease")


BOLT_COMMIT = b"\x00\x02\xb0\x12"


@pytest.mark.parametrize("holds", [b"heron", BOLT_COMMIT], ids=["query", "commit"])
async def test_a_late_neo4j_write_does_not_bring_back_a_forgotten_fact(neo4j_url, tmp_path, monkeypatch, holds):
    scope, edge = str(tmp_path), edge_of(Claim("key", "is under", "heron", "note", 1))
    async with (
        SlowLink(neo4j_url, holds=b"never") as link,
        neo4j_server.open_neo4j_graph(link.url) as late,
        neo4j_server.open_neo4j_graph(neo4j_url) as graph,
    ):
        await late.add(scope, [edge_of(Claim("shed", "has", "owl", "other", 1))])  # so that the query is planned
        link.holds = holds
        with monkeypatch.context() as patch:
            patch.setattr(neo4j_server, "_WRITE_LIMIT_S", 3)
            adding = asyncio.create_task(late.add(scope, [edge]))
            await link.has_held(1)
        adding.cancel()
        await graph.forget(scope, ["note"])
        await link.deliver()
        assert await graph.stated_by(scope, ["note"]) == set()
