"""Copying files that others are writing, and what is left out."""

import os
import shutil
import sqlite3
import subprocess
import sys
import venv
from contextlib import closing, contextmanager

import pytest

from tests.support.processes import until
from wakeful_backup import drafts
from wakeful_backup.files import read_files, saved_paths
from wakeful_backup.live import file_copy, spool
from wakeful_backup.placing import FileRestorer
from wakeful_backup.records import File
from wakeful_common.errors import WakefulError

BANK = """
import sqlite3, sys, time
database = sqlite3.connect("bank.db", isolation_level=None)
database.executescript(f"PRAGMA journal_mode = {sys.argv[1]}; PRAGMA synchronous = OFF; PRAGMA wal_autocheckpoint = 5")
database.execute("CREATE TABLE accounts (money, filler)")
database.executemany("INSERT INTO accounts VALUES (100, zeroblob(20000))", [()] * 100)
while True:
    database.execute("BEGIN")
    database.executemany("UPDATE accounts SET money = money + ? WHERE rowid = ?", [(-1, 1), (1, 100)])
    database.execute("COMMIT")
    with open("log", "a") as log:
        print("moved", file=log)
    time.sleep(0.002)
"""


@contextmanager
def copying(home):
    with spool.open_spool(home) as records:
        copy = file_copy.FileCopy(home, records)

        def put_into(folder):
            folder.mkdir()
            restorer = FileRestorer(folder, folder)
            for member in records.read(copy.extents):
                restorer.place(member)
            return folder

        yield copy, put_into


@pytest.fixture
def workspace(tmp_path):
    (folder := tmp_path / "home" / "workspace").mkdir(parents=True)
    return folder


def test_the_copy_follows_changes_until_it_settles(workspace, tmp_path):
    for name in ("changed", "moved", "same"):
        (workspace / name).write_text(name)
    with copying(workspace.parent) as (copy, put_into):
        copy.refresh()
        (workspace / "changed").write_text("CHANGED")
        (workspace / "box").mkdir()
        (workspace / "moved").rename(workspace / "box/moved")
        assert copy.settle() == []
        new = put_into(tmp_path / "new") / "workspace"
    found = {str(path.relative_to(new)): path.read_text() for path in new.rglob("*") if path.is_file()}
    assert found == {"changed": "CHANGED", "box/moved": "moved", "same": "same"}


@pytest.mark.parametrize("journal", ["WAL", "DELETE"])
def test_a_database_that_never_rests_is_whole_and_another_file_is_named(workspace, tmp_path, monkeypatch, journal):
    monkeypatch.setattr(file_copy, "_SETTLE_LIMIT_S", 0)
    with subprocess.Popen([sys.executable, "-c", BANK, journal], cwd=workspace) as bank:
        try:
            until((workspace / "log").exists, "the first transfer")
            with copying(workspace.parent) as (copy, put_into):
                until(lambda: copy.settle() == ["workspace/log"], "the writer to be caught at work")
                new = put_into(tmp_path / "new") / "workspace"
        finally:
            bank.kill()
    assert sorted(path.name for path in new.iterdir()) == ["bank.db", "log"]
    with closing(sqlite3.connect(new / "bank.db")) as database:
        assert database.execute("PRAGMA integrity_check").fetchone() == ("ok",)
        assert database.execute("SELECT sum(money), min(money) < 100 FROM accounts").fetchone() == (10_000, True)


def test_a_folder_that_becomes_a_link_during_the_walk_is_not_followed(workspace):
    (workspace.parent / "encryption-key").write_text("the key")
    (workspace / "box").mkdir()
    walk = saved_paths(workspace.parent)
    assert next(walk)[0].name == "box"
    (workspace / "box").rmdir()
    (workspace / "box").symlink_to("..")
    assert list(walk) == []


def test_a_venv_stays_out_unless_something_would_be_lost(workspace):
    home = workspace.parent
    for folder in ("workspace/site/.venv", "data/plugins/a/env", "workspace/mixed", "plugins/b/venv"):
        venv.create(home / folder, symlinks=True)
    (workspace / "mixed/thesis.txt").touch()
    saved = {each.path for each in read_files(home) if isinstance(each, File) and each.path.endswith(b"pyvenv.cfg")}
    assert saved == {b"workspace/mixed/pyvenv.cfg", b"plugins/b/venv/pyvenv.cfg"}


def test_a_backup_leaves_wakeful_room_to_work(workspace, monkeypatch):
    monkeypatch.setattr(spool, "_SPARE_BYTES", 2 * shutil.disk_usage(workspace).total)
    (workspace / "film").touch()
    with copying(workspace.parent) as (copy, _), pytest.raises(WakefulError, match="Free some space"):
        copy.refresh()


def test_where_a_draft_needs_a_name_the_next_backup_clears_a_dead_one(workspace, monkeypatch):
    monkeypatch.delattr(os, "O_TMPFILE", raising=False)
    (workspace / ".wakeful-backup-dead").touch()
    with drafts.writing_archive(workspace / "first") as first:
        first.write(b"1")
        with drafts.writing_archive(workspace / "second") as second:
            second.write(b"2")
    assert {path.name: path.read_bytes() for path in workspace.iterdir()} == {"first": b"1", "second": b"2"}
