"""`wakeful doctor`, `status` and `logs` without Docker, and a clean end on SIGTERM."""

import json
import shutil
import signal
import socket
import sqlite3
import subprocess
import time
from contextlib import closing

import pytest

from tests.support.model import Refusal, call
from tests.support.processes import Program, free_port, is_alive, until
from tests.support.servers import PASSWORD
from tests.support.wakeful import COMMAND, KEY, SERVICES, TOKEN, Wakeful, clean_environment
from wakeful_cli.doctor.checks.environment import examine_settings, public_settings
from wakeful_cli.doctor.checks.files import examine_folder
from wakeful_cli.doctor.checks.models import examine_models
from wakeful_cli.doctor.checks.services import split_off_sandbox
from wakeful_common.messages import ModelInfo, ModelState
from wakeful_kernel.plugins.runtime import confine, sandbox

TOOL = "@plugin.tool\ndef roll():\n    note(os.getpid()); await_file('go')\n"
QUESTION = "Say hello in a few words."


class Diagnosis:
    def __init__(self, wakeful, *options, **settings):
        result = wakeful.run("doctor", "--json", *options, **settings)
        assert result.stderr == b""
        assert not any(secret.encode() in result.stdout for secret in (KEY, TOKEN, PASSWORD))
        report = json.loads(result.stdout)
        self.findings, self.changes = report["findings"], report["changes"]
        self.lines = {each["subject"]: f"{each['state']}: {each['detail']} {each['fix']}" for each in self.findings}
        self.faults = {each["subject"] for each in self.findings if each["state"] == "fault"}
        assert (result.returncode, report["ok"]) == ((1, False) if self.faults else (0, True))
        assert all(each["fix"] for each in self.findings if each["state"] != "ok")


@pytest.fixture
def unstarted(tmp_path, model):
    with closing(Wakeful(tmp_path, model)) as wakeful:
        yield wakeful


def contents_of(home):
    return {path: (path.stat().st_size, path.stat().st_mtime_ns) for path in (home, *home.rglob("*"))}


@pytest.mark.slow
def test_a_running_wakeful_is_checked_and_compared_with_its_last_healthy_start(unstarted, model):
    wakeful = unstarted
    wakeful.write_plugin("dice", TOOL)
    wakeful.start()
    until((wakeful.home / "last-good.json").exists, "the snapshot")
    assert not any(secret in (wakeful.home / "last-good.json").read_text() for secret in (KEY, TOKEN))
    sound = Diagnosis(wakeful)
    assert (sound.faults, sound.changes, model.requests) == (set(), [], [])
    stores = [f"store {name}" for name in ("journal", "gateway", "memory", "graph", "vectors", "media")]
    services = [f"service {name}" for name in SERVICES]
    assert {*stores, *services, "model openai/scripted", "plugin dice", "embedder", "sandbox"} <= set(sound.lines)

    wakeful.add_plugin("loud", f"raise ValueError('\\x1b[2Jbroken \\x1b]0;title\\x07by {KEY}')")
    wakeful.api("PUT", "roles/main", {"model": "openai/other"})
    result = wakeful.run("doctor", "--ask", WAKEFUL_ROUND_LIMIT="7")
    text = result.stdout.decode()
    assert (result.returncode, "\x1b" in text, KEY in text, len(model.seen(QUESTION))) == (1, False, False, 1)
    for part in (
        "broken",
        "Fix: Read `wakeful plugin logs loud`",
        "a model answered",
        "WAKEFUL_ROUND_LIMIT was unset, and here is 7.",
        "The main model was openai/scripted, and is openai/other, openai/scripted.",
        "The plugin loud is new.",
        "1 fault.",
    ):
        assert part in text

    status = wakeful.run("status")
    assert (status.returncode, status.stdout.count(b" up ") + status.stdout.count(b" degraded ")) == (0, 4)
    assert "Wakeful is up. Sign in at" in wakeful.run("logs").stdout.decode()

    # After a crash, what was saved last is only in the write-ahead logs.
    wakeful.programs["kernel"].kill()
    (wakeful.home / "plugins" / "loud.py").write_text("def broken(:\n")
    (wakeful.home / "plugins" / "dice.py").unlink()
    before, crashed = contents_of(wakeful.home), Diagnosis(wakeful)
    assert contents_of(wakeful.home) == before
    assert crashed.faults == {"plugin loud"}
    assert "loud.py, line 1" in crashed.lines["plugin loud"]
    assert "is not running" in crashed.lines["service webui"]
    assert {"model openai/other", *stores} <= set(crashed.lines)
    assert "The plugin dice is gone." in crashed.changes


