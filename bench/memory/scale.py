"""Search time, import rate and memory at 10,000 and 100,000 documents, and mem0's at 10,000.

Arguments: a Python that has mem0, and optionally a folder in which the imported homes are kept for another run.
The three take turns at each question. Wakeful is timed through HTTP, and mem0 inside its own process.
"""

import itertools
import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import psutil

from bench.corpus import sentences
from tests.support import prepare
from tests.support.model import ScriptedModel
from tests.support.processes import until
from tests.support.wakeful import Wakeful

_SIZES = (10_000, 100_000)
_PEER = 0
_QUESTIONS, _WARM_UP = 300, 20
_BATCH, _THREAD = 500, 20
_SPEAKERS = ("Resident", "Lodger", "Neighbour")


def _documents() -> Iterator[dict[str, str]]:
    chance = random.Random(1)
    for number, text in enumerate(sentences(chance)):
        yield {
            "id": str(number),
            "text": text,
            "speaker": chance.choice(_SPEAKERS),
            "thread": str(number // _THREAD),
            "at": (datetime(2020, 1, 1, tzinfo=UTC) + timedelta(minutes=20 * number)).isoformat(),
        }


def _import(wakeful: Wakeful, documents: list[dict[str, str]]) -> float:
    """In documents a second. Returns once indexing has ended too."""
    record = wakeful.home / "import-rate"
    if not record.exists():
        started = time.perf_counter()
        for start in range(0, len(documents), _BATCH):
            wakeful.remember(*documents[start : start + _BATCH])
        record.write_text(str(len(documents) / (time.perf_counter() - started)))
    current = wakeful.home / "vectors" / "current"
    until(lambda: current.read_text().endswith(f" {len(documents)}"), "the index", timeout_s=1800)
    return float(record.read_text())


def _process_of(wakeful: Wakeful) -> psutil.Process:
    return psutil.Process(wakeful.programs["memory"].process.pid)


def _search(wakeful: Wakeful, question: str) -> tuple[float, list[str]]:
    started = time.perf_counter()
    found = wakeful.search(question)
    return time.perf_counter() - started, found


def _ask(peer: "subprocess.Popen[str]", request: object) -> Any:
    assert peer.stdout
    print(json.dumps(request), file=peer.stdin, flush=True)
    return json.loads(peer.stdout.readline())


def _print_row(name: str, searches: list[tuple[float, bool]], rate: float, process: psutil.Process) -> None:
    times_ms, memory = [seconds * 1000 for seconds, _ in searches[_WARM_UP:]], process.memory_info()
    figures = [
        f"{statistics.median(times_ms):.1f} ms",
        f"{statistics.quantiles(times_ms, n=20)[-1]:.1f} ms",
        f"{statistics.fmean(is_found for _, is_found in searches):.2f}",
        f"{rate:.0f} a second",
        f"{(memory.rss - memory.shared) / 2**20:.0f} + {memory.shared / 2**20:.0f} MiB",
    ]
    print(f"| {name} | {' | '.join(figures)} |")


def main(peer_python: str, folder: Path) -> None:
    documents, chance = list(itertools.islice(_documents(), max(_SIZES))), random.Random(2)
    with ExitStack() as running:
        model, homes, rates = running.enter_context(ScriptedModel()), {}, {}
        for size in _SIZES:
            wakeful = Wakeful(folder / str(size), model, WAKEFUL_EMBEDDING_MODEL=prepare.EMBEDDER)
            homes[size] = running.enter_context(closing(wakeful)).start()
            rates[size] = _import(wakeful, documents[:size])
        command = [peer_python, "-m", "bench.memory.peer", str(prepare.EMBEDDER), str(folder / "mem0")]
        peer = running.enter_context(
            subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        )
        peers_rate = _ask(peer, documents[: _SIZES[0]])

        searches: dict[int, list[tuple[float, bool]]] = {size: [] for size in (*_SIZES, _PEER)}
        for wanted in chance.sample(documents[: _SIZES[0]], _QUESTIONS + _WARM_UP):
            question = f"What did {wanted['speaker']} say about {' '.join(chance.sample(wanted['text'].split(), 6))}?"
            for size, outcomes in searches.items():
                seconds, found = _search(homes[size], question) if size != _PEER else _ask(peer, question)
                outcomes.append((seconds, wanted["id"] in found))

        print("| | Median search | 95th percentile | Found in the first ten | Import | Memory: own + mapped files |")
        for size in _SIZES:
            _print_row(f"Wakeful, {size:,}", searches[size], rates[size], _process_of(homes[size]))
        _print_row(f"mem0, {_SIZES[0]:,}", searches[_PEER], peers_rate, psutil.Process(peer.pid))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1], Path(sys.argv[2] if sys.argv[2:] else scratch))
