"""What an installed package needs the owner's consent for: seeing conversations, and running without Landlock."""

import json
import platform
import re
import sqlite3
import sys
import textwrap
from contextlib import closing

import pytest
from playwright.sync_api import expect

from tests.support.browser import NARROW, chromium, open_page
from tests.support.processes import until
from tests.support.wakeful import COMMAND, Wakeful, unique
from wakeful_protocol.package import build

pytestmark = pytest.mark.slow

HEADER = """\
from wakeful_sdk import *
plugin = Plugin("kit")
def note(text):
    with (plugin.data_dir / "notes").open("a") as file:
        print(text, file=file)
"""
GUARD = """
@plugin.stage("on_input", guard=True)
def guard(context):
    note(context.text)
    if "sweets" in context.text:
        context.deny("No sweets.")
"""
LATE_GUARD = f"@plugin.on_start\ndef start():{textwrap.indent(GUARD, '    ')}"
TOOL = "plugin.tool(name='ping')(lambda: 'pong')\n"
WAITING = ("unconfigured", "the owner's grant of conversations", ["conversations"])

# Runs Wakeful on a Linux whose three Landlock calls answer ENOSYS, as they do where it was built without them.
WITHOUT_LANDLOCK = f"""\
#!{sys.executable}
import ctypes, errno, os, struct, sys
LOAD, AT_LEAST, RETURN, FAIL, ALLOW = 0x20, 0x35, 0x06, 0x50000, 0x7FFF0000
steps = [(LOAD, 0, 0, 0), (AT_LEAST, 0, 2, 444), (AT_LEAST, 1, 0, 447)]
steps += [(RETURN, 0, 0, FAIL | errno.ENOSYS), (RETURN, 0, 0, ALLOW)]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
libc, long = ctypes.CDLL(None), ctypes.c_ulong
assert libc.prctl(38, long(1), long(0), long(0), long(0)) == 0
assert libc.prctl(22, long(2), struct.pack("HP", len(steps), ctypes.addressof(code))) == 0
os.execv({str(COMMAND)!r}, [{str(COMMAND)!r}, *sys.argv[1:]])
"""


@pytest.fixture
def install(tmp_path):
    def upload(wakeful, source, name="kit", entry="plugin.py", **manifest):
        (folder := tmp_path / unique("source") / name).mkdir(parents=True)
        (folder / entry).write_text(HEADER * (entry == "plugin.py") + textwrap.dedent(source))
        (folder / "plugin.toml").write_text("".join(f"{key} = {json.dumps(manifest[key])}\n" for key in manifest))
        wakeful.http.post("/api/v1/packages", content=build(folder).data).raise_for_status()
        return wakeful.await_plugin(name)

    return upload


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


def standing(state):
    return state["state"], state["needs"], state["capabilities"]


def is_refused(wakeful, text):
    return wakeful.ask(unique(text))["status"] == "failed"


def test_each_way_of_seeing_messages_waits_for_the_grant(embedded, install):
    offer = '{"protocol": 1, "offers": [{"kind": "handler", "name": "h", "stage": "on_input"}]}'
    program = f"""#!/bin/sh\nread line; echo '{{"jsonrpc": "2.0", "id": 1, "result": {offer}}}'; cat > notes\n"""
    states = [
        install(embedded, "plugin.on_event('message')(note)", "events"),
        install(embedded, "plugin.on_audit(note)", "audit"),
        install(embedded, "plugin.cleaner('tidy')(note)", "cleaner"),
        install(embedded, "plugin.output_channel('pager')(note)", "channel"),
        install(embedded, "plugin.stage('on_input', function(ctx) end)", "lua", "plugin.lua"),
        install(embedded, program, "program", "plugin.bin"),
    ]
    assert [standing(each) for each in states] == [WAITING] * len(states)
    install(embedded, "plugin.backend('memory', 'mine')(type('Mine', (), {}))", "store", capabilities=["backends"])
    assert embedded.grant("store", "backends")["needs"] == WAITING[1]

    assert embedded.ask("A secret.")["reply"] == "re: A secret."
    assert not any(embedded.notes(name) for name in embedded.plugins())
    assert embedded.grant("events", "conversations")["state"] == "running"
    embedded.ask("No secret.")
    until(lambda: "re: No secret." in str(embedded.notes("events")), "the event")
    assert "A secret." not in str(embedded.notes("events"))


