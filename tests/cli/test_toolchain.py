"""`wakeful plugin`, run as its users run it."""

import hashlib
import json
import os
import pty
import signal
import subprocess
import sys
import textwrap
import threading
from contextlib import closing, suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support import manual
from tests.support.model import call
from tests.support.processes import Program, until
from tests.support.wakeful import COMMAND, Wakeful, clean_environment
from wakeful_protocol.package import build

pytestmark = pytest.mark.slow

SETTINGS = {"no_proxy": "*"}

HEADER = "from wakeful_sdk import *\nplugin = Plugin('kit')\n"
EDITION = "plugin.tool(name='edition')(lambda: {!r})\n"
ESCAPE = "\x1b[2J"


@pytest.fixture
def wakeful(embedded):
    """The commands speak only HTTP, so one way of running is enough. The test of upgrades crosses the bus."""
    yield embedded
    while plugins := [name for name, state in embedded.plugins().items() if state["origin"] != "bundled"]:
        embedded.api("DELETE", f"plugins/{plugins[0]}?purge=true")


@pytest.fixture
def kit(tmp_path):
    """Writes the folder of a plugin named kit."""

    def write(source, **manifest):
        (folder := tmp_path / "kit").mkdir(exist_ok=True)
        (folder / "plugin.py").write_text(HEADER + textwrap.dedent(source))
        (folder / "plugin.toml").write_text("".join(f"{key} = {json.dumps(manifest[key])}\n" for key in manifest))
        return folder

    return write


def output_of(done, code):
    output = (done.stdout + done.stderr).decode()
    assert done.returncode == code, output
    assert "\x1b" not in output
    return output


def plugin(wakeful, *arguments, code=0, stdin=b""):
    return output_of(wakeful.run("plugin", *arguments, stdin=stdin), code)


def offline(folder, *arguments, code=0):
    environment = clean_environment(WAKEFUL_HOME=folder / "no-home")
    return output_of(
        subprocess.run([COMMAND, "plugin", *arguments], cwd=folder, env=environment, capture_output=True), code
    )


def at_terminal(wakeful, *arguments, prompt, answer):
    """Returns all that the screen showed."""
    keyboard, terminal = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    command = [COMMAND, "plugin", *arguments]
    with (
        subprocess.Popen(command, env=wakeful.environment, start_new_session=True, **streams),
        os.fdopen(keyboard, "r+b", buffering=0) as screen,
    ):
        os.close(terminal)
        shown = b""
        while prompt.encode() not in shown:
            shown += screen.read(4096)
        screen.write(answer.encode())
        with suppress(OSError):  # how Linux says that the other end has closed
            while chunk := screen.read(4096):
                shown += chunk
    return shown.decode()


def upload(wakeful, source):
    return wakeful.http.post("/api/v1/packages", content=build(source).data).json()


def test_the_guide_works_as_written(tmp_path, model):
    (folder := tmp_path / "empty").mkdir()
    request = model.on("Roll a twenty-sided die for me.", call("roll", sides=20))
    keyless = dict.fromkeys(("WAKEFUL_MODEL", "OPENAI_API_KEY", "OPENAI_BASE_URL"))
    with closing(Wakeful(tmp_path, model, **keyless)) as wakeful:
        environment = wakeful.environment | {"PATH": f"{COMMAND.parent}:{os.environ['PATH']}"}
        for language, text in manual.blocks("docs/plugin-guide.md"):
            if language in ("python", "toml"):
                manual.save_block(text, folder)
            elif text == "wakeful up\n":  # this one gets a free port
                wakeful.start()
            elif language == "sh":
                if request in text:  # the reader has just chosen a model in the browser
                    wakeful.api("PUT", "providers/custom", {"base_url": model.url})
                    wakeful.api("PUT", "roles/main", {"model": "custom/scripted"})
                done = subprocess.run(["sh", "-ec", text], cwd=folder, env=environment, input=b"", capture_output=True)
                output = output_of(done, 0)
            else:
                manual.assert_shows(output, text)
        assert "dice" not in wakeful.plugins()
    assert 1 <= int(model.seen(request)[-1].results[0]) <= 20


def test_a_new_lua_plugin_passes_its_test_with_or_without_pytest(tmp_path):
    offline(tmp_path, "new", "月-1", "--lua")
    assert "1 passed" in offline(tmp_path / "月-1", "test")
    with_pytest = subprocess.run([sys.executable, "-m", "pytest", "-q"], cwd=tmp_path / "月-1", capture_output=True)
    assert b"1 passed" in with_pytest.stdout
    assert "exists already" in offline(tmp_path, "new", "月-1", code=1)


