"""What the journal may assume of its store, on SQLite and on real Redis alike."""

import asyncio
import sys
import uuid

import psutil
import pytest
from redis.asyncio import Redis

from tests.support.slow_link import SlowLink
from wakeful_common.errors import ConflictError, UnavailableError, WakefulError
from wakeful_common.limits import MIB
from wakeful_common.store import Change, LeaseLostError, embedded, server


@pytest.fixture(params=["sqlite", pytest.param("redis", marks=pytest.mark.slow)])
def open_store(request, tmp_path):
    if request.param == "sqlite":
        return lambda **options: embedded.open_sqlite_store(tmp_path, **options)
    url, prefix = request.getfixturevalue("redis_url"), f"test-{uuid.uuid4().hex}"
    return lambda **options: server.open_redis_store(url, prefix, **options)


@pytest.fixture
async def store(open_store):
    async with open_store() as store:
        yield store


async def test_values_are_bytes_and_outlive_the_connection(open_store):
    rows = {"": b"empty key", "empty value": b"", "键\x01 ' *": bytes(range(256)), "large": b"x" * 5_000_000}
    async with open_store() as store:
        await store.commit([Change("表", key, value) for key, value in rows.items()])
    async with open_store() as store:
        assert {key: await store.get("表", key) for key in rows} == rows
        assert dict(await store.scan("表")) == rows


@pytest.mark.skipif(sys.platform != "linux", reason="counts what is read by /proc")
async def test_on_sqlite_a_large_value_is_not_read_on_the_way_to_another(tmp_path):
    async with embedded.open_sqlite_store(tmp_path) as store:
        await store.commit([Change("media", "large", bytes(20 * MIB)), Change("meta", "small", b"1")])
        before = psutil.Process().io_counters().read_chars
        assert await store.get("inputs", "missing") is None
        await store.commit([Change("inputs", "new", b"2")])
        assert psutil.Process().io_counters().read_chars - before < 5 * MIB


async def test_tables_are_apart(store):
    await store.commit([Change("a", "b:c", b"1"), Change("a:b", "c", b"2")])
    assert await store.scan("a") == [("b:c", b"1")]
    assert await store.get("a", "c") is None
    assert await store.scan("unknown") == []


async def test_changes_apply_in_order(store):
    await store.commit([Change("t", "a", b"1"), Change("t", "a", None), Change("t", "b", None), Change("t", "b", b"2")])
    await store.commit([])
    assert await store.scan("t") == [("b", b"2")]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, ["10", "9", "B", "a", "é"]),
        ({"limit": 2}, ["10", "9"]),
        ({"below": "B"}, ["10", "9"]),
        ({"reverse": True, "limit": 2}, ["é", "a"]),
        ({"reverse": True, "below": "a", "limit": 2}, ["B", "9"]),
    ],
)
async def test_scans_go_by_bytes(store, options, expected):
    await store.commit([Change("t", key, b"") for key in ("a", "9", "é", "B", "10")])
    assert [key for key, _ in await store.scan("t", **options)] == expected


async def test_a_reader_never_sees_half_a_commit(store):
    async def write():
        for number in range(30):
            await store.commit([Change("t", str(key), b"%d" % number) for key in range(200)])

    writing = asyncio.create_task(write())
    while not writing.done():
        assert len({value for _, value in await store.scan("t")}) <= 1
    await writing


async def test_a_commit_may_be_large(store):
    await store.commit([Change("t", f"{number:05}", b"") for number in range(40_000)])
    assert len(await store.scan("t")) == 40_000


async def test_a_lease_has_one_holder_at_a_time(open_store):
    async with open_store() as first, open_store() as second:
        async with first.lease("kernel") as lease:
            with pytest.raises(ConflictError, match="Another kernel is already using"):
                await second.lease("kernel").__aenter__()
            async with second.lease("distiller"):
                await first.commit([Change("t", "by", b"first")], lease)
        async with second.lease("kernel") as lease:
            assert await second.get("t", "by") == b"first"


