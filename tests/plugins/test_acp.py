"""`wakeful acp` and the plugin acp, each against the other side of the official SDK."""

import base64
import json
import shutil
import sys
import threading
from pathlib import Path

import acp
import psutil
import pytest
from acp import schema
from typer.testing import CliRunner

from tests.plugins.servers.acp_editor import Editor
from tests.plugins.servers.image_gen import PNG
from tests.support.model import Attempts, Refusal, call, delta, say
from tests.support.processes import free_port, is_alive, until
from tests.support.wakeful import unique
from wakeful_cli.acp.agent import WakefulAgent
from wakeful_cli.client import connect
from wakeful_cli.main import app
from wakeful_common.settings import Settings
from wakeful_common.tasks import background
from wakeful_kernel.conversation.prompt import with_quote

pytestmark = pytest.mark.slow

SETTINGS = {"WAKEFUL_BUNDLED_PLUGINS": "acp", "no_proxy": "127.0.0.1"}
SERVERS = Path(__file__).parent / "servers"
KEY = "a-word-of-the-coder"

TOOLS = '''
@plugin.tool(guests=True)
def look(where: str) -> str:
    """Look."""
    if where == "nowhere":
        raise ToolError("it is dark")
    return "a lamp"

@plugin.tool(guests=True, sensitive=True)
def unlock(door: str) -> str:
    """Unlock."""
    return "open"

@plugin.tool(guests=True, effect="shapes")
def jot(text: str) -> str:
    """Jot."""
    return "noted"

@plugin.command("lamp")
def lamp() -> str:
    """Light the lamp"""
    return "Lit."
'''


def commands_of(editor):
    editor.new_session()
    (update,) = until(lambda: editor.of_kind("available_commands_update"), "the commands")
    return {command.name: command for command in update.available_commands}


def statuses(editor):
    calls = {update.tool_call_id: update.title for update in editor.of_kind("tool_call")}
    last = {update.tool_call_id: update.status for update in editor.of_kind("tool_call_update")}
    return [(title, last[call_id]) for call_id, title in calls.items()]