def test_with_nothing_running_every_fault_is_named_and_nothing_is_written(unstarted):
    home = unstarted.home
    (home / "store.sqlite").write_text("not a database" * 100)
    with closing(sqlite3.connect(home / "graph.sqlite")) as database:
        database.executescript("PRAGMA journal_mode = WAL; PRAGMA user_version = 99")
    for path, text in {
        "plugins/odd/plugin.toml": "colour = 'red'",
        "adapters/mine.lua": "return {",
        "vectors/format-99": "",
        "last-good.json": "{",
    }.items():
        (home / path).parent.mkdir(exist_ok=True)
        (home / path).write_text(text)
    before = contents_of(home)
    diagnosis = Diagnosis(
        unstarted,
        WAKEFUL_MODEL="openai/scripted,nobody/model",
        OPENAI_BASE_URL=f"http://127.0.0.1:{free_port()}/v1",
        WAKEFUL_EMBEDDING_MODEL=str(home / "no-model"),
        WAKEFUL_QUEUE_LIMIT="many",
        WAKEFUL_TRIAGE_AFTER="3",
    )
    assert contents_of(home) == before
    expected = {
        "settings": "Correct WAKEFUL_QUEUE_LIMIT",
        "store journal": "wakeful restore",
        "store graph": "Upgrade Wakeful",
        "store vectors": "Upgrade Wakeful",
        "adapter mine": "adapters/mine.lua",
        "model openai/scripted": "cannot be reached (Connection refused). Start that server, or check OPENAI_BASE_URL",
        "model nobody/model": "NOBODY_BASE_URL",
        "embedder": "WAKEFUL_EMBEDDING_MODEL",
        "plugin odd": "plugin.toml, line 1",
    }
    assert diagnosis.faults == set(expected)
    assert [subject for subject, part in expected.items() if part not in diagnosis.lines[subject]] == []
    assert "Did you mean WAKEFUL_TRIAGE_AFTER_S?" in [each["fix"] for each in diagnosis.findings]


@pytest.mark.slow
def test_a_home_that_was_never_used_is_not_made(unstarted, model, tmp_path):
    elsewhere = {"WAKEFUL_HOME": str(tmp_path / "new")}
    model.on(QUESTION, Refusal(401, {"error": {"message": f"{KEY} is wrong"}}))
    diagnosis = Diagnosis(unstarted, "--ask", **elsewhere)
    assert (diagnosis.faults, "check OPENAI_API_KEY" in diagnosis.lines["answer"]) == ({"answer"}, True)
    status = unstarted.run("status", **elsewhere)
    assert (status.returncode, b"Wakeful is not running" in status.stderr) == (1, True)
    assert b"standard error" in unstarted.run("logs", **elsewhere).stdout
    assert not (tmp_path / "new").exists()


@pytest.mark.slow
def test_all_that_hangs_is_waited_for_together(unstarted):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address, began_at = f"127.0.0.1:{silent.getsockname()[1]}", time.monotonic()
        diagnosis = Diagnosis(
            unstarted,
            OPENAI_BASE_URL=f"http://{address}/v1",
            WAKEFUL_NATS_URL=f"nats://user:{PASSWORD}@{address}",
            WAKEFUL_REDIS_URL=f"redis://:{PASSWORD}@{address}",
            WAKEFUL_QDRANT_URL=f"http://:{PASSWORD}@{address}",
            WAKEFUL_NEO4J_URL=f"bolt://neo4j:{PASSWORD}@{address}",
        )
    assert time.monotonic() - began_at < 22  # one after another would take 25 s
    assert diagnosis.faults == {"model openai/scripted", "store nats", "store redis", "store qdrant", "store neo4j"}