def test_failures_name_their_line_and_values(kit):
    folder = kit("raise NotConfiguredError('a compass')")
    tests = """\
    import sys
    def test_sums():
        assert 1 + 1 == 3
    async def test_awaited():
        raise ValueError("\\x1b[2J")
    def test_leaves():
        sys.exit(0)
    def test_fixture(tmp_path): ...
    def test_fine():
        assert (word := "a") in "ab" and word
    """
    (folder / "test_kit.py").write_text(textwrap.dedent(tests))
    (folder / "test_broken.py").write_text("\ndef (")
    expected = """\
    kit loads, and offers nothing until it has a compass.
    failed test_broken.py
    File "...test_broken.py", line 2
    failed test_kit.py::test_sums
    test_kit.py, line 3:
    assert 1 + 1 == 3
    left: 2
    right: 3
    failed test_kit.py::test_awaited
    failed test_kit.py::test_leaves
    skipped test_kit.py::test_fixture
    passed test_kit.py::test_fine
    wakeful: 4 failed, 1 passed, 1 skipped."""
    manual.assert_shows(offline(folder, "test", code=1), expected)
    output = offline(kit("import absent", dependencies=["absent==1"]), "test", code=1)
    assert "No module named 'absent' (plugin.py, line 3)" in output
    assert "pip install absent==1" in output


def test_an_author_is_told_to_declare_that_a_plugin_sees_conversations(kit):
    advice = 'Add "conversations" to the capabilities in plugin.toml.'
    folder = kit("plugin.on_event('message')(print)")
    assert f"plugin.py uses plugin.on_event on line 3, so the plugin sees people's messages. {advice}" in offline(
        folder, "build"
    )
    assert advice in offline(kit("other = plugin\nother.on_event('message')(print)"), "test")
    assert advice not in offline(kit("plugin.on_event('message')(print)", capabilities=["conversations"]), "test")


def test_upgrades_come_by_url_and_by_upload_and_a_broken_one_leaves_the_old_serving(launch, kit, tmp_path):
    wakeful = launch("split", **SETTINGS)
    (tmp_path / "kit.py").write_text(HEADER + EDITION.format("one"))
    assert "kit is ready. Tools: edition." in plugin(wakeful, "install", tmp_path / "kit.py")
    assert wakeful.use("edition") == "one"

    built = offline(tmp_path, "build", kit(EDITION.format("two"), version="../2"), "--output", "shelf")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "shelf")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/kit-.._2.hmap"
        plugin(wakeful, "install", url, "--sha256", built.split()[-1])
        server.shutdown()
    assert wakeful.use("edition") == "two"

    large = kit(EDITION.format("three"))
    (large / "noise").write_bytes(hashlib.shake_128().digest(2 * 2**20))  # more than one message on the bus holds
    plugin(wakeful, "install", "-", stdin=build(large).data)
    output = plugin(wakeful, "install", kit("def ("), code=1)
    assert "the last version still serves" in output
    assert "plugin.py, line 3" in output
    assert wakeful.use("edition") == "three"


def test_a_bad_package_changes_nothing(wakeful, kit, tmp_path):
    upload(wakeful, kit(EDITION.format("one")))
    data = build(kit(EDITION.format("two"))).data
    assert "is not the one expected" in plugin(wakeful, "install", "-", "--sha256", "0" * 64, stdin=data, code=1)
    escaping = data.replace(b"plugin.py", b"../out.py")
    assert "'../out.py' leads outside" in plugin(wakeful, "install", "-", stdin=escaping, code=1)
    assert "No such file" in plugin(wakeful, "install", tmp_path / "absent.hmap", code=1)
    assert 400 <= wakeful.http.post("/api/v1/packages", content=b"<html>").status_code < 500
    assert [path.name for path in (wakeful.home / "installed").iterdir()] == ["kit"]
    assert wakeful.use("edition") == "one"


def test_remove_runs_the_handler_and_keeps_data_unless_purged(wakeful, kit):
    folder = kit("plugin.on_uninstall(lambda: (plugin.data_dir / 'notes').write_text('goodbye'))")
    upload(wakeful, folder)
    assert "are kept" in plugin(wakeful, "remove", "kit")
    assert (wakeful.notes("kit"), list((wakeful.home / "installed").iterdir())) == (["goodbye"], [])
    upload(wakeful, folder)
    plugin(wakeful, "remove", "kit", "--purge")
    assert not (wakeful.home / "data" / "plugins" / "kit").exists()
    assert "There is no plugin named 'kit/..'" in plugin(wakeful, "logs", "kit/..", code=1)


