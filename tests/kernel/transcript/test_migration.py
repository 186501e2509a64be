"""The kernel's own assembly on a store of format 1, beside a memory that comes and goes."""

import asyncio
import time
import uuid
from contextlib import AsyncExitStack, asynccontextmanager

import msgspec

from wakeful_common import messages
from wakeful_common.bus import Bus
from wakeful_common.bus.embedded import InProcessTransport
from wakeful_common.errors import UnavailableError
from wakeful_common.settings import Settings
from wakeful_common.store import Change
from wakeful_common.store.embedded import open_sqlite_store
from wakeful_common.vault import Vault
from wakeful_kernel.assembly import assemble
from wakeful_kernel.state.exchange import Exchange
from wakeful_sdk import ChatMessage, Recollection, Sender

SCOPE = "group:family"


def exchange(number, speaker):
    said = [ChatMessage(role="user", text=f"{speaker}: q{number}"), ChatMessage(role="assistant", text=f"a{number}")]
    return Exchange(f"m{number}", 1000.25 + number, said, speaker=speaker)


@asynccontextmanager
async def kernel_on(store, home, documents, down_at):
    """Memory gives one document a page, up to `down_at`. Yields the transcript once it has given all that it will."""
    bus, cores, has_given_all = Bus(InProcessTransport()), [], asyncio.Event()

    async def page(listing):
        if (place := int(listing.after or 0)) in (down_at, len(documents)):
            has_given_all.set()
        if place == down_at:
            raise UnavailableError("Memory is down.")
        return messages.Page(documents[place : place + 1], str(place + 1) if place < len(documents) else None)

    @asynccontextmanager
    async def no_plugins(core):
        cores.append(core)
        yield None

    async def chat():
        found = await bus.call(messages.HISTORY, messages.HistoryQuery(Sender(group="family")))
        return [(each.user, each.text, each.reply) for each in found.entries]

    async with AsyncExitStack() as stack:
        await stack.enter_async_context(bus.serve(messages.LIST_DOCUMENTS, page))
        parts = Settings(home=home), bus, store, Vault(lambda: "a key"), no_plugins, time.time, lambda: uuid.uuid4().hex
        await stack.enter_async_context(assemble(*parts))
        await has_given_all.wait()
        yield cores[0].intake.recorder.transcript, chat


async def test_it_goes_on_after_outages_and_restarts_and_brings_back_nobody_who_was_removed(tmp_path):
    *archived, both, recent = map(exchange, range(5), ["ann", "The owner", "bo", "ann", "bo"])
    documents = [
        Recollection(**msgspec.structs.asdict(document), scope=SCOPE, tier="document")
        for each in [*archived, both]
        for document in each.documents(SCOPE)
    ]
    rows = [Change(f"context:{SCOPE}", each.message_id, msgspec.json.encode(each)) for each in (both, recent)]
    async with open_sqlite_store(tmp_path) as store:
        await store.commit([*rows, Change("conversations", SCOPE, b"false")])
        async with kernel_on(store, tmp_path, documents, down_at=0) as (_, chat):
            assert await chat() == [("ann", "q3", "a3"), ("bo", "q4", "a4")]
        async with kernel_on(store, tmp_path, documents, down_at=1) as (transcript, chat):
            assert (await chat())[0] == ("ann", "q0", None)
            assert [each.text for each in await transcript.export_person("bo")] == ["q4"]
            await transcript.erase_person("bo")
        async with kernel_on(store, tmp_path, documents, down_at=None) as (transcript, chat):
            assert await chat() == [("ann", "q0", "a0"), (None, "q1", "a1"), ("ann", "q3", "a3")]
            await transcript.erase(SCOPE)
        assert not [name for name in await store.tables() if name.startswith("transcript")]
