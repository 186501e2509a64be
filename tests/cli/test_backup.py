"""`wakeful backup` and `wakeful restore`."""

import asyncio
import gzip
import os
import re
import sqlite3
import subprocess
import sys
import time
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

import nats
import pytest
from redis import Redis
from typer.testing import CliRunner

from tests.backup import states
from tests.backup.killing import is_killed_at
from tests.release.whole import BACKUPS, assert_restores_whole
from tests.support import prepare, servers
from tests.support.memory import EAGER, await_tier, everything, fact, fetch, results, upload
from tests.support.model import call
from tests.support.processes import Program, free_port, until
from tests.support.two_towers import make_two_towers, picture
from tests.support.wakeful import COMMAND, Wakeful, clean_environment
from wakeful_backup import archive, placing
from wakeful_backup.records import Chunk, End, File, Folder, Link, Row
from wakeful_backup.switching import DRAFT
from wakeful_cli.main import app
from wakeful_common import backends
from wakeful_common.errors import WakefulError
from wakeful_common.settings import Settings
from wakeful_gateway.layout import GATEWAY_STORE
from wakeful_kernel.state.layout import KERNEL_STORE
from wakeful_memory.stores import open_memory_stores

PASSPHRASE = {"WAKEFUL_BACKUP_PASSPHRASE": "correct horse 电池"}
SAVED_KEY, PLUGIN_KEY, PASTED = "a-saved-key-81", "a-plugin-key-62", "ghp_" + "a1B2c3D4e5F6" * 3
OLD_FILES = {"persona.md": "Be brief.", "plugins/a.py": "# a", "cache/x": "", "token": "old-token"}
QUESTIONS = ("boiler code", "Where does Ann's husband work?", "bins", "锅炉")
WEATHER = """
    from dataclasses import dataclass

    @plugin.settings
    @dataclass
    class Settings:
        city: str = ""
        key: Secret = ""

    @plugin.tool
    def forecast():
        note("asked")
        return "sunny"
"""


def stop(wakeful):
    wakeful.programs["kernel"].process.terminate()
    for program in wakeful.programs.values():
        program.kill(15)


def recall(wakeful):
    found = [results(wakeful, question) for question in QUESTIONS] + [results(wakeful, "green", pictures=True)]
    assert all(found)
    return [[(each["id"], each["tier"], each["text"], each.get("facts")) for each in some] for some in found]


def stored(wakeful):
    return [each for each in everything(wakeful) if each["tier"] != "context"]


def succeed(wakeful, *arguments, **options):
    result = wakeful.run(*map(str, arguments), **options)
    assert result.returncode == 0, result.stderr.decode()
    return result


def fill(wakeful, model):
    wakeful.add_plugin("weather", WEATHER)
    wakeful.configure("weather", city="Oslo", key=PLUGIN_KEY)
    wakeful.use("forecast")
    wakeful.api("PUT", "providers/acme", {"base_url": model.url, "api_key": SAVED_KEY})
    assert wakeful.ask("/model acme/large")["status"] == "done"
    placeholder = re.search(r"\[secret\.\S+\]", wakeful.ask(f"my token is {PASTED}")["reply"])[0]
    notes = {"Ann is married to Tom.": ("Ann", "husband", "Tom"), "Tom works at Acme.": ("Tom", "works_at", "Acme")}
    model.facts |= {text: fact(*triple) for text, triple in notes.items()}
    wakeful.remember(*({"text": text} for text in notes))
    wakeful.remember({"id": "boiler", "text": "The boiler code is maple-heron.", "at": "2024-03-01T10:00:00+08:00"})
    wakeful.remember({"text": "Bins go out on Tuesday."}, {"text": "锅炉在地下室"})
    photos = [upload(wakeful, picture(colour), f"{colour}.png", id=colour) for colour in ("red", "green")]
    for text in notes:
        await_tier(wakeful, "graph", text)
    return placeholder, photos[0].json()["reference"]


