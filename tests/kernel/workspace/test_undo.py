"""Changes to the workspace: listing them, taking them back, older versions, and outside text in files."""

import os
import shutil
import signal
import stat
import uuid

import pytest

from tests.support.bridge import Bridge
from tests.support.model import call
from tests.support.processes import until
from tests.support.wakeful import Api, unique

pytestmark = pytest.mark.slow

SETTINGS = {"WAKEFUL_BUNDLED_PLUGINS": "files,shell", "WAKEFUL_UNDO_LIMIT_MIB": 4, "WAKEFUL_TRIAGE": "false"}
TOOLS = """
    @plugin.tool(effect="undoable", guests=True)
    def sh(line: str):
        return subprocess.run(line, shell=True, cwd=plugin.workspace.root, capture_output=True, text=True).stdout

    @plugin.tool(effect="reads")
    def download(path: str):
        plugin.workspace.write(path, os.urandom(8).hex().encode())
        return Untrusted("Saved.")

    @plugin.tool(effect="shapes")
    def plan():
        return "Planned."
"""
WAIT = "touch {0}.began; while [ ! -e {0}.go ]; do sleep 0.02; done; rm {0}.began {0}.go"


@pytest.fixture(scope="module")
def _with_tools(_shared_embedded):
    _shared_embedded.add_granted("kit", TOOLS, "workspace")
    return _shared_embedded


@pytest.fixture
def wakeful(_with_tools, model):
    yield _with_tools
    _with_tools.stop(all=True)
    for path in _with_tools.workspace.iterdir():
        shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
    for sign in ("hit a bug", "Exception in", "never retrieved"):
        assert sign not in _with_tools.log


def sh(line):
    return call("sh", line=line)


def do(wakeful, *rounds, **fields):
    return wakeful.ask(wakeful.model.on(unique("work"), *rounds), **fields)


def begin(wakeful, name, *rounds, **fields):
    """One of the rounds must hold WAIT for that name."""
    message_id = wakeful.send(wakeful.model.on(unique("work"), *rounds), **fields)
    until((wakeful.workspace / f"{name}.began").exists, "the command to begin")
    return message_id


def changes(message):
    return {each["path"]: each["kind"] for each in message["changes"]}


def undo(wakeful, message, **body):
    return wakeful.api("POST", f"messages/{message['id']}/undo", body)


def put(wakeful, name, text):
    (path := wakeful.workspace / name).parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def everything_in(folder):
    def described(path):
        mode = path.lstat().st_mode
        return mode, path.readlink() if stat.S_ISLNK(mode) else stat.S_ISREG(mode) and path.read_bytes()

    return {path: described(path) for path in folder.rglob("*")}


def question_in(wakeful, *rounds):
    """What the task asked, which is denied; or None."""
    message_id = wakeful.send(wakeful.model.on(unique("work"), *rounds))

    def pending():
        return wakeful.api("GET", "approvals")["pending"]

    until(lambda: pending() or wakeful.status_of(message_id) == "done", "a question or the end")
    asked = wakeful.approve("deny") if pending() else None
    wakeful.message(message_id)
    return asked


def files_read_by(wakeful, *rounds):
    asked = question_in(wakeful, *rounds, call("plan"))
    return [each["name"] for each in asked["sources"] if each["kind"] == "file"] if asked else []


