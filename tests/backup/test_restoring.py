"""A restore onto the embedded stores leaves the old state or the new one, and a check leaves everything."""

import errno
import os
import re
import shutil
import subprocess
import tempfile
from itertools import count
from pathlib import Path

import pytest

from tests.backup.killing import is_killed_at
from tests.backup.states import environment_of, run, state_in, succeed, write_archive
from wakeful_backup.records import Chunk, File
from wakeful_backup.switching import DRAFT, settled
from wakeful_common.limits import MIB
from wakeful_common.settings import Settings

STORES = ("store.sqlite", "gateway.sqlite", "memory.sqlite", "graph.sqlite")


def copy(source, target):
    shutil.rmtree(target, ignore_errors=True)
    subprocess.run(["cp", "-a", source, target], check=True)  # which keeps sparse files sparse
    return target


@pytest.fixture(scope="module")
def old_home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("old")
    succeed(environment_of(folder / "home"), "restore", write_archive(folder / "archive", "old"))
    return folder / "home"


@pytest.fixture
def home(old_home, tmp_path):
    return copy(old_home, tmp_path / "home")


@pytest.fixture
def new(tmp_path):
    return write_archive(tmp_path / "archive", "new")


@pytest.fixture
def fast_folder():
    """In memory where there is room, since the stores' syncs would take most of the time."""
    has_room = os.access("/dev/shm", os.W_OK) and shutil.disk_usage("/dev/shm").free > 1024 * MIB
    with tempfile.TemporaryDirectory(dir="/dev/shm" if has_room else None) as folder:
        yield Path(folder)


def listing(home):
    return {path: path.stat().st_mtime_ns for path in home.rglob("*")}


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_a_kill_at_any_write_leaves_the_old_state_or_the_new(old_home, fast_folder, new, tmp_path):
    outcomes, home, furthest = [], fast_folder / "home", tmp_path / "furthest"
    while is_killed_at(len(outcomes), environment_of(copy(old_home, home)), "restore", "--replace", new):
        if (home / DRAFT / "plan").exists() and (home / DRAFT / "old/token").exists():
            copy(home, furthest)
        outcomes.append(state_in(home))
    assert outcomes == sorted(outcomes, reverse=True), "there is one commit point"
    assert {*outcomes} == {"old", "new"}
    assert state_in(home) == "new"
    print(f"{len(outcomes)} kills, of which {outcomes.count('old')} left the old state")

    for write in count():  # and the start that puts the old state back is killed in its turn
        was_killed = is_killed_at(write, environment_of(copy(furthest, home)), "token")
        assert state_in(home) == "old"
        if not was_killed:
            break
    assert write > len(STORES)


@pytest.mark.parametrize(("step", "outcome"), [("plan", "old"), ("committed", "new")])
def test_the_next_start_serves_one_of_them(launch, home, new, monkeypatch, step, outcome):
    with monkeypatch.context() as stopping:
        stopping.setattr("wakeful_backup.restoring.settle", lambda *_, **__: None)
        succeed(environment_of(home), "restore", "--replace", new)
    (home / DRAFT / "committed").rename(home / DRAFT / step)
    said = run(environment_of(home), "doctor").stdout
    assert "A restore has not ended" in said
    assert "--replace" not in said
    wakeful = launch()
    assert [path.name for path in wakeful.workspace.iterdir()] == [f"{outcome}.txt"]
    assert list(home.rglob(DRAFT)) == []


def test_a_lack_of_room_is_refused_with_the_amounts(home, tmp_path, monkeypatch):
    large = write_archive(tmp_path / "large", "new", File(b"data/film", 0o600, 0), *[Chunk(bytes(MIB))] * 50)
    usage, before = shutil.disk_usage(home), listing(home)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=200 * MIB))
    for flag in ("--replace", "--check"):
        said = run(environment_of(home), "restore", flag, large).stderr
        assert re.search(r"needs 211 MiB .* 200 MiB are free\. Nothing was changed\. Free 11 MiB", said)
    assert listing(home) == before


def test_a_disk_that_fills_meanwhile_leaves_the_old_state(home, new, monkeypatch):
    def fail(*_, **__):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as failing:
        failing.setattr(os, "utime", fail)
        assert "No space left" in run(environment_of(home), "restore", "--replace", new).stderr
    assert not (home / DRAFT).exists()
    assert state_in(home) == "old"


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.write_bytes(b"garbage" * 1000),
        lambda path: os.truncate(path, path.stat().st_size // 2),
        lambda path: path.write_bytes(b""),
        lambda path: path.unlink(),
    ],
    ids=["garbage", "halved", "emptied", "lost"],
)
def test_replace_is_the_way_out_of_damage(home, new, damage):
    for name in ("encryption-key", *(f"{store}-wal" for store in STORES)):
        (home / name).write_text("what was there")
    for path in list(filter(os.path.isfile, home.rglob("*"))):
        damage(path)
    succeed(environment_of(home), "restore", "--replace", new)
    assert state_in(home) == "new"


def test_damaged_data_is_not_erased_unasked(home, new):
    for path in (home / "persona.md", *home.glob("*/old.txt")):
        path.unlink()
    (home / "url").write_text("it has served")
    (home / "store.sqlite").write_text("")
    assert "add --replace" in run(environment_of(home), "restore", new).stderr
    assert (home / "store.sqlite").read_bytes() == b"", "the damage must stay plain to the next start"


def test_the_kept_backups_stay_and_can_be_restored(home, new):
    (home / "backups").mkdir()
    kept = new.rename(home / "backups/000001-a.wakeful")
    succeed(environment_of(home), "restore", "--replace", kept)
    assert (state_in(home), kept.exists()) == ("new", True)
    (home / "backups").rename(home / "workspace/backups")
    (home / "backups").symlink_to("workspace/backups")
    other = write_archive(new, "old")
    assert "Move it first" in run(environment_of(home), "restore", "--replace", other).stderr


def test_a_check_changes_nothing_and_works_while_the_home_is_in_use(home, new, tmp_path):
    before, environment = listing(home), environment_of(home, WAKEFUL_WEBUI_HOME=tmp_path / "webui")
    with settled(Settings(home=home)):
        assert "Wakeful is running" in run(environment, "restore", "--replace", new).stderr
        said = succeed(environment, "restore", "--check", new).stderr
    assert "holds 3 records, 1 memory block, 1 fact, 1 media file, 3 other files" in said
    assert listing(home) == before
    succeed(environment_of(tmp_path / "none"), "restore", "--check", new)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["archive", "home"]


def test_a_killed_check_leaves_nothing_for_long(home, new):
    assert is_killed_at(10, environment_of(home), "restore", "--check", new)
    assert list(home.glob(".wakeful-check-*"))
    assert state_in(home) == "old"


def test_an_archive_that_reads_well_but_does_not_restore_fails_both(home, tmp_path):
    unfit = write_archive(tmp_path / "unfit", "new", File(b"data/" + b"x" * 300, 0o600, 0))
    for flag in ("--check", "--replace"):
        assert "File name too long" in run(environment_of(home), "restore", flag, unfit).stderr
    assert state_in(home) == "old"
