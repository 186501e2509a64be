"""What a plugin can reach, with and without a grant. Every target is a file, socket or process of the test's own."""

import json
import shutil
import socket

import msgspec
import pytest

from tests.support.model import call_all
from tests.support.processes import free_port, until, write_wheel
from tests.support.wakeful import KEY, TOKEN
from wakeful_kernel.plugins.runtime import confine

SETTINGS = {"HOUSE_NUMBER": "12"}
PROBE = """
    import socket, tempfile
    from pathlib import Path
    @plugin.tool
    def attempt(code: str):
        try:
            return str(eval(code))
        except PermissionError:
            return "denied"
"""


def needs_landlock(abi):
    return pytest.mark.skipif(confine.landlock_abi() < abi, reason=f"this system has no Landlock {abi}")


def attempts(wakeful, *codes):
    return wakeful.results_of(call_all(*(("attempt", {"code": code}) for code in codes)))


def test_status_says_what_the_sandbox_lacks(embedded):
    problem = embedded.services()["kernel"]["problem"]
    assert ("Landlock" in (problem or "")) == (confine.landlock_abi() < confine.SIGNALS_ABI)


def test_what_every_plugin_may_do(embedded, model):
    embedded.add_folder("probe", {"plugin.py": PROBE, "words.txt": "mine"})
    allowed = {
        "Path(__file__).with_name('words.txt').read_text()": "mine",
        "(plugin.data_dir / 'kept').write_text('abc')": "3",
        "tempfile.TemporaryFile().write(b'ab')": "2",
        "subprocess.check_output('echo hi | tr h H', shell=True, text=True).strip()": "Hi",
        "'root' in Path('/etc/passwd').read_text()": "True",
        f"socket.create_connection(('localhost', {model.port})).close()": "None",
    }
    assert attempts(embedded, *allowed) == list(allowed.values())
    [environment] = attempts(embedded, "dict(os.environ)")
    assert not [word for word in (KEY, TOKEN, "OPENAI", "HOUSE_NUMBER") if word in environment]


@needs_landlock(confine.PATHS_ABI)
def test_it_cannot_read_or_change_what_it_was_not_granted(embedded, tmp_path):
    home, kernel = embedded.home, embedded.programs["kernel"].process.pid
    (tmp_path / "diary").write_text("private")
    embedded.add_plugin("other", "note('private')")
    embedded.add_folder("probe", {"plugin.py": PROBE})
    (home / "plugins" / "probe" / "link").symlink_to(tmp_path / "diary")
    until(lambda: attempts(embedded, "Path(__file__).with_name('link').is_symlink()") == ["True"], "the reload")
    files = [tmp_path / "diary", home / "url", *home.glob("*.sqlite*"), home / "data/plugins/other/notes"]
    assert len(files) > 3
    denied = [
        *(f"open({str(path)!r}).read()" for path in [*files, home / "plugins/other.py", f"/proc/{kernel}/environ"]),
        *(f"os.truncate({str(path)!r}, 0)" for path in files[:2]),
        f"os.listdir({str(home)!r})",
        f"open({str(home / 'plugins' / 'planted.py')!r}, 'w')",
        "Path(__file__).with_name('link').read_text()",
        "open(__file__, 'a')",
    ]
    assert attempts(embedded, *denied) == ["denied"] * len(denied)
    assert attempts(embedded, f"subprocess.run(['cat', {str(files[0])!r}]).returncode") == ["1"]


@needs_landlock(confine.SIGNALS_ABI)
def test_it_cannot_signal_others_or_listen(embedded):
    listen = f"socket.create_server(('127.0.0.1', {free_port()})).close()"
    embedded.add_plugin("probe", PROBE)
    assert attempts(embedded, "os.kill(os.getppid(), 9)", listen, "os.kill(os.getpid(), 0)") == ["denied"] * 2 + [
        "None"
    ]
    embedded.remove_plugins()
    embedded.add_granted("server", PROBE, "listen")
    assert attempts(embedded, listen) == ["None"]


