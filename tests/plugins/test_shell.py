import os
import re
import select
import shlex
import socket
import sys
import time
from contextlib import ExitStack, closing

import docker
import pytest

from tests.support.engine import empty_engine, small_image
from tests.support.model import ScriptedModel, call
from tests.support.processes import is_alive, until, write_wheel
from tests.support.wakeful import COMMAND, KEY, Wakeful, unique
from wakeful_plugins.shell import confinement
from wakeful_plugins.shell_container.container import ContainerRun
from wakeful_sdk import Workspace

SETTINGS = {"WAKEFUL_BUNDLED_PLUGINS": "shell,security-guidance", "WAKEFUL_PLUGIN_IDLE_S": "1"}
DONE = "[Exit code 0.]"
OFFLINE = "\n[It ran offline. Only if it needs the network or installs something, set network=true.]"

pytestmark = pytest.mark.skipif(bool(confinement.obstacle()), reason="this system cannot run a command offline")

ATTEMPTS = """
import ctypes, os, resource, socket
libc = ctypes.CDLL(None, use_errno=True)
def syscall(*arguments):
    if libc.syscall(*arguments) < 0:
        raise OSError
for attempt in {!r}:
    try:
        eval(attempt)
        print("allowed:", attempt)
    except OSError:
        pass
"""

# Runs Wakeful as on a Linux that has no Landlock: a seccomp filter fails the call that asks for it.
WITHOUT_LANDLOCK = f"""#!{sys.executable}
import ctypes, os, struct, sys
steps = [(0x20, 0, 0, 0), (0x15, 0, 1, 444), (6, 0, 0, 0x50026), (6, 0, 0, 0x7FFF0000)]
code, prctl = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *s) for s in steps)), ctypes.CDLL(None).prctl
assert prctl(38, 1, 0, 0, 0) == prctl(22, 2, struct.pack("HP", len(steps), ctypes.addressof(code))) == 0
os.execv("{COMMAND}", sys.argv)
"""


def run(wakeful, command, **options):
    return wakeful.use("shell_run", command=command, **options)


def python(source):
    return f"python3 -c {shlex.quote(source)}"


def outside(result):
    """The text of a result that must be marked as outside text."""
    return re.fullmatch("<untrusted>\n(.*)\n</untrusted>\n.*", result, re.DOTALL)[1]


def begin(wakeful, tool, command):
    return wakeful.send(wakeful.model.on(unique("go"), call(tool, command=command)))


def last_results(wakeful, text):
    return [seen.results[0] for seen in wakeful.model.seen(text)[1:]]


def pid_in(wakeful, name):
    path = wakeful.workspace / name
    until(lambda: path.exists() and path.read_text().endswith("\n"), f"the file {name}")
    return int(path.read_text())


def start_job(wakeful, command, **options):
    use = wakeful.use_approved if options.get("network") else wakeful.use
    return re.search(r"job-\w+", use("shell_start", command=command, **options))[0]


def test_an_offline_command_runs_unasked(embedded):
    result = run(embedded, "echo out; echo 错误 > /dev/stderr; cat; pwd; exit 3")
    assert result == f"out\n错误\n{embedded.workspace}\n[Exit code 3.]{OFFLINE}"
    assert run(embedded, "kill -SEGV $$") == "[Killed by signal 11.]"
    assert "outside the workspace" in run(embedded, "true", folder="..")


def test_a_command_has_the_network_only_once_approved(embedded):
    with socket.create_server(("127.0.0.1", 0)) as server:
        line = f"echo > /dev/tcp/127.0.0.1/{server.getsockname()[1]}"
        assert run(embedded, f"{line}; true").endswith(f"Network is unreachable\n{DONE}{OFFLINE}")
        for almost_true in (1, "1", "TRUE", "true", True):
            text = embedded.model.on(unique("go"), call("shell_run", command=line, network=almost_true))
            message_id = embedded.send(text)
            while embedded.message(message_id, wait=0.05)["status"] != "done":
                if embedded.api("GET", "approvals")["pending"]:
                    embedded.approve("deny")
        assert not select.select([server], [], [], 0)[0]
        assert outside(embedded.use_approved("shell_run", command=line, network=True)) == DONE
        assert select.select([server], [], [], 0)[0]


