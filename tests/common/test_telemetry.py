"""One input is one trace, received over real OTLP."""

import json
import re
import signal
import time
from contextlib import closing

import pytest

from tests.support import servers
from tests.support.collector import PROMPTLY, Collector
from tests.support.model import Refusal, call, say
from tests.support.processes import free_port, until
from tests.support.wakeful import KEY, TOKEN, Wakeful

PASTED = "ghp_" + "a1B2c3D4e5F6" * 3
KIT = """
    door = plugin.input_channel("door")
    plugin.output_channel("door")(lambda message: note(message.text))
    plugin.stage("on_input")(lambda context: None)
    plugin.tool(name="echo")(lambda text: int(text))
    plugin.tool(name="pass_on")(lambda text: door.inject(text).result())
    plugin.tool(name="consult")(lambda text: plugin.ask(text, priority=1).result())
    @plugin.tool
    def grumble():
        print("grumbling", file=sys.stderr, flush=True)
        await_file("heard")
"""


@pytest.fixture(scope="module")
def collector():
    with Collector() as collector:
        yield collector


@pytest.fixture(scope="module")
def split(tmp_path_factory, _model_server, collector):
    """Four processes."""
    folder = tmp_path_factory.mktemp("traced")
    with servers.nats_server(folder) as nats, servers.redis_server(folder) as redis:
        urls = {"WAKEFUL_NATS_URL": nats.url, "WAKEFUL_REDIS_URL": redis.url}
        settings = urls | PROMPTLY | {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url}
        with closing(Wakeful(folder, _model_server, **settings)) as wakeful:
            assert wakeful.start().add_plugin("kit", KIT)["error"] is None
            yield wakeful


def trace_of(collector, message_id, *names, root="POST /api/v1/messages"):
    """Its spans, once they hold these names and all hang from that one root."""

    def whole():
        traces = {span.trace for span in collector.spans if span.attributes.get("wakeful.message.id") == message_id}
        spans = [span for span in collector.spans if span.trace in traces]
        roots = [span.name for span in spans if span.parent not in {each.id for each in spans}]
        return set(names) <= {span.name for span in spans} and roots == [root] and spans

    return until(whole, f"the whole trace of {message_id}")


def named(spans, name):
    return [span for span in spans if span.name == name]


@pytest.mark.slow
def test_one_input_is_one_connected_trace_with_no_words_in_it(split, model, collector):
    split.http.get("/api/v1/messages/private-id?private=query")
    model.on("private question", call("echo", text="private argument"), say("private reply"))
    split.ask(f"private token {PASTED}")
    spans = trace_of(collector, split.ask("private question")["id"], "serve memory.recall", "chat scripted")
    assert {(span.service, span.name) for span in spans} >= {
        ("wakeful-webui", "POST /api/v1/messages"),
        ("wakeful-kernel", "queued"),
        ("wakeful-kernel", "invoke_agent wakeful"),
        ("wakeful-kernel", "stage on_input"),
        ("wakeful-kernel", "execute_tool echo"),
        ("wakeful-memory", "serve memory.recall"),
        ("wakeful-provider-gw", "chat scripted"),
    }
    assert "error.type" in named(spans, "execute_tool echo")[0].attributes
    until(lambda: any("execute_tool" in name for name in collector.series.copy()), "the metrics")
    for secret in ("private", PASTED, KEY, TOKEN, servers.PASSWORD):
        assert secret.encode() not in b"".join(collector.bodies)


@pytest.mark.slow
def test_a_preempted_input_keeps_its_trace_and_the_interrupter_has_another(split, collector):
    slow, hold = split.begin("slow")
    urgent = split.ask("urgent", level=2)["id"]
    hold.set()
    assert split.message(slow)["status"] == "done"
    spans = trace_of(collector, slow, "suspended")
    assert spans[0].trace != trace_of(collector, urgent, "chat scripted")[0].trace

    def attempts():
        return ["wakeful.cancelled" in span.attributes for span in named(trace_of(collector, slow), "chat scripted")]

    until(lambda: attempts() == [True, False], "the cancelled attempt and its repeat")