async def test_a_former_holder_cannot_write(open_store):
    async with open_store() as first, open_store() as second:
        async with first.lease("kernel") as stale:
            pass
        async with second.lease("kernel"):
            with pytest.raises(LeaseLostError):
                await first.commit([Change("t", "by", b"first")], stale)
        assert await second.scan("t") == []


async def test_a_newer_format_is_refused(open_store, monkeypatch):
    with monkeypatch.context() as future:
        for module in (embedded, server):
            future.setattr(module, "FORMAT_VERSION", 99)
        async with open_store():
            pass
    with pytest.raises(WakefulError, match="written by a newer Wakeful"):
        await open_store().__aenter__()


async def test_a_service_marks_an_earlier_format_as_its_own(open_store, monkeypatch):
    async def open_as(version, **options):
        for module in (embedded, server):
            monkeypatch.setattr(module, "FORMAT_VERSION", version)
        async with open_store(**options):
            pass

    for version in (1, 2, 1):  # as when a backup is made
        await open_as(version)
    await open_as(2, upgrade=True)
    with pytest.raises(WakefulError, match="written by a newer Wakeful"):
        await open_as(1)


async def test_tables_are_listed_while_they_have_rows(store):
    await store.commit([Change(table, "k", b"") for table in ("表", "keys:*", "a", "gone")])
    async with store.lease("kernel"):
        await store.commit([Change("gone", "k", None)])
        assert await store.tables() == ["a", "keys:*", "表"]


async def test_a_dead_holders_lease_passes_on_although_the_servers_clock_was_set_back(redis_url, monkeypatch):
    monkeypatch.setattr(server, "_LEASE_MS", 100)
    prefix = uuid.uuid4().hex
    async with Redis.from_url(redis_url) as client, server.open_redis_store(redis_url, prefix) as store:
        await client.set(f"{prefix}:lease:memory", "its last beat", ex=3600)
        async with store.lease("memory") as lease:
            await store.commit([Change("t", "by", b"the next")], lease)
        assert await store.get("t", "by") == b"the next"


async def test_a_commit_that_timed_out_cannot_land_after_a_later_one(redis_url, monkeypatch):
    monkeypatch.setattr(server, "_TIMEOUT_S", 1)
    async with (
        SlowLink(redis_url, holds=b"delayed") as link,
        server.open_redis_store(link.url, uuid.uuid4().hex) as store,
    ):
        await store.commit([Change("inputs", "other", b"")])
        with pytest.raises(UnavailableError):
            await store.commit([Change("inputs", "delayed", b"")])
        monkeypatch.setattr(link, "holds", b"never")
        await store.commit([Change("inputs", "delayed", None)])
        await link.deliver()
        assert await store.scan("inputs") == [("other", b"")]


async def test_a_commit_that_is_overtaken_and_still_wanted_lands(redis_url):
    async with (
        SlowLink(redis_url, holds=b"delayed") as link,
        server.open_redis_store(link.url, uuid.uuid4().hex) as store,
    ):
        await store.commit([Change("table", "first", b"")])
        wanted, dropped = [asyncio.create_task(store.commit([Change("table", key, b"delayed")])) for key in "ab"]
        await link.has_held(2)
        link.holds = b"never"
        dropped.cancel()
        await asyncio.wait([dropped])
        await store.commit([Change("table", "first", None)])
        await link.deliver()
        await wanted
        assert await store.scan("table") == [("a", b"delayed")]


async def test_a_newer_redis_is_left_untouched(redis_url):
    prefix = f"test-{uuid.uuid4().hex}"
    async with server.Redis.from_url(redis_url) as client:
        await client.set(f"{prefix}:format", 99)
        with pytest.raises(WakefulError, match="written by a newer Wakeful"):
            await server.open_redis_store(redis_url, prefix).__aenter__()
        assert await client.mget(await client.keys(f"{prefix}:*")) == [b"99"]


@pytest.mark.parametrize("turns", range(1, 6))
async def test_a_cancellation_is_never_lost(store, turns):
    await store.get("t", "k")
    reading = asyncio.create_task(store.get("t", "k"))
    for _ in range(turns):
        await asyncio.sleep(0)
    was_running = reading.cancel()
    await asyncio.wait([reading])
    assert reading.cancelled() == was_running
