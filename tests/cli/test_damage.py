"""Damaged stores and a lost key: a start and `doctor` notice, nothing is made worse, and the way back works."""

import asyncio
import io
import re
import shlex
import shutil
import signal
import subprocess
from contextlib import AsyncExitStack, closing
from urllib.parse import urlsplit

import pytest
from neo4j import GraphDatabase
from playwright.sync_api import expect
from redis import Redis

from tests.cli.test_doctor import Diagnosis, contents_of
from tests.support import servers
from tests.support.browser import chromium, open_page
from tests.support.memory import upload
from tests.support.wakeful import Wakeful
from wakeful_backup.damage import all_embedded_stores, repair
from wakeful_backup.layouts import LAYOUTS
from wakeful_backup.saving import save_stopped
from wakeful_cli.doctor.checks.files import embedded_checks
from wakeful_cli.doctor.checks.servers import examine_servers
from wakeful_common.backends import open_store
from wakeful_common.messages import ArchiveRequest
from wakeful_common.settings import Settings
from wakeful_common.store.damage import LOSSES, DamageError
from wakeful_memory.blobs.server import open_nats_blobs
from wakeful_memory.missing_media import media_problem
from wakeful_memory.stores import open_memory_stores, open_vectors
from wakeful_memory.vectors import Where

SAFE = """
    from dataclasses import dataclass
    @dataclass
    class Settings:
        word: Secret
    settings = plugin.settings(Settings)
    plugin.tool(name="open_safe")(lambda: len(settings.word))
"""


