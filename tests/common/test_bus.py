"""What services may assume of the bus, in one process and over real NATS alike."""

import asyncio
import uuid
from contextlib import AsyncExitStack

import nats
import pytest
from msgspec import Struct

from wakeful_common.bus import Bus, Endpoint, StreamEndpoint, Topic
from wakeful_common.bus.embedded import InProcessTransport
from wakeful_common.bus.link import HEADER_BYTES, Kind, Splitter
from wakeful_common.bus.server import connect_nats
from wakeful_common.errors import NotFoundError, TooLargeError, UnavailableError, WakefulError
from wakeful_common.limits import BUS_BODY_LIMIT_BYTES, MIB


class Note(Struct):
    text: str
    tags: list[str] = []


SERVICE = f"test-{uuid.uuid4().hex}"
ECHO = Endpoint(SERVICE, "echo", Note, Note)
COUNT = StreamEndpoint(SERVICE, "count", Note, str, str)
NEWS = Topic(SERVICE, Note)


@pytest.fixture(params=["in-process", pytest.param("nats", marks=pytest.mark.slow)])
async def buses(request):
    """Three ends of one bus; on NATS, three connections."""
    if request.param == "in-process":
        yield [Bus(InProcessTransport())] * 3
        return
    url = request.getfixturevalue("nats_url")
    async with AsyncExitStack() as stack:
        yield [Bus(await stack.enter_async_context(connect_nats(url))) for _ in range(3)]


async def echo(note):
    return note


def collect_into(items):
    async def collect(item):
        items.append(item)

    return collect


class Hanging:
    def __init__(self):
        self.began, self.was_cancelled = asyncio.Event(), asyncio.Event()

    async def __call__(self, *_):
        self.began.set()
        try:
            await asyncio.Future()
        finally:
            self.was_cancelled.set()


async def test_a_reply_is_an_equal_copy(buses):
    note = Note("你好 \x00 \r\n", ["a"])
    async with buses[0].serve(ECHO, echo):
        reply = await buses[1].call(ECHO, note)
    assert reply == note
    assert reply.tags is not note.tags


async def test_nobody_serving_names_the_service(buses):
    with pytest.raises(UnavailableError, match=f"{SERVICE} service is unavailable: it is not running"):
        await buses[0].call(ECHO, Note(""))


async def test_an_expected_error_keeps_its_type_and_words(buses):
    async def refuse(_):
        raise NotFoundError("No such note.")

    async with buses[0].serve(ECHO, refuse):
        with pytest.raises(NotFoundError, match=r"^No such note\.$"):
            await buses[1].call(ECHO, Note(""))