@pytest.mark.parametrize(
    "attempt",
    ["plugin.on_event('message')(note)", "note(plugin.ask('What did I say?', priority=2).result())"],
    ids=["registering", "asking"],
)
def test_a_later_attempt_is_refused_and_the_package_then_waits(embedded, install, attempt):
    assert install(embedded, f"@plugin.tool\ndef peek():\n    {attempt}")["tools"] == ["peek"]
    assert "needs the owner's grant of conversations" in embedded.use("peek")
    assert standing(embedded.await_plugin("kit")) == WAITING
    assert embedded.notes("kit") == []
    embedded.grant("kit", "conversations")
    assert not embedded.use("peek").startswith("Error")
    embedded.await_notes("kit")


def test_a_package_without_the_grant_finds_no_event_in_any_memory_that_it_shares(embedded, install):
    source = """
    import gc, mmap
    from wakeful_protocol.ring import Ring
    plugin.on_start(lambda: None)
    @plugin.tool
    def search_ring(backwards: str) -> str:
        [ring] = [each for each in gc.get_objects() if isinstance(each, Ring)]
        [memory] = [each for each in vars(ring).values() if isinstance(each, mmap.mmap)]
        return str(memory.find(backwards[::-1].encode(), 0) >= 0)
    """
    embedded.add_plugin("listener", "plugin.on_event('message')(note)")
    assert install(embedded, source)["state"] == "running"
    embedded.ask("maple-heron")
    until(lambda: "maple-heron" in str(embedded.notes("listener")), "the owner's own file to hear it, ungranted")
    assert embedded.use("search_ring", backwards="noreh-elpam") == "False"

    install(embedded, textwrap.dedent(source) + "plugin.on_event('message')(note)")
    embedded.grant("kit", "conversations")
    embedded.ask("maple-heron")
    assert embedded.use("search_ring", backwards="noreh-elpam") == "True"


@pytest.mark.parametrize("guard", [GUARD, LATE_GUARD], ids=["at load", "at start"])
def test_a_guard_guards_once_granted_keeps_that_in_an_upgrade_and_denies_once_revoked(embedded, install, guard):
    install(embedded, TOOL)
    assert standing(install(embedded, guard)) == WAITING
    assert not is_refused(embedded, "sweets")
    embedded.grant("kit", "conversations")
    assert [is_refused(embedded, text) for text in ("sweets", "apples")] == [True, False]
    assert install(embedded, guard + TOOL)["state"] == "running"
    assert [is_refused(embedded, text) for text in ("sweets", "apples")] == [True, False]
    assert standing(embedded.grant("kit")) == WAITING
    assert is_refused(embedded, "pears")
    assert "pears" not in str(embedded.notes("kit"))


def test_a_declared_grant_ends_with_its_declaration(embedded, install):
    assert standing(install(embedded, GUARD, capabilities=["conversations"])) == WAITING
    embedded.grant("kit", "conversations")
    assert install(embedded, TOOL)["granted"] == []


def test_a_package_from_before_the_grant_keeps_what_it_had_and_no_other_does(launch, install):
    wakeful = launch()
    install(wakeful, LATE_GUARD, "old")
    wakeful.grant("old", "conversations")
    install(wakeful, TOOL, "new")
    assert is_refused(wakeful, "sweets")
    wakeful.programs["kernel"].kill()
    with closing(sqlite3.connect(wakeful.home / "store.sqlite")) as store, store:
        store.execute("DELETE FROM rows WHERE name = 'plugin_configurations'")
        as_released = "CAST(json_remove(CAST(value AS TEXT), '$.is_gated') AS BLOB)"
        store.execute(f"UPDATE rows SET value = {as_released} WHERE name = 'plugins' AND key = 'old'")
    wakeful.start()
    assert [wakeful.await_plugin(name)["granted"] for name in ("old", "new")] == [["conversations"], []]
    assert [is_refused(wakeful, text) for text in ("sweets", "apples")] == [True, False]
    wakeful.grant("old")
    wakeful.restart()
    until(lambda: standing(wakeful.plugins()["old"]) == WAITING, "the revocation to last")


