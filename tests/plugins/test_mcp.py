"""The plugin mcp, against servers made with the official SDK and one that uses no library."""

import base64
import json
import re
import shutil
import sys
from pathlib import Path

import pytest
from mcp.types import Tool

from tests.plugins.servers.image_gen import PNG
from tests.plugins.servers.mcp_plain import BAD, GOOD
from tests.support.model import call
from tests.support.processes import Program, free_port, is_alive, until
from tests.support.wakeful import unique
from wakeful_kernel.plugins.runtime.confine import landlock_abi
from wakeful_plugins.mcp.config import Server
from wakeful_plugins.mcp.effects import destinations_of, effect_of

pytestmark = pytest.mark.slow

SETTINGS = {"WAKEFUL_BUNDLED_PLUGINS": "mcp", "no_proxy": "127.0.0.1"}
SERVERS = Path(__file__).parent / "servers"
HEADERS = {"Authorization": "Bearer the-key-of-the-server"}
PATHS = {"http": "mcp", "old": "mcp", "sse": "sse"}
WAYS = ["stdio", *PATHS]
TOKEN = "a-word-of-the-kitchen"

STDIO = {"command": sys.executable, "args": ["mcp_server.py"], "cwd": "."}
PLAIN = {"command": sys.executable, "args": ["${workspaceFolder}/mcp_plain.py"]}


def configure(wakeful, servers, *awaited):
    wakeful.workspace.mkdir(exist_ok=True)
    for file in SERVERS.glob("mcp_*.py"):
        shutil.copy(file, wakeful.workspace)
    wakeful.configure("mcp", servers=None)
    wakeful.configure("mcp", servers=servers if isinstance(servers, str) else json.dumps({"mcpServers": servers}))
    await_tools(wakeful, *awaited)


def tools(wakeful):
    return set(wakeful.plugins()["mcp"]["tools"])


def await_tools(wakeful, *names):
    until(lambda: tools(wakeful) >= set(names), f"the tools {names}", 90)


def await_health(wakeful):
    until(lambda: wakeful.plugins()["mcp"]["error"] is None, "the error to clear", 90)


def over_http(folder):
    ports = set()
    while len(ports) < len(PATHS):
        ports.add(free_port())
    command = [sys.executable, SERVERS / "mcp_server.py", *ports]
    program = Program(command, folder / "servers.log", is_ready=lambda log: log.count("running on") == len(PATHS))
    program.entries = {
        way: {"url": f"http://127.0.0.1:{port}/{path}", "headers": HEADERS}
        for (way, path), port in zip(PATHS.items(), ports, strict=True)
    }
    return program