def test_every_kind_of_change_is_listed_and_taken_back(wakeful, tmp_path):
    for name in ("a.txt", "b.txt", "photos/c.txt", "run.sh", "becomes-folder", "becomes-file/d", "行 `\n.txt"):
        put(wakeful, name, f"only copy of {name}")
    put(wakeful, os.fsdecode(b"latin-\xe9"), "odd")
    put(wakeful, "blank", "")
    (wakeful.workspace / "empty").mkdir(0o750)
    (secret := tmp_path / "secret").write_text("not for plugins")
    (wakeful.workspace / "link").symlink_to(secret)
    before = everything_in(wakeful.workspace)
    line = (
        "rm -r photos empty link blank latin-* 行* becomes-*; chmod +x run.sh; mkdir becomes-folder new; "
        f"echo x | tee becomes-file becomes-folder/e; ln -s {tmp_path} photos; mkfifo pipe"
    )
    done = do(
        wakeful, call("file_write", path="a.txt", content="new"), call("file_move", path="b.txt", to="x/b"), sh(line)
    )
    assert changes(done) == {
        **dict.fromkeys(["a.txt", "run.sh", "photos", "becomes-file", "becomes-folder"], "modified"),
        **dict.fromkeys(["x/b", "new/", "becomes-folder/e"], "created"),
        **dict.fromkeys(["b.txt", "photos/c.txt", "empty/", "link", "blank", "becomes-file/d"], "deleted"),
        **dict.fromkeys(["latin-\\xe9", "行 `\n.txt"], "deleted"),
    }
    assert "Took back the changes to `a.txt`, `b.txt`" in wakeful.ask("/undo")["reply"]
    (wakeful.workspace / "pipe").unlink()
    assert everything_in(wakeful.workspace) == before
    assert list(tmp_path.iterdir()) == [secret]
    assert all(path.read_bytes() != secret.read_bytes() for path in (wakeful.home / "versions" / "copies").iterdir())
    entry = next(each for each in wakeful.api("GET", "history")["messages"] if each["id"] == done["id"])
    assert (entry["changes"], entry["undone"]) == (done["changes"], True)


def test_undo_goes_back_task_by_task_and_a_chat_is_told_of_changes(wakeful, user):
    bridge, path = Bridge(wakeful, kim=user), put(wakeful, "list", "0")
    for number in (1, 2):  # of one size, and as close in time as can be
        text = wakeful.model.on(
            unique("count"), sh(f"touch -r list time; printf {number} > list; touch -r time list; rm time")
        )
        assert bridge.ask("kim", text)["reply"] == f"re: {text}"
        assert bridge.receive()[1] == f"re: {text}\n\nChanged `list`. /undo takes that back."
    assert changes(do(wakeful, sh("cat list"), user=user)) == {}
    for left in "10":
        assert bridge.ask("kim", "/undo")["reply"] == "Took back the changes to `list`."
        assert path.read_text() == left
    bridge.ask("kim", later := unique("what now?"))
    opening = wakeful.model.seen(later)[-1].body["messages"][-1]["content"]
    assert f"The person undid the changes to files behind your reply: re: {text}" in opening
    assert "nothing to undo" in bridge.ask("kim", "/undo")["reply"]
    assert "Nothing was undone" in bridge.ask("kim", "/undo all")["error"]


def test_a_later_edit_is_left_unless_forced_and_is_then_a_version(wakeful):
    name = uuid.uuid4().hex
    path = put(wakeful, name, "first")
    done = do(wakeful, sh(f"printf second > {name}; mkdir made; echo x > made/new; echo x > other"))
    path.write_text("the person's")
    put(wakeful, "made/new", "the person's too")
    reply = wakeful.ask("/undo")["reply"]
    assert f"Took back the changes to `other`.\nLeft `{name}`, `made/new` alone" in reply
    assert "/undo force" in reply
    assert undo(wakeful, done) == {"restored": [], "conflicts": [name, "made/new"], "failed": []}
    assert (path.read_text(), wakeful.api("GET", "history")["messages"][-1]["undone"]) == ("the person's", False)
    wakeful.ask("/undo force")
    assert (path.read_text(), list(wakeful.workspace.iterdir())) == ("first", [path])
    assert wakeful.http.post(f"/api/v1/messages/{done['id']}/undo").status_code == 404

    versions = wakeful.api("GET", f"versions?path={name}")["versions"]
    assert [(each["size_bytes"], each["message_id"]) for each in versions] == [(12, None), (6, None), (5, done["id"])]
    wakeful.api("POST", f"versions/{versions[0]['id']}/restore")
    assert path.read_text() == "the person's"
    assert wakeful.http.post("/api/v1/versions/none/restore").status_code == 404

    assert "file_versions" in wakeful.use("tool_search", query="earlier version of a deleted file")
    assert f"version {versions[1]['id']}: {name}, 6 bytes" in wakeful.use("file_versions", path=name)
    assert changes(do(wakeful, call("file_restore", version=int(versions[1]["id"])))) == {name: "modified"}
    assert path.read_text() == "second"


