"""The thread that blocking calls run on."""

import asyncio
import threading
from contextlib import closing

import pytest

from wakeful_common.tasks import Worker


async def test_calls_keep_their_order_and_one_cancelled_before_its_turn_does_not_run():
    gate, ran = threading.Event(), []
    with closing(Worker("test")) as worker:
        calls = [asyncio.create_task(worker.run(*each)) for each in [(gate.wait,), *((ran.append, n) for n in "abc")]]
        await asyncio.sleep(0)
        calls[2].cancel()
        gate.set()
        await asyncio.wait(calls)
    assert ran == ["a", "c"]


async def test_an_error_reaches_its_caller_alone():
    with closing(Worker("test")) as worker:
        with pytest.raises(ValueError, match="invalid literal"):
            await worker.run(int, "x")
        assert await worker.run(int, "7") == 7
    with pytest.raises(RuntimeError, match="closed"):
        await worker.run(int)
