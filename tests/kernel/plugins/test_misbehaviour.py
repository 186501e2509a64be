"""Plugins that really misbehave. Each harms only itself, and the agent keeps answering."""

import json
import sys
import textwrap

import pytest

from tests.support.model import call
from tests.support.processes import is_alive, until

pytestmark = pytest.mark.slow

SETTINGS = {"WAKEFUL_PLUGIN_MEMORY_MIB": 200, "WAKEFUL_HANDLER_TIMEOUT_S": 1}
ECHO = "@plugin.tool\ndef echo(text: str): return text\n"

# A plugin.bin that keeps to the protocol just long enough to be called.
RAW = """\
#!{python}
import json, mmap, os, sys, time
def send(**message): print(json.dumps({{"jsonrpc": "2.0", **message}}), flush=True)
hello = json.loads(input())
region = mmap.mmap(hello["params"]["region_fd"], 0)
welcome = dict(protocol=1, region=dict(magic="WAKEFUL1", fields=13), offers=[dict(kind="tool", name="act")])
send(id=hello["id"], result=welcome | {welcome})
for line in sys.stdin:
    id = json.loads(line).get("id")
{deed}
"""


def raw_plugin(deed="pass", **welcome):
    deed = textwrap.indent(textwrap.dedent(deed), "    ")
    return {"plugin.bin": RAW.format(python=sys.executable, welcome=welcome, deed=deed)}


@pytest.fixture
def agent(embedded):
    embedded.add_plugin("bystander", ECHO + "plugin.stage('after_output')(lambda ctx: None)")
    yield embedded
    assert embedded.use("echo", text="still here") == "still here"
    assert embedded.plugins()["bystander"]["restarts"] == 0


def misbehave(agent, body):
    source = "import ctypes\n@plugin.tool(timeout_s=8)\ndef act():\n" + textwrap.indent(textwrap.dedent(body), "    ")
    agent.add_plugin("rogue", f"{source}\n@plugin.tool\ndef ping(): return 'pong'")
    result = agent.use("act")
    until(lambda: agent.use("ping") == "pong", "it to be back")
    return result


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("ctypes.string_at(0)", "killed by signal 11"),
        ("os._exit(3)", "exited with code 3"),
        ("hoard = [b'x' * 2**20 for _ in range(300)]; time.sleep(60)", "it used over 200 MiB of memory"),
        (
            "subprocess.run([sys.executable, '-c', 'import time; x = b\"x\" * 2**28; time.sleep(60)'])",
            "it used over 200 MiB of memory",
        ),
        ("[os.posix_spawnp('sleep', ['sleep', '60'], {}) for _ in range(300)]; time.sleep(60)", "over 256 processes"),
    ],
    ids=["segfault", "exit", "eat memory", "eat memory in a child", "fork"],
)
def test_it_costs_the_call_and_the_cause_is_shown(agent, body, cause):
    assert cause in misbehave(agent, body)
    assert cause in agent.plugins()["rogue"]["error"]


def test_reserving_much_address_space_is_no_fault(agent):
    assert misbehave(agent, "import mmap; held = mmap.mmap(-1, 2**32); time.sleep(0.6); return 'fine'") == "fine"


def test_a_flood_of_output_leaves_the_protocol_alone_and_the_log_small(agent):
    body = """
    for _ in range(40):
        print("x" * 2**20); os.write(1, b'{"id": 1}\\n' * 10_000); os.write(2, b"\\xff\\x1b[2J\\n" * 10_000)
    return "y" * 30 * 2**20
    """
    assert len(misbehave(agent, body)) < 8200
    assert "[more output was dropped]" in agent.log_of("rogue")
    assert len(agent.log) < 2**21
    assert "\x1b" not in agent.log


def test_a_daemon_goes_with_its_plugin(agent):
    body = """
    note(subprocess.check_output("setsid sleep 90 >/dev/null 2>&1 & echo $!", shell=True, text=True).strip())
    os._exit(1)
    """
    misbehave(agent, body)
    until(lambda: not is_alive(agent.notes("rogue")[0]), "the daemon to be killed")


def test_a_handler_that_hangs_in_c_while_a_grandchild_holds_the_pipes_is_killed_and_reaped(agent):
    source = """
    import ctypes
    @plugin.stage("before_output")
    def freeze(ctx):
        if ctx.text == "re: freeze":
            if os.fork() == 0:
                if os.fork() == 0:
                    note(os.getpid()); time.sleep(90)
                os._exit(0)
            note(os.getpid()); ctypes.PyDLL(None).sleep(90)
        ctx.text += "!"
    """
    agent.add_plugin("rogue", source)
    assert agent.ask("freeze")["reply"] == "re: freeze"
    assert "it took over 1 s" in agent.plugins()["rogue"]["error"]
    until(lambda: not any(map(is_alive, agent.await_notes("rogue", 2))), "both to be killed")
    until(lambda: agent.ask("again")["reply"] == "re: again!", "the restart")
    assert "zombie" not in [process.status() for process in agent.plugin_processes()]