def test_with_the_kernel_down_the_rest_is_still_checked_and_each_service_ends_cleanly(launch):
    wakeful = launch("split")
    wakeful.add_plugin("dice", TOOL)
    plugins = [each.pid for each in wakeful.plugin_processes()]
    assert_ends_cleanly(wakeful, "kernel")
    assert not any(map(is_alive, plugins))
    diagnosis = Diagnosis(wakeful)
    assert diagnosis.faults == {"service kernel"}
    assert "`wakeful serve kernel`" in diagnosis.lines["service kernel"]
    for subject in ("service memory", "store nats", "store redis", "plugin dice"):
        assert diagnosis.lines[subject].startswith("ok")
    with wakeful.events():
        for service in ("provider-gw", "memory", "webui"):
            assert_ends_cleanly(wakeful, service)


def assert_ends_cleanly(wakeful, service):
    began_at = time.monotonic()
    assert wakeful.programs[service].kill(signal.SIGTERM) == 0
    assert time.monotonic() - began_at < 10  # after which Docker kills
    assert "Traceback" not in wakeful.log


def test_sigterm_ends_wakeful_up_and_its_plugins_with_a_stream_and_a_tool_open(launch, model):
    wakeful = launch()
    wakeful.add_plugin("dice", TOOL)
    wakeful.send(model.on("roll", call("roll")))
    (pid,) = wakeful.await_notes("dice")
    with wakeful.events():
        assert_ends_cleanly(wakeful, "kernel")
    assert not is_alive(pid)


def test_a_log_file_is_followed(tmp_path):
    (log := tmp_path / "wakeful.log").write_text("old\nnewest\n")
    (tmp_path / "log-path").write_text(str(log))
    command, environment = [COMMAND, "logs", "-f", "-n", "1"], clean_environment(WAKEFUL_HOME=tmp_path)
    with Program(command, tmp_path / "shown", environment, lambda shown: "newest" in shown) as program:
        with log.open("a") as file:
            file.write("\x1b[31mlater\x1b[0m\n")
        until(lambda: "later" in program.log, "the new line")
        assert (program.kill(signal.SIGTERM), program.log) == (-signal.SIGTERM, "newest\nlater\n")


@pytest.mark.parametrize(("free_mib", "state"), [(10, "fault"), (500, "warning"), (5000, "ok")])
def test_free_space(tmp_path, monkeypatch, free_mib, state):
    usage = shutil.disk_usage(tmp_path)._replace(free=free_mib * 2**20)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    assert [each.state for each in examine_folder(tmp_path)] == [state]


def test_the_time_zone_goes_by_the_name_of_its_variable():
    settings, _ = examine_settings({"TZ": "Asia/Tokyo"})
    assert public_settings(settings) == {"TZ": "Asia/Tokyo"}


def test_a_file_in_place_of_the_data_folder(tmp_path):
    (tmp_path / "file").touch()
    environment = clean_environment(WAKEFUL_HOME=tmp_path / "file")
    result = subprocess.run([COMMAND, "doctor"], env=environment, capture_output=True, text=True)
    assert (result.returncode, result.stderr, "is not a folder" in result.stdout) == (1, "", True)


@pytest.mark.parametrize("abi", [0, 1, 5])
def test_what_the_sandbox_lacks_is_told_from_the_kernels_other_problems(monkeypatch, abi):
    monkeypatch.setattr(confine, "landlock_abi", lambda: abi)
    lack, other = sandbox.shortcoming(), "persona.md cannot be used."
    assert [split_off_sandbox(each) for each in (f"{lack} {other}", other)] == [(lack, other), (None, other)]


async def test_a_model_that_its_provider_does_not_list_gets_the_nearest_names():
    class Gateway:
        async def roles(self):
            return {"main": [ModelState("ollama/qwen3"), ModelState("ollama/lama3")]}

        async def providers(self):
            return []

        async def models_of(self, _):
            return [ModelInfo("qwen3:latest"), ModelInfo("llama3")]

    (listed, misspelt), _ = await examine_models(Gateway(), may_ask=False)
    assert (listed.state, misspelt.state) == ("ok", "warning")
    assert misspelt.fix.startswith("The nearest are llama3")
