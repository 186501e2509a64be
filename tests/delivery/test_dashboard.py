"""The dashboard's queries, against a real Prometheus. The collector between it and Wakeful is a stand-in."""

import json
import math
import time
from pathlib import Path

import httpx2
import pytest

from tests.support.collector import PROMPTLY, Collector
from tests.support.model import Refusal, call, say
from tests.support.processes import Program, free_port, need_program, until

FOLDER = Path(__file__).parents[2] / "infra" / "observability"
PANELS = json.loads((FOLDER / "grafana/dashboards/wakeful.json").read_text())["panels"]
QUERIES = {(panel["title"], each["refId"]): each for panel in PANELS for each in panel["targets"] if "expr" in each}


@pytest.fixture
def collector():
    with Collector() as collector:
        yield collector


@pytest.fixture
def prometheus(tmp_path, collector):
    """Yields a function that gives a query's labels and values."""
    program, port = need_program("prometheus", "apt install prometheus, or brew install prometheus"), free_port()
    shipped = (FOLDER / "prometheus.yml").read_text()
    (tmp_path / "prometheus.yml").write_text(shipped.replace("collector:8889", collector.address).replace("15s", "1s"))
    command = [program, "--config.file=prometheus.yml", "--storage.tsdb.path=tsdb"]
    command += [f"--web.listen-address=127.0.0.1:{port}"]

    def query(target, window="1h"):
        expression = target["expr"].replace("$__interval", window).replace("$__range", window)
        response = http.get("/api/v1/query", params={"query": expression})
        assert response.is_success, response.text
        return [(each["metric"], float(each["value"][1])) for each in response.json()["data"]["result"]]

    with (
        Program(command, tmp_path / "prometheus.log", is_ready=lambda log: "Server is ready" in log),
        httpx2.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=30) as http,
    ):
        yield query


def do_a_bit_of_everything(wakeful, model):
    """Five turns, with one failure, one pre-emption, one restart and 120 tokens."""
    wakeful.add_plugin("kit", "plugin.tool(name='crash')(lambda: os._exit(1))")
    usage = {"choices": [], "usage": {"prompt_tokens": 100, "completion_tokens": 20}}
    wakeful.ask(model.on("hello", [*say("hi")[:-1], usage, "[DONE]"]))
    wakeful.ask(model.on("crash", call("crash")))
    wakeful.ask(model.on("fail", Refusal(400)))
    slow, hold = wakeful.begin("slow")
    wakeful.ask("urgent", level=2)
    hold.set()
    wakeful.message(slow)


def test_every_query_returns_data_and_the_counts_are_exact(prometheus, launch, model, collector):
    wakeful = launch(OTEL_EXPORTER_OTLP_ENDPOINT=collector.url, **PROMPTLY)
    do_a_bit_of_everything(wakeful, model)

    def total(title, window="1h"):
        return sum(value for _, value in prometheus(QUERIES[title, "A"], window))

    expected = {"Turns": 5, "Failed turns": 1, "Tokens": 120, "Pre-emptions": 1, "Plugin restarts": 1}
    until(lambda: {title: total(title) for title in expected} == expected, "the totals")
    for name, target in QUERIES.items():
        found = prometheus(target)
        assert any(math.isfinite(value) and value > 0 for _, value in found), name
        for labels, _ in found:
            legend = target.get("legendFormat", "")
            assert legend.count("{{") == sum(f"{{{{{label}}}}}" in legend for label in labels), name
    searches = [each["query"] for panel in PANELS for each in panel["targets"] if "query" in each]
    assert set(searches) <= {f'{{ name = "{span.name}" }}' for span in collector.spans}

    counted_at = time.monotonic()
    time.sleep(1)
    wakeful.restart()
    wakeful.ask("after a restart")
    until(lambda: total("Turns") == 6, "both processes' turns")
    assert total("Turns", f"{int((time.monotonic() - counted_at) * 1000)}ms") == 1
