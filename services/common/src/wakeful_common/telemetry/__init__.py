"""Spans, and trace context that can be stored or sent. Metrics and logs are in the modules beside this."""

import asyncio
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

from opentelemetry import trace
from opentelemetry.trace import Link, Span, SpanKind, StatusCode
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

TraceContext = dict[str, str]
Attributes = dict[str, str | int]

_tracer = trace.get_tracer("wakeful")
_propagator = TraceContextTextMapPropagator()
_is_on = False  # even OpenTelemetry's no-op spans take a tenth of a turn
_recent: dict[str, TraceContext] = {}  # by message id
_RECENT_LIMIT = 1000


def switch_tracing(is_on: bool) -> None:
    global _is_on
    _is_on = is_on


def is_tracing() -> bool:
    return _is_on


def span(
    name: str,
    attributes: Attributes | None = None,
    *,
    parent: TraceContext | None = None,
    kind: SpanKind = SpanKind.INTERNAL,
    link: TraceContext | None = None,
) -> AbstractContextManager[Span]:
    """A span under `parent`, or else under the current one. An empty `parent` starts a trace.

    Attributes never hold what people or models wrote.
    """
    return _recorded(name, attributes, parent, kind, link) if _is_on else nullcontext(trace.INVALID_SPAN)


@contextmanager
def _recorded(
    name: str, attributes: Attributes | None, parent: TraceContext | None, kind: SpanKind, link: TraceContext | None
) -> Iterator[Span]:
    context = None if parent is None else _propagator.extract(parent)
    links = [Link(_span_of(link).get_span_context())] if link else None
    options: dict[str, Any] = {"record_exception": False, "set_status_on_exception": False}
    with _tracer.start_as_current_span(name, context, kind, attributes, links, **options) as current:
        try:
            yield current
        except asyncio.CancelledError:
            current.set_attribute("wakeful.cancelled", True)
            raise
        except Exception as error:  # its text may quote them too
            current.set_status(StatusCode.ERROR)
            current.set_attribute("error.type", type(error).__name__)
            raise


def past_span(name: str, started_at: float, parent: TraceContext) -> None:
    """A span that ends now, for a wait during which no code ran."""
    if _is_on and parent:
        _tracer.start_span(name, _propagator.extract(parent), start_time=int(started_at * 1e9)).end()


def continuing(parent: TraceContext) -> AbstractContextManager[object]:
    """The block belongs to that trace, with no span of its own."""
    return trace.use_span(_span_of(parent)) if _is_on else nullcontext()


def current_trace() -> TraceContext:
    carrier: TraceContext = {}
    if _is_on:
        _propagator.inject(carrier)
    return carrier


def keep_trace(message_id: str) -> None:
    """For the deliveries about that message, which outlast its task."""
    if _is_on:
        _recent[message_id] = current_trace()
        if len(_recent) > _RECENT_LIMIT:
            del _recent[next(iter(_recent))]


def kept_trace(message_id: str) -> TraceContext:
    return _recent.get(message_id, {})


def current_trace_id() -> str | None:
    """None once the span has ended: a task that a request started may go on to other work for days."""
    if not _is_on:
        return None
    current = trace.get_current_span()
    context = current.get_span_context()
    return trace.format_trace_id(context.trace_id) if current.is_recording() or context.is_remote else None


def _span_of(carrier: TraceContext) -> Span:
    return trace.get_current_span(_propagator.extract(carrier))