@pytest.mark.slow
def test_an_injected_input_has_a_linked_trace_that_ends_with_its_delivery(split, model, collector):
    injected = split.use("pass_on", text="from the door")
    spans = trace_of(collector, injected, "chat scripted", "deliver door", root="plugin inject")
    caller = until(lambda: named(collector.spans, "execute_tool pass_on"), "the caller's span")[0]
    assert named(spans, "plugin inject")[0].links == [caller.id]


@pytest.mark.slow
def test_an_input_that_a_tool_waits_for_is_inside_its_trace(split, model, collector):
    outer = split.ask(model.on("outer", call("consult", text="inner")))["id"]
    until(lambda: len(named(trace_of(collector, outer), "invoke_agent wakeful")) == 2, "both turns")


@pytest.mark.slow
def test_log_lines_carry_the_trace_id(split, model, collector):
    message = split.send(model.on("moan", call("grumble"), Refusal(400)))
    until(lambda: "grumbling" in split.log, "the plugin's line")
    split.touch("kit", "heard")
    assert split.message(message)["status"] == "failed"
    trace = trace_of(collector, message)[0].trace
    assert f"[kit] grumbling trace_id={trace}\n" in split.log
    assert re.search(f"Message {message} failed: .* trace_id={trace}\n", split.log)


def test_prompts_are_sent_when_asked_for_but_not_their_secrets(launch, model):
    with Collector() as collector:
        asked = {"OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "true"}
        wakeful = launch(OTEL_EXPORTER_OTLP_ENDPOINT=collector.url, **asked)
        wakeful.ask(f"my token is {PASTED}")
        wakeful.ask(model.on("and yours?", call("look", key=f"\n{KEY}"), say(f"mine is {TOKEN}")))
        wakeful.programs["kernel"].kill(signal.SIGTERM)  # which sends what is left
    last = named(collector.spans, "chat scripted")[-1].attributes
    messages = json.loads(last["gen_ai.input.messages"])
    assert "my token is" in messages[0]["parts"][0]["content"]
    assert [each["parts"][0]["type"] for each in messages[-2:]] == ["tool_call", "tool_call_response"]
    assert json.loads(last["gen_ai.output.messages"])[0]["parts"][0]["content"].startswith("mine is ")
    assert collector.series
    for secret in (PASTED, KEY, TOKEN):
        assert secret.encode() not in b"".join(collector.bodies)


def test_the_profiles_collector_is_used_only_while_it_answers(launch):
    port = free_port()
    with Collector(port, content_type="text/html") as stranger:
        wakeful = launch(WAKEFUL_COLLECTOR_URL=stranger.url, **PROMPTLY)
        wakeful.ask("unseen")
        assert set(stranger.bodies) == {b""}
    with Collector(port) as collector:
        until(lambda: "Telemetry is on" in wakeful.log, "the collector to be found", 40)
        trace_of(collector, wakeful.ask("seen")["id"], "chat scripted")
        assert len(named(collector.spans, "invoke_agent wakeful")) == 1
    assert wakeful.ask("unseen again")["status"] == "done"
    assert wakeful.programs["kernel"].kill(signal.SIGTERM) == 0
    assert not re.search("WARNING|ERROR|Traceback", wakeful.log)


def test_a_dead_back_end_is_reported_once_and_does_not_hold_up_the_exit(launch):
    wakeful = launch(OTEL_EXPORTER_OTLP_ENDPOINT=f"http://127.0.0.1:{free_port()}", **PROMPTLY)
    assert wakeful.ask("hello")["status"] == "done"
    asked_at = time.monotonic()
    assert wakeful.programs["kernel"].kill(signal.SIGTERM) == 0
    assert time.monotonic() - asked_at < 9
    assert 1 <= len(re.findall("WARNING|ERROR", wakeful.log)) <= 2  # spans, and metrics
