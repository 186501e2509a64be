"""A process that is killed at any write of a replace or a correction leaves the old state or the new one, whole."""

import asyncio
import itertools
import multiprocessing
import operator
import os
import signal

import pytest

from tests.memory.home import DAY_S, SAID, Home, eventually
from wakeful_common import messages
from wakeful_common.messages import Address, Attachment, Listing
from wakeful_common.settings import Settings
from wakeful_memory.vectors import Where, shard
from wakeful_sdk import Sender

pytestmark = pytest.mark.slow

OLD_SCAN, NEW_SCAN = (Attachment(digit * 16, "application/pdf", "scan.pdf", digit.encode()) for digit in "12")
PASSAGES = 60  # more than the engine is otherwise given at once
OLD = {"key": f"{SAID} [application/pdf {OLD_SCAN.digest}]"} | {f"p{n}": "Before." for n in range(PASSAGES)}
REPLACED = {"key": f"It is lost. [application/pdf {NEW_SCAN.digest}]"} | {
    f"p{n}": "After." for n in range(PASSAGES + 1)
}
CORRECTED = OLD | {"key": f"It is lost. [application/pdf {OLD_SCAN.digest}]"}
WRITES = ("journal.commit", "records.commit", "graph.forget", "blobs.put", "blobs.delete")


def home_in(folder, **settings):
    home = Home(Settings(home=folder, embedding_model="none", **{"distil_batches_per_hour": 0} | settings))
    home.scope = messages.audience_of(Sender())
    return home


def change_and_die(folder, new, last_write):
    home, writes = home_in(folder), itertools.count(1)

    def count():
        if next(writes) == last_write:
            os.kill(os.getpid(), signal.SIGKILL)

    async def passing(point, _):
        if point.removeprefix("after ") in WRITES:
            count()

    async def change():
        async with home.life():
            apply, home.passing = shard.Shard._apply, passing
            shard.Shard._apply = lambda *arguments: (apply(*arguments), count())
            await (home.store(media=[NEW_SCAN], **new) if new == REPLACED else home.correct("key", new["key"]))

    asyncio.run(change())


async def state_in(folder):
    """Its texts, once it is certain that the media and facts are theirs and that nothing else is stored."""
    async with (home := home_in(folder)).life():
        texts = await home.texts()
        scan = OLD_SCAN if OLD_SCAN.digest in texts["key"] else NEW_SCAN
        assert await home.bus.call(messages.READ_MEDIA, Address(home.scope, scan.digest)) == scan

        async def stored():
            page = await home.bus.call(messages.LIST_DOCUMENTS, Listing(home.scope, None, 99))
            return {each.id: each.text for each in page.documents}

        await eventually(stored, texts.__eq__)
        await eventually(lambda: home.stores.records.scan("writes"), operator.not_)
        facts = [edge.claim.object for edge in await home.stores.graph.stated_by(home.scope, ["key"])]
        assert facts == (["heron"] if texts == OLD else [])
        assert len(await home.stores.blobs.keys()) == 1
        assert await home.stores.vectors.count(Where(None)) == len(texts) + 1
        return texts


@pytest.mark.parametrize("new", [REPLACED, CORRECTED], ids=["replace", "correction"])
async def test_a_kill_at_each_write_leaves_the_old_state_or_the_new(tmp_path, new):
    (original := tmp_path / "original").mkdir()
    async with (home := home_in(original, distil_batches_per_hour=36_000)).life():
        await home.store(media=[OLD_SCAN], key=OLD["key"])
        home.now += 15 * DAY_S
        await eventually(home.copies, lambda copies: copies[0].facts)
        await home.store(**OLD)

    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload([__name__])
    states, exit_code = [], -signal.SIGKILL
    while exit_code == -signal.SIGKILL:
        folder = tmp_path / str(len(states))
        await shard._run_child("cp", "-R", str(original), str(folder))
        child = processes.Process(target=change_and_die, args=(folder, new, len(states) + 1))
        child.start()
        await asyncio.to_thread(child.join)
        exit_code = child.exitcode
        states.append(await state_in(folder))
    assert exit_code == 0
    assert len(states) > 5
    # A correction is in the journal with its first write.
    assert [state for state, _ in itertools.groupby(states)] == ([OLD, new] if new == REPLACED else [new])
