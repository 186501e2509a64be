"""Many people at once, a guest's flood and idle conversations, through `wakeful up` with a model that takes 1 s."""

import asyncio
import math
import statistics
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import aiohttp
import psutil

from bench.rig import ALL_PLUGINS
from tests.support import prepare
from tests.support.model import ScriptedModel, say
from tests.support.processes import until
from tests.support.wakeful import TOKEN, Wakeful
from wakeful_common.limits import MIB
from wakeful_common.settings import Settings

_MODEL_S = 1
_PEOPLE, _ROUNDS = 50, 3
_FLOOD, _FLOOD_TOPICS, _OWNERS_TURNS = 500, 250, 15
_IDLE, _WARM_UP = 1000, 100
_SENDERS = 8  # connections that a flood, or the making of idle conversations, is sent over
_SETTLE_S = 10


class Figure(NamedTuple):
    name: str
    measured: str
    value: float
    target: float


class _Delay(threading.Event):
    """Holds a scripted reply for as long as the model takes."""

    def __init__(self) -> None:
        super().__init__()
        threading.Timer(_MODEL_S, self.set).start()


class Household:
    """Sends messages as the owner, or as guests with sign-ins of their own."""

    def __init__(self, wakeful: Wakeful, session: aiohttp.ClientSession) -> None:
        self.wakeful, self._session = wakeful, session

    def sign_in(self, user: str) -> str:
        return str(self.wakeful.api("POST", f"people/{user}/sign-in")["token"])

    async def send(self, token: str, wait_s: int = 120, **body: Any) -> float:
        """How long that took."""
        url, headers = f"{self.wakeful.url}/api/v1/messages?wait={wait_s}", {"Authorization": f"Bearer {token}"}
        started = time.perf_counter()
        async with self._session.post(url, json=body, headers=headers) as response:
            message = await response.json()
        assert response.ok, message
        assert not wait_s or message["status"] == "done", message
        return time.perf_counter() - started

    async def send_all(self, token: str, bodies: Sequence[dict[str, Any]], wait_s: int = 120) -> None:
        async def sender(share: Sequence[dict[str, Any]]) -> None:
            for body in share:
                await self.send(token, wait_s, **body)

        await asyncio.gather(*(sender(bodies[start::_SENDERS]) for start in range(_SENDERS)))


def _question(number: int) -> str:
    return f"What should we cook on day {number}, with the leeks and the lentils that are left?"


async def _all_at_once(household: Household) -> list[Figure]:
    tokens = [household.sign_in(f"guest{number}") for number in range(_PEOPLE)]
    await household.send(TOKEN, text="Hello")
    longest = [
        max(await asyncio.gather(*(household.send(token, text=_question(day)) for token in tokens)))
        for day in range(_ROUNDS)
    ]
    ideal_s = math.ceil(_PEOPLE / Settings(home=household.wakeful.home).parallel) * _MODEL_S
    measured = f"{max(longest):.2f} s, against an ideal of {ideal_s} s"
    return [Figure(f"The last of {_PEOPLE} people who write at once", measured, max(longest) / ideal_s, 1.3)]


async def _flood(household: Household) -> list[Figure]:
    async def owners_turns() -> list[float]:
        return [await household.send(TOKEN, text=_question(day)) for day in range(_OWNERS_TURNS)]

    alone_s = statistics.median(await owners_turns())
    bodies = [{"text": _question(n), "level": 3, "topic": f"thread {n % _FLOOD_TOPICS}"} for n in range(_FLOOD)]
    _, during = await asyncio.gather(household.send_all(household.sign_in("kid"), bodies, 0), owners_turns())
    assert household.wakeful.stop(all=True), "the flood had ended before the owner's last message"
    return [
        Figure(f"The owner's {which} turn in a flood", f"{s:.2f} s, against {alone_s:.2f} s alone", s / alone_s, 1.2)
        for which, s in (("median", statistics.median(during)), ("slowest", max(during)))
    ]


async def _idle(household: Household) -> list[Figure]:
    async def memory_after(numbers: range) -> float:
        """Half are people's main conversations, and half are topics of one person."""
        whose = [{"user": f"guest{n}"} if n % 2 else {"topic": f"thread {n}"} for n in numbers]
        await household.send_all(TOKEN, [{"text": _question(n), **each} for n, each in enumerate(whose)])
        await asyncio.sleep(_SETTLE_S)
        root = psutil.Process(household.wakeful.programs["kernel"].process.pid)
        used = [each.memory_info() for each in (root, *root.children(recursive=True))]
        return float(sum(each.rss - each.shared for each in used) / MIB)

    household.wakeful.model.rule = None
    before = await memory_after(range(_WARM_UP))
    after = await memory_after(range(_WARM_UP, _WARM_UP + _IDLE))
    return [
        Figure(f"MiB that {_IDLE:,} idle conversations add", f"{before:.0f} to {after:.0f} MiB", after - before, 20)
    ]


_PARTS = {"people": _all_at_once, "flood": _flood, "idle": _idle}


@contextmanager
def _started() -> Iterator[Wakeful]:
    with (
        tempfile.TemporaryDirectory() as folder,
        ScriptedModel() as model,
        closing(Wakeful(Path(folder), model, **ALL_PLUGINS, WAKEFUL_EMBEDDING_MODEL=prepare.MULTILINGUAL)) as wakeful,
    ):
        wakeful.start()
        until(lambda: "starting" not in {each["state"] for each in wakeful.plugins().values()}, "the plugins", 120)
        wakeful.remember({"text": "We have leeks and lentils."})  # which waits for the embedder to load
        model.rule = lambda body: say(_Delay(), "Soup.") if body.get("tools") else None
        yield wakeful


async def _measure(part: str, wakeful: Wakeful) -> list[Figure]:
    async with aiohttp.ClientSession() as session:
        return await _PARTS[part](Household(wakeful, session))


def main(parts: list[str]) -> None:
    print("\n| A household | Measured | Figure | Target |\n|---|---|---|---|")
    has_missed = False
    for part in parts or _PARTS:
        with _started() as wakeful:
            for each in asyncio.run(_measure(part, wakeful)):
                print(f"| {each.name} | {each.measured} | {each.value:.2f} | {each.target} |", flush=True)
                has_missed |= each.value > each.target
            if skipped := wakeful.log.count("Answering without memory"):  # which would make a turn look quicker
                print(f"| Turns of that part that went without recall | | {skipped} | 0 |", flush=True)
                has_missed = True
    sys.exit(has_missed)


if __name__ == "__main__":
    main(sys.argv[1:])