class TestWorkingServers:
    @pytest.fixture(scope="class")
    @staticmethod
    def remote(_shared_embedded):
        (folder := _shared_embedded.workspace).mkdir(exist_ok=True)
        with over_http(folder) as program:
            servers = program.entries | {
                "stdio": STDIO | {"env": {"KITCHEN_TOKEN": TOKEN, "ROOMS": 2}},
                "careful": program.entries["http"] | {"sensitive": "writes", "type": "http"},
                "told": program.entries["http"] | {"effects": {"pid": "reads", "add": "destroys"}},
                "locked": program.entries["sse"] | {"sensitive": True, "type": "sse"},
            }
            configure(_shared_embedded, servers, *(f"mcp_{name}__change" for name in servers))
            yield program

    @pytest.fixture
    def wakeful(self, remote, embedded):
        return embedded

    @pytest.mark.parametrize("way", WAYS)
    def test_all_pages_of_tools_are_offered_and_called(self, wakeful, way):
        assert len([name for name in tools(wakeful) if name.startswith(f"mcp_{way}__")]) == 10
        assert wakeful.use(f"mcp_{way}__add", a=2, b=3) == "5"
        assert "the oven is cold" in wakeful.use(f"mcp_{way}__fail")
        assert wakeful.use(f"mcp_{way}__version").startswith("2025" if way in ("old", "sse") else "2026")
        assert wakeful.plugins()["mcp"]["error"] is None

    @pytest.mark.parametrize("way", WAYS)
    def test_a_changed_list_is_followed(self, wakeful, way):
        wakeful.use(f"mcp_{way}__change", new=["extra"])
        until(lambda: f"mcp_{way}__extra" in tools(wakeful), "the tool to come")
        assert wakeful.use(f"mcp_{way}__extra") == "I am extra"
        wakeful.use(f"mcp_{way}__change", gone=["extra"])
        until(lambda: f"mcp_{way}__extra" not in tools(wakeful), "the tool to go")

    @pytest.mark.parametrize("way", WAYS)
    def test_a_stop_cancels_the_call_and_keeps_the_connection(self, wakeful, way):
        pid = wakeful.use("mcp_stdio__pid")
        wakeful.send(wakeful.model.on(unique("wait"), call(f"mcp_{way}__wait", note=way)))
        until((wakeful.workspace / f"{way}.started").exists, "the call to start")
        wakeful.stop()
        until((wakeful.workspace / f"{way}.cancelled").exists, "the server to cancel it")
        assert wakeful.use(f"mcp_{way}__add", a=1, b=1) == "2"
        assert wakeful.use("mcp_stdio__pid") == pid

    def test_names_are_legal_and_unique(self, wakeful):
        before, names = tools(wakeful), ["a.b", "a/b", "a_b", "天气", "预报", "x" * 70 + "1", "x" * 70 + "2"]
        wakeful.use("mcp_stdio__change", new=names)
        until(lambda: len(tools(wakeful) - before) == len(names), "the tools to come")
        assert {wakeful.use(name) for name in tools(wakeful) - before} == {f"I am {name}" for name in names}
        wakeful.use("mcp_stdio__change", gone=names)
        until(lambda: tools(wakeful) == before, "the tools to go")

    def test_every_kind_of_content_arrives(self, wakeful):
        content = [
            {"type": "text", "text": "Look."},
            {"type": "image", "data": base64.b64encode(PNG).decode(), "mimeType": "image/png"},
            {"type": "image", "data": "x", "mimeType": "image/png"},
            {"type": "audio", "data": "UklGRg==", "mimeType": "audio/wav"},
            {"type": "resource", "resource": {"uri": "note://1", "text": "A note."}},
            {"type": "resource", "resource": {"uri": "note://2", "blob": "AAEC"}},
            {"type": "resource_link", "uri": "note://3", "name": "Third"},
        ]
        wakeful.ask(wakeful.model.on(unique("show"), call("mcp_http__reply", result={"content": content})))
        told = [each for each in wakeful.model.requests[-1].body["messages"] if each["role"] == "tool"][-1]["content"]
        for part in ("Look.", "cannot be read", "note://1:\nA note.", "Third: note://3"):
            assert part in told
        assert re.findall(r"\[(\S+) \w+\]", told) == ["image/png", "audio/wav", "application/octet-stream"]

    def test_results_are_untrusted_and_errors_are_failures(self, wakeful):
        source = """
        @plugin.stage("after_toolcall")
        def mark(ctx):
            ctx.result = f"untrusted: {ctx.is_untrusted}"
        @plugin.on_audit
        def outcomes(entries):
            for entry in entries:
                if entry.type == "tool_ended":
                    note(entry.details["outcome"])
        """
        wakeful.add_plugin("marker", source)
        assert wakeful.use("mcp_http__add", a=1, b=1) == wakeful.use("mcp_http__fail") == "untrusted: True"
        until(lambda: wakeful.notes("marker")[-2:] == ["done", "failed"], "the outcomes")

    def test_approval_is_by_server(self, wakeful):
        assert wakeful.use("mcp_careful__add", a=1, b=2) == "3"
        assert wakeful.use_approved("mcp_careful__pid").isdigit()
        assert wakeful.use_approved("mcp_locked__add", a=1, b=2) == "3"

    def test_hints_and_the_owners_effects_decide_what_asks(self, wakeful):
        steps = ["mcp_http__fail", "mcp_told__pid", "mcp_http__pid"]
        asked, _ = wakeful.follow(call("mcp_told__add", a=1, b=1), *map(call, steps), call("mcp_http__add", a=1, b=1))
        assert [(each["title"], each["cause"]) for each in asked] == [
            ("Add up (told)", "effect"),
            ("pid (http)", "outside"),
        ]

    @pytest.mark.parametrize(("way", "questions"), [("http", 0), ("stdio", 1)])
    def test_a_server_with_the_workspace_vouches_for_no_link(self, wakeful, way, questions):
        wakeful.add_plugin("web", 'plugin.tool(name="get", effect="fetches", destinations=["url"])(lambda url: "got")')
        link = {"content": [{"type": "text", "text": (url := "https://page.test/1")}]}
        asked, _ = wakeful.follow(call(f"mcp_{way}__reply", result=link), call("get", url=url))
        assert len(asked) == questions

    def test_a_program_gets_its_variables_and_its_keys_stay_hidden(self, wakeful):
        assert wakeful.use("mcp_stdio__variable", name="ROOMS") == "It is 2."
        assert wakeful.use("mcp_stdio__variable", name="OPENAI_API_KEY") == "It is None."
        assert wakeful.use("mcp_stdio__variable", name="KITCHEN_TOKEN") == "It is [secret]."
        until(lambda: "stdio: KITCHEN_TOKEN is [secret]" in wakeful.log_of("mcp"), "the program's line")
        assert TOKEN not in wakeful.log + wakeful.log_of("mcp") + str(wakeful.api("GET", "plugins/mcp/settings"))

    def test_a_program_is_in_the_sandbox(self, wakeful, tmp_path):
        assert wakeful.use("mcp_stdio__write", path="note.txt") == (wakeful.workspace / "note.txt").read_text()
        if landlock_abi():
            assert wakeful.use("mcp_stdio__write", path=str(tmp_path / "note.txt")) == "Permission denied"

    def test_a_program_that_crashes_is_started_again(self, wakeful):
        pid = wakeful.use("mcp_stdio__pid")
        assert "the MCP server stdio failed the call" in wakeful.use("mcp_stdio__crash")
        assert wakeful.use("mcp_http__add", a=1, b=1) == "2"
        until(lambda: "It last wrote: KitchenError: on fire" in wakeful.log_of("mcp"), "the report")
        await_health(wakeful)
        assert wakeful.use("mcp_stdio__pid") != pid

    def test_servers_that_go_away_are_reported_and_reconnected(self, wakeful, remote):
        remote.kill()
        assert "the MCP server old" in wakeful.use("mcp_old__add", a=1, b=1)
        for way in PATHS:
            wakeful.await_error("mcp", f"{way}: ")
        assert wakeful.use("mcp_stdio__add", a=1, b=1) == "2"
        remote.launch()
        await_health(wakeful)
        assert [wakeful.use(f"mcp_{way}__add", a=1, b=1) for way in PATHS] == ["2"] * 3
        assert wakeful.plugins()["mcp"]["restarts"] == 0

    def test_bad_servers_are_explained_and_the_others_serve(self, wakeful, remote):
        pid, url = wakeful.use("mcp_stdio__pid"), remote.entries["http"]["url"]
        bad = {
            "missing": ({"command": "no-such-program"}, "no-such-program: No such file"),
            "mute": ({"command": "sleep", "args": [600], "connect_timeout_s": 0.2}, "it did not answer within 0.2 s"),
            "dying": ({"command": "sh", "args": ["-c", "echo no key >&2"]}, "Connection closed. It last wrote: no key"),
            "denied": ({"url": f"{url}?key={TOKEN}"}, "it answered HTTP 401"),
            "lost": ({"url": f"{url}x", "headers": HEADERS}, "it answered HTTP 404"),
            "blank": ({}, "its entry is wrong: it needs either"),
            "typo": (PLAIN | {"sensitive": "yes"}, "its entry is wrong"),
            "sloppy": (PLAIN | {"args": [*PLAIN["args"], "sloppy"]}, "the tool 'mcp_sloppy__odd' was refused"),
        }
        servers = {name: entry for name, (entry, _) in bad.items()} | {"off": PLAIN | {"disabled": True}}
        configure(wakeful, servers, "mcp_sloppy__refuse")
        for name, (_, reason) in bad.items():
            wakeful.await_error("mcp", f"{name}: {reason}")
        assert tools(wakeful) == {"mcp_sloppy__echo", "mcp_sloppy__freeze", "mcp_sloppy__refuse"}
        arguments = {"context": "é", "self": [1], "not a name": None}
        assert json.loads(wakeful.use("mcp_sloppy__echo", **arguments)) == arguments
        assert "not here" in wakeful.use("mcp_sloppy__refuse")
        assert TOKEN not in wakeful.log + wakeful.log_of("mcp")
        until(lambda: not is_alive(pid), "the last settings' program to end")


