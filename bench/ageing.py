"""Whether age slows Wakeful: a home with 100,000 turns behind it, beside one with 1,000.

Ageing takes most of an hour, so the one optional argument is a folder in which the homes are kept for another run.
"""

import random
import signal
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from itertools import islice
from pathlib import Path

from bench.corpus import sentences
from bench.rig import ALL_PLUGINS, SMALL_WINDOW, Row, medians, print_rows, timed_turn
from tests.support.model import ScriptedModel
from tests.support.processes import until
from tests.support.wakeful import Wakeful

_OLD_TURNS, _YOUNG_TURNS, _MEASURED_TURNS, _STARTS = 100_000, 1000, 200, 7
_BURST, _REST_EVERY_TURNS = 50, 10_000
_REST_S = 11  # the embedded store builds its index only when it has been left alone


def _age(folder: Path, model: ScriptedModel, turns: int) -> None:
    """In a tiny window, which only makes it quicker."""
    if (mark := folder / "aged").exists():
        return
    texts = list(islice(sentences(random.Random(1)), turns))
    with closing(Wakeful(folder, model, **ALL_PLUGINS, WAKEFUL_WINDOW_TOKENS="2000").start()) as wakeful:
        for start in range(0, turns, _BURST):
            sent = [wakeful.send(text) for text in texts[start : start + _BURST]]
            assert wakeful.message(sent[-1])["status"] == "done"
            model.reset()
            if start % _REST_EVERY_TURNS == 0:
                time.sleep(_REST_S)
        assert wakeful.api("POST", "memory/search", {"query": texts[0]})["results"][0]["text"].endswith(texts[0])
    mark.touch()


def _start_s(wakeful: Wakeful) -> float:
    wakeful.programs["kernel"].kill(signal.SIGTERM)
    started = time.perf_counter()
    timed_turn(wakeful.start(), "hello")
    return time.perf_counter() - started


def measure(folder: Path) -> Iterator[Row]:
    with ScriptedModel() as model, ExitStack() as stack:
        homes = {turns: folder / str(turns) for turns in (_OLD_TURNS, _YOUNG_TURNS)}
        for turns, home in homes.items():
            home.mkdir(parents=True, exist_ok=True)
            _age(home, model, turns)
        old, young = (
            stack.enter_context(closing(Wakeful(home, model, **ALL_PLUGINS | SMALL_WINDOW).start()))
            for home in homes.values()
        )
        time.sleep(_REST_S)
        until(lambda: len(list((old.home / "vectors").glob("shard-*"))) == 1, "the index", timeout_s=1800)
        texts, peer = islice(sentences(random.Random(time.time())), 2 * _MEASURED_TURNS), f"after {_YOUNG_TURNS:,}"
        pairs = [(timed_turn(old, text), timed_turn(young, text)) for text in texts]
        yield medians(f"Turn after {_OLD_TURNS:,} turns", pairs[_MEASURED_TURNS:], peer, 1.5)  # with full windows
        pairs = [(_start_s(old), _start_s(young)) for _ in range(_STARTS)]
        yield medians(f"Start to first reply after {_OLD_TURNS:,} turns", pairs, peer, 1.5)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as _scratch:
        print_rows(measure(Path(sys.argv[1] if sys.argv[1:] else _scratch)))
