"""The `wakeful` command."""

import os
import runpy
import signal
import socket
import subprocess
import threading
from contextlib import closing

import pytest

from tests.support.model import Refusal, say
from tests.support.prepare import ROOT
from tests.support.processes import free_port
from tests.support.servers import PASSWORD
from tests.support.wakeful import COMMAND, SERVICES, Wakeful, clean_environment
from wakeful_cli.client import connect
from wakeful_common.errors import UnavailableError, WakefulError
from wakeful_common.home import ensure_encryption_key
from wakeful_common.settings import Settings


@pytest.fixture(scope="module")
def wakeful(tmp_path_factory, _model_server):
    """With a token of its own making. A test that stops it starts it again."""
    with closing(Wakeful(tmp_path_factory.mktemp("commands"), _model_server, WAKEFUL_TOKEN=None)) as wakeful:
        wakeful.start()
        wakeful.http.headers["Authorization"] = f"Bearer {(wakeful.home / 'token').read_text().strip()}"
        yield wakeful


def failure_of(home, *arguments, **settings):
    """The one line that the command prints as it fails."""
    environment = clean_environment(**{"WAKEFUL_HOME": home, "WAKEFUL_EMBEDDING_MODEL": "none"} | settings)
    result = subprocess.run(
        [COMMAND, *map(str, arguments)], env=environment, capture_output=True, text=True, timeout=60
    )
    [line] = [line for line in result.stderr.splitlines() if "No model is configured" not in line]
    assert (result.returncode, result.stdout) == (1, "")
    return line


@pytest.mark.slow
def test_a_port_or_a_home_in_use(wakeful, tmp_path):
    assert f"Port {wakeful.port} is in use" in failure_of(tmp_path / "other", "up", "--port", wakeful.port)
    assert "another Wakeful is using it" in failure_of(wakeful.home, "up", "--port", 0)
    assert wakeful.ask("still here")["status"] == "done"


@pytest.mark.slow
def test_a_home_that_cannot_be_written(tmp_path):
    (tmp_path / "file").touch()
    for home in (tmp_path / "file", tmp_path / "file" / "below", "/proc"):
        assert f"The data folder {home} cannot be used" in failure_of(home, "up", "--port", 0)


@pytest.mark.slow
def test_a_damaged_store_is_left_as_it_is(tmp_path):
    (tmp_path / "store.sqlite").write_bytes(b"not a database" * 100)
    assert "store.sqlite is damaged: file is not a database" in failure_of(tmp_path, "up", "--port", 0)
    assert (tmp_path / "store.sqlite").read_bytes() == b"not a database" * 100


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"WAKEFUL_TOOL_TIMEOUT_S": "soon"}, "WAKEFUL_TOOL_TIMEOUT_S=soon cannot be used"),
        ({"WAKEFUL_REDIS_URL": "localhost"}, "WAKEFUL_REDIS_URL is not a URL"),
        ({"WAKEFUL_TOKEN_FILE": "/no/such/file"}, "WAKEFUL_TOKEN_FILE cannot be read"),
        ({}, "needs WAKEFUL_NATS_URL"),
    ],
)
def test_a_wrong_setting(tmp_path, settings, cause):
    assert cause in failure_of(tmp_path, "serve", "kernel", **settings)


@pytest.mark.parametrize("server", ["NATS", "Redis", "Qdrant", "Neo4j"])
@pytest.mark.slow
def test_a_server_that_is_dead_or_refuses_the_password(request, tmp_path, server):
    url, variable = request.getfixturevalue(f"{server.lower()}_url"), f"WAKEFUL_{server.upper()}_URL"
    dead = f"{url.partition(':')[0]}://user:{PASSWORD}@127.0.0.1:{free_port()}"
    wrong = f"{url.partition(':')[0]}://:wrong-password@{url.rpartition('@')[2].rpartition('/')[2]}"
    for each in (dead, wrong):
        line = failure_of(tmp_path, "up", "--port", 0, **{variable: each})
        assert f"{server} at " in line
        assert PASSWORD not in line


@pytest.mark.slow
def test_ask_finds_the_running_wakeful_by_its_home_alone(wakeful, model):
    assert wakeful.run("ask", "two", "words").stdout == b"re: two words\n"
    assert wakeful.run("ask", "-", stdin="你好\r\n".encode("gbk")).stdout.decode() == "re: 你好\n"
    assert wakeful.run("ask", model.on("escape", say("\x1b[2Jplain"))).stdout == b"[2Jplain\n"

    token = wakeful.run("token").stdout.decode().strip()
    assert (wakeful.home / "token").stat().st_mode & 0o077 == 0
    wakeful.programs["webui"].kill()
    when_stopped = failure_of(wakeful.home, "ask", "x")
    wakeful.start()
    assert "Start it with `wakeful up`" in when_stopped
    assert wakeful.http.get("/v1/models", headers={"Authorization": f"Bearer {token}"}).status_code == 200


def test_ask_fails_with_the_cause(wakeful, model):
    assert "check OPENAI_API_KEY" in failure_of(wakeful.home, "ask", model.on("x", Refusal(401)))
    assert "refuses the token" in failure_of(wakeful.home, "ask", "x", WAKEFUL_TOKEN="wrong")
    assert "is not Wakeful" in failure_of(wakeful.home, "ask", "x", WAKEFUL_URL=model.url)


async def test_silence_and_a_tls_failure_are_not_taken_for_a_stopped_wakeful(tmp_path, wakeful):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        async with connect(Settings(home=tmp_path, url=f"http://127.0.0.1:{silent.getsockname()[1]}")) as client:
            with pytest.raises(UnavailableError, match=r"did not answer in 0\.1 s"):
                await client.request("GET", "status", timeout_s=0.1)
    async with connect(Settings(home=tmp_path, url=f"https://127.0.0.1:{wakeful.port}")) as client:
        with pytest.raises(WakefulError, match=r"TLS with .* failed: .*SSL"):
            await client.request("GET", "status")


def test_a_new_key_is_on_the_disk_before_it_is_used(tmp_path, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.append(os.fstat(descriptor).st_ino))
    ensure_encryption_key(Settings(home=tmp_path))
    assert synced == [(tmp_path / "encryption-key").stat().st_ino, tmp_path.stat().st_ino]


def test_what_composes_first_step_writes_is_on_the_disk(tmp_path, monkeypatch):
    for volume in ("nats", "redis", "qdrant", "neo4j", *SERVICES):
        (tmp_path / volume).mkdir()
    synced = set()
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.add(os.fstat(descriptor).st_ino))
    runpy.run_path(str(ROOT / "infra/init.py"))["write_configuration"](tmp_path)
    assert synced == {path.stat().st_ino for path in tmp_path.rglob("*")}


def test_shutdown_ends_open_streams_quietly(launch, model):
    wakeful, replies = launch(), []
    caller = threading.Thread(target=lambda: replies.append(wakeful.ask(model.on("x", say(threading.Event())))))
    with wakeful.events():
        caller.start()
        model.await_request("x")
        assert wakeful.programs["webui"].kill(signal.SIGINT) == 0
    caller.join()
    assert replies[0]["status"] == "running"
    assert wakeful.log.count("\n") == 1