@pytest.mark.parametrize(
    ("deed", "cause"),
    [
        ("send(id=id, body=0, parts=[{'offset': 2**40, 'length': 9}])", "outside its shared arena"),
        ("send(id=id, body=0, parts=[{'offset': 0, 'length': 120}])", "120 bytes at offset 0, outside"),
        ("region[:] = os.urandom(len(region)); send(id=id, result={})", "wrote over the superblock"),
        (
            "region[8:] = b'\\xff' * (len(region) - 8); send(id=id, body=0, parts=[{'offset': 2**24, 'length': 99}])",
            "gave a wrong result",
        ),
        ("os.ftruncate(hello['params']['region_fd'], 0)", "exited with code 1"),
        ("print('hello?', flush=True)", "not JSON-RPC"),
        ("while True: sys.stdout.write('x' * 2**20)", "a line of over 104,857,600 bytes"),
        ("send(id=id, result=[1])", "gave a wrong result"),
    ],
    ids=["far offset", "near offset", "scribble", "scribble all but the magic", "shrink", "talk", "long line", "type"],
)
def test_breaking_the_protocol(agent, deed, cause):
    agent.add_folder("rogue", raw_plugin(deed))
    assert cause in agent.use("act")


def test_a_flood_of_requests_is_slowed_and_the_agent_answers_meanwhile(agent, model):
    agent.add_folder("rogue", raw_plugin("while True: send(id=1, method='events.emit', params={'type': 'x'})"))
    flood = agent.send(model.on("flood", call("act")))
    until(lambda: agent.plugins()["rogue"]["state"] == "running", "the flood")
    assert [agent.ask(f"hello {number}", level=1)["status"] for number in range(20)] == ["done"] * 20
    assert agent.stop() == [flood]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (raw_plugin(protocol=2, offers="anything"), "it speaks protocol 2, and this Wakeful speaks 1"),
        (raw_plugin(region={"magic": "WAKEFUL9", "fields": 13}), "expects a shared region 'WAKEFUL9' with 13 fields"),
        (raw_plugin(region={"magic": "WAKEFUL1", "fields": 14}), "with 14 fields"),
        (raw_plugin(offers=[{"kind": "tool"}]), "missing required field `name` - at `$.offers[0]`"),
        ({"plugin.bin": "no program"}, "plugin.bin cannot be run: Exec format error"),
        ({"plugin.py": "", "plugin.toml": "version = '1'\nentry ="}, "plugin.toml: Invalid value (at end of document)"),
        ({"plugin.py": "", "plugin.toml": "\nversion = 1"}, "plugin.toml, line 2: Expected `str`"),
        ({"plugin.py": "", "plugin.toml": "\n\ncapabilites = []"}, "line 3: Object contains unknown field"),
        ({"plugin.py": "", "plugin.toml": "capabilities = [\n'model',\n'all']"}, "line 3: 'all' is none of"),
        ({"plugin.py": "", "plugin.toml": "dependencies = ['--index-url=x']"}, "line 1: '--index-url=x' is not"),
        ({"plugin.py": "", "plugin.toml": f"dependencies = ['a{' !=1' * 40} @']"}, "is not of the form"),
        ({"plugin.py": "", "plugin.toml": f"version = {'1' * 5000}"}, "plugin.toml: Exceeds the limit"),
        (raw_plugin(offers=json.loads("[" * 70 + "]" * 70)), "nested over 64 deep"),
        ({"plugin.toml": "entry = '../bystander.py'"}, "is not a file inside the plugin's folder"),
    ],
)
def test_a_wrong_handshake_or_manifest_fails_that_plugin(embedded, files, cause):
    state = embedded.add_folder("wrong", files)
    assert state["state"] == "failed"
    assert cause in state["error"]


def test_illegal_names_are_refused_and_reach_no_model(agent, model):
    doubling = {str(number): {"allOf": [{"$ref": f"#/$defs/{number + 1}"}] * 2} for number in range(40)}
    offers = [
        {"kind": "output_channel", "name": "device/12", "carries": ["text"]},
        {"kind": "tool", "name": "output_send__fake"},
        {"kind": "tool", "name": "listy", "parameters": {"type": "array"}},
        {"kind": "tool", "name": "cancel_task", "override": True},
        {"kind": "command", "name": "stop"},
        {"kind": "tool", "name": "bomb", "parameters": {"$ref": "#/$defs/0", "$defs": doubling | {"40": {}}}},
        {"kind": "tool", "name": "fine"},
    ]
    state = agent.add_folder("rogue", raw_plugin(offers=offers))
    assert all(f"{offer['name']!r} was refused" in state["error"] for offer in offers[:-1])
    agent.ask("hello")
    assert model.seen("hello")[0].tools == ["echo", "fine"]
    assert "device" not in json.dumps(model.seen("hello")[0].body["tools"])
    assert "rename 'my plugin.py'" in agent.add_plugin("my plugin", "")["error"]


def test_folders_too_deep_for_python_are_cleared_all_the_same(agent):
    misbehave(
        agent, "os.chdir(os.environ['TMPDIR']); [(os.mkdir('d'), os.chdir('d')) for _ in range(1200)]; os._exit(1)"
    )
    until(lambda: not [*agent.home.glob("cache/tmp/*/d")], "the folders to go")


def test_a_crash_loop_is_parked_until_the_owner_restarts_it(agent):
    agent.add_plugin("rogue", "plugin.task(lambda: (plugin.data_dir / 'mended').exists() or os._exit(9))")
    state = agent.await_error("rogue", "6 failures in a row, so it is parked")
    assert (state["state"], state["restarts"]) == ("failed", 6)
    agent.touch("rogue", "mended")
    state = agent.api("POST", "plugins/rogue/restart")
    assert (state["state"], state["error"]) == ("running", None)
