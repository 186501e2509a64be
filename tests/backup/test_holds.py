"""The kernel's holds on its writes."""

import asyncio

import pytest

from wakeful_common import messages
from wakeful_common.bus import Bus
from wakeful_common.bus.embedded import InProcessTransport
from wakeful_common.errors import UnavailableError
from wakeful_common.messages import RELEASE_HOLD, TAKE_HOLD, Address, Empty, EraseRequest, Hold
from wakeful_common.store import Change
from wakeful_common.store.embedded import open_sqlite_store
from wakeful_kernel.state import holds


@pytest.fixture
async def held(tmp_path):
    async with open_sqlite_store(tmp_path) as store, holds.serving_holds(Bus(InProcessTransport()), store) as both:
        yield both


async def test_a_hold_on_memory_waits_out_a_write_and_keeps_back_only_writes(held):
    bus, store = held
    erased, has_begun, may_end = [], asyncio.Event(), asyncio.Event()

    async def erase(request):
        has_begun.set()
        await may_end.wait()
        erased.append(request.scope)
        return Empty()

    async def get(_):
        return []

    async def go_on_serving():
        await store.commit([Change("table", "key", b"")])
        assert await bus.call(messages.GET_DOCUMENT, Address("a", "b")) == []

    async with bus.serve(messages.ERASE_SCOPE, erase), bus.serve(messages.GET_DOCUMENT, get):
        early = asyncio.create_task(bus.call(messages.ERASE_SCOPE, EraseRequest("early", 1)))
        await has_begun.wait()
        taking = asyncio.create_task(bus.call(TAKE_HOLD, hold := Hold("one", "memory")))
        await go_on_serving()
        assert not taking.done()
        late = asyncio.create_task(bus.call(messages.ERASE_SCOPE, EraseRequest("late", 2)))
        may_end.set()
        await asyncio.gather(early, taking)
        await go_on_serving()
        assert erased == ["early"]
        await bus.call(RELEASE_HOLD, hold)
        await late
        assert erased == ["early", "late"]


async def test_the_hold_of_a_backup_that_died_lapses_and_cannot_pass_for_kept(held, monkeypatch):
    monkeypatch.setattr(holds, "HOLD_LAPSES_S", 0.05)
    bus, store = held
    await bus.call(TAKE_HOLD, hold := Hold("one", "journal"))
    await store.commit([Change("table", "key", b"")])
    with pytest.raises(UnavailableError, match="lost touch"):
        await bus.call(RELEASE_HOLD, hold)
