"""Wakeful beside another whole agent: start-up, idle memory, and a turn with everything on, all over HTTP."""

import signal
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import psutil

from bench.peers.agents import Agent
from bench.rig import ALL_PLUGINS, Row, medians, timed_turn
from tests.support import prepare, servers
from tests.support.model import ScriptedModel
from tests.support.processes import Program, is_listening, until
from tests.support.wakeful import Wakeful

_STARTS, _TURNS, _DOCUMENTS = 7, 50, 200
_SETTLES_S = 15


def _first_reply_s(program: Program, port: int, turn: Callable[[str], float]) -> float:
    """It has run before, on the same data."""
    program.kill(signal.SIGTERM)
    started = time.perf_counter()
    program.launch()
    while not is_listening(port):
        time.sleep(0.005)
    turn("hello")
    return time.perf_counter() - started


def _pss_mib(program: Program) -> tuple[float, float]:
    """Its own, and that of the processes below it."""
    root, below = psutil.Process(program.process.pid), 0
    for child in root.children(recursive=True):
        with suppress(psutil.Error):
            below += child.memory_full_info().pss
    return root.memory_full_info().pss / 2**20, below / 2**20


def _embedded(wakeful: Wakeful, peer: Agent) -> Iterator[Row]:
    ours, starts = wakeful.programs["kernel"], []
    for _ in range(_STARTS):
        starts.append(
            (
                _first_reply_s(ours, wakeful.port, lambda text: timed_turn(wakeful, text)),
                _first_reply_s(peer.program, peer.port, peer.turn),
            )
        )
    yield medians("Start to first reply", starts, peer.name, 0.7)
    time.sleep(_SETTLES_S)
    own, plugins = _pss_mib(ours)
    name = f"Idle memory (PSS), of which plugins are {plugins:.0f} MiB"
    yield Row(name, own + plugins, sum(_pss_mib(peer.program)), "MiB", peer.name, 1.0)


def _split(wakeful: Wakeful, peer: Agent) -> Row:
    notes = [{"text": f"The meter in room {n} showed {n * 37} on day {n % 28}."} for n in range(_DOCUMENTS)]
    until(lambda: "loading" not in wakeful.services()["memory"]["detail"], "the embedder")
    wakeful.remember(*notes)
    texts = [f"What did the meter in room {n} show?" for n in range(_TURNS)]
    turns = [(timed_turn(wakeful, text), peer.turn(text)) for text in texts]
    recalled = [f"room {n} showed" in str(wakeful.model.seen(text)[0].body) for n, text in enumerate(texts)]
    assert statistics.mean(recalled) > 0.9
    return medians("Turn, four processes, dense recall", turns, peer.name, 0.2)


def measure(name: str, environments: Path) -> Iterator[Row]:
    with ScriptedModel() as model, ExitStack() as stack:
        one, four, theirs = (Path(stack.enter_context(tempfile.TemporaryDirectory())) for _ in range(3))
        peer = stack.enter_context(closing(Agent(name, environments, theirs, model.url)))
        peer.program.start()
        with closing(Wakeful(one, model, **ALL_PLUGINS).start()) as wakeful:
            yield from _embedded(wakeful, peer)
        settings = ALL_PLUGINS | {
            "WAKEFUL_NATS_URL": stack.enter_context(servers.nats_server(four)).url,
            "WAKEFUL_REDIS_URL": stack.enter_context(servers.redis_server(four)).url,
            "WAKEFUL_EMBEDDING_MODEL": str(prepare.EMBEDDER),
        }
        with closing(Wakeful(four, model, **settings).start()) as wakeful:
            yield _split(wakeful, peer)