def test_an_offline_command_reaches_no_other_program(embedded):
    embedded.workspace.mkdir(exist_ok=True)
    abstract, stream, datagrams = "\0" + unique("wakeful"), embedded.workspace / "s", embedded.workspace / "d"
    with ExitStack() as stack:
        tcp = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        (udp := stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))).bind(("127.0.0.1", 0))
        for address in (abstract, str(stream)):
            stack.enter_context(socket.create_server(address, family=socket.AF_UNIX))
        stack.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)).bind(str(datagrams))
        stack.callback(lambda: (stream.unlink(), datagrams.unlink()))
        attempts = [
            f"socket.create_connection({tcp.getsockname()})",
            f"socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', {udp.getsockname()})",
            *(f"socket.socket({family}, socket.SOCK_DGRAM)" for family in (socket.AF_INET6, socket.AF_NETLINK)),
            *(f"socket.socket(socket.AF_UNIX).connect({address!r})" for address in (abstract, "s")),
            "socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b'x', 'd')",
            "syscall(425, 1, bytes(120))",  # io_uring
            "os.fstat(3)",
            "os.kill(os.getppid(), 0)",
            "open(f'/proc/{os.getppid()}/mem', 'rb')",
            "open(f'/proc/{os.getppid()}/fd/0', 'wb')",
            "open(f'/proc/{os.getsid(0)}/fd/1', 'wb')",  # the plugin's
            "resource.prlimit(os.getsid(0), resource.RLIMIT_CORE)",
        ]
        assert run(embedded, "exec " + python(ATTEMPTS.format(attempts))) == DONE


def test_an_offline_command_changes_only_the_workspace_and_its_temporary_folder(embedded):
    line = "echo 'echo ran' > own; chmod u+xs own; tar cf $TMPDIR/t own; tar xpf $TMPDIR/t; [ -u own ] || ./own"
    assert run(embedded, line) == f"ran\n{DONE}"
    (profile := embedded.data_of("shell") / ".profile").write_text("kept")
    (embedded.workspace / "link").symlink_to(profile)
    before = profile.stat()
    attempts = [
        *(f"open(os.environ[{name!r}] + '/planted', 'w')" for name in ("HOME", "VIRTUAL_ENV")),
        "open(os.environ['TMPDIR'] + '/../planted', 'w')",
        "os.listdir(os.environ['TMPDIR'] + '/..')",
        "open('link', 'a')",
        "os.truncate('link', 0)",
        "os.chmod('link', 0)",
        "os.fchmod(os.open('link', os.O_RDONLY), 0)",
        "os.setxattr('link', 'user.planted', b'x')",
        *(f"os.{change}({str(profile)!r}, 'taken')" for change in ("link", "rename")),
    ]
    assert run(embedded, python(ATTEMPTS.format(attempts))) == DONE
    assert (profile.read_text(), profile.stat().st_mode) == ("kept", before.st_mode)
    hard_coded = shlex.quote(str(embedded.home.parent / "tmp" / "x"))
    (embedded.home.parent / "tmp").mkdir()
    assert "[/tmp cannot be used. Use $TMPDIR.]" in run(embedded, f"echo > {hard_coded}")


def test_python_can_use_processes_and_an_event_loop_offline(embedded):
    source = """
import asyncio, multiprocessing, tempfile
with multiprocessing.Pool(2) as pool, tempfile.TemporaryFile():
    print(pool.map(abs, [-1, -2]), asyncio.run(asyncio.sleep(0, "slept")))
"""
    # The address is given, since the tests' folders are too deep for a socket's.
    managed = "from multiprocessing.managers import SyncManager\nwith SyncManager('socket') as m: print(m.list([3]))"
    source += managed if confinement.has_local_sockets() else "print([3])"
    assert run(embedded, python(source)) == f"[1, 2] slept\n[3]\n{DONE}"


