"""The real Dockerfile and compose file, from a bare clone, on a real engine."""

import io
import itertools
import os
import re
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import httpx2
import pytest

from tests.chaos.faults import Fault
from tests.chaos.run import endure
from tests.plugins.servers.searxng import Searxng
from tests.support.compose import SERVICES, Compose
from tests.support.engine import private_engine
from tests.support.manual import readme_plugin
from tests.support.memory import everything, fetch, upload
from tests.support.model import ScriptedModel
from tests.support.processes import until, write_wheel
from wakeful_backup.archive import read_archive
from wakeful_backup.records import Blob

pytestmark = pytest.mark.slow

_FAULTS = [Fault("kill", "kernel"), Fault("cut", "nats", 3), Fault("kill", "redis")]


@pytest.fixture
def engine(wheels):
    """With WAKEFUL_TEST_DOCKER_HOST, that engine and the stock images."""
    host = os.environ.get("WAKEFUL_TEST_DOCKER_HOST")
    with nullcontext({"DOCKER_HOST": host}) if host else private_engine(wheels) as environment:
        yield environment


@pytest.fixture
def compose(engine, clone):
    yield (compose := Compose(engine, clone))
    print(compose("logs", "--tail", "40"))
    compose("down", "--volumes", "--timeout", "5")


def _write_while_a_replica_is_killed(wakeful, compose):
    def bytes_written(replica):
        counters = compose.docker("exec", replica, "cat", "/proc/net/dev").splitlines()[2:]
        return sum(int(line.split()[9]) for line in counters)

    def write_until_killed():
        while not is_killed.is_set():
            ids = [f"{number}.{n}" for number in [next(numbers)] for n in range(3)]
            documents = [{"id": each, "text": f"reading {each} " + "of the meter " * 80} for each in ids]
            confirmed.extend(wakeful.remember(*documents, user="meter"))

    replicas, confirmed = compose("ps", "--quiet", "memory").split(), []
    before, numbers, is_killed = list(map(bytes_written, replicas)), itertools.count(), threading.Event()
    with ThreadPoolExecutor(6) as pool:
        writers = [pool.submit(write_until_killed) for _ in range(6)]
        try:
            until(lambda: len(confirmed) >= 120, "the first writes", timeout_s=120)
            shares = [bytes_written(replica) - earlier for replica, earlier in zip(replicas, before, strict=True)]
            compose.docker("kill", replicas[0])
            count = len(confirmed)
            until(lambda: len(confirmed) >= count + 60, "writes after the kill", timeout_s=120)
        finally:
            is_killed.set()
    assert [writer.result() for writer in writers] == [None] * 6
    assert len(shares) == 3
    assert min(shares) > sum(shares) / 10
    assert sorted(each["id"] for each in everything(wakeful, user="meter", limit=200)) == sorted(confirmed)


def _search_read_write_and_be_reminded(wakeful, compose):
    with Searxng(host="0.0.0.0") as site:
        site.url = site.url.replace("127.0.0.1", "host.docker.internal")
        page = site.add(
            "Herons", f"<html><body><article><p>{'Herons wade in ponds. ' * 30}</p></article>", mime="text/html"
        )
        wakeful.configure("deepsearch", searxng_url=site.url, allow_private=[site.host])
        assert page in wakeful.use("web_search", query="herons")
        assert "Herons wade in ponds." in wakeful.use("web_read", url=page)
    wakeful.use("doc_create", path="herons.docx", content="# Herons\n\nThey wade.")
    assert "They wade." in wakeful.use("doc_read", path="herons.docx")
    assert compose("exec", "-T", "kernel", "ls", "/data/workspace") == "herons.docx\n"
    with wakeful.events() as next_event:
        wakeful.use("cron_add", text="Feed the heron", in_minutes=0.001)
        while "Feed the heron" not in (next_event()[1].get("reply") or ""):
            pass
    assert not [name for name, plugin in wakeful.plugins().items() if plugin["error"]]


def _use_the_shell(wakeful, compose, folder):
    def run(command):
        return wakeful.use("shell_run", command=command)

    write_wheel(folder, "tally", "1.2")
    with (folder / (wheel := "tally-1.2-py3-none-any.whl")).open("rb") as file:
        compose("exec", "-T", "kernel", "sh", "-c", f"cat > /data/workspace/{wheel}", stdin=file)
    connect = f"echo > /dev/tcp/host.docker.internal/{wakeful.model.port}"
    assert "network=true" in run(connect)
    assert "Network is unreachable" in run("python -c 'import socket; socket.socket(type=socket.SOCK_DGRAM)'")
    installed = wakeful.use_approved("shell_run", command=f"{connect} && pip install --no-index {wheel}", network=True)
    assert "Successfully installed tally-1.2" in installed
    script = "import multiprocessing, tally; print(tally.__version__, multiprocessing.Pool(1).map(abs, [-1]))"
    line = f"""file=$(mktemp) && echo 'python3 -c "{script}"' > $file && chmod +x $file && $file && rm {wheel}"""
    assert run(line) == "1.2 [1]\n[Exit code 0.]"
    assert run("touch ~/planted $VIRTUAL_ENV/planted /tmp/planted").count("Permission denied") == 3


