"""Running on a machine that has other users, a full disk, or no free descriptor."""

import os
import resource
import shutil
import subprocess
from contextlib import closing, suppress
from pathlib import Path

import psutil
import pytest

from tests.support.processes import Program, need_program, until
from tests.support.wakeful import COMMAND, Wakeful, clean_environment

MIB = 2**20


def run(home, *arguments, **settings):
    environment = clean_environment(WAKEFUL_HOME=home, **settings)
    return subprocess.run([COMMAND, *arguments], env=environment, capture_output=True, text=True, timeout=60)


def test_a_home_that_was_made_beforehand_is_closed_to_others(tmp_path):
    (tmp_path / "plugins").mkdir()
    tmp_path.chmod(0o755)
    assert run(tmp_path, "token").returncode == 0
    assert tmp_path.stat().st_mode & 0o777 == 0o700


@pytest.mark.parametrize("token", ["hunter2", "12" * 20])
def test_a_token_that_could_be_guessed_is_refused(tmp_path, token):
    assert "could be guessed" in run(tmp_path, "up", "--port", "0", WAKEFUL_TOKEN=token).stderr


@pytest.mark.slow
def test_having_no_free_descriptor_passes(launch):
    wakeful = launch(WAKEFUL_BUNDLED_PLUGINS="cron")
    wakeful.remember({"id": "gate", "text": "The gate sticks"})
    process = psutil.Process(wakeful.programs["kernel"].process.pid)
    before = process.rlimit(resource.RLIMIT_NOFILE)
    process.rlimit(resource.RLIMIT_NOFILE, (3, before[1]))
    refused = wakeful.http.post("/api/v1/attachments", content=bytes(MIB))
    assert (refused.status_code, "Too many open files" in refused.text) == (503, True)
    until(lambda: "could not be indexed" in wakeful.log, "the upkeep to meet the limit")
    with pytest.raises(subprocess.TimeoutExpired):
        wakeful.programs["kernel"].process.wait(1)
    process.rlimit(resource.RLIMIT_NOFILE, before)
    assert (wakeful.ask("hello")["status"], wakeful.search("gate")) == ("done", ["gate"])


@pytest.fixture
def on_small_disk(tmp_path, model):
    """A Wakeful whose home is a tmpfs in a mount namespace of its own, and a function that leaves so much free."""
    unshare, nsenter = (need_program(name, "install util-linux") for name in ("unshare", "nsenter"))
    if os.getuid():
        pytest.skip("mounting a small disk takes root")
    (home := tmp_path / "home").mkdir()
    script = f"mount -t tmpfs -o size=400m,mode=755 tmpfs {home} && echo mounted && exec sleep 600"
    with Program([unshare, "--mount", "sh", "-c", script], tmp_path / "mount.log", None, bool) as holder:
        (command := tmp_path / "wakeful").write_text(
            f'#!/bin/sh\nexec {nsenter} --mount --target {holder.process.pid} {COMMAND} "$@"\n'
        )
        command.chmod(0o755)
        disk = Path(f"/proc/{holder.process.pid}/root{home}")

        def leave(mib):
            with (disk / "filler").open("wb") as filler:
                while (excess := shutil.disk_usage(disk).free - mib * MIB) > 0:
                    with suppress(OSError):  # Wakeful has written something meanwhile
                        os.posix_fallocate(filler.fileno(), os.fstat(filler.fileno()).st_size, excess)

        with closing(Wakeful(tmp_path, model, command)) as wakeful:
            yield wakeful, leave, disk


@pytest.mark.slow
def test_a_full_disk_is_named_at_start_and_while_running_and_room_mends_it(on_small_disk):
    wakeful, leave, disk = on_small_disk

    def assert_start_is_refused():
        ended = wakeful.run("up", "--port", "0")
        assert (ended.returncode, b"Make room on it" in ended.stderr) == (1, True), ended.stderr

    leave(8)
    assert_start_is_refused()
    leave(400)
    wakeful.start().remember({"id": "gate", "text": "The gate sticks"})
    assert disk.stat().st_mode & 0o777 == 0o700

    leave(0)
    for path, body in {
        "messages": {"json": {"text": "words " * 5000}},
        "memory/documents": {"json": {"documents": [{"text": "more"}]}},
        "attachments": {"content": bytes(MIB)},
    }.items():
        refused = wakeful.http.post(f"/api/v1/{path}", **body)
        assert (refused.status_code, "disk" in refused.text) == (503, True), refused.text
    assert wakeful.search("gate") == ["gate"]
    leave(400)
    until(wakeful.is_healthy, "the journal to be written again")
    wakeful.remember({"id": "shed", "text": "The shed leaks"})

    leave(0)
    wakeful.programs["kernel"].kill()
    assert_start_is_refused()
    leave(400)
    assert (wakeful.start().search("shed"), wakeful.ask("hello")["status"]) == (["shed"], "done")
