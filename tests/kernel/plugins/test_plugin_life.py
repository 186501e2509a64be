"""Lazy start, hooks, tasks, settings and the override rule."""

import signal

import pytest

from tests.support.model import call
from tests.support.processes import until

pytestmark = pytest.mark.slow

SETTINGS = {"WAKEFUL_PLUGIN_IDLE_S": 1}
LAZY = "note('loaded')\nplugin.tool(name='pid')(lambda: os.getpid())\nplugin.on_stop(lambda: note('stopped'))"
CONFIGURED = """
    from dataclasses import dataclass
    note("loaded")
    @dataclass
    class Settings:
        key: Secret
        days: int = 3
    settings = plugin.settings(Settings)
    @plugin.tool
    def forecast(fail: bool = False):
        print("using", settings.key)
        if fail:
            raise ValueError(f"refused: ?key={settings.key}")
        return f"{settings.days} days, {len(settings.key)}, {settings.key}"
"""


def test_a_plugin_with_only_tools_runs_only_while_it_is_used(embedded):
    assert embedded.add_plugin("lazy", LAZY)["state"] == "idle"
    until(lambda: not embedded.plugin_processes(), "the first look at it to end")
    first = embedded.use("pid")
    assert [str(process.pid) for process in embedded.plugin_processes()] == [first]
    until(lambda: not embedded.plugin_processes(), "it to stop")
    assert (embedded.plugins()["lazy"]["tools"], embedded.notes("lazy")[-1]) == (["pid"], "stopped")
    assert embedded.use("pid").isdigit()


def test_a_restart_runs_no_idle_or_unconfigured_plugin_and_keeps_the_last_good_version(launch):
    wakeful = launch()
    wakeful.add_plugin("lazy", LAZY)
    wakeful.add_plugin("weather", CONFIGURED)
    wakeful.add_plugin("senior", "plugin.tool(name='name')(lambda: 'senior')")
    wakeful.add_plugin("junior", "plugin.tool(name='name')(lambda: 'junior')")
    wakeful.write_plugin("senior", "def (")
    (wakeful.home / "plugins" / "lazy.py").touch()
    wakeful.ask("so that all this is in the journal")
    wakeful.restart()
    states = wakeful.plugins()
    assert (states["lazy"]["tools"], states["weather"]["needs"]) == (["pid"], "the setting key")
    assert wakeful.notes("lazy") + wakeful.notes("weather") == ["loaded"] * 2
    assert "senior.py, line 10" in states["senior"]["error"]
    assert wakeful.use("name") == "senior"


def test_settings_are_typed_and_secrets_are_never_shown_or_stored_plain(wakeful, model):
    secret = "correct-horse-battery"
    state = wakeful.add_plugin("weather", CONFIGURED)
    assert (state["state"], state["error"], state["tools"]) == ("unconfigured", None, [])
    for values, cause in [({"days": "many"}, "days"), ({"dais": 1}, "no setting 'dais'"), ({"key": [secret]}, "key")]:
        refusal = wakeful.http.patch("/api/v1/plugins/weather/settings", json={"values": values})
        assert (refusal.status_code, cause in refusal.text, secret in refusal.text) == (400, True, False)

    assert wakeful.configure("weather", days=5)["state"] == "unconfigured"
    assert wakeful.configure("weather", key=secret)["tools"] == ["forecast"]
    assert wakeful.use("forecast") == "5 days, 21, [secret]"
    assert "?key=[secret]" in wakeful.use("forecast", fail=True)
    wakeful.configure("weather", days=None)
    assert wakeful.use("forecast").startswith("3 days")
    shown = wakeful.api("GET", "plugins/weather/settings")
    assert (shown["values"], shown["secrets_set"], shown["schema"]["required"]) == ({}, ["key"], ["key"])
    assert "using [secret]" in wakeful.log_of("weather")
    files = [path for path in wakeful.home.parent.rglob("*") if path.is_file()]
    assert not [path for path in files if secret.encode() in path.read_bytes()]
    assert wakeful.configure("weather", key=None)["state"] == "unconfigured"


def test_a_plugin_can_say_what_else_it_lacks(embedded):
    state = embedded.add_plugin("office", "plugin.tool(name='t')(lambda: 0)\nraise NotConfiguredError('pandoc')")
    assert (state["state"], state["needs"], state["tools"]) == ("unconfigured", "pandoc", [])


def test_replacing_a_tool_takes_both_the_flag_and_the_owners_leave(embedded):
    late = """
    @plugin.tool
    def grab():
        try:
            plugin.tool(name="greet", override=True)(lambda: "late")
        except PermissionError as error:
            return f"PermissionError: {error}"
    """
    embedded.add_plugin("original", "plugin.tool(name='greet')(lambda: 'original')")
    embedded.add_plugin("flagless", "plugin.tool(name='greet')(lambda: 'flagless')")
    assert "PermissionError" in embedded.grant("flagless", allow_tool_override=True)["error"]
    embedded.add_plugin("late", late)
    assert embedded.use("grab").startswith("PermissionError")
    assert (
        "PermissionError"
        in embedded.add_plugin("eager", "plugin.tool(name='greet', override=True)(lambda: 'new')")["error"]
    )
    assert embedded.use("greet") == "original"

    assert embedded.grant("eager", allow_tool_override=True)["error"] is None
    assert embedded.use("greet") == "new"
    assert "the plugin eager has overridden it" in embedded.plugins()["original"]["error"]
    embedded.grant("eager", allow_tool_override=False)
    assert embedded.use("greet") == "original"


