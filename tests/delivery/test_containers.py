"""`wakeful doctor`, `status` and `logs` on the host, against small containers on a real engine."""

import json
import socket
import subprocess
import tempfile
from contextlib import closing

import docker
import pytest

from tests.support.engine import empty_engine, small_image
from tests.support.processes import Program, until
from tests.support.wakeful import COMMAND, KEY, clean_environment

pytestmark = pytest.mark.slow

INSIDE = {"findings": [{"subject": "plugin dice", "state": "fault", "detail": "It fell.", "fix": "Pick it up."}]}
WAIT = "exec sleep 600"


class Host:
    def __init__(self, client, environment):
        self.client, self.environment = client, environment

    def start(self, service, script, project="wakeful", **options):
        labels = {"com.docker.compose.project": project, "com.docker.compose.service": service}
        command = ["sh", "-c", script]
        return self.client.containers.run("small", command, labels=labels, detach=True, network_mode="none", **options)

    def run(self, *arguments, **settings):
        return subprocess.run([COMMAND, *arguments], env=self.environment | settings, capture_output=True, text=True)


def check(script):
    return {"test": ["CMD", "sh", "-c", script], "interval": 500_000_000, "retries": 1}


def await_state(container, is_reached):
    until(lambda: container.reload() or is_reached(container), "a container's state")


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    home = tmp_path_factory.mktemp("host") / "home"
    with empty_engine() as (_, engine), closing(docker.DockerClient(engine["DOCKER_HOST"])) as client:
        client.api.import_image_from_data(small_image(wakeful=f"echo '{json.dumps(INSIDE)}'"), repository="small")
        host = Host(client, clean_environment(**engine, WAKEFUL_HOME=home, OPENAI_API_KEY=KEY))
        host.limits_memory = client.info()["MemoryLimit"] and client.info()["SwapLimit"]
        try:
            ended = [
                host.start("init", "true"),
                host.start("kernel", rf"echo first; printf '\033[2Jno room for {KEY}\n'; exit 3"),
                host.start("redis", "exit 1", restart_policy={"Name": "on-failure", "MaximumRetryCount": 1}),
            ]
            if host.limits_memory:
                ended.append(host.start("memory", "exec tail /dev/zero", mem_limit="16m", memswap_limit="16m"))
            healthy = host.start("webui", f"echo serving; {WAIT}", healthcheck=check("true"))
            unhealthy = host.start("nats", WAIT, healthcheck=check("echo no pulse; exit 1"))
            await_state(healthy, lambda each: each.health == "healthy")
            await_state(unhealthy, lambda each: each.health == "unhealthy")
            for container in ended:
                await_state(container, lambda each: each.status == "exited")
            yield host
        finally:
            for container in client.containers.list(all=True):
                container.remove(force=True)
    assert not home.exists()


def test_status_shows_health_restarts_exit_codes_and_kills_for_memory(host):
    result = host.run("status")
    rows = [" ".join(line.split()) for line in result.stdout.splitlines()]
    assert result.returncode == 1
    assert {
        "init exited - 0 0",
        "kernel exited - 0 3",
        "nats running unhealthy 0 -",
        "redis exited - 1 1",
        "webui running healthy 0 -",
        *["memory exited - 0 137 (out of memory)"] * host.limits_memory,
    } <= set(rows)


def test_doctor_explains_each_container_and_adds_the_report_from_inside(host):
    result = host.run("doctor", "--json")
    findings = {each["subject"]: each for each in json.loads(result.stdout)["findings"]}
    causes = {
        "container kernel": "It exited with code 3. Its last line: no room for",
        "container nats": "It fails its health check: no pulse",
        "container redis": "Restarts so far: 1.",
        "plugin dice": "It fell.",
    } | ({"container memory": "killed for lack of memory"} if host.limits_memory else {})
    assert (result.returncode, KEY in result.stdout) == (1, False)
    assert {subject for subject, each in findings.items() if each["state"] != "ok"} == set(causes)
    assert [subject for subject, cause in causes.items() if cause not in findings[subject]["detail"]] == []
    assert "`wakeful logs kernel`" in findings["container kernel"]["fix"]


def test_logs_are_merged_and_lose_their_escapes_and_secrets(host):
    text = host.run("logs", "--tail", "1").stdout
    assert "first" not in text
    assert text.index("kernel | no room") < text.index("webui  | serving")
    assert ("\x1b" in text, KEY in text) == (False, False)
    unknown = host.run("logs", "kernal")
    assert (unknown.returncode, "only init, kernel," in unknown.stderr) == (1, True)


def test_another_project_is_followed_through_a_restart(host, tmp_path):
    container = host.start("kernel", f"echo started; {WAIT}", project="other")
    environment = host.environment | {"COMPOSE_PROJECT_NAME": "other"}
    with Program(
        [COMMAND, "logs", "kernel", "--follow"], tmp_path / "log", environment, lambda log: "started" in log
    ) as logs:
        container.restart(timeout=0)
        until(lambda: logs.log.count("started") > 1, "the second start")
        assert host.run("status", COMPOSE_PROJECT_NAME="other").returncode == 0
        assert logs.log == "kernel | started\n" * 2


def test_an_engine_that_hangs_is_named():
    with tempfile.TemporaryDirectory() as folder, socket.create_server(f"{folder}/engine", family=socket.AF_UNIX):
        environment = clean_environment(WAKEFUL_HOME=folder, DOCKER_HOST=f"unix://{folder}/engine")
        result = subprocess.run([COMMAND, "status"], env=environment, capture_output=True, text=True, timeout=30)
    assert (result.returncode, "The engine cannot be asked" in result.stderr) == (1, True)