def _back_up_from_the_page(wakeful):
    wakeful.api("PATCH", "backups/schedule", {"passphrase": "another passphrase"})
    until(lambda: not wakeful.api("GET", "backups")["is_running"], "the backup", 180)
    state = wakeful.api("GET", "backups")
    assert state["failure"] is None
    archive = wakeful.http.get(f"/api/v1/backups/kept/{state['kept'][0]['name']}").content
    *records, end = read_archive(io.BytesIO(archive), "another passphrase")
    assert b"a file" in [each.data for each in records if isinstance(each, Blob)]
    assert f"Bearer {end.clear_keys.token}" == wakeful.http.headers["Authorization"]
    assert any(b"a-saved-key" in row.value for row in end.clear_keys.rows)


def _erase_and_restore(compose, archive):
    one_off = ("run", "--rm", "-T", "--env", "WAKEFUL_BACKUP_PASSPHRASE=a long passphrase", "backup")
    compose("stop", "kernel", "memory", "provider-gw", "webui")
    with archive.open("wb") as file:
        compose(*one_off, "backup", "-", stdin=subprocess.DEVNULL, stdout=file)
    compose("down", "--volumes", "--timeout", "5")
    compose("up", "--detach", "--wait", "nats", "redis", "qdrant", "neo4j", "backups")
    with archive.open("rb") as file:
        compose(*one_off, "restore", "-", stdin=file)
    compose("up", "--detach", "--wait")


@pytest.mark.timeout(1200)
def test_from_a_bare_clone_to_a_reply_that_used_a_dropped_plugin(compose, engine, clone, tmp_path):
    compose("up", "--detach", "--wait")
    url, code = re.search(r"Sign in at (http://localhost:\d+)/#code=(\S+)", compose("logs", "webui")).groups()
    assert httpx2.post(f"{url}/api/v1/sign-in", json={"token": code}, trust_env=False).status_code == 204
    assert compose("ps", "--format", "{{.Ports}}").count("->") == compose("ps").count("127.0.0.1:") == 1
    assert "0" not in [compose("exec", "-T", service, "id", "-u").strip() for service in SERVICES]
    assert compose("exec", "-T", "kernel", "ls", "/config").split() == ["nats_url", "redis_url"]

    with ScriptedModel(host="0.0.0.0") as model:
        wakeful = compose.api(model)
        assert "No model is configured" in wakeful.ask("hello")["error"]

        model_url = compose.use_model(model)
        compose("up", "--detach", "--wait", "--scale", "memory=3")
        (clone / "plugins" / "local" / "dice.py").write_text(readme_plugin())
        until(lambda: wakeful.plugins().get("dice", {}).get("tools"), "the plugin")
        assert wakeful.use("roll", sides=1) == "1"
        _search_read_write_and_be_reminded(wakeful, compose)
        _use_the_shell(wakeful, compose, tmp_path)
        wakeful.api("PUT", "providers/acme", {"base_url": model_url, "api_key": "a-saved-key"})
        assert wakeful.ask("/model acme/large")["status"] == "done"
        wakeful.remember({"id": "boiler", "text": "The boiler code is maple-heron."})
        photo = upload(wakeful, b"a file", "scan.bin").json()["reference"]
        _write_while_a_replica_is_killed(wakeful, compose)
        _back_up_from_the_page(wakeful)

        compose("kill")
        compose("down")
        compose("up", "--detach", "--wait")
        _erase_and_restore(compose, tmp_path / "archive")
        assert compose("exec", "-T", "webui", "wakeful", "ask", "boiler code?") == "re: boiler code?\n"
        prompt = model.seen("boiler code?")[0]
        assert (prompt.body["model"], prompt.headers["Authorization"]) == ("large", "Bearer a-saved-key")
        assert "maple-heron" in prompt.body["messages"][-1]["content"]
        assert ("tool", "1") in prompt.transcript
        assert fetch(wakeful, photo).content == b"a file"
        wakeful.api("DELETE", "memory/documents/boiler")
        assert "boiler" not in wakeful.search("boiler")
        assert "Traceback" not in compose("logs")
        if "WAKEFUL_TEST_DOCKER_HOST" not in os.environ:  # the faults need the engine's processes to be ours
            assert endure(compose, model, _FAULTS, seed=1) == []
