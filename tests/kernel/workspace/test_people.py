"""Each person's workspace and the shared one: who reaches what, and whose each change is."""

import io
import shutil
import signal
import zipfile

import pytest

from tests.support.model import call
from tests.support.processes import until
from tests.support.wakeful import Api, unique
from wakeful_plugins.shell import confinement
from wakeful_protocol.spawning import guests_folder

SETTINGS = {"WAKEFUL_BUNDLED_PLUGINS": "files,shell,plugindev", "WAKEFUL_TRIAGE": "false"}
SHELL = ["shell_run", "shell_start", "shell_jobs", "shell_output"]
KIT = """
    @plugin.tool(effect="reads", guests=True)
    def download(path: str):
        plugin.workspace.write(path, os.urandom(8).hex().encode())
        return Untrusted("Saved.")

    @plugin.tool(effect="shapes", guests=True)
    def plan():
        return "Planned."
"""
WAIT = "touch {0}.began; while [ ! -e {0}.go ]; do sleep 0.02; done; rm {0}.began {0}.go"

needs_shell = pytest.mark.skipif(bool(confinement.obstacle()), reason="this system cannot confine a command")


def folder_of(wakeful, user):
    return wakeful.home / "workspaces" / guests_folder(user)


def shared_in(wakeful):
    return wakeful.home / "workspaces" / "shared"


def grant(wakeful, user, *tools):
    wakeful.api("PUT", f"people/{user}/granted-tools", {"tools": tools})


def write(path, content="text", **options):
    return call("file_write", path=path, content=content, **options)


def sh(line, **options):
    return call("shell_run", command=line, **options)


def start(wakeful, *rounds, **fields):
    return wakeful.send(wakeful.model.on(unique("work"), *rounds), **fields)


def changes(wakeful, message_id):
    message = wakeful.message(message_id)
    assert message["status"] == "done", message
    return {each["path"] for each in message["changes"]}


def do(wakeful, *rounds, **fields):
    return changes(wakeful, start(wakeful, *rounds, **fields))


def use(wakeful, user, tool, **arguments):
    return wakeful.results_of(call(tool, **arguments), user=user)[0]


def test_each_person_has_their_own_files_and_no_path_leads_to_anothers(embedded, user):
    other = f"{user}-b"
    assert do(embedded, write("shared/diary", "the owner's secret")) == {"shared/diary"}
    assert do(embedded, write("diary", "a guest's secret"), user=other) == {"diary"}
    assert do(embedded, write("diary", "mine"), write("/shared/rota", "bins"), user=user) == {"diary", "/shared/rota"}
    assert use(embedded, user, "file_list") == "diary (4 bytes)"
    assert "/shared/rota (4 bytes)" in use(embedded, other, "file_list", folder="/shared")
    assert embedded.use("file_read", path="/shared/rota") == "bins"

    owners, others = embedded.workspace / "shared/diary", folder_of(embedded, other) / "diary"
    (folder_of(embedded, user) / "link").symlink_to(others.parent)
    (planted := shared_in(embedded) / "planted").symlink_to(owners)
    climb = f"../../../{guests_folder(other)}/diary"
    for path in (str(owners), str(others), climb, "link/diary", "/shared/planted", "/shared/../../workspace"):
        assert "leads outside" in use(embedded, user, "file_read", path=path)
    assert "leads outside" in embedded.use("file_write", path="/shared/planted", content="overwritten")
    assert "leads outside" in embedded.use("file_read", path=str(others))
    assert "it is a link" in use(embedded, user, "file_move", path="link", to="/shared/link")
    planted.unlink()

    moved = do(embedded, write("trip/plan"), call("file_move", path="trip", to="/shared/"), user=user)
    assert moved == {"/shared/trip/plan"}
    assert use(embedded, other, "file_search", text="text", folder="/shared/trip") == "/shared/trip/plan:1: text"