def test_a_dropped_plugin_shadows_gets_no_grant_by_mistake_and_is_only_renamed(wakeful, kit):
    wakeful.add_folder("kit", {"plugin.py": "# the only copy", "plugin.toml": "capabilities = ['kernel']"})
    assert "shadows it" in plugin(wakeful, "install", kit(EDITION.format("installed")), "--yes")
    assert wakeful.plugins()["kit"]["granted"] == []
    assert "The installed plugin of that name takes its place" in plugin(wakeful, "remove", "kit")
    [spare] = (wakeful.home / "plugins").glob("_removed-*-kit")
    assert "the only copy" in (spare / "plugin.py").read_text()
    until(lambda: wakeful.plugins()["kit"]["tools"] == ["edition"], "the installed one")


def test_nothing_is_granted_without_the_owners_word(wakeful, kit, tmp_path):
    def grants():
        state = wakeful.plugins()["kit"]
        return state["granted"], state["allow_tool_override"], state["tools"]

    asked = ["memory", f"read:{tmp_path}/{ESCAPE}"]
    output = plugin(wakeful, "install", kit(EDITION.format("one"), capabilities=asked, version=ESCAPE), stdin=b"y\n")
    assert "`wakeful plugin grant kit --yes`" in output
    assert f"read:{tmp_path}/\\x1b[2J" in output
    manual.assert_shows(
        plugin(wakeful, "list"), "kit \\x1b[2J unconfigured installed -\nIt needs the owner's grant ..."
    )
    assert "Nothing was granted" in at_terminal(wakeful, "grant", "kit", prompt="[y/N]", answer="\n")
    assert grants() == ([], False, [])
    at_terminal(wakeful, "grant", "kit", prompt="[y/N]", answer="y\n")
    assert grants() == (asked, False, ["edition"])
    plugin(wakeful, "revoke", "kit", "memory")
    assert grants() == (asked[1:], False, [])
    plugin(wakeful, "grant", "kit", "memory", "--allow-tool-override")
    assert grants() == (asked[::-1], True, ["edition"])
    plugin(wakeful, "revoke", "kit")
    assert grants() == ([], False, [])


def test_one_command_also_asks_for_what_a_package_did_not_declare(wakeful, kit):
    folder = kit("plugin.on_start(lambda: plugin.on_event('message')(print))", capabilities=["model"])
    shown = "model Ask the AI model, at your cost\nGranted.\nconversations Read everyone's ...\nGranted.\nkit is ready."
    manual.assert_shows(plugin(wakeful, "install", folder, "--yes"), shown)
    assert wakeful.plugins()["kit"]["granted"] == ["model", "conversations"]


def test_settings_are_converted_by_their_types_and_secrets_stay_unseen(wakeful, kit):
    source = """
    import enum, msgspec
    class Settings(msgspec.Struct):
        key: Secret
        zip: str | None = None
        days: int = 1
        loud: bool = False
        hours: list[float] = []
        size: enum.IntEnum("Size", "SMALL LARGE") = 1
        names: dict[str, int] = {}
    settings = plugin.settings(Settings)
    plugin.tool(name="key")(lambda: settings.key.upper())
    """
    assert "It needs the setting key. Run `wakeful plugin set kit`." in plugin(wakeful, "install", kit(source))
    assignments = ["zip=007", "days=3", "loud=yes", "hours=1, 2.5", "size=2", 'names={"a=b": 1}']
    plugin(wakeful, "set", "kit", "key", *assignments, stdin=b"piped-secret\n")
    assert wakeful.use("key") == "PIPED-SECRET"
    assert "days must be integer" in plugin(wakeful, "set", "kit", "zip=1", "days=soon", code=1)
    screen = at_terminal(wakeful, "set", "kit", "key", "--unset", "days", prompt="shown): ", answer="typed-secret\n")
    assert "typed-secret" not in screen
    assert wakeful.use("key") == "TYPED-SECRET"
    values = {"zip": "007", "loud": True, "hours": [1, 2.5], "size": 2, "names": {"a=b": 1}}
    assert wakeful.api("GET", "plugins/kit/settings")["values"] == values
    manual.assert_shows(plugin(wakeful, "set", "kit"), "key secret (set)\nzip string 007\ndays integer 1 (default)")


def test_a_followed_log_shows_each_line_once_also_across_a_restart(wakeful, kit, tmp_path):
    upload(wakeful, kit(f"plugin.tool(name='say')(lambda text: print({ESCAPE!r}, text))"))
    wakeful.use("say", text="first")
    command = [COMMAND, "plugin", "logs", "kit", "--follow"]
    with Program(command, tmp_path / "followed", wakeful.environment, lambda log: "first" in log) as follower:
        assert "kit is ready" in plugin(wakeful, "restart", "kit")
        wakeful.use("say", text="second")
        until(lambda: "second" in follower.log, "the new line")
        wakeful.restart()
        wakeful.use("say", text="third")
        until(lambda: "third" in follower.log, "the line after the restart")
        follower.kill(signal.SIGINT)
    assert [follower.log.count(each) for each in ("first", "second", "third", "Traceback", "\x1b")] == [1, 1, 1, 0, 0]