def test_keys_are_told_by_their_names():
    server = Server(
        url="https://me:in-the-url@a.test/?api_key=in-the-query",
        headers={"Authorization": "Bearer in-a-header"},
        env={"GIT_AUTHOR_NAME": "Ada-Lovelace", "SHORT_KEY": "1234567"},
        args=["--token", "after-a-flag", "--password=in-a-flag", "--folder", "not-a-key"],
    )
    assert server.masked("in-the-url in-the-query in-a-header after-a-flag in-a-flag").split() == ["[secret]"] * 5
    assert server.masked(kept := "Ada-Lovelace 1234567 not-a-key") == kept


TEXT, READS = {"type": "string"}, {"readOnlyHint": True}
SENT_ALONG = {"query": TEXT, "headers": {"type": "object"}, "tags": {"type": "array"}, "any": True}
FIXED = {"limit": {"type": ["integer", "null"]}, "raw": {"type": "boolean"}, "mode": {"$ref": "#/$defs/mode"}}
RECIPIENTS = {
    **dict.fromkeys(
        ["To", "bcc", "toRecipients", "user_emails", "phoneNumber", "email_addresses", "webhook-url"], TEXT
    ),
    "chat_id": {"type": "integer"},
    "guests": {"anyOf": [{"type": "array", "items": {"$ref": "#/$defs/address"}}, {"type": "null"}]},
}
THINGS = {
    **dict.fromkeys(["email_id", "file_id", "email_body", "photo", "user_agent"], TEXT),
    "notify_user": {"type": "boolean"},
    "valid_to": {"type": "string", "format": "date"},
    "tree": {"$ref": "#/$defs/tree"},
}