def test_undo_and_versions_are_their_holders_and_go_by_topic(embedded, user):
    guest = Api(embedded.url, embedded.api("POST", f"people/{user}/sign-in")["token"], embedded.model)
    own, shared = folder_of(embedded, user), shared_in(embedded)
    do(guest, write("note", "first"))
    edit = start(guest, write("note", "second"), write(f"/shared/{user}"))
    changes(guest, edit)
    do(guest, write("trip"), topic="Holiday")
    [version] = guest.api("GET", "versions?path=note")["versions"]
    assert embedded.api("GET", "versions?path=note")["versions"] == []
    for path in (f"messages/{edit}/undo", f"versions/{version['id']}/restore"):
        assert embedded.http.post(f"/api/v1/{path}").status_code == 404

    assert guest.ask("/undo")["reply"] == f"Took back the changes to `note`, `/shared/{user}`."
    assert ((own / "note").read_text(), (own / "trip").exists(), (shared / user).exists()) == ("first", True, False)
    (own / "trip").write_text("edited later")
    assert "/undo force" in guest.ask("/undo", topic="Holiday")["reply"]
    assert guest.ask("/undo force", topic="Holiday")["reply"] == "Took back the changes to `trip`."
    assert f"/shared/{user}, 4 bytes" in guest.use("file_versions", path="/shared")

    both = [start(each, write("/shared/list", "x", append=True)) for each in (guest, embedded)]
    assert [changes(embedded, each) for each in both] == [{"/shared/list"}] * 2


def test_a_mark_follows_a_file_through_the_shared_workspace(embedded, user):
    embedded.add_granted("kit", KIT, "workspaces")
    do(embedded, call("download", path="page"))
    do(embedded, call("file_move", path="page", to="/shared/page"))
    do(embedded, call("file_move", path="/shared/page", to="mine"), user=user)
    guest = Api(embedded.url, embedded.api("POST", f"people/{user}/sign-in")["token"], embedded.model)
    [asked], _ = guest.follow(call("file_read", path="mine"), call("plan"))
    assert [each["name"] for each in asked["sources"]] == ["mine"]


def test_a_granted_tool_that_has_only_the_owners_workspace_refuses(embedded, user):
    embedded.add_granted("old", "@plugin.tool\ndef peek():\n    return os.listdir(plugin.workspace.root)", "workspace")
    grant(embedded, user, "peek", "plugindev_new")
    assert "works only in the owner's workspace" in use(embedded, user, "peek")
    assert "a guest cannot use" in use(embedded, user, "plugindev_new", name="dice")


@needs_shell
@pytest.mark.slow
@pytest.mark.parametrize("network", [False, True])
def test_a_command_reaches_only_its_persons_things(embedded, user, network):
    grant(embedded, user, *SHELL)
    (diary := embedded.workspace / "diary").write_text("secret")
    places = embedded.use("shell_run", command="echo secret > $TMPDIR/note; echo $TMPDIR $HOME").split()
    job = embedded.use("shell_start", command="sleep 60 # secret", notify=False).split()[1].rstrip(".")
    attempts = [
        *(f"cat {diary}", f"ls {diary.parent}", f"echo x >> {diary}", f"chmod 0 {diary}", f"ln {diary} hard"),
        *(f"ln -s {diary} soft && cat soft", f"cat {places[0]}/note", f"ls {places[1]}", "ls ../.."),
        *(f"cat {places[1]}/python*/pyvenv.cfg", "cat /proc/$PPID/cmdline", "kill -0 $PPID"),
        *(f"ln -s {diary} $SHARED/soft", "ln own $SHARED/hard", f"ln $SHARED/{network} hard", "mkfifo $SHARED/pipe"),
        f"mkdir box; ln -s {diary} box/soft; mv box $SHARED/box-{network}",
    ]
    line = f"echo x > own; echo x > moved; mv moved $SHARED/{network}; python -c 'import sys; print(sys.prefix)'\n"
    line += "".join(f"({each}) > /dev/null 2>&1 && echo allowed: {number}\n" for number, each in enumerate(attempts))
    text = embedded.model.on(unique("try"), sh(line + "true", network=network))
    message_id = embedded.send(text, user=user)
    if network:
        embedded.approve()
    assert f"/shared/{network}" in changes(embedded, message_id)
    result = embedded.model.seen(text)[-1].results[0]
    assert "allowed" not in result
    assert str(folder_of(embedded, user).parent) in result
    assert use(embedded, user, "shell_jobs") == "There are no jobs."
    assert "there is no job" in use(embedded, user, "shell_output", job=job)
    embedded.use("shell_kill", job=job)
    assert "Permission denied" in embedded.use("shell_run", command=f"cat {folder_of(embedded, user)}/own")


