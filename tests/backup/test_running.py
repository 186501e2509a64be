"""Backups of a Wakeful that is running: from the command, and on the schedule."""

import io
import itertools
import os
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE

import pytest

from tests.chaos.backups import Backup, of_backup
from tests.chaos.load import TALLY, Load
from tests.support.memory import EAGER, fact, upload
from tests.support.processes import until
from tests.support.wakeful import COMMAND, Wakeful
from wakeful_backup.archive import read_archive
from wakeful_backup.records import Blob, Fact, Point
from wakeful_memory.media import blob_key

pytestmark = pytest.mark.slow

PASSPHRASE = {"WAKEFUL_BACKUP_PASSPHRASE": "a long passphrase"}


def make_one(wakeful):
    wakeful.api("POST", "backups")
    return await_end(wakeful)


def await_end(wakeful):
    until(lambda: not wakeful.api("GET", "backups")["is_running"], "the backup to end", 100)
    return wakeful.api("GET", "backups")


def test_a_backup_under_load_holds_all_that_was_confirmed(launch, model, tmp_path):
    wakeful = launch()
    (wakeful.home / "plugins" / "tally.py").write_text(TALLY)
    wakeful.await_plugin("tally")
    with Load(wakeful, seed=1) as load:
        until(lambda: load.history.forgotten, "a file to be forgotten")
        confirmed = load.history.so_far()
        done = wakeful.run("backup", tmp_path / "archive", **PASSPHRASE)
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "archive").stat().st_mode & 0o777 == 0o600
    assert list(of_backup(Backup(tmp_path / "archive", confirmed, 1), model)) == []


def test_documents_media_and_facts_agree_while_memory_churns(launch, model):
    wakeful, is_over = launch(**EAGER), threading.Event()

    def churn(name):
        for number in itertools.takewhile(lambda _: not is_over.is_set(), itertools.count()):
            model.facts[text := f"Ann owns {name}{number}."] = fact("Ann", "owns", f"{name}{number}")
            wakeful.remember({"id": f"{name}{number % 5}", "text": text})
            assert upload(wakeful, text.encode(), "deed.bin", id=f"{name}-deed{number % 2}").is_success

    def assert_consistent():
        done = wakeful.run("backup", "-")
        assert done.returncode == 0, done.stderr
        records = list(read_archive(io.BytesIO(done.stdout)))
        blocks = [each.entry().block for each in records if isinstance(each, Point)]
        held = {blob_key(block.scope, digest) for block in blocks for digest in block.digests}
        assert held
        assert held == {each.key for each in records if isinstance(each, Blob)}
        sources = {each.edge.claim.source for each in records if isinstance(each, Fact)}
        assert {block.document.id for block in blocks if block.state == "distilled"} <= sources

    with ThreadPoolExecutor() as pool:
        writers = [pool.submit(churn, name) for name in ("boat", "car")]
        try:
            assert_consistent()
            assert_consistent()
        finally:
            is_over.set()
    assert [each.result() for each in writers] == [None, None]


def test_a_backup_that_is_stuck_or_killed_keeps_nobody_waiting_and_leaves_nothing(launch, tmp_path):
    wakeful = launch()
    wakeful.workspace.mkdir(exist_ok=True)
    (wakeful.workspace / "film").write_bytes(os.urandom(30_000_000))
    (out := tmp_path / "out").mkdir()
    with subprocess.Popen([COMMAND, "backup", "-"], env=wakeful.environment, stdin=DEVNULL, stdout=PIPE) as stuck:
        assert stuck.stdout.readline() == b"Wakeful backup, format 2\n"
        wakeful.remember({"text": "Nobody reads the rest."})
        assert wakeful.ask("hello")["status"] == "done"
        stuck.kill()
    with subprocess.Popen([COMMAND, "backup", out / "archive"], env=wakeful.environment, stdin=DEVNULL) as killed:
        until(lambda: any(str(out) in each for each in _open_paths(killed.pid)), "the draft")
        killed.kill()
    assert wakeful.ask("hello again")["status"] == "done"
    until(lambda: not _spools(wakeful), "the spools to go")
    assert list(out.iterdir()) == []


def _open_paths(pid):
    paths = []
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(OSError):
            paths.append(str(link.readlink()))
    return paths


def _spools(wakeful):
    return [each for each in _open_paths(wakeful.programs["kernel"].process.pid) if f"{wakeful.home}/#" in each]


def test_the_schedule_rotates_encrypts_shows_failures_and_comes_back(launch, model, tmp_path):
    wakeful = launch()
    wakeful.remember({"id": "gate", "text": "The gate sticks."})
    state = wakeful.api("GET", "backups")
    assert (state["schedule"], state["passphrase"], state["kept"]) == ({"every_hours": 24, "keep": 7}, "none", [])
    assert wakeful.http.patch("/api/v1/backups/schedule", json={"keep": 0}).status_code == 400

    assert wakeful.api("PATCH", "backups/schedule", {"keep": 1})["is_running"], "there is none, so one is due"
    (first,) = await_end(wakeful)["kept"]
    assert not first["is_encrypted"]
    assert not wakeful.api("PATCH", "backups/schedule", {"passphrase": "a long passphrase"})["is_running"]

    (deep := wakeful.home / "data" / "deep").mkdir(parents=True)
    subprocess.run(["mkdir", "-p", "/".join(["x" * 200] * 25)], cwd=deep, check=True)  # too long a path to read
    state = make_one(wakeful)
    assert (state["kept"], "File name too long" in state["failure"]["cause"]) == ([first], True)
    assert "The last backup failed" in wakeful.services()["backups"]["problem"]
    wakeful.programs["kernel"].kill(15)
    assert b"The last backup failed" in wakeful.run("doctor").stdout
    subprocess.run(["rm", "-r", "x" * 200], cwd=deep, check=True)
    wakeful.start()
    assert "backups" in wakeful.services()

    os.utime(wakeful.home / "backups" / first["name"], (2**32, 2**32))  # as if the clock had been set back
    assert wakeful.api("PATCH", "backups/schedule", {"every_hours": 6})["is_running"]
    (second,) = await_end(wakeful)["kept"]
    assert (second["name"][:6], second["is_encrypted"], "backups" in wakeful.services()) == ("000002", True, False)
    assert [path.name for path in (wakeful.home / "backups").iterdir()] == [second["name"]]
    assert wakeful.http.get(f"/api/v1/backups/kept/{first['name']}").status_code == 404

    (tmp_path / "download").write_bytes(wakeful.http.get(f"/api/v1/backups/kept/{second['name']}").content)
    (tmp_path / "new").mkdir()
    with closing(Wakeful(tmp_path / "new", model)) as new:
        assert new.run("restore", tmp_path / "download", **PASSPHRASE).returncode == 0
        state = new.start().api("GET", "backups")
        assert (state["schedule"], state["passphrase"]) == ({"every_hours": 6, "keep": 1}, "saved")
        assert new.search("gate") == ["gate"]
        new.programs["kernel"].kill(15)
        (new.home / "store.sqlite").write_bytes(b"")
        assert b"is damaged" in new.run("backup", tmp_path / "download").stderr
