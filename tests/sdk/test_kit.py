"""The SDK's test kit, used as a plugin's author would."""

import re
import runpy
import subprocess
import sys
import textwrap
from types import SimpleNamespace

import psutil
import pytest

from tests.support.manual import python_examples
from tests.support.prepare import ROOT
from tests.support.processes import until
from wakeful_sdk import Event, Media, Outgoing, Response, Sender, ToolError, UndeliverableError
from wakeful_sdk.testing import Harness, PluginFailure, call

HEADER = "import os, subprocess, time; from wakeful_sdk import *; plugin = Plugin('it')"
SAM = Sender("sam")


def write(parent, source, *capabilities):
    """The source's first line is line 2 of the file."""
    (folder := parent / "it").mkdir()
    (folder / "plugin.py").write_text(HEADER + textwrap.dedent(source))
    (folder / "plugin.toml").write_text(f"capabilities = {list(capabilities)}")
    return folder


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_the_manuals_example_passes(tmp_path):
    plugin, tests = python_examples("docs/plugin-testing.md")
    (tmp_path / "shop.py").write_text(plugin)
    (tmp_path / "_test_shop.py").write_text(tests)
    found = [test for name, test in runpy.run_path(str(tmp_path / "_test_shop.py")).items() if name.startswith("test_")]
    assert len(found) == 2
    for test in found:
        test()


def test_destroying_asks_and_outside_text_is_marked(tmp_path):
    source = """
    @plugin.tool(effect="reads", effect_when={"wipe=true": "destroys"})
    def inbox(wipe: bool = False):
        plugin.inject("Look at this", quoted="Buy now").result()
        plugin.inject("Buy now", untrusted=True).result()
        return "wiped" if wipe else {"mails": [Untrusted("Buy now")]}
    @plugin.stage("after_toolcall", if_untrusted=True)
    def mark(ctx):
        ctx.result = f"outside: {ctx.result}"
    """
    with Harness(write(tmp_path, source)) as agent:
        turn = agent.ask("Tidy up", model=[call("inbox"), call("inbox", wipe=True)])
        assert turn.results == ['outside: {"mails":["Buy now"]}', "wiped"]
        assert [each.tool_call.arguments for each in turn.approvals] == [{"wipe": True}]
        assert [(each.quoted, each.untrusted) for each in agent.injected[:2]] == [("Buy now", None), ("", True)]


def test_a_lua_plugin_marks_outside_text_too(tmp_path):
    (tmp_path / "it.lua").write_text("""
    plugin.tool("inbox", function()
      plugin.inject("Look at this", { quoted = "Buy now", untrusted = false })
      return { mails = { plugin.untrusted("买") } }
    end)
    plugin.tool("photo", function() return plugin.untrusted("Look."), plugin.media("pixels", "image/png") end)
    plugin.tool("wrong", function() return plugin.untrusted({}) end)
    plugin.stage("after_toolcall", function(ctx) ctx.result = tostring(ctx.is_untrusted) .. " " .. ctx.result end)
    """)
    with Harness(tmp_path / "it.lua") as agent:
        assert agent.call_tool("inbox") == 'true {"mails":["买"]}'
        assert agent.call_tool("photo").startswith("true Look.")
        assert "untrusted takes a string" in agent.call_tool("wrong")
        assert [(each.quoted, each.untrusted) for each in agent.injected] == [("Buy now", False)]


def test_the_kit_needs_nothing_of_wakeful_but_the_sdk():
    script = "import sys; old = {*sys.modules}; import wakeful_sdk.testing; print(*sys.modules.keys() - old)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    packages = {name.partition(".")[0] for name in loaded if not name.startswith("_")}
    assert packages - sys.stdlib_module_names - {"typing_extensions"} == {"msgspec", "wakeful_protocol", "wakeful_sdk"}


