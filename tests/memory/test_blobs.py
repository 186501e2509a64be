"""What memory may assume of its media store: in a folder, and on NATS."""

import asyncio
import random
import shutil
import uuid
from contextlib import asynccontextmanager

import nats
import pytest

from tests.support import servers
from wakeful_common.errors import InvalidError, UnavailableError, WakefulError
from wakeful_memory.blobs import embedded, server

KEY = "ab" * 32
SEVERAL_CHUNKS = random.Random(1).randbytes(3_000_001)


@pytest.fixture
def bucket():
    return f"test-{uuid.uuid4().hex}"


@pytest.fixture(params=["folder", pytest.param("nats", marks=pytest.mark.slow)])
def open_blobs(request, tmp_path, bucket):
    if request.param == "folder":
        return lambda: embedded.open_folder_blobs(tmp_path / "media")
    url = request.getfixturevalue("nats_url")
    return lambda: server.open_nats_blobs(url, bucket)


@pytest.fixture
async def blobs(open_blobs):
    async with open_blobs() as store:
        yield store


@asynccontextmanager
async def jetstream_at(url):
    async with await nats.connect(url) as client:
        yield client.jetstream()


async def assert_unavailable(blobs, cause):
    for call in (blobs.check, lambda: blobs.put(KEY, b"x"), lambda: blobs.get(KEY), lambda: blobs.delete(KEY)):
        with pytest.raises(UnavailableError, match=cause) as failure:
            await call()
        assert servers.PASSWORD not in str(failure.value)


@pytest.mark.parametrize("size", [0, 1, 512 * 1024, 50 * 1024 * 1024])
async def test_bytes_come_back_whole_after_reopening(open_blobs, size):
    data = random.Random(size).randbytes(size)
    async with open_blobs() as blobs:
        await blobs.put(KEY, data)
    async with open_blobs() as blobs:
        await blobs.check()
        is_same = await blobs.get(KEY) == data
        assert is_same


async def test_calls_may_be_repeated_and_touch_only_their_key(blobs):
    await blobs.put("a", b"short key")
    await blobs.delete(KEY)
    assert await blobs.get(KEY) is None
    for _ in range(2):
        await blobs.put(KEY, b"photo")
        await blobs.put(KEY, b"photo")
        assert await blobs.get(KEY) == b"photo"
        await blobs.delete(KEY)
        await blobs.delete(KEY)
        assert await blobs.get(KEY) is None
    assert await blobs.get("a") == b"short key"


@pytest.mark.parametrize("key", ["", "AB", "../format", "*", "a" * 65, "ab\n"])
async def test_a_key_must_be_hex(blobs, key):
    for call in (lambda: blobs.put(key, b"x"), lambda: blobs.get(key), lambda: blobs.delete(key)):
        with pytest.raises(InvalidError):
            await call()


async def test_replicas_may_put_the_same_key_at_once(open_blobs):
    async def put_and_get():
        async with open_blobs() as blobs:
            await blobs.put(KEY, SEVERAL_CHUNKS)
            return await blobs.get(KEY) == SEVERAL_CHUNKS

    assert all(await asyncio.gather(*(put_and_get() for _ in range(4))))


async def test_a_delete_in_mid_call_leaves_all_or_nothing(blobs):
    async def delete_after(delay_s):
        await asyncio.sleep(delay_s)
        await blobs.delete(KEY)

    for delay_s in (0, 0.002, 0.005, 0.01, 0.02):
        await asyncio.gather(blobs.put(KEY, SEVERAL_CHUNKS), delete_after(delay_s))
        assert await blobs.get(KEY) in (None, SEVERAL_CHUNKS)
        await blobs.put(KEY, SEVERAL_CHUNKS)
        assert await blobs.get(KEY) == SEVERAL_CHUNKS
        found, _ = await asyncio.gather(blobs.get(KEY), delete_after(delay_s))
        assert found in (None, SEVERAL_CHUNKS)


async def test_a_newer_format_is_refused(open_blobs, monkeypatch):
    with monkeypatch.context() as newer:
        for module in (embedded, server):
            newer.setattr(module, "FORMAT_VERSION", 2)
        async with open_blobs() as blobs:
            await blobs.check()
    with pytest.raises(WakefulError, match="newer Wakeful"):
        await open_blobs().__aenter__()


async def test_keys_are_listed_until_they_are_deleted(blobs):
    assert await blobs.keys() == []
    for key, data in ((KEY, SEVERAL_CHUNKS), ("0", b""), ("1f", b"x"), ("0", b"")):
        await blobs.put(key, data)
    await blobs.delete("1f")
    assert await blobs.keys() == ["0", KEY]


async def test_drafts_left_by_a_crash_are_cleared(tmp_path):
    (tmp_path / "drafts").mkdir()
    (tmp_path / "drafts" / "half").write_bytes(b"half a photo")
    async with embedded.open_folder_blobs(tmp_path):
        assert not list((tmp_path / "drafts").iterdir())


async def test_a_folder_that_has_gone_is_not_taken_for_empty(tmp_path):
    async with embedded.open_folder_blobs(tmp_path / "media") as blobs:
        shutil.rmtree(tmp_path / "media")
        await assert_unavailable(blobs, "media folder")


async def test_racing_puts_keep_one_standard_object_and_a_delete_leaves_nothing(nats_url, bucket):
    async with server.open_nats_blobs(nats_url, bucket) as blobs, jetstream_at(nats_url) as jetstream:
        await asyncio.gather(*(blobs.put(KEY, SEVERAL_CHUNKS) for _ in range(3)))
        standard = await jetstream.object_store(bucket)
        assert (await standard.get(KEY)).data == SEVERAL_CHUNKS
        assert (await standard.status()).size < 1.1 * len(SEVERAL_CHUNKS)
        await jetstream.publish(f"$O.{bucket}.C.{KEY}.crashed", b"half a photo")
        await blobs.delete(KEY)
        assert (await standard.status()).size == 0


@pytest.mark.slow
async def test_nats_may_be_away_at_first_and_be_killed_later(tmp_path):
    nats_server = servers.nats_server(tmp_path)
    async with server.open_nats_blobs(nats_server.url) as blobs:
        await assert_unavailable(blobs, "NATS at")
        with nats_server:
            await blobs.put(KEY, SEVERAL_CHUNKS)
        await assert_unavailable(blobs, "NATS at")
        with nats_server:
            assert await blobs.get(KEY) == SEVERAL_CHUNKS


@pytest.mark.slow
async def test_without_jetstream_each_call_says_so(tmp_path):
    with servers.nats_server(tmp_path, jetstream=False) as nats_server:
        async with server.open_nats_blobs(nats_server.url) as blobs:
            await assert_unavailable(blobs, "JetStream is off")