@needs_shell
@pytest.mark.slow
def test_commands_that_overlap_each_have_their_own_changes(embedded, user):
    grant(embedded, user, *SHELL)
    own, guests = embedded.workspace, folder_of(embedded, user)
    (own / "old").mkdir(parents=True)
    (own / "old/file").touch()
    first = start(embedded, sh(f"{WAIT.format('a')}; echo > first; echo > $SHARED/first"))
    until((own / "a.began").exists, "the first command")
    line = f'echo > second; mv old new; python -c \'open("made", "w")\'; {WAIT.format("b")}'
    second = start(embedded, sh(line), topic="Other")
    until((own / "b.began").exists, "the second command")
    third = start(embedded, sh(f"echo > $SHARED/third; {WAIT.format('c')}"), user=user)
    until((guests / "c.began").exists, "the third command")
    assert do(embedded, write("/shared/fourth"), write("own"), user=f"{user}-b") == {"/shared/fourth", "own"}
    (own / "a.go").touch()
    assert changes(embedded, first) == {"first", "/shared/first"}
    (own / "b.go").touch()
    (guests / "c.go").touch()
    assert changes(embedded, second) == {"second", "old/file", "new/file", "made"}
    assert changes(embedded, third) == {"/shared/third"}


@needs_shell
@pytest.mark.slow
def test_all_workspaces_are_backed_up_and_a_guests_is_exported_and_erased(launch, tmp_path):
    wakeful = launch(**SETTINGS)
    do(wakeful, write("diary", "first draft"), write("/shared/rota", "bins"), user="tom")
    wakeful.programs["kernel"].kill(signal.SIGTERM)
    assert wakeful.run("backup", tmp_path / "saved").returncode == 0
    shutil.rmtree(wakeful.home)
    assert wakeful.run("restore", tmp_path / "saved").returncode == 0
    wakeful.start()

    grant(wakeful, "tom", *SHELL)
    do(wakeful, write("diary", "second draft"), user="tom")
    do(wakeful, call("shell_start", command="while :; do mkdir -p $PWD; sleep 0.05; done"), user="tom")
    export = zipfile.ZipFile(io.BytesIO(wakeful.http.get("/api/v1/people/tom/export").content))
    diaries = {name.split("/")[0]: export.read(name) for name in export.namelist() if name.endswith("/diary")}
    assert diaries == {"workspace": b"second draft", "older-versions": b"first draft"}

    wakeful.api("DELETE", "people/tom")
    assert [list((wakeful.home / each / "guests").iterdir()) for each in ("workspaces", "versions")] == [[], []]
    assert (shared_in(wakeful) / "rota").read_text() == "bins"
    assert use(wakeful, "tom", "shell_jobs").startswith("Error")
    assert "nothing to undo" in wakeful.ask("/undo", user="tom")["reply"]
    assert use(wakeful, "tom", "file_versions") == "No older version is kept there."
    assert do(wakeful, write("diary"), user="tom") == {"diary"}


@needs_shell
@pytest.mark.slow
def test_a_folder_of_the_owners_choosing_stays_theirs(launch, tmp_path):
    wakeful = launch(**SETTINGS, WAKEFUL_WORKSPACE=(own := tmp_path / "mine"))
    grant(wakeful, "tom", *SHELL)
    do(wakeful, write("diary"), call("shell_start", command="sleep 60", notify=False))
    line = "echo a > f; tar cf $SHARED/t f; cd $SHARED; mkdir d; tar xf t -C d; sed -i s/a/b/ d/f; mv d/f g; rm -r d t"
    assert do(wakeful, sh(line), user="tom") == {"f", "/shared/g"}
    assert "Permission denied" in use(wakeful, "tom", "shell_run", command=f"cat {own}/diary")
    assert (list(own.iterdir()), (shared_in(wakeful) / "g").read_text()) == ([own / "diary"], "b\n")