def test_an_edit_between_two_calls_is_the_persons(wakeful):
    def edit_meanwhile(body):
        if (wakeful.workspace / "both").exists() and not (wakeful.workspace / "mine").exists():
            put(wakeful, "mine", "the person's")
            put(wakeful, "both", "the person's")

    wakeful.model.rule = edit_meanwhile
    done = do(wakeful, sh("echo 1 > both"), sh("echo 2 >> both; echo x > its"))
    assert changes(done) == {"both": "created", "its": "created"}
    assert undo(wakeful, done) == {"restored": ["its"], "conflicts": ["both"], "failed": []}


def test_tasks_that_overlap_and_one_that_is_stopped_each_have_their_own_changes(wakeful):
    wakeful.api("POST", "residents", {"name": "helper", "instructions": "Help."})
    slow = begin(wakeful, "slow", sh(f"echo 1 > early; {WAIT.format('slow')}; echo 1 > late; {WAIT.format('end')}"))
    quick = do(wakeful, sh("echo 2 > quick"), call("file_write", path="note", content="2"), resident="helper")
    assert changes(quick) == {"quick": "created", "note": "created"}
    assert wakeful.http.post(f"/api/v1/messages/{slow}/undo").status_code == 409
    put(wakeful, "slow.go", "")
    until((wakeful.workspace / "end.began").exists, "the second half")
    wakeful.stop(id=slow)
    stopped = wakeful.message(slow)
    assert (stopped["status"], set(changes(stopped))) == ("stopped", {"early", "late", "end.began"})


def test_a_background_jobs_changes_are_its_tasks_until_it_ends(wakeful):
    kept = put(wakeful, "kept", "only copy")
    started = do(wakeful, call("shell_start", command=f"{WAIT.format('job')}; rm kept", notify=False))
    put(wakeful, "job.go", "")
    until(lambda: changes(wakeful.message(started["id"])) == {"kept": "deleted"}, "the job's change")
    put(wakeful, "mine", "the person's")
    assert undo(wakeful, started)["restored"] == ["kept"]
    assert (kept.read_text(), (wakeful.workspace / "mine").exists()) == ("only copy", True)


def test_in_the_owners_workspace_a_guest_only_undoes_their_own_changes(wakeful, user):
    Bridge(wakeful, kim=user)
    guest = Api(wakeful.url, wakeful.api("POST", f"people/{user}/sign-in")["token"], wakeful.model)
    put(wakeful, "theirs", "old")
    put(wakeful, "owners", "old")
    own, owners = do(guest, sh("echo new > theirs")), do(wakeful, sh("echo new > owners"))
    assert guest.api("GET", "versions")["versions"] == []
    newest = wakeful.api("GET", "versions?path=owners")["versions"][0]
    put(wakeful, "theirs", "the owner's edit")
    for path, body, status in [
        (f"messages/{owners['id']}/undo", {}, 404),
        (f"versions/{newest['id']}/restore", {}, 404),
        (f"messages/{own['id']}/undo", {"force": True}, 403),
    ]:
        assert guest.http.post(f"/api/v1/{path}", json=body).status_code == status
    assert undo(guest, own)["conflicts"] == ["theirs"]


def test_a_change_to_what_cannot_be_kept_asks_first(wakeful):
    (large := put(wakeful, "films/large", "")).write_bytes(bytes(2**21))
    (wakeful.workspace / "shortcut").symlink_to(large)
    assert question_in(wakeful, call("file_write", path="small", content="x"), call("file_list")) is None
    for step in (sh("true"), call("file_move", path="films", to="x"), call("file_write", path="shortcut", content="")):
        assert "`films/large` could not be undone" in question_in(wakeful, step)["reason"]
    large.unlink()
    made = do(wakeful, sh("head -c 2000000 /dev/zero > made"))
    assert undo(wakeful, made, force=True) == {"restored": [], "conflicts": [], "failed": ["made"]}
    assert (wakeful.workspace / "made").stat().st_size == 2_000_000


