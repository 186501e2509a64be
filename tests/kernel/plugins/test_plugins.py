"""The life of a plugin: found, loaded, changed, crashed and removed."""

import re
import shutil

import pytest

from tests.support.manual import python_examples
from tests.support.model import call, call_all
from tests.support.prepare import ROOT
from tests.support.processes import is_alive, until

WAYS = ["embedded"]
EDITION = """
    @plugin.tool
    def edition(wait: bool = False) -> str:
        if wait:
            note(os.getpid()); await_file("go")
        return {!r}
"""
GREETER = 'from wakeful_sdk import Plugin\nplugin = Plugin("x")\n@plugin.tool\ndef greet():\n    return "你好，世界"\n'


def test_a_change_takes_effect_while_calls_in_flight_finish_on_the_old_version(wakeful, model):
    assert wakeful.add_plugin("live", EDITION.format("one"))["tools"] == ["edition"]
    slow = wakeful.send(model.on("slow", call("edition", wait=True)))
    [old] = until(lambda: wakeful.notes("live"), "the call")
    wakeful.write_plugin("live", EDITION.format("two"))
    until(lambda: wakeful.results_of(call("edition"), level=1) == ["two"], "the new version")
    wakeful.touch("live", "go")
    wakeful.message(slow)
    assert model.seen("slow")[-1].results == ["one"]
    until(lambda: not is_alive(old), "the old process to end")


def test_the_manuals_task_and_channel(embedded):
    _, doorbell, _, intercom = python_examples("docs/plugins.md")
    embedded.add_plugin("doorbell", doorbell)
    embedded.configure("doorbell", token="anything", check_every_s=0.05)
    embedded.touch("doorbell", "rang")
    until(lambda: "The agent said: re: Someone is at the door." in embedded.log_of("doorbell"), "the reply")

    embedded.add_granted("intercom", intercom, "routes")
    [channel] = embedded.plugins()["intercom"]["offers"]["input_channel"]
    embedded.api("PUT", f"channels/{channel}/accounts/me", {"owner": True})
    sent = embedded.http.post("/plugins/intercom/heard?who=me", content="hello").text
    until(lambda: embedded.message(sent)["delivery"] == "sent", "the delivery")
    assert (embedded.home / "data/plugins/intercom/spoken.txt").read_text() == "re: hello\n"


def test_a_manifest_saved_on_windows_loads_and_a_dropped_plugin_wins_a_clash(embedded):
    manifest = re.search(r"```toml\n(.*?)dependencies", (ROOT / "docs/plugin-management.md").read_text(), re.DOTALL)[1]
    (folder := embedded.home / "installed" / "photos").mkdir(parents=True)
    (folder / "main.py").write_text(GREETER)
    (folder / "plugin.toml").write_text(manifest.replace("Finds", "查找"), "utf-8-sig", newline="\r\n")
    until(lambda: embedded.plugins().get("photos", {}).get("description") == "查找 and shows photos", "the manifest")
    embedded.write_plugin("photos", EDITION.format("mine"))
    until(lambda: embedded.plugins()["photos"]["tools"] == ["edition"], "the dropped one")
    assert [embedded.plugins()["photos"][key] for key in ("origin", "shadows")] == ["dropped", "installed"]
    shutil.rmtree(folder)


def test_the_manuals_example(wakeful):
    (wakeful.home / "plugins" / "shopping.py").write_text(python_examples("docs/plugins.md")[0])
    wakeful.await_plugin("shopping")
    calls = call_all(*(("add_to_list", {"item": item}) for item in ("milk", "sweets", " ")))
    expected = ["Added milk for guest.", "Ask the owner about sweets.", "Error: the item is blank"]
    assert wakeful.results_of(calls, user="guest") == expected


def test_a_broken_change_leaves_the_old_version_serving(wakeful):
    wakeful.add_plugin("live", EDITION.format("one"))
    wakeful.write_plugin("live", "def (")
    assert "live.py, line 10" in until(lambda: wakeful.plugins()["live"]["error"], "the error")
    assert wakeful.use("edition") == "one"
    wakeful.write_plugin("live", EDITION.format("two"))
    until(lambda: wakeful.plugins()["live"]["error"] is None, "the error to clear")
    assert wakeful.use("edition") == "two"


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("import no_such_module", "No module named 'no_such_module' (bad.py, line 10)"),
        ("del plugin", "must make one Plugin"),
        ("plugin.stage('before_lunch')", "there is no stage 'before_lunch'"),
        ("plugin.tool(lambda *many: 0)", "only named parameters"),
        ("os._exit(7)", "exited with code 7"),
    ],
)
def test_a_plugin_that_cannot_load_fails_alone_and_says_why(wakeful, source, expected):
    state = wakeful.add_plugin("bad", source)
    assert state["state"] == "failed"
    assert expected in state["error"]
    assert wakeful.ask("hello")["status"] == "done"