@pytest.fixture(scope="module")
def own_servers(tmp_path_factory):
    """Their settings. They are this module's own, since a restore erases all that they hold."""
    folder = tmp_path_factory.mktemp("servers")
    own = {
        "NATS": servers.nats_server(folder),
        "REDIS": servers.redis_server(folder),
        "QDRANT": servers.qdrant_stand_in(folder),
        "NEO4J": servers.neo4j_server(folder),
    }
    with ExitStack() as stack:
        for server in own.values():
            server.launch()
            stack.callback(server.kill)
        for server in own.values():
            server.await_ready()
        yield {f"WAKEFUL_{name}_URL": server.url for name, server in own.items()}


@pytest.mark.timeout(300)
@pytest.mark.slow
def test_a_home_moves_onto_the_servers_and_back(tmp_path, model, own_servers):
    common = {"WAKEFUL_TOKEN": None, "WAKEFUL_IMAGE_EMBEDDING_MODEL": make_two_towers(tmp_path / "towers")}
    common["WAKEFUL_RECALL_TIMEOUT_S"] = 20  # a cold Neo4j is slow
    with ExitStack() as stack:

        def new(name, **settings):
            (tmp_path / name).mkdir()
            wakeful = stack.enter_context(closing(Wakeful(tmp_path / name, model, **common, **settings)))
            stack.callback(lambda: print(*map(Path.read_text, (tmp_path / name).glob("*.log"))))
            return wakeful

        def start(wakeful):
            wakeful.start()
            wakeful.http.headers["Authorization"] = f"Bearer {(tmp_path / 'a/home/token').read_text().strip()}"

        start(first := new("a", **EAGER))
        placeholder, photo = fill(first, model)
        before, documents = recall(first), stored(first)
        _, hold = first.begin("a long job")
        queued = first.send("the queued one")
        stop(first)
        hold.set()

        def assert_whole(wakeful):
            for _ in range(15):  # after a slow first query, searches do without the graph for some seconds
                if (after := recall(wakeful)) == before:
                    break
                time.sleep(1)
            for now, then in zip([*after, *stored(wakeful)], [*before, *documents], strict=True):
                assert now == then
            assert wakeful.message(queued)["reply"] == "re: the queued one"
            assert fetch(wakeful, photo).content == picture("red")
            assert wakeful.await_plugin("weather")["error"] is None
            assert "asked" in wakeful.notes("weather")
            text = f"in {wakeful.home.parent.name}: {PLUGIN_KEY} {PASTED}"
            wakeful.ask(text)
            request = model.requests[-1]
            assert request.headers["Authorization"] == f"Bearer {SAVED_KEY}"
            assert ("tool", "sunny") in request.transcript
            assert PLUGIN_KEY not in str(request.body)
            asked = wakeful.send(model.on(f"use it in {wakeful.home.parent.name}", call("echo", text=placeholder)))
            until(lambda: wakeful.api("GET", "approvals")["pending"], "the pasted secret to be asked for")
            wakeful.stop(id=asked)

        (first.home / "plugins" / "echo.py").write_text(
            "from wakeful_sdk import Plugin\nplugin = Plugin('echo')\n@plugin.tool\ndef echo(text: str): return text\n"
        )
        succeed(first, "backup", tmp_path / "one", **PASSPHRASE)
        assert (tmp_path / "one").stat().st_mode & 0o777 == 0o600

        succeed(first, "backup", tmp_path / "keyless")
        token = (first.home / "token").read_text().strip()
        content = gzip.decompress((tmp_path / "keyless").read_bytes().split(b"\n", 2)[2]).decode("latin-1")
        assert "Oslo" in content
        assert [each for each in (SAVED_KEY, PLUGIN_KEY, PASTED, token, "gAAAAA") if each in content] == []
        said = succeed(first, "restore", tmp_path / "keyless", WAKEFUL_HOME=str(tmp_path / "bare")).stderr.decode()
        assert all(each in said for each in ("provider acme", "key of the plugin weather", "pasted", "token"))

        served = new("b", **own_servers)
        gateways_key = "a key that only the gateway has"
        served.programs["provider-gw"].environment = served.environment | {"WAKEFUL_ENCRYPTION_KEY": gateways_key}
        both = PASSPHRASE | {"WAKEFUL_GATEWAY_ENCRYPTION_KEY": gateways_key}
        succeed(served, "restore", "--replace", "-", stdin=(tmp_path / "one").read_bytes(), **both)
        start(served)
        assert_whole(served)
        stop(served)

        (tmp_path / "two").write_bytes(succeed(served, "backup", "-", **both).stdout)
        succeed(last := new("c"), "restore", tmp_path / "two", **PASSPHRASE)
        start(last)
        assert_whole(last)