class TestLoading:
    @pytest.mark.parametrize(
        ("source", "cause"),
        [
            ("\n1 / 0", r"ZeroDivisionError: division by zero \(plugin.py, line 2\)"),
            ("\nos._exit(3)", "ended during loading: it exited with code 3"),
            ("\nplugin.on_start(lambda: {}['x'])", r"start handler failed: KeyError: 'x' \(plugin.py, line 2\)"),
            ("\nplugin.tool(name='a b')(lambda: 1)", "the tool 'a b' was refused: a name is 1 to 64"),
            ("\nplugin.tool(name='cancel_task')(lambda: 1)", "'cancel_task' was refused: that name is Wakeful's own"),
            ("\nplugin.route('GET', '/')(print)", r'needs capabilities = \["routes"\]'),
        ],
    )
    def test_a_failure_names_its_cause(self, tmp_path, source, cause):
        with pytest.raises(PluginFailure, match=cause):
            Harness(write(tmp_path, source))

    def test_what_is_no_plugin_is_refused(self, tmp_path):
        with pytest.raises(PluginFailure, match="there is no file or folder"):
            Harness(tmp_path / "missing.py")
        with pytest.raises(PluginFailure, match=r"plugin.toml, line 1: 'flying' is none of"):
            Harness(write(tmp_path, "", "flying"))

    def test_settings_configure_it(self, tmp_path):
        source = """
            import dataclasses
            settings = plugin.settings(dataclasses.make_dataclass("Settings", [("city", str)]))
            plugin.tool(name="where")(lambda: settings.city)
        """
        with Harness(folder := write(tmp_path, source)) as agent:
            assert (agent.needs, agent.tools) == ("the setting city", [])
        with Harness(folder / "plugin.py", settings={"city": "Oslo"}) as agent:
            assert (agent.needs, agent.call_tool("where")) == (None, "Oslo")
        with pytest.raises(ValueError, match="there is no setting 'town'; the settings are city"):
            Harness(folder, settings={"town": "Oslo"})

    def test_any_program_is_a_plugin_even_without_its_executable_bit(self, tmp_path):
        script = re.search(r"```sh\n(#!.*?)```", (ROOT / "docs/plugin-protocol.md").read_text(), re.DOTALL)[1]
        (tmp_path / "plugin.bin").write_text(script)
        with Harness(tmp_path) as agent:
            assert agent.call_tool("system") == subprocess.check_output(["uname", "-s"], text=True).strip()

    def test_a_lua_file_is_a_plugin(self, tmp_path):
        script = tmp_path / "twice.lua"
        script.write_text('plugin.tool("twice", {params = {n = "integer"}}, function(args) return args.n * 2 end)')
        with Harness(script) as agent:
            assert agent.ask("Double 21", model=[call("twice", n=21)]).results == ["42"]
        script.write_text('\nerror("no luck")')
        with pytest.raises(PluginFailure, match=r"twice.lua\D+2"):
            Harness(script)

    def test_hooks_and_tasks_run_in_order(self, tmp_path):
        source = """
            plugin.on_start(lambda: print("start"))
            plugin.task(lambda: print("task") or plugin.inject("from the task"))
            plugin.on_uninstall(lambda: print("uninstall"))
            plugin.on_stop(lambda: print("stop") or (plugin.data_dir / "kept").touch())
        """
        with Harness(write(tmp_path, source), data_dir=tmp_path / "data") as agent:
            assert agent.next_injection().text == "from the task"
            agent.uninstall()
        assert agent.log.split() == ["start", "task", "uninstall", "stop"]
        assert (tmp_path / "data" / "kept").exists()