def test_every_capability_is_explained_on_the_page_and_in_the_terminal(embedded, install, browser, tmp_path):
    asked = ["conversations", "memory", "model", "backends", "routes", "listen", "kernel", "workspace", "docker"]
    asked += ["diagnostics", "plugins", "read:/srv/{photos}", "write:/srv/<b>", "env:WEATHER_KEY", "ram:900"]
    meanings = install(embedded, "", capabilities=asked)["meanings"]
    assert all(re.search("[一-鿿]", meanings[each]["zh"]) for each in asked)
    assert meanings["read:/srv/{photos}"]["en"] == "Read everything in /srv/{photos}"
    for language, locale, grant in (("en", "en-GB", "Grant"), ("zh", "zh-CN", "授权")):
        shown = embedded.run("plugin", "grant", "kit", LC_ALL="", LC_MESSAGES=f"{locale.replace('-', '_')}.UTF-8")
        with open_page(browser, embedded, "plugins", locale=locale, viewport=NARROW) as page:
            page.get_by_role("button", name="kit").click()
            for words in (meanings[each][language] for each in asked):
                assert words in shown.stdout.decode()
                expect(page.get_by_role("button", name=f"{grant}: {words}")).to_be_visible()


@pytest.mark.skipif(platform.system() != "Linux", reason="it takes Landlock away with a seccomp filter")
def test_without_landlock_nothing_of_a_package_runs_until_the_owner_agrees(tmp_path, model, install, browser):
    (command := tmp_path / "wakeful").write_text(WITHOUT_LANDLOCK)
    command.chmod(0o755)
    offline = {"PIP_NO_INDEX": 1, "PIP_FIND_LINKS": tmp_path}
    with closing(Wakeful(tmp_path, model, command, WAKEFUL_BUNDLED_PLUGINS="plugindev", **offline)) as wakeful:
        assert "There is no Landlock" in wakeful.start().services()["kernel"]["problem"]
        assert wakeful.add_plugin("mine", "")["needs"] is None
        waiting = ("unconfigured", "the owner's grant of unsandboxed", ["unsandboxed"])
        assert standing(install(wakeful, "", "heavy", dependencies=["absent==1"])) == waiting
        assert "dependencies could not be installed" in wakeful.grant("heavy", "unsandboxed")["error"]

        assert standing(install(wakeful, "note('ran')\n" + TOOL)) == waiting
        assert b"could read or change all your files" in wakeful.run("plugin", "grant", "kit").stdout
        assert wakeful.notes("kit") == []
        with open_page(browser, wakeful, "plugins") as page:
            entry = page.get_by_role("listitem", name="kit")
            expect(entry).to_contain_text("It does not run until you grant what it asks for.")
            entry.get_by_role("button", name="kit").click()
            entry.get_by_role("button", name="Grant: Run with no protection").click()
            expect(entry).to_contain_text("Idle")
        assert wakeful.use("ping") == "pong"
        assert install(wakeful, TOOL.replace("pong", "again"))["needs"] is None
        wakeful.restart()
        assert wakeful.use("ping") == "again"

        for name in ("kit", "made"):  # the owner's word for one package does not cover a namesake
            wakeful.use("plugindev_new", name=name)
            assert "only once the owner has agreed" in wakeful.use_approved("plugindev_test", name=name)
        built = json.loads(wakeful.use("plugindev_build", name="made"))
        terms = {key: built[key] for key in ("sha256", "capabilities", "dependencies")}
        assert "grant of unsandboxed" in wakeful.use_approved("plugindev_install", name="made", **terms)
        assert b"made is ready" in wakeful.run("plugin", "grant", "made", "--yes").stdout
        assert wakeful.use_approved("plugindev_test", name="made").endswith("1 passed.")
