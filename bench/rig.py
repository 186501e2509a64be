"""Wakeful and the peer against one scripted model. They take turns, so both meet the same machine."""

import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from tests.support.model import ScriptedModel
from tests.support.wakeful import Wakeful

ALL_PLUGINS = {"WAKEFUL_BUNDLED_PLUGINS": "all"}
SMALL_WINDOW = {"WAKEFUL_WINDOW_TOKENS": "8000"}  # contexts are soon full, so that what grows after that is age


class Row(NamedTuple):
    name: str
    ours: float
    theirs: float
    unit: str
    peer: str
    target: float | None  # the highest ratio

    @property
    def ratio(self) -> float:
        return self.ours / self.theirs


class Peer:
    def __init__(self, process: "subprocess.Popen[str]") -> None:
        self._process = process

    def tell(self, *words: str) -> None:
        print(*words, file=self._process.stdin, flush=True)

    def turn(self, conversation: str, text: str) -> float:
        assert self._process.stdout
        self.tell("turn", conversation, text)
        return float(self._process.stdout.readline())


@contextmanager
def side_by_side(peer_python: str, library: str = "openai-agents") -> Iterator[tuple[ScriptedModel, Wakeful, Peer]]:
    with (
        tempfile.TemporaryDirectory() as folder,
        ScriptedModel() as model,
        closing(Wakeful(Path(folder), model, **ALL_PLUGINS)) as wakeful,
        subprocess.Popen(
            [peer_python, "-m", "bench.peers.libraries", library, model.url],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as process,
    ):
        yield model, wakeful.start(), Peer(process)


def timed_turn(wakeful: Wakeful, text: str, **fields: str) -> float:
    started = time.perf_counter()
    assert wakeful.ask(text, **fields)["reply"] == f"re: {text[:100]}"
    return time.perf_counter() - started


def medians(
    name: str, pairs: Sequence[tuple[float, float]], peer: str = "openai-agents", target: float | None = None
) -> Row:
    """Of pairs of our seconds and the peer's."""
    ours, theirs = (statistics.median(side) * 1000 for side in zip(*pairs, strict=True))
    return Row(name, ours, theirs, "ms", peer, target)


def print_rows(rows: Iterable[Row]) -> None:
    print("\n| Median | Wakeful | Peer | Ratio | Target |\n|---|---|---|---|---|")
    for row in rows:
        ours, theirs = (f"{each:,.{int(each < 100)}f} {row.unit}" for each in (row.ours, row.theirs))
        print(f"| {row.name} | {ours} | {theirs}, {row.peer} | {row.ratio:.2f} | {row.target or ''} |", flush=True)