@pytest.mark.slow
@pytest.mark.parametrize("released", BACKUPS, ids=lambda path: path.name)
def test_a_backup_of_each_release_restores_onto_the_servers(released, tmp_path, model, own_servers):
    assert_restores_whole(released, tmp_path, model, **own_servers, WAKEFUL_RECALL_TIMEOUT_S=20)


@pytest.fixture
def served(own_servers, tmp_path):
    """The settings of a home that has the old state on the servers, and its token elsewhere as under compose."""
    settings = own_servers | {"WAKEFUL_WEBUI_HOME": tmp_path / "webui"}
    old = states.write_archive(tmp_path / "old", "old")
    states.succeed(states.environment_of(tmp_path / "home", **settings), "restore", "--replace", old)
    return settings


@pytest.mark.slow
@pytest.mark.timeout(300)
def test_a_kill_at_any_write_to_the_servers_leaves_the_old_state_or_the_new(served, tmp_path):
    environment, outcomes = states.environment_of(home := tmp_path / "home", **served), []
    new = states.write_archive(tmp_path / "new", "new")
    while is_killed_at(len(outcomes), environment, "restore", "--replace", new, on_servers=True):
        if (home / DRAFT / "way-back").exists():  # a service with another data folder must not start on this
            with pytest.raises(WakefulError, match="A restore has not finished"):
                asyncio.run(open_journal(Settings(home=tmp_path, redis_url=served["WAKEFUL_REDIS_URL"])))
        outcomes.append(states.state_in(home, **served))
        if outcomes[-1] == "new":
            states.succeed(environment, "restore", "--replace", tmp_path / "old")
    assert outcomes == sorted(outcomes, reverse=True), "there is one commit point"
    assert {*outcomes} == {"old", "new"}


@pytest.mark.slow
def test_the_backups_service_undoes_a_restore_that_a_kernel_can_only_wait_for(served, tmp_path):
    """As under compose, where the kernel has the data folder but only two of the servers."""
    environment = states.environment_of(home := tmp_path / "home", **served)
    new = states.write_archive(tmp_path / "new", "new")
    environment |= {"WAKEFUL_BUNDLED_PLUGINS": "none"}
    kernels = {name: value for name, value in environment.items() if not re.search("QDRANT|NEO4J|WEBUI", name)}
    assert is_killed_at(14, environment, "restore", "--replace", new, on_servers=True)
    assert (home / DRAFT / "way-back").exists()
    with ExitStack() as stack:
        for name, settings, awaited in (("kernel", kernels, "Waiting"), ("backups", environment, "is undone")):
            line, log = [COMMAND, "serve", name], tmp_path / f"{name}.log"
            program = Program(line, log, settings, lambda said, awaited=awaited: awaited in said)
            stack.callback(program.kill, 15)
            program.start()
        until(lambda: "kernel is serving" in (tmp_path / "kernel.log").read_text(), "the kernel to start")
    assert [path.name for path in (home / "workspace").iterdir()] == ["old.txt"]
    with Redis.from_url(served["WAKEFUL_REDIS_URL"]) as redis:
        assert redis.hkeys("wakeful:values:marks") == [b"old"]


