import re
from contextlib import closing

import docker
import pytest

from tests.support.engine import empty_engine, small_image
from tests.support.model import ScriptedModel, call
from tests.support.processes import is_alive, until
from tests.support.wakeful import KEY, Wakeful, unique
from wakeful_plugins.shell_container.container import ContainerRun

SETTINGS = {"WAKEFUL_BUNDLED_PLUGINS": "shell", "WAKEFUL_PLUGIN_IDLE_S": "1"}


def run(wakeful, command, **options):
    return wakeful.use_approved("shell_run", command=command, **options)


def begin(wakeful, tool, command):
    message_id = wakeful.send(wakeful.model.on(unique("go"), call(tool, command=command)))
    wakeful.approve()
    return message_id


def pid_in(wakeful, name):
    path = wakeful.workspace / name
    until(lambda: path.exists() and path.read_text().endswith("\n"), f"the file {name}")
    return int(path.read_text())


def start_job(wakeful, command, **options):
    return re.search(r"job-\w+", wakeful.use_approved("shell_start", command=command, **options))[0]


def test_a_command_runs_only_once_approved(embedded):
    message_id = embedded.send(embedded.model.on(unique("go"), call("shell_run", command="touch denied")))
    embedded.approve("deny")
    embedded.message(message_id)
    assert not (embedded.workspace / "denied").exists()
    assert (
        run(embedded, "echo out; echo 错误 >&2; cat; pwd; exit 3") == f"out\n错误\n{embedded.workspace}\n[Exit code 3.]"
    )
    assert run(embedded, "kill -SEGV $$") == "[Killed by signal 11.]"
    assert "outside the workspace" in run(embedded, "true", folder="..")


def test_a_command_reaches_neither_the_stores_nor_the_keys(embedded):
    result = run(embedded, "env; cat ../store.sqlite; touch ../plugins/new.py")
    assert result.count("Permission denied") == 2
    assert "OPENAI" not in result
    assert KEY not in result


def test_a_flood_keeps_its_start_and_its_end(embedded):
    result = run(embedded, "echo first; seq 100000; printf '\\377last'")
    assert result.startswith("first\n1\n")
    assert result.endswith("last\n[Exit code 0.]")


def test_what_a_command_leaves_behind_ends_with_it(embedded):
    assert run(embedded, "sleep 90 & echo $! > left") == "[Exit code 0.]"
    assert "Ended after 1 s" in run(embedded, "echo $$ > slow; sleep 90", timeout_s=1)
    until(lambda: not any(is_alive(pid_in(embedded, name)) for name in ("left", "slow")), "both to end")


def test_a_stop_ends_the_whole_group(embedded):
    message_id = begin(embedded, "shell_run", "(sleep 90 & echo $! > orphan); sleep 90")
    orphan = pid_in(embedded, "orphan")
    embedded.stop()
    assert embedded.message(message_id)["status"] == "stopped"
    until(lambda: not is_alive(orphan), "the orphan to end")


def test_a_job_outlasts_idleness_and_reports_its_end(embedded):
    job = start_job(embedded, "echo begun; sleep 2.5; until [ -e go ]; do sleep 0.05; done; echo done; exit 4")
    assert embedded.use("shell_output", job=job, wait_s=1) == "begun\n[Still running.]"
    (embedded.workspace / "go").touch()
    embedded.model.await_request(
        f"The background job {job} has ended. [Exit code 4.] shell_output has what it printed."
    )
    assert embedded.use("shell_output", job=job) == "done\n[Exit code 4.]"
    assert f"{job} [Exit code 4.] echo begun" in embedded.use("shell_jobs")
    assert "there is no job job-0" in embedded.use("shell_output", job="job-0")


def test_a_job_ends_when_it_is_killed_or_the_kernel_is(embedded):
    first, _ = (start_job(embedded, f"sleep 90 & echo $! > {name}; wait") for name in ("first", "second"))
    pids = [pid_in(embedded, name) for name in ("first", "second")]
    assert embedded.use("shell_kill", job=first) == "[Killed by signal 9.]"
    until(lambda: list(map(is_alive, pids)) == [False, True], "the first to end")
    embedded.programs["kernel"].kill()
    until(lambda: not is_alive(pids[1]), "the second to end")
    embedded.start()


@pytest.mark.timeout(240)
@pytest.mark.slow
def test_a_container_serves_one_command_and_is_gone(tmp_path, monkeypatch):
    def in_container(command, **options):
        return wakeful.use_approved("shell_run_in_container", command=command, **options)

    with (
        empty_engine() as (_, engine),
        closing(docker.DockerClient(engine["DOCKER_HOST"])) as client,
        ScriptedModel() as model,
        closing(Wakeful(tmp_path, model, WAKEFUL_BUNDLED_PLUGINS="shell-container", **engine)) as wakeful,
    ):
        assert wakeful.start().plugins()["shell-container"]["needs"] == "the setting image"
        wakeful.configure("shell-container", image="small")
        client.api.import_image_from_data(small_image(), repository="small")
        assert in_container("echo kept > here; echo lost > /there; echo oh >&2; exit 3") == "oh\n[Exit code 3.]"
        assert (wakeful.workspace / "here").read_text() == "kept\n"
        assert in_container("[ -e /there ] || echo /sys/class/net/e*") == "/sys/class/net/e*\n[Exit code 0.]"
        assert in_container("sleep 90", timeout_s=1) == "[Ended after 1 s.]"
        assert in_container("echo first; while [ $((i += 1)) -lt 40000 ]; do echo; done").startswith("first")

        monkeypatch.setenv("DOCKER_HOST", engine["DOCKER_HOST"])
        (stopped_early := ContainerRun("small", wakeful.workspace, has_network=False, memory_mib=64)).hang_up()
        stopped_early.run("echo ran > unwanted", timeout_s=60)
        assert not (wakeful.workspace / "unwanted").exists()
        assert client.containers.list(all=True) == []

        for name, end in (("stopped", wakeful.stop), ("killed", wakeful.programs["kernel"].kill)):
            begin(wakeful, "shell_run_in_container", f"echo $$ > {name}; sleep 600")
            pid_in(wakeful, name)
            end()
            until(lambda: not client.containers.list(ignore_removed=True), f"the container to be {name}")