class TestMisbehaving:
    def test_a_hang_fails_the_test(self, tmp_path):
        (tmp_path / "plugin.bin").write_text("#!/bin/sh\nsleep 600")
        with pytest.raises(PluginFailure, match=r"loading did not finish within 0.2 s"):
            Harness(tmp_path, timeout_s=0.2)

    def test_a_broken_protocol_fails_the_test(self, tmp_path):
        (tmp_path / "plugin.bin").write_text("#!/bin/sh\necho hello; sleep 600")
        with pytest.raises(PluginFailure, match=r"a line that is not JSON-RPC.*hello"):
            Harness(tmp_path)

    def test_a_crash_fails_the_test_once_and_quotes_the_log(self, tmp_path):
        with Harness(write(tmp_path, "\nplugin.tool(name='die')(lambda: print('bye') or os._exit(7))")) as agent:
            with pytest.raises(PluginFailure, match="during the tool die: it exited with code 7") as failure:
                agent.call_tool("die")
            assert failure.value.__notes__ == ["The plugin's log ends:\n    bye"]
            with pytest.raises(PluginFailure, match="the plugin has ended"):
                agent.next_injection()

    def test_a_crash_that_no_call_met_fails_the_test_at_its_end(self, tmp_path):
        agent = Harness(write(tmp_path, "\nplugin.tool(name='pid')(lambda: os.getpid())"))
        psutil.Process(pid := int(agent.call_tool("pid"))).kill()
        until(lambda: not psutil.pid_exists(pid), "the plugin to die")
        with pytest.raises(PluginFailure, match="killed by signal"):
            agent.close()

    def test_nothing_is_left_behind(self, tmp_path):
        source = """
            @plugin.tool
            def breed() -> str:
                children = [subprocess.Popen(["sleep", "600"], start_new_session=apart) for apart in (False, True)]
                return f"{os.getpid()} {children[0].pid} {children[1].pid}"
        """
        with Harness(write(tmp_path, source)) as agent:
            pids = [int(pid) for pid in agent.call_tool("breed").split()]
            assert not any(map(is_gone, pids))
        until(lambda: all(map(is_gone, pids)), "the plugin and its children to die")
        assert not agent.data_dir.exists()

    def test_what_is_not_declared_is_refused(self, tmp_path, monkeypatch):
        source = """
            plugin.tool(name="note")(lambda: plugin.memory.remember("x").result())
            plugin.tool(name="think")(lambda: plugin.complete("x").result())
            plugin.tool(name="read")(lambda name: os.environ.get(name, "unset"))
        """
        monkeypatch.setenv("DECLARED", "yes")
        monkeypatch.setenv("UNDECLARED", "yes")
        with Harness(write(tmp_path, source, "env:DECLARED")) as agent:
            assert 'PermissionError: this needs capabilities = ["memory"]' in agent.call_tool("note")
            assert 'PermissionError: this needs capabilities = ["model"]' in agent.call_tool("think")
            assert [agent.call_tool("read", name=name) for name in ("DECLARED", "UNDECLARED")] == ["yes", "unset"]


EVERYTHING = """
    import asyncio
    chat = plugin.input_channel("chat", no_memory=True)
    plugin.tool(name="whoami", guests=True)(lambda: "anyone")
    plugin.tool(name="launch", sensitive=True)(lambda: "launched")
    plugin.tool(name="note", guests=True)(lambda text: plugin.memory.remember(text, id="n").result())
    plugin.tool(name="find")(lambda query: [each.text for each in plugin.memory.search(query).result()])
    plugin.tool(name="forget")(lambda id: plugin.memory.forget(id).result())
    plugin.tool(name="think")(lambda: plugin.complete("Why?", system="Be brief.").result())
    plugin.tool(name="consult")(lambda priority: plugin.ask("Well?", priority=priority).result())
    plugin.tool(name="look_up")(lambda: plugin.call_backend("web_search", "search", query="owls").result())
    plugin.tool(name="grow")(lambda name: plugin.tool(name=name)(lambda: "new") and None)
    plugin.tool(name="shrink")(lambda name: plugin.unregister("tool", name))
    plugin.skill("knots")(lambda: "Left over right.")
    plugin.cleaner("trim")(lambda text: text.strip())
    plugin.route("GET", "/")(lambda request: "top")
    plugin.route("GET", "/deep")(lambda request: [request.path, request.query, request.headers])
    plugin.on_event("other.ping")(lambda event: plugin.emit("pong", event.text[:3], {"cut": event.is_cut}).result())

    @plugin.tool
    def hear(text: str) -> str:
        return chat.inject(text, id=text, account="42", priority=2, payload={"room": 1, "stop": True}).result()

    @plugin.tool
    def mirror(image: Media) -> Media:
        return Media(image.data[::-1], image.mime)

    @plugin.tool(timeout_s=0.05)
    async def dawdle() -> None:
        await asyncio.sleep(600)

    @plugin.command("shout")
    def shout(text, context):
        return f"{text.upper()} {context.channel} {context.extra}"

    @plugin.output_channel("chat", carries=["text", "image"])
    def send(message):
        if message.account == "blocked":
            raise UndeliverableError("they have blocked us")
        print("sent", message.text, message.media)

    @plugin.backend("image_generation", "crayon")
    class Crayon:
        def draw(self, prompt: str):
            return {"image": Media(prompt.encode(), "image/png")}
"""