@pytest.mark.slow
def test_replace_is_the_way_out_of_damaged_servers(served, tmp_path):
    async def spoil_the_media():
        async with await nats.connect(served["WAKEFUL_NATS_URL"]) as client:
            (stream,) = await (jetstream := client.jetstream()).streams_info()
            for subject in (await jetstream.stream_info(stream.config.name, "$O.*.C.>")).state.subjects:
                if b"old".hex() in subject:
                    await jetstream.purge_stream(stream.config.name, subject=subject)
                    await jetstream.publish(subject, b"odd")

    asyncio.run(spoil_the_media())
    assert "is damaged" in run_in(tmp_path, "home", "backup", tmp_path / "seen", **served).stderr
    put(tmp_path / "other", {"in-use/journal": "Redis"})
    with Redis.from_url(served["WAKEFUL_REDIS_URL"]) as redis:
        redis.flushall()
        new = states.write_archive(tmp_path / "new", "new")
        assert "add --replace" in run_in(tmp_path, "other", "restore", new, **served).stderr
        assert redis.dbsize() == 0, "the loss must stay plain to the next start"
    assert run_in(tmp_path, "other", "restore", "--replace", new, **served).exit_code == 0
    assert states.state_in(tmp_path / "other", **served) == "new"


async def open_journal(settings):
    async with backends.open_store(settings, KERNEL_STORE):
        pass


@pytest.mark.slow
def test_a_server_that_runs_out_of_room_gets_its_old_state_back(served, tmp_path):
    rows = [Row("kernel", "large", str(number), os.urandom(1 << 20)) for number in range(30)]
    large = states.write_archive(tmp_path / "large", "new", *rows)
    with Redis.from_url(served["WAKEFUL_REDIS_URL"]) as redis:
        redis.config_set("maxmemory", redis.info("memory")["used_memory"] + (20 << 20))
        try:
            assert "maxmemory" in run_in(tmp_path, "home", "restore", "--replace", large, **served).stderr
            assert states.state_in(tmp_path / "home", **served) == "old"
        finally:
            redis.config_set("maxmemory", 0)


def test_a_server_that_is_down_does_not_leave_a_restore_to_settle(run, saved, tmp_path):
    down = f"redis://127.0.0.1:{free_port()}"
    assert "cannot be used" in run("old", "restore", "--replace", saved, WAKEFUL_REDIS_URL=down).stderr
    assert not (tmp_path / "old" / DRAFT).exists()


def test_every_use_of_the_vault_is_known_to_the_backup():
    sources = (prepare.ROOT / "services").rglob("*.py")
    sealing = {path.name for path in sources if "vault.seal(" in path.read_text()}
    assert sealing == {"choices.py", "configuration.py", "keyring.py", "schedule.py", "sealed.py"}, "declare it"


def run_in(folder, home, *arguments, **settings):
    """In this process, on the home of that name."""
    environment = dict.fromkeys(os.environ) | clean_environment(WAKEFUL_HOME=folder / home, **settings)
    return CliRunner().invoke(app, [*map(str, arguments)], env=environment, catch_exceptions=False)


@pytest.fixture
def run(tmp_path):
    return partial(run_in, tmp_path)


def put(home, files):
    for name, text in files.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(text)


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def archive_of_old(tmp_path_factory):
    put((folder := tmp_path_factory.mktemp("saved")) / "old", OLD_FILES)
    assert run_in(folder, "old", "backup", folder / "archive").exit_code == 0
    return (folder / "archive").read_bytes()


@pytest.fixture
def saved(archive_of_old, tmp_path):
    put(tmp_path / "old", OLD_FILES)
    (tmp_path / "archive").write_bytes(archive_of_old)
    return tmp_path / "archive"