def test_the_oldest_versions_go_when_the_limit_is_reached(wakeful):
    tasks = [do(wakeful, sh("head -c 1000000 /dev/urandom > data")) for _ in range(7)]
    assert len(wakeful.api("GET", "versions?path=data")["versions"]) == 4
    assert sum(path.stat().st_size for path in (wakeful.home / "versions" / "copies").iterdir()) == 5_000_000
    assert undo(wakeful, tasks[1], force=True)["failed"] == ["data"]


def test_outside_text_in_a_file_exposes_the_task_that_reads_it(wakeful):
    put(wakeful, "clean", "the person's own")
    do(wakeful, call("download", path="in/page"), sh("echo made of it > summary; mv clean moved"))
    assert files_read_by(wakeful, call("file_read", path="moved"), sh("cat moved; ls -lR"), call("file_list")) == []
    assert files_read_by(wakeful, call("file_read", path="summary")) == ["summary"]
    assert files_read_by(wakeful, call("file_search", text="x")) == ["in/page", "summary"]
    assert files_read_by(wakeful, call("file_move", path="in", to="out")) == []
    assert files_read_by(wakeful, sh("mv out/page page; wc page; cut -c 2- page > part")) == ["out/page"]

    shutil.copy(wakeful.workspace / "page", wakeful.workspace / "copy")
    put(wakeful, "page", "edited by the person")
    assert files_read_by(wakeful, sh("cat page copy part")) == ["copy", "page", "part"]
    do(wakeful, call("file_delete", path="summary"))
    put(wakeful, "summary", "written afresh")
    assert files_read_by(wakeful, sh("cat summary")) == []
    for is_outside, sources in [(True, ["summary"]), (False, [])]:
        versions = wakeful.api("GET", "versions?path=summary")["versions"]
        wakeful.api(
            "POST", f"versions/{next(each for each in versions if each['outside'] == is_outside)['id']}/restore"
        )
        assert files_read_by(wakeful, sh("cat summary")) == sources


def test_changes_and_marks_outlast_a_crash_in_mid_call_and_a_backup(launch, tmp_path):
    wakeful = launch(WAKEFUL_BUNDLED_PLUGINS="files")
    wakeful.add_granted("kit", TOOLS, "workspace")
    kept = put(wakeful, "kept", "only copy")
    do(wakeful, call("download", path="page"))
    message_id = begin(wakeful, "long", sh("rm kept; touch long.began; sleep 5"))
    wakeful.restart()
    assert changes(wakeful.message(message_id)) == {"kept": "deleted", "long.began": "created"}
    wakeful.restart()
    wakeful.ask("/undo")
    assert kept.read_text() == "only copy"
    done = do(wakeful, call("file_write", path="kept", content="new"))

    wakeful.programs["kernel"].kill(signal.SIGTERM)
    assert wakeful.run("backup", tmp_path / "saved").returncode == 0
    shutil.rmtree(wakeful.home)
    assert wakeful.run("restore", tmp_path / "saved").returncode == 0
    wakeful.start()
    assert files_read_by(wakeful, call("file_read", path="kept"), call("file_read", path="page")) == ["page"]
    assert undo(wakeful, done)["failed"] == ["kept"]
    assert kept.read_text() == "new"


def test_old_versions_go_with_age(launch):
    wakeful = launch(WAKEFUL_BUNDLED_PLUGINS="files", WAKEFUL_UNDO_DAYS=0.5 / 86_400)
    put(wakeful, "note", "old")
    do(wakeful, call("file_delete", path="note"))
    until(lambda: not list((wakeful.home / "versions" / "copies").iterdir()), "the copy to go")
    assert "nothing to undo" in wakeful.ask("/undo")["reply"]
