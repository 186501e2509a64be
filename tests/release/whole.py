"""What each stored home holds, and so each backup that a release made of it."""

import hashlib
from contextlib import closing

from tests.release.stored_home import HOMES, SETTINGS
from tests.support.memory import fetch, texts_in
from tests.support.wakeful import Wakeful

BACKUPS = sorted(HOMES.with_name("backups").iterdir())


def assert_restores_whole(archive, tmp_path, model, **settings):
    has_keys = "no-passphrase" not in archive.name
    passphrase = {"WAKEFUL_BACKUP_PASSPHRASE": "a-passphrase-for-the-tests"} if has_keys else {}
    with closing(Wakeful(tmp_path, model, **SETTINGS, **settings)) as stopped:
        restored = stopped.run("restore", "--replace", archive, **passphrase)
    assert restored.returncode == 0, restored.stderr
    assert (b"Enter these again" not in restored.stderr) == has_keys, restored.stderr
    assert_whole(tmp_path, model, has_keys, **settings)


def assert_whole(tmp_path, model, has_keys=True, **settings):
    with closing(Wakeful(tmp_path, model, **SETTINGS, **settings)) as wakeful:
        wakeful.start()
        assert wakeful.message("running")["reply"] == "re: Cut short."
        assert ("user", "The first thing said.") in model.seen("Cut short.")[0].transcript
        chat = [each["text"][:10] for each in wakeful.api("GET", "history")["messages"]]
        assert chat == ["The first ", "use a tool", "Open the s", "Cut short."]
        assert [each["reply"] for each in wakeful.api("GET", "history?user=bo")["messages"]] == ["re: Page me."]
        if not has_keys:
            wakeful.configure("safe", code="maple-heron")
            wakeful.api("PUT", "providers/acme", {"base_url": "http://127.0.0.1:9/v1"})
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