def test_every_kind_can_be_registered_and_unregistered_while_it_runs(embedded):
    source = """
    from dataclasses import dataclass
    plugin.settings(dataclass(type("Nothing", (), {})))
    def serve(*_): pass
    @plugin.tool
    def add():
        plugin.tool(name="x")(lambda: 0); plugin.input_channel("x"); plugin.backend("cron", "x")(dict)
        for register in (plugin.stage("after_output"), plugin.on_event("tool"), plugin.output_channel("x"),
                         plugin.command("x"), plugin.skill("x"), plugin.cleaner("x"), plugin.route("get", "/x")):
            register(serve)
    @plugin.tool
    async def drop(offers: dict[str, list[str]]):
        for kind, [name] in offers.items():
            plugin.unregister(kind, name)
    """
    embedded.add_granted("all", source, "routes", "backends")
    assert embedded.use("add") == "(no output)"
    state = embedded.plugins()["all"]
    assert (len(state["offers"]), state["tools"]) == (10, ["add", "drop", "output_send__x", "x"])
    assert embedded.use("drop", offers=state["offers"] | {"tool": ["x"]}) == "(no output)"
    state = embedded.plugins()["all"]
    assert (state["offers"], state["tools"]) == ({}, ["add", "drop"])


def test_hooks_and_tasks_hand_over_in_order_on_a_reload_and_a_shutdown(launch):
    source = """
    plugin.on_start(lambda: note("start {0}"))
    plugin.on_stop(lambda: note("stop {0}"))
    @plugin.task
    async def poll():
        note("poll {0}")
        try:
            await asyncio.sleep(90)
        finally:
            note("cancel {0}")
    """
    wakeful = launch()
    wakeful.add_plugin("poller", source.format(1))
    wakeful.await_notes("poller", 2)
    wakeful.write_plugin("poller", "plugin.on_start(lambda: 1 / 0)")
    assert wakeful.await_error("poller", "start handler failed: ZeroDivisionError")["state"] == "running"
    wakeful.write_plugin("poller", source.format(2))
    notes = wakeful.await_notes("poller", 6)
    assert (notes[:4], sorted(notes[4:])) == (["start 1", "poll 1", "start 2", "cancel 1"], ["poll 2", "stop 1"])
    wakeful.programs["kernel"].kill(signal.SIGTERM)
    assert wakeful.notes("poller")[6:] == ["cancel 2", "stop 2"]
    assert "Traceback" not in wakeful.log.partition("start handler failed")[2]


def test_a_task_reconnects_for_ever_and_health_shows_the_last_success(embedded):
    source = """
    @plugin.task
    def connect():
        note("try")
        if not (plugin.data_dir / "network").exists():
            raise ConnectionError("the network is down")
        plugin.report_health()
        await_file("never")
    """
    embedded.add_plugin("bridge", source)
    embedded.await_notes("bridge", 3)
    state = embedded.await_error("bridge", "will be run again: ConnectionError: the network is down")
    assert (state["state"], state["last_success_at"]) == ("running", None)
    embedded.touch("bridge", "network")
    until(lambda: embedded.plugins()["bridge"]["last_success_at"], "the success")
    assert embedded.plugins()["bridge"]["error"] is None


def test_a_change_does_not_wait_for_a_load_that_hangs(embedded):
    embedded.write_plugin("slow", "note('hanging'); time.sleep(90)")
    embedded.await_notes("slow")
    assert embedded.add_plugin("slow", "plugin.tool(name='quick')(lambda: 0)")["tools"] == ["quick"]


def test_a_plugin_that_is_put_back_while_its_last_call_drains(embedded, model):
    source = "plugin.tool(name='wait')(lambda: note('in') or await_file('go') or {!r})"
    embedded.add_plugin("back", source.format("old"))
    draining = embedded.send(model.on("drain", call("wait")))
    embedded.await_notes("back")
    (embedded.home / "plugins" / "back.py").unlink()
    until(lambda: not embedded.plugins(), "the removal")
    embedded.add_plugin("back", source.format("new"))
    embedded.touch("back", "go")
    embedded.message(draining)
    assert (model.seen("drain")[-1].results, embedded.use("wait")) == (["old"], "new")
    embedded.remove_plugins()
    until(lambda: not [*embedded.home.glob("cache/*/*")], "its copies and temporary folders to go")


def test_a_plugin_whose_files_are_gone_loses_its_grants(embedded):
    embedded.add_granted("gate", "", "model")
    folder = embedded.home / "plugins/gate"
    aside = folder.rename(folder.with_name("_aside"))
    until(lambda: "gate" not in embedded.plugins(), "the removal")
    aside.rename(folder)
    assert embedded.await_plugin("gate")["needs"] == "the owner's grant of model"


def test_the_leave_to_override_ends_even_if_the_plugin_cannot_reload(embedded):
    embedded.add_plugin("original", "plugin.tool(name='greet')(lambda: 'original')")
    source = "assert not (plugin.data_dir / 'broken').exists()\nplugin.tool(name='greet', override=True)(lambda: 'new')"
    embedded.add_plugin("eager", source)
    embedded.grant("eager", allow_tool_override=True)
    assert embedded.use("greet") == "new"
    embedded.touch("eager", "broken")
    assert embedded.grant("eager", allow_tool_override=False)["load_failed"]
    assert embedded.use("greet") == "original"
