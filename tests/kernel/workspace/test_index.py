"""What a running Wakeful cannot be brought to meet: a full disk, a clock that stands still, and no inotify."""

import os
import shutil
import sys
import time

import pytest

from wakeful_kernel.workspace.copies import Copies
from wakeful_kernel.workspace.disk import DEPTH_LIMIT, Disk
from wakeful_kernel.workspace.index import Index
from wakeful_kernel.workspace.inotify import Opens


@pytest.fixture
def root(tmp_path):
    (root := tmp_path / "workspace").mkdir()
    (root / "note").write_text("one")
    return root


def index_of(root, disk=Disk):
    index = Index(disk(root), Copies(root.with_name("copies")), 2**20)
    index.load([])
    return index


def test_on_a_full_disk_nothing_counts_as_kept_until_there_is_room(root, monkeypatch):
    index, usage = index_of(root), shutil.disk_usage(root)
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=0))
        index.refresh()
        assert index.unkept_within([""]) == ["note"]
    assert (index.refresh(), index.unkept_within([""])) == ([], [])


def test_an_edit_of_the_same_size_within_one_tick_is_found(root, monkeypatch):
    listing = Disk(root).listing()

    class Frozen(Disk):
        def listing(self):
            return listing

    monkeypatch.setattr(time, "time_ns", lambda: listing.stamps["note"][4])
    (index := index_of(root, Frozen)).refresh()
    (root / "note").write_text("two")
    assert [each.path for each in index.refresh()] == ["note"]


def test_a_folder_that_is_too_deep_cannot_be_kept(root):
    root.joinpath(*"d" * (DEPTH_LIMIT + 2)).mkdir(parents=True)
    (index := index_of(root)).refresh()
    assert index.unkept_within(["d"]) == ["/".join("d" * (DEPTH_LIMIT + 1))]
    assert index.unkept_within(["note"]) == []


@pytest.mark.skipif(sys.platform != "linux", reason="needs inotify")
def test_a_look_is_spared_only_while_nothing_has_changed(root):
    index = index_of(root)
    for change in (
        lambda: (root / "a" / "b").mkdir(parents=True),
        lambda: (root / "a" / "b" / "new").write_text("x"),
        lambda: (root / "a").rename(root / "c"),
        lambda: (root / "c" / "b" / "new").chmod(0o600),
        lambda: shutil.rmtree(root),
    ):
        index.refresh()
        index.refresh()
        assert index.is_current
        change()
        assert not index.is_current
    index.refresh()
    index.refresh()
    assert not index.is_current
    index.stillness.close()


def test_without_inotify_every_marked_file_counts_as_read(root, monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    (opens := Opens(root)).watch({"note": 1})
    assert opens.take() == {"note"}


@pytest.mark.skipif(sys.platform != "linux", reason="needs inotify")
def test_a_read_is_not_lost_in_a_flood_of_others(root):
    names = ["note", "a", "b"]
    for name in names:
        (root / name).touch()
    (opens := Opens(root)).watch(dict.fromkeys(names, 1))
    assert opens.take() == set()
    for name in [*"ab" * 10_000, "note"]:
        os.close(os.open(root / name, os.O_RDONLY))
    assert opens.take() == set(names)
    opens.close()