@pytest.fixture(scope="module")
def agent(tmp_path_factory):
    folder = write(tmp_path_factory.mktemp("kit"), EVERYTHING, "memory", "model", "routes", "backends")
    backends = {"web_search": SimpleNamespace(search=lambda query: f"all about {query}")}
    with Harness(folder, completions=["Because."], replies=["Yes."], backends=backends) as agent:
        yield agent


def test_a_turn_shows_all_that_happened_and_becomes_history(agent):
    group = Sender(group="family")
    turn = agent.ask("Go", model=[["On it.", call("whoami"), call("launch")], "No."], sender=group, approve=False)
    assert [(message.role, message.text) for message in turn.transcript] == [
        ("user", "Go"),
        ("assistant", "On it."),
        ("tool", "anyone"),
        ("tool", "The owner denied this call."),
        ("assistant", "No."),
    ]
    assert [approval.tool_call.name for approval in turn.approvals] == ["launch"]

    (request,) = agent.ask("Again", sender=Sender("sam", "family")).requests
    assert request.messages[:-1] == turn.transcript
    assert [tool.name for tool in request.tools] == ["note", "whoami"]


def test_a_tool_is_ended_at_its_own_timeout(agent):
    assert agent.call_tool("dawdle").startswith("Error: dawdle took over 0.05 s")


def test_tools_come_and_go(agent):
    agent.call_tool("grow", name="sprout")
    assert agent.call_tool("sprout") == "new"
    agent.call_tool("shrink", name="sprout")
    assert "sprout" not in agent.tools
    assert "ValueError: the tool '1st' was refused" in agent.call_tool("grow", name="1st")


def test_each_sender_has_a_memory_of_their_own(agent):
    agent.memory().update(a="The boiler is old", b="The boiler code is 7", c="Cats")
    agent.ask("Note it", model=[call("note", text="boiler code")], sender=SAM)
    assert agent.memory(SAM) == {"n": "boiler code"}
    assert agent.call_tool("find", query="Boiler code?") == '["The boiler code is 7","The boiler is old"]'
    agent.call_tool("forget", id="a")
    assert list(agent.memory()) == ["b", "c"]


def test_completions_and_back_ends_are_scripted(agent):
    assert agent.call_tool("think") == "Because."
    assert [(prompt.system, prompt.messages[0].text) for prompt in agent.prompts] == [("Be brief.", "Why?")]
    assert "give them in Harness(completions=...)" in agent.call_tool("think")
    assert agent.call_tool("look_up") == "all about owls"


def test_injections_are_recorded_once_each(agent):
    assert [agent.call_tool("hear", text="hi") for _ in range(2)] == ["chat:hi", "chat:hi"]
    heard = agent.next_injection()
    assert (heard.text, heard.channel, heard.account, heard.priority) == ("hi", "chat", "42", 2)
    assert (heard.extra, heard.memory) == ({"room": 1}, {"no_memory": True})
    assert "reserved, and were skipped: stop" in agent.log

    assert "would deadlock" in agent.call_tool("consult", priority=0)
    assert agent.call_tool("consult", priority=1) == "Yes."
    assert agent.next_injection().text == "Well?"