def test_files_keep_their_modes_and_names_and_links_are_not_followed(run, tmp_path):
    odd = os.fsdecode(b"data/plugins/a/\xff \n")
    put(tmp_path / "old", {odd: "x" * 3_000_000, "installed/b/run": "", "encryption-key": "the-key", "cache/x": ""})
    (tmp_path / "old/installed/b/run").chmod(0o750)
    (tmp_path / "old/data/plugins/a/link").symlink_to("../../../encryption-key")
    os.mkfifo(tmp_path / "old/data/plugins/a/pipe")
    assert run("old", "backup", tmp_path / "archive").exit_code == 0
    assert b"the-key" not in gzip.decompress((tmp_path / "archive").read_bytes().split(b"\n", 2)[2])
    assert run("new", "restore", tmp_path / "archive").exit_code == 0
    assert (tmp_path / "new" / odd).read_text() == "x" * 3_000_000
    assert (tmp_path / "new/installed/b/run").stat().st_mode & 0o777 == 0o750
    assert (tmp_path / "new/data/plugins/a/link").readlink() == Path("../../../encryption-key")
    assert not (tmp_path / "new/cache").exists()


def test_a_folder_that_is_tagged_as_a_cache_is_left_out(run, tmp_path):
    tag = "Signature: 8a477f597d28d172789f06886806bc55\n"
    kept = {"session": "mine", "notes/CACHEDIR.TAG": "no signature", "notes/today": "mine too"}
    put(tmp_path / "old/data/plugins/a", kept | {"modules/CACHEDIR.TAG": tag, "modules/large/index.js": ""})
    (tmp_path / "old/data/plugins/a/link").symlink_to("modules")
    assert run("old", "backup", tmp_path / "archive").exit_code == 0
    assert run("old", "restore", "--replace", tmp_path / "archive").exit_code == 0
    assert contents(tmp_path / "old/data/plugins/a") == {name: text.encode() for name, text in kept.items()}
    assert (tmp_path / "old/data/plugins/a/link").is_symlink()


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: b"", "not an archive"),
        (lambda data: data[: len(data) // 2], "cut short"),
        (lambda data: data[:-1], "cut short"),
        (lambda data: data[:60] + bytes([data[60] ^ 1]) + data[61:], "damaged"),
        (lambda data: data + b"more", "damaged"),
        (lambda data: data.replace(b"format 2", b"format 3", 1), "newer Wakeful"),
    ],
)
def test_a_bad_archive_changes_nothing(run, saved, tmp_path, damage, cause):
    saved.write_bytes(damage(saved.read_bytes()))
    before = contents(tmp_path / "old")
    result = run("old", "restore", "--replace", saved)
    assert (result.exit_code, cause in result.stderr, contents(tmp_path / "old")) == (1, True, before)


@pytest.mark.parametrize(
    "members",
    [
        [File(b"../out", 0o600, 0)],
        [File(b"/plugins/out", 0o600, 0)],
        [File(b"encryption-key", 0o600, 0)],
        [Folder(b"plugins/.."), File(b"plugins/../token", 0o600, 0)],
        [Link(b"plugins/up", b"../.."), File(b"plugins/up/out", 0o600, 0)],
        [Link(b"plugins/up", b"../../out"), File(b"plugins/up", 0o600, 0)],
        [Link(b"persona.md", b"token")],
        [Chunk(b"x")],
    ],
)
def test_no_path_escapes(run, tmp_path, members):
    with (tmp_path / "archive").open("wb") as file:
        writer = archive.ArchiveWriter(file)
        for member in members:
            writer.write(member)
        writer.write(End(writer.checksum, [], None))
    assert "damaged" in run("new", "restore", tmp_path / "archive").stderr
    assert [path.name for path in tmp_path.iterdir()] == ["archive"]


@pytest.mark.slow
def test_keys_need_their_passphrase(run, saved, tmp_path):
    put(tmp_path, {"passphrase": "right\n"})
    assert run("old", "backup", saved, WAKEFUL_BACKUP_PASSPHRASE_FILE=tmp_path / "passphrase").exit_code == 0
    assert "needs its passphrase" in run("new", "restore", "--no-keys", saved).stderr
    assert "passphrase is wrong" in run("new", "restore", saved, WAKEFUL_BACKUP_PASSPHRASE="wrong").stderr
    assert not (tmp_path / "new").exists()
    assert run("bare", "restore", "--no-keys", saved, WAKEFUL_BACKUP_PASSPHRASE="right").exit_code == 0
    assert not (tmp_path / "bare/token").exists()
    assert run("new", "restore", saved, WAKEFUL_BACKUP_PASSPHRASE="right").exit_code == 0
    assert (tmp_path / "new/token").read_text().strip() == "old-token"