def cut_in_half(path):
    with path.open("r+b") as file:
        file.truncate(path.stat().st_size // 2)


def delete(path):
    shutil.rmtree(path) if path.is_dir() else path.unlink()


def empty(path):
    path.write_bytes(b"")


def overwrite(path):
    path.write_bytes(b"?" * path.stat().st_size)


def overwrite_the_end(path):
    data = path.read_bytes()
    path.write_bytes(data[:4096] + b"?" * (len(data) - 4096))


SQLITE = {"journal": "store", "gateway": "gateway", "memory": "memory", "graph": "graph"}
HARMS = [
    *((title, f"{name}.sqlite", harm) for title, name in SQLITE.items() for harm in (empty, delete)),
    *(("journal", "store.sqlite", harm) for harm in (cut_in_half, overwrite, overwrite_the_end)),
    ("vectors", "vectors", delete),
    ("vectors", "vectors/current", empty),
    ("vectors", "vectors/shard-first", delete),
    ("vectors", "vectors/**/*.mappings", cut_in_half),
    ("vectors", "vectors/**/payload_storage/page_0.dat", delete),
    ("vectors", "vectors/**/wal/open-1", empty),
    ("media", "media", delete),
]


@pytest.fixture(scope="module")
def used(tmp_path_factory, _model_server):
    """One data folder, as a kill left it and as a clean stop did."""
    folder = tmp_path_factory.mktemp("used")
    with closing(Wakeful(folder, _model_server).start()) as wakeful:
        wakeful.remember(*({"id": f"note-{number}", "text": f"Note {number}"} for number in range(600)))
        upload(wakeful, b"a scan", "scan.bin").raise_for_status()
        wakeful.ask("Hello")
        wakeful.programs["kernel"].kill()
        copy(wakeful.home, folder / "killed")
        wakeful.start().programs["kernel"].kill(signal.SIGTERM)
    return {"killed": folder / "killed", "stopped": wakeful.home}


def copy(source, target):
    subprocess.run(["cp", "-R", source, target], check=True)  # which keeps sparse files sparse
    return target


def start_stores(settings):
    async def open_all():
        async with AsyncExitStack() as stack:
            for layout in LAYOUTS[:2]:
                await stack.enter_async_context(open_store(settings, layout))
            stores = await stack.enter_async_context(open_memory_stores(settings))
            return await stores.vectors.count(Where(None)), await media_problem(
                stores.vectors, stores.blobs, settings.home
            )

    return asyncio.run(open_all())


def faults_of(settings):
    findings = [each for check in embedded_checks(settings).values() for each in check()]
    return {each.subject: each for each in findings if each.state != "ok"}


@pytest.mark.parametrize(("title", "pattern", "harm"), HARMS)
def test_damage_is_noticed_and_left_as_it_is(used, tmp_path, title, pattern, harm):
    settings = Settings(home=(home := copy(used["stopped"], tmp_path / "home")))
    (home / "backups").mkdir(exist_ok=True)
    for name in ("000001-a.wakeful", "000002-b.wakeful"):
        (home / "backups" / name).touch()
    harm(next(home.glob(pattern)))
    (store,) = [each for each in all_embedded_stores(settings) if each.title == title]

    def left():
        return {path: facts for path, facts in contents_of(home).items() if str(path).startswith(str(store.path))}

    before, command = left(), f"`wakeful restore --replace {home}/backups/000002-b.wakeful`"
    with pytest.raises(DamageError, match=store.path.name) as refusal:
        start_stores(settings)
    assert left() == before
    faults = faults_of(settings)
    assert list(faults) == [f"store {title}"]
    assert command in faults[f"store {title}"].fix
    assert command in str(refusal.value)
    assert "erases all that is newer" in str(refusal.value)
    assert f"gives up {LOSSES[title]}" in str(refusal.value)


@pytest.mark.parametrize("left_out", ["nothing", "*-shm", "in-use", "vectors/sizes.json", "media/held"])
def test_a_kill_is_no_damage(used, tmp_path, left_out):
    settings = Settings(home=copy(used["killed"], tmp_path / "home"))
    for path in list(settings.home.glob(left_out)):
        delete(path)
    assert faults_of(settings) == {}
    assert start_stores(settings)[0] > 600


def test_after_a_kill_damage_is_noticed_and_the_log_of_an_emptied_file_is_kept(used, tmp_path):
    settings = Settings(home=(home := copy(used["killed"], tmp_path / "home")))
    empty(home / "store.sqlite")
    cut_in_half(next(home.glob("vectors/**/*.mappings")))
    log = (home / "store.sqlite-wal").read_bytes()
    assert set(faults_of(settings)) == {"store journal", "store vectors"}
    assert "You have lost open messages" in repair(settings)[0]
    assert next(home.glob("damaged-journal-*/store.sqlite-wal")).read_bytes() == log


@pytest.mark.parametrize(("pattern", "harm", "least"), [("current", empty, 601), ("**/*.mappings", cut_in_half, 250)])
@pytest.mark.slow
def test_a_repair_keeps_the_memories_that_can_be_read(used, tmp_path, pattern, harm, least):
    settings = Settings(home=copy(used["stopped"], tmp_path / "home"))
    harm(next((settings.home / "vectors").glob(pattern)))
    repair(settings)
    assert faults_of(settings) == {}
    assert start_stores(settings)[0] >= least


def test_missing_media_is_a_problem_until_it_is_given_up(used, tmp_path):
    settings = Settings(home=copy(used["stopped"], tmp_path / "home"))
    next(each for each in (settings.home / "media").iterdir() if len(each.name) > 20).unlink()
    assert "has lost 1 of its files" in faults_of(settings)["store media"].detail
    assert "missing from the media store" in start_stores(settings)[1]
    assert repair(settings) == ["Missing pictures and files that were given up: 1."]
    assert (faults_of(settings), start_stores(settings)[1]) == ({}, None)


async def test_a_media_bucket_that_came_back_empty_is_a_problem(used, tmp_path, nats_url):
    settings = Settings(home=copy(used["stopped"], tmp_path / "home"))
    async with open_vectors(settings) as vectors, open_nats_blobs(nats_url, "emptied") as blobs:
        assert "missing from the media store" in await media_problem(vectors, blobs, settings.home)


def test_a_server_that_came_back_empty_is_noticed(tmp_path, neo4j_url):
    def empty_redis():
        with Redis.from_url(redis.url) as client:
            client.flushall()

    def empty_qdrant():
        qdrant.kill()
        shutil.rmtree(tmp_path / "qdrant")
        qdrant.start()

    def empty_neo4j():
        parts = urlsplit(neo4j_url)
        with GraphDatabase.driver(
            f"bolt://{parts.hostname}:{parts.port}", auth=(parts.username, parts.password)
        ) as driver:
            driver.execute_query("MATCH (f:WakefulFormat) DELETE f")

    async def empty_while_open(title, empty_it):
        async with open_memory_stores(settings) as stores:
            empty_it()
            if store := getattr(stores, title, None):
                with pytest.raises(DamageError):
                    await store.check()

    with servers.redis_server(tmp_path) as redis, servers.qdrant_stand_in(tmp_path) as qdrant:
        (home := tmp_path / "home").mkdir()
        settings = Settings(home=home, redis_url=redis.url, qdrant_url=qdrant.url, neo4j_url=neo4j_url)
        start_stores(settings)
        for server, title, empty_it in (
            ("Redis", "journal", empty_redis),
            ("Qdrant", "vectors", empty_qdrant),
            ("Neo4j", "graph", empty_neo4j),
        ):
            asyncio.run(empty_while_open(title, empty_it))
            with pytest.raises(DamageError, match="is empty"):
                asyncio.run(save_stopped(settings, io.BytesIO(), ArchiveRequest(None, False)))
            with pytest.raises(DamageError, match=f"{server} at .* has lost its data"):
                start_stores(settings)
            faults = [each for each in asyncio.run(examine_servers(settings, [])) if each.state == "fault"]
            assert [(each.subject, "--replace" in each.fix) for each in faults] == [(f"store {server.lower()}", True)]
            assert repair(settings) == ["The servers that were empty have been set up anew."]
            start_stores(settings)


@pytest.mark.slow
def test_the_command_that_a_refused_start_names_is_the_way_back(used, tmp_path, model):
    home = copy(used["stopped"], tmp_path / "home")
    with closing(Wakeful(tmp_path, model)) as wakeful:
        (home / "backups").mkdir(exist_ok=True)
        assert wakeful.run("backup", tmp_path / "archive").returncode == 0
        (tmp_path / "archive").rename(home / "backups" / "000001-a.wakeful")
        empty(home / "store.sqlite")
        cut_in_half(next(home.glob("vectors/**/*.mappings")))
        assert b"is damaged" in wakeful.run("backup", tmp_path / "archive").stderr
        refused = wakeful.run("up", "--port", str(wakeful.port))
        assert (refused.returncode, b"Traceback" in refused.stderr) == (1, False)
        command = re.search("`wakeful (restore .*?)`", refused.stderr.decode())[1]
        assert wakeful.run(*shlex.split(command)).returncode == 0
        assert wakeful.start().search("Note 599")[0] == "note-599"
        assert {each["state"] for each in wakeful.services().values()} == {"up"}
        assert b"is running" in wakeful.run("repair").stderr


def test_a_lost_key_is_named_everywhere_and_heals_when_it_is_put_back(launch, model):
    wakeful = launch()
    wakeful.api("PUT", "providers/groq", {"api_key": "gsk_made_up_0123456789", "base_url": model.url})
    wakeful.add_plugin("safe", SAFE)
    wakeful.configure("safe", word="maple-heron")
    wakeful.programs["kernel"].kill()
    key = (wakeful.home / "encryption-key").rename(wakeful.home.with_name("key"))
    names = ("the key and address of the provider groq", "the setting word of the plugin safe")

    def said_by_doctor():
        return str([each for each in Diagnosis(wakeful).findings if each["subject"] == "encryption key"])

    stopped = said_by_doctor()
    assert not (wakeful.home / "encryption-key").exists()
    wakeful.start()
    for said in (stopped, said_by_doctor(), wakeful.log, str(wakeful.services())):
        assert all(part in said for part in ("The encryption key is missing or wrong", *names)), said

    with chromium() as browser:
        for locale, words in (("en-GB", "encryption key is missing or wrong"), ("zh-CN", "加密密钥丢失或不正确")):
            with open_page(browser, wakeful, "plugins", locale=locale) as page:
                expect(page.get_by_role("listitem", name="safe")).to_contain_text(re.compile(f"{words}.*word"))
                page.goto("/#/settings")
                page.get_by_role("radio", name="Groq").check()
                expect(page.get_by_text(words)).to_be_visible()

    key.replace(wakeful.home / "encryption-key")
    wakeful.restart()
    assert {each["state"] for each in wakeful.services().values()} == {"up"}
    assert wakeful.use("open_safe") == "11"
