"""From a stop to the model's closed stream, and from an interrupt to its model request.

Both are timed from this process to the model server. Wakeful is told over HTTP, and syncs the interrupt to its journal
first. The peer is told over a pipe; it cannot resume, so it drops its task and starts another.
"""

import sys
import threading
import time
from collections.abc import Callable
from functools import partial

from bench.rig import medians, print_rows, side_by_side
from tests.support.model import ScriptedModel, say
from tests.support.processes import until

_ROUNDS = 100


def _round(
    model: ScriptedModel,
    name: str,
    start: Callable[[str], object],
    interrupt: Callable[[str], object],
    stop: Callable[[], object],
) -> tuple[float, float]:
    victim, urgent = (model.on(f"{kind} {name}", say("so far", threading.Event())) for kind in ("victim", "urgent"))
    start(victim)
    model.await_request(victim)
    time.sleep(0.02)
    interrupted_at = time.perf_counter()
    interrupt(urgent)
    request = model.await_request(urgent)
    time.sleep(0.02)
    stopped_at = time.perf_counter()
    stop()
    until(lambda: request.cut_off_at and model.seen(victim)[0].cut_off_at, "both streams to close")
    return request.cut_off_at - stopped_at, request.at - interrupted_at


def main(peer_python: str) -> None:
    with side_by_side(peer_python) as (model, wakeful, peer):
        ours, theirs = [], []
        for number in map(str, range(_ROUNDS)):
            ours.append(
                _round(
                    model,
                    f"ours {number}",
                    wakeful.send,
                    lambda text: wakeful.send(text, level=2),
                    lambda: wakeful.stop(all=True),
                )
            )
            start = partial(peer.tell, "start")
            theirs.append(_round(model, f"theirs {number}", start, start, partial(peer.tell, "stop")))
    names = ("Stop to the closed stream", "Interrupt to its model request")
    pairs = list(zip(ours, theirs, strict=True))
    print_rows(medians(name, [(a[n], b[n]) for a, b in pairs]) for n, name in enumerate(names))


if __name__ == "__main__":
    main(sys.argv[1])