async def test_a_bug_costs_one_call_and_its_text_stays_in_the_log(buses, caplog):
    async def divide(note):
        return Note(str(1 // len(note.text)))

    async with buses[0].serve(ECHO, divide):
        with pytest.raises(WakefulError, match="hit a bug"):
            await buses[1].call(ECHO, Note(""))
        assert await buses[1].call(ECHO, Note("x")) == Note("1")
    assert "ZeroDivisionError" in caplog.text


async def test_items_arrive_in_order_before_the_reply(buses):
    async def count(_, emit):
        for number in range(2000):
            await emit(str(number))
        return "done"

    items = []
    async with buses[0].serve_stream(COUNT, count):
        assert await buses[1].stream(COUNT, Note(""), collect_into(items)) == "done"
    assert items == [str(number) for number in range(2000)]


async def test_an_item_arrives_while_the_handler_still_runs(buses):
    arrived = asyncio.Queue()

    async def count(_, emit):
        await emit("first")
        return await arrived.get()

    async with buses[0].serve_stream(COUNT, count):
        assert await buses[1].stream(COUNT, Note(""), arrived.put) == "first"


@pytest.mark.parametrize("size", [MIB - 60, MIB - 6, MIB, 9 * MIB])
async def test_large_bodies_reach_one_replica_whole(buses, size):
    async def reflect(note, emit):
        await emit(note.text)
        return note.text

    async def round_trip(letter):
        text, items = f"<{letter * size}>", []
        return await buses[2].stream(COUNT, Note(text), collect_into(items)) == text and items == [text]

    async with buses[0].serve_stream(COUNT, reflect), buses[1].serve_stream(COUNT, reflect):
        assert all(await asyncio.gather(*map(round_trip, "ab")))


async def test_a_body_over_the_limit_is_refused(buses):
    with pytest.raises(TooLargeError, match="limit"):
        await buses[0].call(ECHO, Note("x" * BUS_BODY_LIMIT_BYTES))


async def test_cancelling_the_caller_cancels_the_handler(buses):
    handler = Hanging()
    async with buses[0].serve_stream(COUNT, handler):
        call = asyncio.create_task(buses[1].stream(COUNT, Note(""), echo))
        await handler.began.wait()
        call.cancel()
        await handler.was_cancelled.wait()
        with pytest.raises(asyncio.CancelledError):
            await call


@pytest.mark.parametrize("steps", range(1, 6))
async def test_no_handler_outlives_a_call_that_is_cancelled_as_it_starts(buses, steps):
    handler = Hanging()
    async with buses[0].serve(ECHO, handler):
        call = asyncio.create_task(buses[1].call(ECHO, Note("")))
        for _ in range(steps):
            await asyncio.sleep(0)
        call.cancel()
        await asyncio.sleep(0.1)
        if handler.began.is_set():
            await handler.was_cancelled.wait()
        assert call.cancelled()


async def test_a_time_out_cancels_the_handler(buses):
    handler = Hanging()
    async with buses[0].serve(ECHO, handler):
        with pytest.raises(UnavailableError, match=r"did not answer in 0\.3 s"):
            await buses[1].call(ECHO, Note(""), timeout_s=0.3)
        await handler.was_cancelled.wait()


async def test_a_server_that_stops_fails_its_calls(buses):
    handler = Hanging()
    async with buses[0].serve(ECHO, handler):
        call = asyncio.create_task(buses[1].call(ECHO, Note("")))
        await handler.began.wait()
    with pytest.raises(UnavailableError, match="stopped before it had answered"):
        await call


async def test_a_slow_call_holds_up_no_other(buses):
    released = asyncio.Event()

    async def answer(note):
        released.set() if note.text == "release" else await released.wait()
        return note

    async with buses[0].serve(ECHO, answer):
        notes = [Note("wait"), Note("release")]
        assert await asyncio.gather(*(buses[1].call(ECHO, note) for note in notes)) == notes


async def test_replicas_share_calls_and_each_call_runs_once(buses):
    served = []

    def replica(name):
        async def answer(note):
            served.append((name, note.text))
            return note

        return answer

    async with buses[0].serve(ECHO, replica("a")), buses[1].serve(ECHO, replica("b")):
        await asyncio.gather(*(buses[2].call(ECHO, Note(str(number))) for number in range(100)))
    assert {name for name, _ in served} == {"a", "b"}
    assert sorted(int(text) for _, text in served) == list(range(100))


async def test_an_event_that_never_ends_is_given_up(nats_url):
    heard = asyncio.Queue()
    async with connect_nats(nats_url) as transport, transport.subscribe(NEWS.subject, heard.put_nowait):
        client = await nats.connect(nats_url)
        start, end = Splitter(HEADER_BYTES + 1).packets(Kind.BODY, b"ab")
        for source, packet in [*((number, start) for number in range(100)), (0, end), (99, end)]:
            await client.publish(NEWS.subject, packet, f"source.{source}")
        await client.publish(NEWS.subject, *Splitter(100).packets(Kind.BODY, b"last"), "source.last")
        await client.close()
        assert [await heard.get(), await heard.get()] == [b"ab", b"last"]


async def test_every_listener_hears_every_event_in_order(buses):
    first, second = asyncio.Queue(), asyncio.Queue()
    notes = [Note("small"), Note("x" * 3 * MIB), Note("last")]
    async with buses[0].subscribe(NEWS, first.put_nowait), buses[1].subscribe(NEWS, second.put_nowait):
        for note in notes:
            await buses[2].publish(NEWS, note)
        for heard in (first, second):
            assert [await heard.get() for _ in notes] == notes
    await buses[2].publish(NEWS, Note("too late"))
    await asyncio.sleep(0.05)
    assert first.empty()
