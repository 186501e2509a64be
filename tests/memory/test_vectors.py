"""What memory may assume of its vector store: on the embedded engine, and through qdrant-client."""

import asyncio
import os
import random
import shutil
import threading
import time
import uuid
from datetime import UTC, datetime

import pytest

from tests.support.processes import until
from wakeful_common.errors import WakefulError
from wakeful_common.terms import terms_of
from wakeful_memory.blocks import Block, key_of
from wakeful_memory.vectors import DenseVector, Entry, Where, embedded, in_order, server, shard
from wakeful_memory.words import document_vector, query_vector
from wakeful_sdk import Document

OWNER = Where(["owner"])
EAST = DenseVector("plane", [1.0, 0.0])


@pytest.fixture(params=["embedded", pytest.param("client", marks=pytest.mark.slow)])
def open_vectors(request, tmp_path):
    if request.param == "embedded":
        return lambda: embedded.open_edge_store(tmp_path / "vectors")
    url, collection = request.getfixturevalue("qdrant_url"), f"test-{uuid.uuid4().hex}"
    return lambda: server.open_qdrant_store(url, collection)


@pytest.fixture
async def vectors(open_vectors):
    async with open_vectors() as store:
        yield store


def entry(document_id, text, *values, vector_name="plane", scope="owner", order=1, **fields):
    document = Document(id=document_id, text=text, **fields)
    block = Block(
        key=key_of(scope, document_id),
        scope=scope,
        document=document,
        state="waiting",
        revision=text[:20],
        order=order,
        happened_at=0.5,
        used_at=-order,
    )
    return Entry(block, document_vector(document), DenseVector(vector_name, list(values)) if values else None)


def words(text):
    return query_vector(set(terms_of(text)))


def ids(matches):
    return [match.block.document.id for match in matches]


async def test_a_block_comes_back_whole_after_reopening(open_vectors):
    stored = entry(
        "a/b 一", "boiler\r\n code", 1.0, 0.0, speaker="me", parents=("x",), at=datetime(2026, 3, 1, tzinfo=UTC)
    )
    async with open_vectors() as vectors:
        await vectors.upsert([stored])
    async with open_vectors() as vectors:
        await vectors.check()
        [match] = await vectors.match_words(OWNER, words("boiler"), 5)
        assert (match.block, match.words) == (stored.block, pytest.approx(stored.words))
        assert ids(await vectors.match_meaning(OWNER, EAST, 5)) == ["a/b 一"]


async def test_rare_words_count_for_more_and_strangers_are_left_out(vectors):
    texts = {"rare": "heron", "common": "garden", "common2": "garden path", "common3": "garden gate", "other": "stove"}
    await vectors.upsert([entry(*item) for item in texts.items()])
    found = ids(await vectors.match_words(OWNER, words("garden heron"), 10))
    assert found[:2] == ["rare", "common"]
    assert "other" not in found
    assert len(await vectors.match_words(OWNER, words("garden"), 2)) == 2


async def test_meaning_is_scored_by_cosine(vectors):
    await vectors.upsert([entry("far", "x", 0.0, 3.0), entry("near", "x", 4.0, 3.0), entry("none", "x")])
    matches = await vectors.match_meaning(OWNER, DenseVector("plane", [2.0, 0.0]), 5)
    assert (ids(matches), [round(match.score, 3) for match in matches]) == (["near", "far"], [0.8, 0])


async def test_scopes_share_no_documents_ids_or_statistics(vectors):
    await vectors.upsert([entry("same", "secret plan", 1.0, 0.0), entry("filler", "lunch")])
    [before] = await vectors.match_words(OWNER, words("secret"), 5)
    await vectors.upsert([entry(name, "secret wish", 1.0, 0.0, scope="person:guest") for name in ("same", "b", "c")])
    assert await vectors.match_words(OWNER, words("secret"), 5) == [before]
    assert await vectors.count(Where(["owner", "person:guest"])) == 5
    await vectors.delete(Where(["person:guest"], [key_of("owner", "same"), key_of("person:guest", "same")]))
    assert ids(await vectors.match_meaning(OWNER, EAST, 5)) == ["same"]
    assert await vectors.match_words(Where(["person:"]), words("secret"), 5) == []


