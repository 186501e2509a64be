"""Whether memory, descriptors and processes stay flat under turns, tools and plugin reloads: `MINUTES`.

The embedded store's indexes grow with what it holds. So a second Wakeful has the same load and a memory that keeps
nothing, and whatever grows there is a leak.
"""

import itertools
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from bench.rig import ALL_PLUGINS, SMALL_WINDOW
from tests.support.memory import everything
from tests.support.model import ScriptedModel, call
from tests.support.processes import until
from tests.support.wakeful import Wakeful

_PLUGIN = "@plugin.tool(guests=True)\ndef version() -> int:\n    return {}"
_SINK = """
@plugin.backend("memory", "sink")
class Sink:
    def store(self, scope, documents): pass
    def search(self, scopes, query, limit): return []
    def page(self, scope, after, limit): return []
"""
_GUESTS = ("guest0", "guest1", "guest2")
_TURNS_PER_RELOAD = 10
_PERIODS = 6


class Sample(NamedTuple):
    own_mib: float  # without mapped files, which the system can take back
    descriptors: int
    threads: int
    processes: int


def _sample(pid: int) -> Sample:
    rows = []
    for process in [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]:
        with suppress(psutil.Error):
            memory = process.memory_info()
            rows.append(((memory.rss - memory.shared) / 2**20, process.num_fds(), process.num_threads(), 1))
    return Sample(*map(sum, zip(*rows, strict=True)))


def _round(wakeful: Wakeful, number: int) -> None:
    wakeful.write_plugin("changing", _PLUGIN.format(number))
    until(lambda: wakeful.use("version") == str(number), "the new version")
    for turn in range(_TURNS_PER_RELOAD):
        assert wakeful.results_of(call("version"), user=_GUESTS[turn % 3], level=turn % 2) == [str(number)]
        time.sleep(0.3)
    wakeful.use("file_write", path="soak.txt", content=str(number))
    wakeful.model.reset()


def _soak(minutes: float, keeps_nothing: bool) -> str:
    periods: list[list[Sample]] = [[] for _ in range(_PERIODS)]
    with (
        tempfile.TemporaryDirectory() as folder,
        ScriptedModel() as model,
        closing(Wakeful(Path(folder), model, **ALL_PLUGINS | SMALL_WINDOW).start()) as wakeful,
    ):
        if keeps_nothing:
            wakeful.add_granted("sink", _SINK, "backends")
            wakeful.api("PUT", "backends/memory", {"name": "sink"})
        began_at = time.monotonic()
        for number in itertools.count():
            _round(wakeful, number)
            if (period := int((time.monotonic() - began_at) / 60 / minutes * _PERIODS)) >= _PERIODS:
                break
            periods[period].append(_sample(wakeful.programs["kernel"].process.pid))
        speakers = [{}, *({"user": guest} for guest in _GUESTS)]
        documents = sum(len(everything(wakeful, limit=1000, **each)) for each in speakers)
    name = "With a memory that keeps nothing" if keeps_nothing else "As it comes"
    lines = [f"{name}: {number:,} reloads, and {documents:,} documents, those of the context included.\n"]
    lines.append("| Median, up to minute | MiB | Descriptors | Threads | Processes |\n|---|---|---|---|---|")
    for period, samples in enumerate(periods, 1):
        medians = (f"{statistics.median(column):.0f}" for column in zip(*samples, strict=True))
        lines.append(f"| {minutes * period / _PERIODS:g} | {' | '.join(medians)} |")
    return "\n".join(lines)


if __name__ == "__main__":
    with ThreadPoolExecutor() as _pool:
        print(*_pool.map(_soak, [float(sys.argv[1])] * 2, (False, True)), sep="\n\n")