def test_a_linked_folder_is_not_erased(run, saved, tmp_path):
    put(tmp_path / "checkout", {"work.py": "mine"})
    (tmp_path / "linked").mkdir()
    (tmp_path / "linked" / "plugins").symlink_to(tmp_path / "checkout")
    assert "Remove the link first" in run("linked", "restore", saved, "--replace").output
    assert (tmp_path / "checkout" / "work.py").read_bytes() == b"mine"


def test_a_home_counts_as_empty_until_it_is_used(run, saved, launch):
    wakeful = launch(WAKEFUL_BUNDLED_PLUGINS=None)
    for name in wakeful.plugins():
        wakeful.await_plugin(name)
    stop(wakeful)
    assert run("home", "restore", saved).exit_code == 0
    put(wakeful.home, {"plugins/later.py": ""})
    assert "add --replace" in run("home", "restore", saved).stderr
    assert run("home", "restore", "--replace", saved).exit_code == 0
    assert list(contents(wakeful.home / "plugins")) == ["a.py"]


def test_files_for_a_read_only_folder_are_set_aside(run, saved, tmp_path, monkeypatch):
    put(tmp_path / "new", {"plugins/a.py": "# a", "plugins/own.py": "", "persona/README.md": ""})
    monkeypatch.setattr(placing.os, "access", lambda path, _: Path(path).name not in ("plugins", "persona"))
    assert "unplaced/persona/. persona/" in run("new", "restore", saved).stderr
    assert contents(tmp_path / "new/unplaced") == {"persona/persona.md": b"Be brief."}
    assert sorted(contents(tmp_path / "new/plugins")) == ["a.py", "own.py"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("old", "backup", "nowhere/archive"), "a folder that exists"),
        (("old", "backup", "old/plugins/archive"), "Keep the archive outside"),
        (("typo", "backup", "other"), "nothing to back up"),
        (("old", "restore", "missing"), "No such file"),
    ],
)
def test_a_bad_name_is_explained(run, saved, tmp_path, arguments, cause):
    result = run(*arguments[:2], tmp_path / arguments[2])
    assert (result.exit_code, cause in result.stderr) == (1, True)


def test_a_restore_does_not_erase_the_archive_that_is_its_standard_input(saved, tmp_path):
    put(home := tmp_path / "new", {"workspace/note": "kept"})
    line = [Path(sys.executable).with_name("wakeful"), "restore", "--replace", "-"]
    with (archive := saved.rename(home / "workspace/archive")).open("rb") as file:
        result = subprocess.run(line, stdin=file, env=clean_environment(WAKEFUL_HOME=home), capture_output=True)
    assert b"Keep the archive outside" in result.stderr
    assert archive.exists()


@pytest.mark.parametrize(
    "name", ["store.sqlite", "gateway.sqlite", "memory.sqlite", "graph.sqlite", "vectors", "media"]
)
@pytest.mark.slow
async def test_a_store_from_a_newer_wakeful_is_refused_untouched(tmp_path, name):
    async def open_as_at_start():
        settings = Settings(home=tmp_path)
        gateways, kernels = backends.open_store(settings, GATEWAY_STORE), backends.open_store(settings, KERNEL_STORE)
        async with gateways, open_memory_stores(settings), kernels:
            pass

    def its_files():
        return {path: data for path, data in contents(tmp_path).items() if path.startswith(name)}

    if name.endswith(".sqlite"):
        with closing(sqlite3.connect(tmp_path / name)) as database:
            database.execute("PRAGMA user_version = 99")
    else:
        put(tmp_path / name, {"format": "99", "format-99": "", "drafts/theirs": "", "shard-theirs/points": ""})
    before = its_files()
    with pytest.raises(WakefulError, match="written by a newer Wakeful"):
        await open_as_at_start()
    assert its_files() == before