async def test_a_key_is_replaced_vectors_and_all(vectors):
    await vectors.upsert([entry("note", "old words", 1.0, 0.0, speaker="me")])
    await vectors.upsert([entry("note", "new text")])
    assert await vectors.match_words(OWNER, words("old"), 5) == await vectors.match_meaning(OWNER, EAST, 5) == []
    [match] = await vectors.match_words(OWNER, words("new"), 5)
    assert match.block.document == Document(id="note", text="new text")


async def test_a_conditional_write_brings_back_nothing_that_was_replaced_or_deleted(vectors):
    await vectors.upsert([entry("same", "one"), entry("replaced", "two again")])
    late = [entry("same", "one", 1.0, 0.0), entry("replaced", "two", 1.0, 0.0), entry("deleted", "three", 1.0, 0.0)]
    await vectors.upsert(late, only_if_unchanged=True)
    await vectors.set_fields(Where.unchanged([each.block for each in late]), state="kept")
    assert (
        ids(await vectors.match_meaning(OWNER, EAST, 5))
        == ids(await vectors.read(Where(None, any_of={"state": ["kept"]}), 5))
        == ["same"]
    )
    assert await vectors.count(OWNER) == 2


async def test_blocks_are_filtered_and_read_in_order_also_where_orders_tie(vectors):
    await vectors.upsert([entry(str(n), "x", order=1 + n // 3, parents=(str(n % 100),)) for n in range(450)])
    assert sorted([int(block.document.id) async for block in in_order(vectors, OWNER)]) == list(range(450))
    assert ids(await vectors.read(OWNER._replace(any_of={"document.parents": ["7"]}), 2, "-order")) == ["407", "307"]
    assert ids(await vectors.read(OWNER._replace(any_of={"document.parents": ["7"]}), 1, "used_at")) == ["407"]
    assert await vectors.count(OWNER._replace(between=("used_at", -2, None), none_of={"document.parents": ["0"]})) == 5


async def test_deleting_is_idempotent(vectors):
    await vectors.upsert([entry("note", "boiler", 1.0, 0.0), entry("wordless", "?!")])
    for _ in range(2):
        await vectors.delete(Where(["owner"], [key_of("owner", "note")]))
    assert ids(await vectors.read(OWNER, 5)) == ["wordless"]


async def test_embedders_of_different_sizes_live_side_by_side_until_one_is_dropped(vectors):
    space = DenseVector("space", [1.0, 0.0, 0.0])
    assert await vectors.match_meaning(OWNER, space, 5) == []
    await vectors.upsert([entry("old", "x", 1.0, 0.0), entry("new", "x", 1.0, 0.0, 0.0, vector_name="space")])
    for _ in range(2):
        await vectors.drop_vectors("plane")
    assert (ids(await vectors.match_meaning(OWNER, space, 5)), await vectors.match_meaning(OWNER, EAST, 5)) == (
        ["new"],
        [],
    )


async def test_a_batch_may_be_large(vectors):
    await vectors.upsert([entry(str(number), "filler " * 70_000) for number in range(5)])
    assert len(await vectors.match_words(OWNER, words("filler"), 10)) == 5


async def test_the_embedded_engine_indexes_a_copy_that_misses_no_write(tmp_path, monkeypatch):
    monkeypatch.setattr(shard, "_INDEX_AFTER_POINTS", 60)
    monkeypatch.setattr(shard, "_QUIET_S", 0.01)
    monkeypatch.setattr(shard, "_INDEXER", f"{shard._INDEXER}open({str(tmp_path / 'gate')!r}).read()")
    os.mkfifo(tmp_path / "gate")
    async with embedded.open_edge_store(tmp_path / "vectors") as vectors:
        await vectors.upsert([entry(str(number), "old", 1.0, 0.0) for number in range(60)])
        with await asyncio.to_thread((tmp_path / "gate").open, "w"):
            await vectors.upsert([entry("late", "new", 0.0, 1.0)])
            await vectors.delete(Where(["owner"], [key_of("owner", "7")]))
        await asyncio.to_thread(until, lambda: not (tmp_path / "vectors" / "shard-first").exists(), "the take-over")
        await vectors.upsert([entry("later", "new")])
    async with embedded.open_edge_store(tmp_path / "vectors") as vectors:
        assert set(ids(await vectors.read(OWNER, 99))) == {*map(str, range(60)), "late", "later"} - {"7"}


async def test_on_a_nearly_full_disk_the_embedded_engine_deletes_but_does_not_add(tmp_path, monkeypatch):
    async with embedded.open_edge_store(tmp_path / "vectors") as vectors:
        await vectors.upsert([entry("kept", "old"), entry("gone", "old")])
        usage = shutil.disk_usage(tmp_path)._replace(free=50 * 2**20)
        monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
        with pytest.raises(WakefulError, match="less than 128 MiB free"):
            await vectors.upsert([entry("refused", "new")])
        await vectors.delete(Where(["owner"], [key_of("owner", "gone")]))
        assert ids(await vectors.read(OWNER, 9)) == ["kept"]


async def test_a_stop_while_the_indexed_copy_takes_over_loses_nothing(tmp_path, monkeypatch):
    began, take_over = threading.Event(), shard.Shard._take_over

    def slowly(*arguments):
        began.set()
        time.sleep(0.3)  # for the stop to come
        take_over(*arguments)

    monkeypatch.setattr(shard, "_INDEX_AFTER_POINTS", 60)
    monkeypatch.setattr(shard, "_QUIET_S", 0.01)
    monkeypatch.setattr(shard, "_INDEXER", f"{shard._INDEXER}open({str(tmp_path / 'gate')!r}).read()")
    monkeypatch.setattr(shard.Shard, "_take_over", slowly)
    os.mkfifo(tmp_path / "gate")
    async with embedded.open_edge_store(tmp_path / "vectors") as vectors:
        await vectors.upsert([entry(str(number), "old", 1.0, 0.0) for number in range(60)])
        with await asyncio.to_thread((tmp_path / "gate").open, "w"):
            await vectors.upsert([entry("late", "new", 0.0, 1.0)])
        assert await asyncio.to_thread(began.wait, 60)
    async with embedded.open_edge_store(tmp_path / "vectors") as vectors:
        assert set(ids(await vectors.read(OWNER, 99))) == {*map(str, range(60)), "late"}
    assert len(list((tmp_path / "vectors").glob("shard-*"))) == 1


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow
async def test_the_embedded_engine_recovers_every_kind_of_write_from_its_log(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(shard, "_REPLAY_LIMIT", 25)
    monkeypatch.setattr(shard, "_QUIET_S", 600)
    chance = random.Random(seed)

    async def content(vectors):
        entries = {each.block.key: each async for page in vectors.everything() for each in page}
        cold = await vectors.read(Where(None, any_of={"state": ["distilled"]}), 99)
        return entries, set(ids(cold)), set(ids(await vectors.match_words(OWNER, words("text"), 99)))

    async with embedded.open_edge_store(tmp_path / "vectors") as vectors:
        await vectors.upsert([entry("first", "text", 1.0, 0.0, vector_name="space")])
        for step in range(1, 61):
            name = str(chance.randrange(8))
            new, one = entry(name, f"text {step % 2}", 1.0, step), Where(["owner"], [key_of("owner", name)])
            match chance.choice(["store", "renew", "mark", "delete"] * 3 + ["drop"]):
                case "store" | "renew" as kind:
                    await vectors.upsert([new], only_if_unchanged=kind == "renew")
                case "mark":
                    await vectors.set_fields(one, state="distilled")
                case "delete":
                    await vectors.delete(one)
                case "drop":
                    await vectors.drop_vectors("plane")
            if step % 15 == 0:
                crashed = tmp_path / "crashed"
                await shard._run_child("cp", "-R", str(tmp_path / "vectors"), str(crashed))
                async with embedded.open_edge_store(crashed) as recovered:
                    assert await content(recovered) == await content(vectors)
                shutil.rmtree(crashed)


async def test_a_newer_format_is_refused(open_vectors, monkeypatch):
    with monkeypatch.context() as future:
        for module in (shard, server):
            future.setattr(module, "FORMAT_VERSION", 99)
        async with open_vectors():
            pass
    with pytest.raises(WakefulError, match="written by a newer Wakeful"):
        await open_vectors().__aenter__()


async def test_everything_comes_once_with_its_vectors_and_can_be_deleted(vectors, monkeypatch):
    for module in (embedded, server):
        monkeypatch.setattr(module, "_PAGE_POINTS", 2)
    entries = [entry("a", "one", 1, 0), entry("b", "two", 0, 1, 0, vector_name="space"), entry("c", "", scope="guest")]
    await vectors.upsert(entries)
    found = {each.block.key: each async for page in vectors.everything() for each in page}
    assert len(found) == len(entries)
    for block, sparse, meaning in entries:
        assert found[block.key] == (block, pytest.approx(sparse), meaning)
    await vectors.delete(Where(None))
    assert [page async for page in vectors.everything()] == []
