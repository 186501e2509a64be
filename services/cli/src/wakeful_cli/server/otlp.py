"""OpenTelemetry's SDK, set up to send spans and metrics over OTLP/HTTP."""

import logging
import os
import threading
import time
import uuid
from collections.abc import Callable, Sequence
from importlib.metadata import version
from typing import Any, NamedTuple

import requests
from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import MetricExportResult, PeriodicExportingMetricReader
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan, Span, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExportResult

from wakeful_common.telemetry import is_tracing, switch_tracing
from wakeful_common.telemetry.metrics import Instruments, record_with

_log = logging.getLogger(__name__)

_METRIC_INTERVAL_MS = 15_000
_FLUSH_TIMEOUT_S = 3  # a dead back end is retried for longer than Docker waits for a container to stop
_COMPLAINT_INTERVAL_S = 3600


class Collector(NamedTuple):
    url: str
    answers: Callable[[], bool]


class Pipeline:
    """Exports this process's spans and metrics. With no `collector`, the standard variables say where it sends to."""

    def __init__(self, service_name: str, is_wanted: Callable[[str], bool], collector: Collector | None = None) -> None:
        resource = _resource(service_name)
        self._is_on, self._has_traces = False, is_wanted("TRACES")
        self._instruments: Instruments | None = None
        self._shutdowns: list[Callable[[], object]] = []
        if self._has_traces:
            tracers = TracerProvider(resource=resource, shutdown_on_exit=False)
            tracers.add_span_processor(_SpanBatcher(_SpanExporter(collector)))
            trace.set_tracer_provider(tracers)
            self._shutdowns.append(tracers.shutdown)
        if is_wanted("METRICS"):
            interval_ms = None if os.environ.get("OTEL_METRIC_EXPORT_INTERVAL") else _METRIC_INTERVAL_MS
            reader = PeriodicExportingMetricReader(_MetricExporter(collector), interval_ms)
            meters = MeterProvider([reader], resource, shutdown_on_exit=False)
            self._instruments = Instruments(meters.get_meter("wakeful"))
            self._shutdowns.append(meters.shutdown)
        for exporter in (OTLPSpanExporter, OTLPMetricExporter):
            logging.getLogger(exporter.__module__).addFilter(_OncePerHour())

    def switch(self, is_on: bool) -> None:
        if is_on != self._is_on:
            self._is_on = is_on
            switch_tracing(is_on and self._has_traces)
            record_with(self._instruments if is_on else None)
            _log.info("Telemetry is on." if is_on else "Telemetry is off until the collector is back.")

    def close(self) -> None:
        deadline = time.monotonic() + _FLUSH_TIMEOUT_S
        threads = [threading.Thread(target=shutdown, daemon=True) for shutdown in self._shutdowns]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join(max(deadline - time.monotonic(), 0))


def _resource(service_name: str) -> Resource:
    name = os.environ.get("OTEL_SERVICE_NAME") or service_name
    defaults = Resource({"service.instance.id": str(uuid.uuid4()), "service.version": version("wakeful")})
    return defaults.merge(Resource.create({"service.name": name}))


def _aimed_at(collector: Collector | None, path: str) -> dict[str, Any]:
    if collector is None:
        return {}
    session = requests.Session()
    session.trust_env = False  # a proxy cannot reach a container
    return {"endpoint": f"{collector.url}{path}", "session": session}


class _SpanExporter(OTLPSpanExporter):
    """Sends spans, unless the collector has stopped answering."""

    def __init__(self, collector: Collector | None) -> None:
        super().__init__(**_aimed_at(collector, "/v1/traces"))
        self._collector = collector

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        if self._collector and not self._collector.answers():
            return SpanExportResult.FAILURE
        return super().export(spans)


class _MetricExporter(OTLPMetricExporter):
    """Sends metrics, unless the collector has stopped answering."""

    def __init__(self, collector: Collector | None) -> None:
        super().__init__(**_aimed_at(collector, "/v1/metrics"))
        self._collector = collector

    def export(self, *arguments: Any, **options: Any) -> MetricExportResult:
        if self._collector and not self._collector.answers():
            return MetricExportResult.FAILURE
        return super().export(*arguments, **options)


class _SpanBatcher(BatchSpanProcessor):
    def on_start(self, span: Span, parent_context: Context | None = None) -> None:
        """FastAPI records the address, which may hold a search or a name. Its `http.route` says enough."""
        for key in ("url.path", "url.query"):
            if key in (span.attributes or ()):
                span.set_attribute(key, "REDACTED")

    def on_end(self, span: ReadableSpan) -> None:
        is_health_check = span.parent is None and ".alive." in span.name
        if is_tracing() and not is_health_check:
            super().on_end(span)


class _OncePerHour(logging.Filter):
    """Lets one export error an hour into the log.

    A back end that is down, or that takes no metrics, would otherwise fill the log.
    """

    _quiet_until = 0.0

    def filter(self, record: logging.LogRecord) -> bool:
        if is_due := time.monotonic() >= self._quiet_until:
            self._quiet_until = time.monotonic() + _COMPLAINT_INTERVAL_S
        return is_due
