"""Every metric that Wakeful has. Attributes come from configuration or from short lists, never from a message."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Literal

from opentelemetry.metrics import Histogram, Meter

from wakeful_common.telemetry import Attributes

Timing = Literal["turn", "model", "tool", "recall"]

# The GenAI conventions' buckets. Time has more at each end: a tool may take a millisecond, and a turn many minutes.
_SECONDS = [0.01 * 2**power for power in range(-3, 18)]
_TOKENS = [4**power for power in range(14)]


class Instruments:
    """The OpenTelemetry counters and histograms that the services record to."""

    def __init__(self, meter: Meter) -> None:
        def seconds(name: str, description: str) -> Histogram:
            return meter.create_histogram(name, "s", description, explicit_bucket_boundaries_advisory=_SECONDS)

        self.queue_wait = seconds("wakeful.queue.wait", "From an input's arrival to its first run")
        self.timings: dict[Timing, Histogram] = {
            "turn": seconds("gen_ai.invoke_agent.duration", "From an input's first run to its outcome"),
            "model": seconds("gen_ai.client.operation.duration", "One attempt at a model request"),
            "tool": seconds("gen_ai.execute_tool.duration", "One tool call"),
            "recall": seconds("wakeful.recall.duration", "A turn's wait for memory"),
        }
        self.tokens = meter.create_histogram(
            "gen_ai.client.token.usage", "{token}", "Tokens in one request", explicit_bucket_boundaries_advisory=_TOKENS
        )
        self.preemptions = meter.create_counter("wakeful.preemptions", "{preemption}", "Tasks suspended for another")
        self.restarts = meter.create_counter("wakeful.plugin.restarts", "{restart}", "Plugins started after a failure")


_instruments: Instruments | None = None


def record_with(instruments: Instruments | None) -> None:
    global _instruments
    _instruments = instruments


def count_preemption(level: int) -> None:
    """`level` is the interrupter's."""
    if _instruments:
        _instruments.preemptions.add(1, {"wakeful.level": level})


def count_plugin_restart(plugin: str) -> None:
    if _instruments:
        _instruments.restarts.add(1, {"wakeful.plugin": plugin})


def count_tokens(model: Attributes, input_tokens: int, output_tokens: int) -> None:
    if _instruments:
        for kind, count in (("input", input_tokens), ("output", output_tokens)):
            if count:  # zero is a provider that did not say
                _instruments.tokens.record(count, model | {"gen_ai.token.type": kind})


def record_queue_wait(level: int, wait_s: float) -> None:
    if _instruments:
        _instruments.queue_wait.record(max(wait_s, 0), {"wakeful.level": level})


def timed(timing: Timing, attributes: Attributes) -> AbstractContextManager[None]:
    """`attributes` is read when the block ends, so the block may add its outcome."""
    return _timed(_instruments.timings[timing], attributes) if _instruments else nullcontext()


@contextmanager
def _timed(histogram: Histogram, attributes: Attributes) -> Iterator[None]:
    started_at, failure = time.perf_counter(), Attributes()
    try:
        yield
    except (Exception, asyncio.CancelledError) as error:
        failure["error.type"] = type(error).__name__
        raise
    finally:
        histogram.record(time.perf_counter() - started_at, attributes | failure)