def test_a_data_task_of_fifteen_steps_asks_once_for_its_pip_install(embedded):
    (embedded.workspace / "sales").mkdir(parents=True)
    write_wheel(embedded.workspace / "sales", "tally", "1.2")
    install = "pip install --quiet --no-index --find-links . tally"
    total = "import csv, sys; print(sum(int(row[1]) for row in csv.reader(sys.stdin)))"
    steps = [
        ("printf 'pear,3\\napple,4\\npear,5\\n' > sales.csv", ""),
        ("wc -l < sales.csv", "3"),
        ("sort sales.csv > $TMPDIR/sorted", ""),
        ("cut -d, -f1 $TMPDIR/sorted | uniq | xargs", "apple pear"),
        (f"{python(total)} < sales.csv", "12"),
        ("python -c 'import tally' 2>&1 | grep -c 'No module'", "1"),
        (install, None),
        ("python -c 'import tally; print(tally.__version__)'", "1.2"),
        ("pip freeze", "tally==1.2"),
        (f"echo {shlex.quote(total)} > total.py", ""),
        ("grep pear $TMPDIR/sorted | python -c 'import total' | tee pears.txt", "8"),
        ('copy=$(mktemp) && cp pears.txt "$copy" && cat "$copy"', "8"),
        ("tar czf report.tgz pears.txt sales.csv", ""),
        ("rm total.py pears.txt *.whl", ""),
        ("ls | xargs", "report.tgz sales.csv"),
    ]
    calls = [call("shell_run", command=line, folder="sales", network=line == install) for line, _ in steps]
    message_id = embedded.send(text := embedded.model.on(unique("add up the sales"), *calls))
    assert embedded.approve()["arguments"]["command"] == install
    assert embedded.message(message_id)["status"] == "done"
    results = last_results(embedded, text)
    assert outside(results.pop(6)).endswith(DONE)
    # What it has written since then is outside text too.
    results[6:] = [outside(each) if each.startswith("<untrusted>") else each for each in results[6:]]
    assert results == [f"{output}\n{DONE}".lstrip() for line, output in steps if line != install]

    embedded.restart()
    assert run(embedded, "python3 -c 'import tally'") == DONE
    assert not list(embedded.workspace.rglob("tally*"))
    assert OFFLINE in run(embedded, "pip uninstall --yes tally")


def test_a_temporary_folder_is_one_tasks_own(embedded):
    first = run(embedded, "touch $TMPDIR/left; echo $TMPDIR").split()[0]
    assert run(embedded, f"ls -A $TMPDIR; touch {first}/more 2>&1 | grep -c denied") == f"1\n{DONE}"
    assert os.listdir(first) == ["left"]  # noqa: PTH208


def test_undo_takes_back_a_command_and_not_what_a_person_wrote_after_it(embedded):
    assert run(embedded, "touch by-command $TMPDIR/kept") == DONE
    time.sleep(2)  # until then, a job could still announce itself
    (embedded.workspace / "by-person").touch()
    embedded.ask("/undo")
    assert [path.name for path in embedded.workspace.glob("by-*")] == ["by-person"]


def test_offline_commands_and_those_with_the_network_never_run_together(embedded):
    job = start_job(embedded, "sleep 90", network=True)
    assert f"{job} is running with the network" in run(embedded, "touch beside")
    embedded.use("shell_kill", job=job)
    job = start_job(embedded, "sleep 90")
    assert f"{job} is running offline" in embedded.use_approved("shell_run", command="touch beside", network=True)
    embedded.use("shell_kill", job=job)
    assert not (embedded.workspace / "beside").exists()


def test_every_command_asks_once_the_system_cannot_keep_it_offline(tmp_path, model):
    (command := tmp_path / "without-landlock").write_text(WITHOUT_LANDLOCK)
    command.chmod(0o755)
    with closing(Wakeful(tmp_path, model, **SETTINGS)) as wakeful:
        assert run(wakeful.start(), "true") == DONE
    with closing(Wakeful(tmp_path, model, command, **SETTINGS)) as wakeful:
        assert outside(wakeful.start().use_approved("shell_run", command="python -c 'print(1)'")) == f"1\n{DONE}"
        assert "cannot run one offline, because it lacks the Landlock" in wakeful.log_of("shell")


def test_a_command_reaches_neither_the_stores_nor_the_keys(embedded):
    result = embedded.use_approved(
        "shell_run", command="env; cat ../store.sqlite; touch ../plugins/new.py", network=True
    )
    assert result.count("Permission denied") == 2
    assert "OPENAI" not in result
    assert KEY not in result


def test_a_flood_keeps_its_start_and_its_end(embedded):
    result = run(embedded, "echo first; seq 100000; printf '\\377last'")
    assert result.startswith("first\n1\n")
    assert result.endswith("last\n[Exit code 0.]")


def test_what_a_command_leaves_behind_ends_with_it(embedded):
    assert run(embedded, "sleep 90 & echo $! > left") == "[Exit code 0.]"
    assert run(embedded, "setsid sh -c 'echo $$ > daemon; sleep 90' & until [ -s daemon ]; do :; done") == DONE
    assert "Ended after 1 s" in run(embedded, "echo $$ > slow; sleep 90", timeout_s=1)
    assert not any(is_alive(pid_in(embedded, name)) for name in ("left", "daemon", "slow"))