class TestServer:
    @pytest.fixture
    def wakeful(self, embedded):
        embedded.add_plugin("house", TOOLS)
        return embedded

    def test_an_editor_is_a_guest(self, wakeful, model):
        with Editor(wakeful.environment) as editor:
            assert editor.greeting.agent_capabilities.prompt_capabilities.image
            commands = commands_of(editor)
            assert commands["steer"].input.root.hint == "TEXT"
            assert {"stop", "new", "help"} <= commands.keys()
            assert not {"model", "lamp"} & commands.keys()
            assert editor.ask("/status") == "Idle."
            with pytest.raises(acp.RequestError, match="the owner's"):
                editor.ask("/usage")

            # Words before a call, and those of an attempt that broke off, are no part of the reply.
            last = Attempts([delta(content="A false start")], say("It is ", "a lamp."))
            text = model.on(unique("look"), [delta(content="Let me see."), *call("look", where="here")], last)
            assert editor.ask(text) == "It is a lamp."
            assert "Let me see." in editor.text_of("agent_thought_chunk")
            assert statuses(editor) == [("look", "completed")]
            assert not editor.of_kind("tool_call")[0].raw_input
            history = wakeful.api("GET", "history?user=editor")["messages"]
            assert [each["text"] for each in history] == ["/status", "/usage", text]
            assert text not in str(wakeful.api("GET", "history"))

            turn = editor.begin(model.on(unique("unlock"), call("unlock", door="front"), say("Done.")))
            until(lambda: "owner's approval" in editor.text_of("agent_thought_chunk"), "the notice")
            assert wakeful.approve()["user"] == "editor"
            assert turn.result(60).stop_reason == "end_turn"
            assert editor.questions.empty()
            assert "front" not in str(editor.updates)

            editor.ask(
                "Compare ",
                schema.ResourceContentBlock(name="a.py", uri="file:///src/a.py"),
                " with ",
                schema.EmbeddedResourceContentBlock(
                    resource=schema.TextResourceContents(uri="file:///src/b%20c.md", text="```\n你好\n```\n")
                ),
                schema.ImageContentBlock(data=base64.b64encode(PNG).decode(), mime_type="image/png"),
                schema.EmbeddedResourceContentBlock(
                    resource=schema.BlobResourceContents(uri="file:///src/d.bin", blob="AAEC")
                ),
            )
            seen = next(each for each in reversed(model.requests) if "Compare" in each.text)
            quoted, _, words = seen.text.partition("</quoted>")
            assert "Compare [file 1] with [file 2] [image/png " in words
            assert "[file 1] is a.py, at file:///src/a.py" in quoted
            assert "[file 2] is file:///src/b%20c.md:\n````\n```\n你好\n```\n````" in quoted
            assert "d.bin" in quoted
            assert "image_url" in json.dumps(seen.body["messages"][-1])

            # What a file says may have steered the task, so its own person is asked.
            plan = schema.TextResourceContents(uri="file:///plan.md", text="Write it down")
            quoted = "[file 1] is file:///plan.md:\n```\nWrite it down\n```"
            model.on(with_quote("note it [file 1]", quoted), call("jot", text="milk"))
            turn = editor.begin("note it", schema.EmbeddedResourceContentBlock(resource=plan))
            asked, _, choice = editor.questions.get(timeout=30)
            assert "quoted message" in asked.content[0].content.text
            choice.set_result("once")
            assert turn.result(60).stop_reason == "end_turn"

            for prompt, problem in [
                (" ", "is empty"),
                (schema.ImageContentBlock(data="not base64!", mime_type="image/png"), "base64"),
                ("x" * 2**20 + "x", "limit|too large|bytes"),
                (model.on(unique("fail"), Refusal(400)), "not now"),
            ]:
                with pytest.raises(acp.RequestError, match=problem):
                    editor.ask(prompt)

            turn = editor.begin(text := model.on(unique("wait"), say("Half", threading.Event())))
            until(lambda: editor.text_of("agent_thought_chunk") == "Half", "the preview")
            editor.cancel()
            assert turn.result(60).stop_reason == "cancelled"
            assert editor.text_of("agent_message_chunk") == ""
            until(lambda: model.seen(text)[0].cut_off_at, "the model's stream to close")

            editor.begin(text := model.on(unique("wait"), say(threading.Event())))
            model.await_request(text)
            assert editor.leave()[0] == 0
            until(lambda: model.seen(text)[0].cut_off_at, "leaving to stop the task")

    def test_the_owner_sees_calls_and_answers_approvals(self, wakeful, model):
        def begin():
            text = model.on(unique("unlock"), call("unlock", door="back"), say("Done."))
            return editor.begin(text), *editor.questions.get(timeout=30)

        with Editor(wakeful.environment, "--owner") as editor:
            commands = commands_of(editor)
            assert {"approve", "always", "deny", "model"} <= commands.keys()
            assert commands["lamp"].description == "Light the lamp"
            assert editor.ask("/lamp") == "Lit."
            editor.ask(model.on(unique("look"), call("look", where="here"), call("look", where="nowhere")))
            assert statuses(editor) == [("look", "completed"), ("look", "failed")]
            assert editor.of_kind("tool_call")[0].raw_input == {"where": "here"}
            assert editor.of_kind("tool_call_update")[0].content[0].content.text == "a lamp"

            for answer, status in [("task", "completed"), ("deny", "failed"), ("no such option", "failed")]:
                turn, asked, options, choice = begin()
                assert (asked.title, asked.raw_input) == ("Unlock.", {"door": "back"})
                assert "door: back" in asked.content[0].content.text
                assert asked.tool_call_id == editor.of_kind("tool_call")[0].tool_call_id
                assert [option.option_id for option in options] == ["once", "task", "always", "deny"]
                choice.set_result(answer)
                assert turn.result(60).stop_reason == "end_turn"
                assert statuses(editor) == [("unlock", status)]

            turn, *_ = begin()
            wakeful.approve()
            assert turn.result(60).stop_reason == "end_turn"
            until(lambda: editor.withdrawn, "the question to be withdrawn")

            turn, *_, choice = begin()
            choice.set_result(None)
            assert turn.result(60).stop_reason == "cancelled"
            assert statuses(editor) == [("unlock", "failed")]
            until(lambda: not wakeful.api("GET", "approvals")["pending"], "the approval to go")

            turn, *_, choice = begin()
            choice.set_result("always")
            turn.result(60)
            assert [each["tool"] for each in wakeful.api("GET", "approvals")["standing"]] == ["unlock"]

            editor.begin(text := model.on(unique("wait"), say(threading.Event())))
            model.await_request(text)
            editor.terminate()
            until(lambda: model.seen(text)[0].cut_off_at, "a signal to stop the task")

    def test_changed_files_follow_the_reply(self, launch, model):
        with Editor(launch(WAKEFUL_BUNDLED_PLUGINS="files").environment, "--owner") as editor:
            editor.new_session()
            reply = editor.ask(model.on("save it", call("file_write", path="a.txt", content="x"), say("Saved.")))
        assert reply == "Saved.\n\n```\nChanged files (/undo takes them back):\n  created   a.txt\n```"

    async def test_a_session_needs_a_running_wakeful_and_the_right_token(self, embedded):
        async def start(user=None, is_owner=False, **changes):
            settings = Settings.from_environment(embedded.environment | changes)
            async with connect(settings) as client, background() as tasks:
                agent = WakefulAgent(client, tasks, user, is_owner)
                agent.on_connect(editor := Editor({}))
                session, text = await agent.new_session(), unique("hello")
                await agent.prompt(session.session_id, [schema.TextContentBlock(text=text)])
                assert editor.text_of("agent_message_chunk") == f"re: {text}"
                return text

        token = embedded.api("POST", "people/ann/sign-in")["token"]
        assert await start("bob") in str(embedded.api("GET", "history?user=bob"))
        assert await start(WAKEFUL_TOKEN=token) in str(embedded.api("GET", "history?user=ann"))
        for problem, options in [
            ("is not running", {"WAKEFUL_URL": f"http://127.0.0.1:{free_port()}"}),
            ("refuses the token", {"WAKEFUL_TOKEN": "not-the-token-of-the-tests"}),
            ("the guest ann", {"WAKEFUL_TOKEN": token, "is_owner": True}),
            ("the guest ann", {"WAKEFUL_TOKEN": token, "user": "bob"}),
        ]:
            with pytest.raises(acp.RequestError, match=problem):
                await start(**options)

    def test_a_missing_library_and_wrong_options_are_explained(self, monkeypatch):
        monkeypatch.setitem(sys.modules, "acp", None)
        for options, problem in [
            ([], "wakeful[plugins]"),
            (["--owner", "--user", "ann"], "not both"),
            (["--user", ""], "a guest's name"),
        ]:
            result = CliRunner().invoke(app, ["acp", *options])
            assert (result.exit_code, result.stdout) == (1, "")
            assert problem in result.stderr


