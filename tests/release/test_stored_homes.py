import hashlib
import shutil
from contextlib import closing

import pytest

from tests.release.stored_home import HOMES, SETTINGS
from tests.support.memory import fetch, texts_in
from tests.support.wakeful import Wakeful


@pytest.mark.parametrize("archive", sorted(HOMES.iterdir()), ids=lambda path: path.name)
def test_a_home_of_each_release_opens_whole(archive, tmp_path, model):
    shutil.unpack_archive(archive, tmp_path / "home")
    assert_whole(tmp_path, model)


@pytest.mark.parametrize("archive", sorted(HOMES.with_name("backups").iterdir()), ids=lambda path: path.name)
def test_a_backup_of_each_release_restores_whole(archive, tmp_path, model):
    """Each was made from the stored home of the same name, by that release."""
    with closing(Wakeful(tmp_path, model, **SETTINGS)) as stopped:
        restored = stopped.run("restore", archive, WAKEFUL_BACKUP_PASSPHRASE="a-passphrase-for-the-tests")
    assert restored.returncode == 0, restored.stderr
    assert b"Enter these again" not in restored.stderr
    assert_whole(tmp_path, model)


def assert_whole(tmp_path, model):
    with closing(Wakeful(tmp_path, model, **SETTINGS).start()) as wakeful:
        assert wakeful.message("running")["reply"] == "re: Cut short."
        assert ("user", "The first thing said.") in model.seen("Cut short.")[0].transcript
        wakeful.await_plugin("safe")
        assert wakeful.use("open_safe") == str(len("maple-heron"))

        assert texts_in(wakeful, "graph") == ["Ann lives in Oslo."]
        assert (wakeful.search("自行车", user="bo"), wakeful.search("自行车"), wakeful.search("heron")) == (
            ["bike"],
            [],
            [],
        )
        assert fetch(wakeful, f"[a/b {hashlib.sha256(b'a scan').hexdigest()[:16]}]").content == b"a scan"

        assert "Leap day" in wakeful.use("cron_list")
        assert "cron_add" in wakeful.ask("/audit Leap")["reply"]
        assert "acme" in str(wakeful.api("GET", "providers"))
        assert "clerk" in str(wakeful.api("GET", "residents"))
        assert [each["text"] for each in wakeful.api("GET", "channels/pager/outbox")["deliveries"]] == ["re: Page me."]
        assert wakeful.api("POST", "channels/pager/messages", {"account": "7", "text": "Still paired?"})["id"]