def test_a_taken_or_illegal_tool_name_is_refused_until_it_is_free(wakeful):
    wakeful.add_plugin("first", EDITION.format("first") + "    plugin.tool(name='die')(lambda: os._exit(1))")
    state = wakeful.add_plugin("a_rival", EDITION.format("rival") + "    plugin.tool(name='device/12')(lambda: 0)")
    assert "'device/12' was refused" in state["error"]
    assert "'edition' was refused: PermissionError: the plugin first has that name" in state["error"]
    wakeful.use("die")
    until(lambda: wakeful.plugins()["first"]["tools"], "the restart")
    assert wakeful.use("edition") == "first"
    (wakeful.home / "plugins" / "first.py").unlink()
    until(lambda: wakeful.plugins()["a_rival"]["tools"], "the name to pass on")
    assert wakeful.use("edition") == "rival"


def test_a_folder_is_a_plugin_and_underscored_files_are_not(wakeful):
    (wakeful.home / "plugins" / "_draft.py").write_text(GREETER)
    folder = wakeful.home / "plugins" / "whole"
    folder.mkdir()
    (folder / "dangling.py").symlink_to("nowhere")
    (folder / "words.py").write_text("HELLO = 'from a sibling'")
    (folder / "plugin.py").write_text("from .words import HELLO\n" + GREETER.replace('"你好，世界"', "HELLO"))
    wakeful.await_plugin("whole")
    assert (list(wakeful.plugins()), wakeful.use("greet")) == (["whole"], "from a sibling")


def test_a_link_that_loops_fails_alone(wakeful):
    (wakeful.home / "plugins" / "loop.py").symlink_to("loop.py")
    assert wakeful.add_plugin("live", EDITION.format("one"))["tools"] == ["edition"]
    assert "symbolic links" in wakeful.await_plugin("loop")["error"]


def test_a_file_saved_on_windows_loads_once_it_is_utf_8(wakeful):
    for encoding, cause in (("gbk", "is not UTF-8; save it as UTF-8"), ("utf-16", "is not UTF-8, but UTF-16")):
        (wakeful.home / "plugins" / "saved.py").write_text(GREETER, encoding, newline="\r\n")
        until(lambda: "saved" in wakeful.plugins(), "the plugin")
        wakeful.await_error("saved", cause)
    (wakeful.home / "plugins" / "saved.py").write_text(GREETER, "utf-8-sig", newline="\r\n")
    until(lambda: wakeful.plugins()["saved"]["tools"], "its tool")
    assert wakeful.await_plugin("saved")["error"] is None
    assert wakeful.use("greet") == "你好，世界"


def test_a_crash_costs_one_call_even_if_a_child_holds_the_pipes(wakeful):
    source = """
    import ctypes
    @plugin.tool
    def segfault():
        if (child := os.fork()) == 0:
            time.sleep(90)
        note(child)
        ctypes.string_at(0)
    """
    wakeful.add_plugin("fragile", EDITION.format("back") + source)
    assert "killed by signal 11" in wakeful.use("segfault")
    until(lambda: wakeful.use("edition") == "back", "the restart")
    assert "it crashed" in wakeful.plugins()["fragile"]["error"]
    assert not is_alive(wakeful.notes("fragile")[0])


def test_plugins_and_their_children_die_with_the_kernel_even_when_stuck_in_c(launch, model):
    wakeful = launch()
    source = """
    import ctypes
    @plugin.tool
    def freeze():
        note(f"{os.getpid()} {subprocess.Popen(['sleep', '90']).pid}")
        if sys.platform == "linux":
            ctypes.PyDLL(None).sleep(90)  # holds the interpreter's lock
    """
    wakeful.add_plugin("stuck", source)
    wakeful.send(model.on("go", call("freeze")))
    [pids] = until(lambda: wakeful.notes("stuck"), "the tool")
    wakeful.programs["kernel"].kill()
    until(lambda: not any(map(is_alive, pids.split())), "the processes to end")