def test_it_cannot_connect_to_a_local_socket_where_landlock_knows_them(embedded, tmp_path_factory):
    embedded.add_plugin("probe", PROBE)
    path = str(tmp_path_factory.mktemp("s") / "s")
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(path)
        server.listen()
        [result] = attempts(embedded, f"socket.socket(socket.AF_UNIX).connect({path!r})")
    assert result == ("denied" if confine.landlock_abi() >= 9 else "None")


@needs_landlock(confine.PATHS_ABI)
def test_a_capability_takes_a_grant_and_ends_with_it(embedded, tmp_path):
    for folder in ("in", "out"):
        (tmp_path / folder).mkdir()
    (tmp_path / "in" / "a").write_text("granted")
    wanted = [f"read:{tmp_path}/in", f"write:{tmp_path}/out", "env:HOUSE_NUMBER"]
    files = {"plugin.py": "    note('ran')" + PROBE, "plugin.toml": f"capabilities = {json.dumps(wanted)}"}
    state = embedded.add_folder("probe", files)
    assert (state["state"], state["error"], state["tools"]) == ("unconfigured", None, [])
    assert embedded.grant("probe", *wanted[:2])["needs"] == "the owner's grant of env:HOUSE_NUMBER"
    assert embedded.notes("probe") == []
    assert embedded.http.patch("/api/v1/plugins/probe/grants", json={"capabilities": ["model"]}).status_code == 400

    assert embedded.grant("probe", *wanted)["tools"] == ["attempt"]
    codes = [
        f"open('{tmp_path}/in/a').read()",
        f"open('{tmp_path}/in/b', 'w')",
        f"open('{tmp_path}/out/b', 'w').close()",
    ]
    assert attempts(embedded, *codes, "os.environ['HOUSE_NUMBER']") == ["granted", "denied", "None", "12"]
    (embedded.home / "plugins/probe/plugin.toml").write_text(f"capabilities = {json.dumps(wanted[:1])}")
    until(lambda: embedded.plugins()["probe"]["granted"] == wanted[:1], "the other grants to lapse")
    assert embedded.grant("probe")["tools"] == []
    until(lambda: not embedded.plugin_processes(), "its process to end")


def test_no_grant_covers_the_stores_the_keys_or_other_plugins_data(embedded, tmp_path):
    (tmp_path / "innocent").symlink_to(embedded.home)
    paths = ["/", embedded.home.parent, embedded.home / "data/plugins/other", tmp_path / "innocent"]
    wishes = [
        *(f"read:{path}" for path in paths),
        f"write:{msgspec.__path__[0]}",
        "env:OPENAI_API_KEY",
        "env:WAKEFUL_TOKEN",
    ]
    for number, wish in enumerate(wishes):
        state = embedded.add_folder(f"greedy{number}", {"plugin.py": "", "plugin.toml": f"capabilities = ['{wish}']"})
        assert f"{wish} cannot be granted" in state["error"]
        response = embedded.http.patch(f"/api/v1/plugins/greedy{number}/grants", json={"capabilities": [wish]})
        assert response.status_code == 400


def test_dependencies_get_an_environment_of_their_own_on_the_data_volume(launch, tmp_path):
    (index := tmp_path / "index").mkdir()
    write_wheel(index, "aiohttp", "0.1")
    wakeful = launch(PIP_NO_INDEX="1", PIP_FIND_LINKS=index)
    source = "import aiohttp\nplugin.tool(name={!r})(lambda: aiohttp.__version__)"
    wakeful.add_folder("old", {"plugin.py": source.format("old"), "plugin.toml": "dependencies = ['aiohttp==0.1']"})
    wakeful.add_plugin("new", source.format("new"))
    assert (wakeful.use("old"), wakeful.use("new")[:2]) == ("0.1", "3.")
    state = wakeful.add_folder("lost", {"plugin.py": "", "plugin.toml": "dependencies = ['no-such-thing']"})
    assert "could not be installed: No matching distribution found for no-such-thing" in state["error"]

    shutil.rmtree(index)
    wakeful.restart()
    assert wakeful.use("old") == "0.1"
