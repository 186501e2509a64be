"""Decides whether telemetry is sent, and where. Until it is, OpenTelemetry's SDK is not even imported."""

import http.client
import ipaddress
import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from urllib.parse import urlsplit

from wakeful_common.errors import WakefulError

_PROTOBUF = "application/x-protobuf"
_PROBE_TIMEOUT_S = 2
_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.5, 30


@contextmanager
def exporting_spans(service_name: str) -> Iterator[None]:
    """Spans and metrics go to the OTLP endpoint, if one is set, or else to compose's collector while it answers."""
    with ExitStack() as stack:
        if os.environ.get("OTEL_SDK_DISABLED", "").lower() == "true":
            pass
        elif _has_endpoint("TRACES") or _has_endpoint("METRICS"):
            from wakeful_cli.server.otlp import Pipeline

            pipeline = Pipeline(service_name, lambda signal: _has_endpoint(signal) and _is_wanted(signal))
            stack.enter_context(closing(pipeline)).switch(True)
        elif url := os.environ.get("WAKEFUL_COLLECTOR_URL"):
            stack.enter_context(closing(_CollectorWatcher(service_name, _checked(url))))
        yield


def _has_endpoint(signal: str) -> bool:
    return bool(
        os.environ.get(f"OTEL_EXPORTER_OTLP_{signal}_ENDPOINT") or os.environ.get("OTEL_EXPORTER_OTLP_ENDPOINT")
    )


def _is_wanted(signal: str) -> bool:
    return os.environ.get(f"OTEL_{signal}_EXPORTER") != "none"


def _checked(url: str) -> str:
    try:
        parts = urlsplit(url)
        is_usable = parts.scheme == "http" and parts.hostname and parts.port
    except ValueError:
        is_usable = False
    if not is_usable:
        raise WakefulError("WAKEFUL_COLLECTOR_URL must look like http://HOST:4318.")
    return url.rstrip("/").replace(".invalid:", ".invalid.:")  # the dot keeps DNS search domains from being tried


def collector_answers(url: str) -> bool:
    """It must be on a private network and speak OTLP, since some resolvers answer for any name."""
    parts = urlsplit(url)
    try:
        with closing(http.client.HTTPConnection(parts.netloc, timeout=_PROBE_TIMEOUT_S)) as connection:
            connection.connect()
            if ipaddress.ip_address(connection.sock.getpeername()[0]).is_global:
                return False
            connection.request("POST", f"{parts.path}/v1/traces", b"", {"Content-Type": _PROTOBUF})
            response = connection.getresponse()
            return response.status == 200 and response.getheader("Content-Type") == _PROTOBUF
    except (OSError, ValueError, http.client.HTTPException):
        return False


class _CollectorWatcher:
    """Starts the export once a collector answers.

    A compose profile cannot set the services' variables, so they watch for its collector instead.
    """

    def __init__(self, service_name: str, url: str) -> None:
        self._service_name, self._url = service_name, url
        self._is_closing, self._has_flushed = threading.Event(), threading.Event()
        self._has_found = False
        threading.Thread(target=self._watch, name="collector", daemon=True).start()

    def close(self) -> None:
        self._is_closing.set()
        if self._has_found:
            self._has_flushed.wait(2 * _PROBE_TIMEOUT_S)

    def _watch(self) -> None:
        answers, pause_s = partial(collector_answers, self._url), _FIRST_PAUSE_S
        while not answers():
            if self._is_closing.wait(pause_s):
                return
            pause_s = min(2 * pause_s, _LONGEST_PAUSE_S)
        self._has_found = True
        from wakeful_cli.server.otlp import Collector, Pipeline

        with closing(Pipeline(self._service_name, _is_wanted, Collector(self._url, answers))) as pipeline:
            pipeline.switch(True)
            while not self._is_closing.wait(_LONGEST_PAUSE_S / 3):
                pipeline.switch(answers())
        self._has_flushed.set()