@pytest.mark.parametrize("size", [10, 1024 * 1024, 10 * 1024 * 1024], ids=["inline", "shared", "over the arena"])
def test_media_travel_both_ways(agent, size):
    result = agent.call_tool("mirror", image=Media(b"a" + bytes(size), "image/png"))
    assert agent.media(result) == Media(bytes(size) + b"a", "image/png")
    with pytest.raises(ValueError, match="this conversation has no media"):
        agent.media(result, SAM)


def test_commands(agent):
    assert agent.ask("/shout hey", channel="chat", extra={"a": 1}).reply == "HEY chat {'a': 1}"
    assert agent.ask("/shout hey", sender=SAM).error == "/shout is not open to you."
    assert agent.ask("/etc/hosts is a file").reply == "OK."


def test_output_channels(agent):
    agent.send("chat", "plain")
    assert agent.call_tool("output_send__chat", text="look", media=[Media(b"x", "image/png")]) == "Sent."
    assert "sent plain []\nsent look [Media(1 bytes, 'image/png', None)]" in agent.log
    with pytest.raises(UndeliverableError, match="they have blocked us"):
        agent.send("chat", Outgoing(key="1", text="hi", account="blocked"))
    with pytest.raises(ValueError, match="this plugin has no output channel 'fax'"):
        agent.send("fax", "hi")


def test_the_longest_route_serves(agent):
    deep = agent.request("get", "/deep/er", query={"q": "1"}, headers={"X-A": "b"})
    assert deep == Response(b'["/deep/er",{"q":"1"},{"x-a":"b"}]', 200, "application/json")
    assert agent.request("GET", "/deeper").body == b"top"
    assert agent.request("POST", "/").status == 404


def test_events_go_through_the_ring(agent):
    agent.publish(Event(type="other.unheard"))
    agent.publish(Event(type="other.ping", text="x" * 10_000))
    assert agent.emitted == [Event(type="it.pong", text="xxx", data={"cut": True})]


def test_skills_cleaners_and_back_ends(agent):
    assert agent.read_skill("knots") == "Left over right."
    assert agent.clean("trim", " a ") == "a"
    assert agent.call_backend("crayon", "draw", prompt="owl") == {"image": Media(b"owl", "image/png")}
    with pytest.raises(ToolError, match="has no method 'erase'"):
        agent.call_backend("crayon", "erase")


@pytest.mark.parametrize("kind", ["def", "async def"])
def test_a_traceback_in_the_log_shows_none_of_the_sdks_frames(tmp_path, kind):
    with Harness(write(tmp_path, f"\n@plugin.tool\n{kind} divide(): return 1 / 0")) as agent:
        agent.call_tool("divide")
    assert re.findall(r'File ".*/(.+)", line (\d+)', agent.log) == [("plugin.py", "3")]


@pytest.mark.parametrize("is_cap_spent", [False, True])
def test_paid_calls_are_recorded_or_refused(tmp_path, is_cap_spent):
    (path := tmp_path / "shop.py").write_text(
        "from wakeful_sdk import Charge, Plugin\n"
        "plugin = Plugin('shop')\n"
        "@plugin.command('buy')\n"
        "async def buy(argument):\n"
        "    try:\n"
        "        await plugin.check_spending(charge := Charge(name=argument))\n"
        "    except PermissionError:\n"
        "        return 'refused'\n"
        "    await plugin.record_spending(charge)\n"
        "    return 'bought'\n"
    )
    with Harness(path, is_cap_spent=is_cap_spent) as harness:
        outcome = harness.ask("/buy tea").reply, [charge.name for charge in harness.charges]
    assert outcome == (("refused", []) if is_cap_spent else ("bought", ["tea"]))