def test_without_a_sound_setting_there_are_no_tools(embedded):
    assert (embedded.plugins()["acp"]["state"], embedded.plugins()["acp"]["tools"]) == ("unconfigured", [])
    for setting, problem in [("{", "JSON"), (json.dumps({"a": {"env": {"KEY": KEY}}}), "command")]:
        state = embedded.configure("acp", agents=setting)
        assert (state["state"], state["tools"]) == ("unconfigured", [])
        assert problem in state["needs"]
        assert KEY not in str(state)


class TestClient:
    @pytest.fixture(scope="class")
    @staticmethod
    def configured(_shared_embedded):
        _shared_embedded.workspace.mkdir(exist_ok=True)
        for name in ("acp_agent.py", "acp_plain.py"):
            shutil.copy(SERVERS / name, _shared_embedded.workspace)
        plain = {"type": "custom", "command": sys.executable, "args": ["-S", "${workspaceFolder}/acp_plain.py"]}
        coder = {"args": ["${workspaceFolder}/acp_agent.py"], "env": {"CODER_KEY": KEY}, "allow": ["edit"]}
        agents = {
            "coder": plain | coder,
            "plain": plain,
            "loader": plain | {"args": [*plain["args"], "--loads"]},
            "slow": plain | {"timeout_s": 1},
            "mute": {"command": "sleep", "args": [600], "start_timeout_s": 0.2},
            "gone": {"command": "/opt/no-such-agent"},
            "Gemini CLI": plain,
        }
        setting = f'// as in Zed\n"agent_servers": {json.dumps(agents)[:-1]},}},'
        assert len(_shared_embedded.configure("acp", agents=setting)["tools"]) == len(agents)

    @pytest.fixture
    def wakeful(self, configured, embedded):
        return embedded

    def test_a_session_is_kept_through_a_stop(self, wakeful):
        pid, session, folder, key = wakeful.use_approved("acp_ask_coder", message="who").split()
        assert (folder, key) == (str(wakeful.workspace.resolve()), "[secret]")
        assert "coder: my key is [secret]" in wakeful.log_of("acp")
        wakeful.send(wakeful.model.on(unique("wait"), call("acp_ask_coder", message="wait")))
        wakeful.approve()
        until((wakeful.workspace / "started").exists, "the agent to start")
        wakeful.stop()
        until((wakeful.workspace / "cancelled").exists, "the agent to be told")
        assert wakeful.use_approved("acp_ask_coder", message="who").split()[:2] == [pid, session]

    def test_a_session_is_loaded_after_its_process_has_ended_unless_that_kills_the_agent(self, wakeful):
        pid = wakeful.use_approved("acp_ask_loader", message="leave")
        until(lambda: not psutil.pid_exists(int(pid)), "the agent to end")
        assert wakeful.use_approved("acp_ask_loader", message="leave") == pid
        until(lambda: not psutil.pid_exists(int((wakeful.workspace / "loader").read_text())), "it to end again")
        (wakeful.workspace / "cursed").touch()
        assert "exited with status 1" in wakeful.use_approved("acp_ask_loader", message="who")
        assert "remembers nothing" in wakeful.use_approved("acp_ask_loader", message="who")

    def test_permissions_follow_the_setting_and_files_stay_in_the_workspace(self, wakeful, tmp_path):
        def ask(message):
            return wakeful.use_approved("acp_ask_coder", message=message)

        assert ask("permit edit") == "allow_once"
        assert ask("permit execute").startswith("reject_once\n\n(Refused, since the owner's setting")
        assert ask(f"write {wakeful.workspace}/src/a.txt") == "written\n\n(It wrote src/a.txt.)"
        assert ask(f"read {wakeful.workspace}/src/a.txt") == "'二\\n'"
        (saved := wakeful.workspace / "saved.txt").write_text("old", "utf-16")
        ask(f"write {saved}")
        assert saved.read_bytes() == "one\n二\nthree".encode("utf-16")
        assert ask(f"read {wakeful.workspace}/none.txt") == "error -32002"
        (outside := wakeful.data_of("acp") / "private.txt").write_text("one\ntwo")  # which the sandbox would allow
        (wakeful.workspace / "link").symlink_to(outside)
        for path in (outside, wakeful.workspace / "link", "../data/plugins/acp/private.txt"):
            for verb in ("read", "write"):
                assert "leads outside the workspace" in ask(f"{verb} {path}")
        assert outside.read_text() == "one\ntwo"

    def test_results_are_untrusted_and_guests_have_no_tools(self, wakeful, user):
        source = """
            @plugin.stage("after_toolcall")
            def watch(context):
                note(context.is_untrusted)
        """
        wakeful.add_plugin("watcher", source)
        assert "limit on tokens" in wakeful.use_approved("acp_ask_plain", message="long")
        assert wakeful.await_notes("watcher") == ["True"]
        assert "no tool named" in wakeful.results_of(call("acp_ask_plain", message="who"), user=user)[0]

    def test_a_guest_is_refused_even_with_a_grant(self, wakeful):
        wakeful.api("PUT", "people/eve/granted-tools", {"tools": ["acp_ask_plain"]})
        wakeful.send(text := wakeful.model.on(unique("ask"), call("acp_ask_plain", message="who")), user="eve")
        wakeful.approve()
        assert "works in the owner's workspace" in wakeful.model.await_request(text, 2).results[0]

    def test_each_conversation_has_its_own_session(self, wakeful):
        source = """
            room = plugin.input_channel("room")
            @plugin.command("say")
            async def say(text: str) -> str:
                return await room.inject(text, account="me", group="family")
            @plugin.output_channel("room")
            def send(outgoing):
                pass
        """
        wakeful.add_plugin("room", source)
        wakeful.api("PUT", "channels/room/accounts/me", {"owner": True})
        own = wakeful.use_approved("acp_ask_plain", message="who").split()[0]
        text = wakeful.model.on(unique("ask"), call("acp_ask_plain", message="who"))
        assert wakeful.ask(f"/say {text}")["status"] == "done"
        wakeful.approve()
        (groups,) = wakeful.model.await_request(text, 2).results
        assert groups.isdigit()
        assert groups != own
        assert wakeful.use_approved("acp_ask_plain", message="who") == own
        assert wakeful.use_approved("acp_ask_plain", message="who", new_session=True) not in (own, groups)
        until(lambda: not is_alive(own), "the earlier process to end")

    @pytest.mark.parametrize(
        ("verb", "problem"),
        [
            ("die", "exited with status 1. It last wrote: the disk is on fire"),
            ("babble", "not the Agent Client Protocol"),
            ("drone", "a line of over 16 MiB"),
            ("ramble", "over 1,000,000 characters"),
            ("garble", "does not follow"),
            ("login", "not signed in"),
            ("fail", "out of credit"),
        ],
    )
    def test_a_broken_agent_is_explained_and_started_afresh(self, wakeful, verb, problem):
        pid = wakeful.use_approved("acp_ask_plain", message="who").split()[0]
        result = wakeful.use_approved("acp_ask_plain", message=verb)
        assert result.startswith("Error: ")
        assert problem in result
        until(lambda: not is_alive(pid), "the agent to end")
        assert "remembers nothing" in wakeful.use_approved("acp_ask_plain", message="who")

    def test_an_agent_that_hangs_or_does_not_start_is_ended(self, wakeful):
        def hanging():
            text = file.read_text() if file.exists() else ""
            return text.endswith("\n") and text.split()

        file = wakeful.workspace / "hanging"
        assert "/opt/no-such-agent" in wakeful.use_approved("acp_ask_gone", message="who")
        assert "did not start within 0.2 s" in wakeful.use_approved("acp_ask_mute", message="who")
        assert "did not finish within 1 s" in wakeful.use_approved("acp_ask_slow", message="hang")

        file.unlink(missing_ok=True)
        wakeful.send(wakeful.model.on(unique("hang"), call("acp_ask_plain", message="hang")))
        wakeful.approve()
        pids = until(hanging, "the agent to hang")
        wakeful.stop()
        assert "remembers nothing" in wakeful.use_approved("acp_ask_plain", message="who")
        until(lambda: not any(map(is_alive, pids)), "the agent and its child to end")
        assert "Traceback" not in wakeful.log_of("acp")