def test_a_stop_ends_the_whole_group(embedded):
    message_id = begin(embedded, "shell_run", "(sleep 90 & echo $! > orphan); sleep 90")
    orphan = pid_in(embedded, "orphan")
    embedded.stop()
    assert embedded.message(message_id)["status"] == "stopped"
    until(lambda: not is_alive(orphan), "the orphan to end")


def test_a_job_outlasts_idleness_and_reports_its_end(embedded):
    job = start_job(embedded, "echo begun; sleep 2.5; until [ -e go ]; do sleep 0.05; done; echo done; exit 4")
    assert outside(embedded.use("shell_output", job=job, wait_s=1)) == "begun\n[Still running.]"
    (embedded.workspace / "go").touch()
    embedded.model.await_request(
        f"The background job {job} has ended. [Exit code 4.] shell_output has what it printed."
    )
    assert outside(embedded.use("shell_output", job=job)) == f"done\n[Exit code 4.]{OFFLINE}"
    assert f"{job} [Exit code 4.] echo begun" in outside(embedded.use("shell_jobs"))
    assert "there is no job job-0" in embedded.use("shell_output", job="job-0")


def test_a_job_ends_when_it_is_killed_or_the_kernel_is(embedded):
    first, _ = (start_job(embedded, f"sleep 90 & echo $! > {name}; wait") for name in ("first", "second"))
    pids = [pid_in(embedded, name) for name in ("first", "second")]
    assert outside(embedded.use("shell_kill", job=first)) == "[Killed by signal 9.]"
    until(lambda: list(map(is_alive, pids)) == [False, True], "the first to end")
    embedded.programs["kernel"].kill()
    until(lambda: not is_alive(pids[1]), "the second to end")
    embedded.start()


@pytest.mark.timeout(240)
@pytest.mark.slow
def test_a_container_serves_one_command_and_is_gone(tmp_path, monkeypatch):
    def in_container(command, **options):
        return wakeful.use("shell_run_in_container", command=command, **options)

    with (
        empty_engine() as (_, engine),
        closing(docker.DockerClient(engine["DOCKER_HOST"])) as client,
        ScriptedModel() as model,
        closing(
            Wakeful(tmp_path, model, WAKEFUL_BUNDLED_PLUGINS="shell-container,security-guidance", **engine)
        ) as wakeful,
    ):
        assert wakeful.start().plugins()["shell-container"]["needs"] == "the setting image"
        wakeful.configure("shell-container", image="small")
        client.api.import_image_from_data(small_image(), repository="small")
        assert in_container("echo kept > here; echo lost > /there; echo oh >&2; exit 3").startswith(
            "oh\n[Exit code 3.]\n[It ran offline."
        )
        assert (wakeful.workspace / "here").read_text() == "kept\n"
        (wakeful.home / "workspaces/shared/rota").write_text("bins")
        assert in_container("read line < /shared/rota; echo $line; echo x > /shared/rota").startswith("bins")
        assert (wakeful.home / "workspaces/shared/rota").read_text() == "bins"
        assert in_container("[ -e /there ] || echo /sys/class/net/e*") == "/sys/class/net/e*\n[Exit code 0.]"
        online = wakeful.use_approved("shell_run_in_container", command="echo /sys/class/net/eth*", network=True)
        assert outside(online) == f"/sys/class/net/eth0\n{DONE}"
        assert in_container("sleep 90", timeout_s=1) == "[Ended after 1 s.]"
        assert in_container("echo first; while [ $((i += 1)) -lt 40000 ]; do echo; done").startswith("first")

        monkeypatch.setenv("DOCKER_HOST", engine["DOCKER_HOST"])
        (
            stopped_early := ContainerRun(
                "small",
                Workspace(wakeful.workspace, wakeful.home / "workspaces/shared"),
                has_network=False,
                memory_mib=64,
            )
        ).hang_up()
        stopped_early.run("echo ran > unwanted", timeout_s=60)
        assert not (wakeful.workspace / "unwanted").exists()
        assert client.containers.list(all=True) == []

        for name, end in (("stopped", wakeful.stop), ("killed", wakeful.programs["kernel"].kill)):
            begin(wakeful, "shell_run_in_container", f"echo $$ > {name}; sleep 600")
            pid_in(wakeful, name)
            end()
            until(lambda: not client.containers.list(ignore_removed=True), f"the container to be {name}")
