"""The journal on a real store."""

import pytest

from wakeful_common.errors import UnavailableError
from wakeful_common.messages import MessageState
from wakeful_common.store import Change
from wakeful_common.store.embedded import open_sqlite_store
from wakeful_common.tasks import background
from wakeful_kernel.state.frame import Began, Input
from wakeful_kernel.state.journal import OUTCOME_LIFETIME_S, FinalState, Journal
from wakeful_kernel.state.journal_writer import JournalWriter
from wakeful_sdk import Sender

NOW = 1_800_000_000


@pytest.fixture
async def store(tmp_path):
    async with open_sqlite_store(tmp_path) as store:
        yield store


@pytest.fixture
async def journal(store):
    async with store.lease("kernel") as lease, background() as tasks:
        writer = JournalWriter(store, lease)
        tasks.spawn(writer.run())
        yield Journal(store, writer)


async def accept(journal, message_id):
    frames = []
    await journal.accept(
        Input(id=message_id, text="x", level=0, sender=Sender(), accepted_at=NOW, fingerprint=""), frames.append
    )
    return frames[0]


async def test_finished_work_leaves_only_an_outcome_and_that_for_30_days(journal, store):
    for message_id, now in (("old.one", NOW), ("new", NOW + 10)):
        frame = await accept(journal, message_id)
        await journal.sync(frame, Began("x"))
        journal.close(frame)
        journal.sync(frame, Began("too late"))
        await journal.put_outcome(FinalState(MessageState(message_id, "stopped"), Sender(), ""), now)
    assert await store.scan("inputs") == await store.scan("steps") == []
    await journal.sweep(NOW + OUTCOME_LIFETIME_S + 5)
    assert await journal.outcome("old.one") is None
    assert (await journal.outcome("new")).state.status == "stopped"


async def test_a_step_of_no_open_input_is_dropped(journal, store):
    await accept(journal, "open")
    await store.commit([Change("steps", "9.0", b'{"type":"started"}')])
    assert [frame.input.id for frame in await journal.recover()] == ["open"]
    await journal.fence()
    assert await store.scan("steps") == []


async def test_an_input_reported_as_refused_is_undone_even_if_its_commit_landed(journal, store, monkeypatch):
    commit = store.commit

    async def lose_the_reply(*arguments):
        monkeypatch.undo()
        await commit(*arguments)
        raise UnavailableError("the connection broke")

    monkeypatch.setattr(store, "commit", lose_the_reply)
    with pytest.raises(UnavailableError):
        await accept(journal, "refused")
    await journal.put_exchanges("any", {})  # waits the outage out
    await accept(journal, "accepted")
    assert [frame.input.id for frame in await journal.recover()] == ["accepted"]


async def test_a_full_disk_hides_only_the_conversation_whose_change_waits(journal, store, monkeypatch):
    async def refuse(*_):
        raise UnavailableError("the disk is full")

    monkeypatch.setattr(store, "commit", refuse)
    journal.put_exchanges("changed", {"1": None})
    with pytest.raises(UnavailableError, match="full"):
        await journal.exchanges("changed")
    assert await journal.exchanges("other") == {}