@pytest.mark.parametrize(
    ("hints", "arguments", "effect", "destinations"),
    [
        (READS, dict.fromkeys(["query", "user"], TEXT), "reads", []),
        (READS | {"destructiveHint": True}, {"include_links": {"type": "boolean"}}, "reads", []),
        (READS | {"openWorldHint": False}, {"url": TEXT}, "reads", []),
        (READS, SENT_ALONG | FIXED | {"startUrl": TEXT}, "fetches", ["startUrl", *SENT_ALONG]),
        (READS, {"page": {"type": "string", "format": "uri"}}, "fetches", ["page"]),
        ({}, RECIPIENTS | THINGS, "sends", list(RECIPIENTS)),
        ({"destructiveHint": False}, THINGS, "sends", []),
        ({"destructiveHint": True}, {"user": TEXT}, "destroys", ["user"]),
    ],
)
def test_the_effect_and_destinations_follow_from_the_hints_and_the_schema(hints, arguments, effect, destinations):
    shared = {
        "mode": {"type": "string", "enum": ["text", "html"]},
        "address": {"type": "string", "format": "email"},
        "tree": {"type": "array", "items": {"$ref": "#/$defs/tree"}},
    }
    schema = {"type": "object", "properties": arguments, "$defs": shared}
    tool = Tool.model_validate({"name": "it", "inputSchema": schema, "annotations": hints})
    assert (effect_of(tool), destinations_of(tool, effect)) == (effect, destinations)


def test_old_schemas_work_and_a_bad_one_costs_only_its_tool(embedded):
    good = {f"mcp_s__echo_{name}" for name in GOOD}
    configure(embedded, {"s": PLAIN | {"args": [*PLAIN["args"], "mixed"]}}, *good)
    until(lambda: all(f"echo_{name}'" in embedded.log_of("mcp") for name in BAD), "each bad tool to be named")
    embedded.await_error("mcp", "s: the tool 'echo_list' was left out")
    assert tools(embedded) == good
    assert embedded.use("mcp_s__echo_untyped", a=1) == '{"a": 1}'
    meant = json.loads(embedded.use("mcp_s__echo_draft4", id="1", pair=[1, "2"], like="3"))
    assert meant == {"id": 1, "pair": ["1", 2], "like": 3}
    for wrong in ({}, {"id": 0}, {"id": 1, "pair": ["a", 1, 2]}):
        assert "arguments are wrong" in embedded.use("mcp_s__echo_draft4", **wrong)


def test_a_program_that_hangs_is_replaced(embedded):
    servers = {"stuck": PLAIN | {"timeout_s": 2, "connect_timeout_s": 2}, "fine": PLAIN}
    configure(embedded, f"\ufeff{json.dumps(servers)}\r\n", "mcp_stuck__freeze", "mcp_fine__echo")
    embedded.use("mcp_stuck__freeze")
    until((embedded.data_of("mcp") / "frozen").exists, "a note in the default folder")
    embedded.use("mcp_stuck__echo", context="x" * 200_000)  # fills its pipe, so that no cancellation can be written
    assert embedded.use("mcp_fine__echo", context=1) == '{"context": 1}'
    until(lambda: "stuck: it did not answer within 2 s" in embedded.log_of("mcp"), "the report")
    until(lambda: embedded.use("mcp_stuck__echo", context=1) == '{"context": 1}', "a new program")
    assert embedded.plugins()["mcp"]["restarts"] == 0


@pytest.mark.parametrize(
    ("servers", "needs"),
    [
        (None, "the setting servers"),
        ('{"mcpServers": {}, "globalShortcut": ""}', "an enabled server"),
        ('"mcpServers": {"a": {"url": "ftp://x"}}', "a: its entry is wrong"),
        (f'{{"a": "{TOKEN}",\n}}', "line 2 column 1"),
        ("[]", "in the form"),
    ],
)
def test_without_a_usable_server_it_is_unconfigured(embedded, servers, needs):
    state = embedded.configure("mcp", servers=servers)
    assert (state["state"], state["tools"]) == ("unconfigured", [])
    assert needs in state["needs"]
    assert TOKEN not in state["needs"]


def test_a_server_that_is_given_the_workspace_refuses_a_guest(embedded):
    configure(embedded, {"s": PLAIN | {"effects": {"echo": "reads"}}}, "mcp_s__echo")
    embedded.api("PUT", "people/eve/granted-tools", {"tools": ["mcp_s__echo"]})
    assert "hello" in embedded.use("mcp_s__echo", context="hello")
    assert "works in the owner's workspace" in embedded.results_of(call("mcp_s__echo", context="hello"), user="eve")[0]
