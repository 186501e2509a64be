"""What a plugin can use to work for someone: the workspace, mandates, the time zone and the audit trail."""

import json

import pytest

from tests.support.bridge import Bridge
from tests.support.model import call
from tests.support.processes import until

pytestmark = pytest.mark.slow

_WRITER = """
@plugin.tool
def put(name: str) -> str:
    plugin.workspace.write(name, b"made")
    return plugin.workspace.read(name).decode()
"""
_LATER = """
kept = []
@plugin.tool(guests=True)
def keep() -> str:
    kept.append(plugin.mandate().result())
    return str(plugin.time_zone().result())
@plugin.command("fire")
def fire() -> str:
    message_id = plugin.inject("ring", mandate=kept[0], answer="Tea is ready.").result()
    return plugin.status_of(message_id, wait_s=30).result().status
"""
_AUDITOR = """
import msgspec
@plugin.tool(sensitive=True)
def pay(amount: int) -> str:
    raise ToolError("no funds")
@plugin.on_audit
def write(entries):
    if not (plugin.data_dir / "open").exists():
        raise OSError("the disk is full")
    for entry in entries:
        note(msgspec.json.encode(entry).decode())
"""


def test_the_workspace_takes_a_grant_and_has_no_way_out(embedded):
    embedded.add_plugin("bare", _WRITER.replace("def put", "def bare_put"))
    assert 'needs capabilities = ["workspace"]' in embedded.use("bare_put", name="a.txt")
    embedded.add_granted("writer", _WRITER, "workspace")
    assert embedded.use("put", name="notes/a.txt") == "made"
    assert [path.name for path in (embedded.workspace / "notes").iterdir()] == ["a.txt"]
    (embedded.workspace / "link").symlink_to(embedded.home)
    for name in ("../token", "link/token", str(embedded.home / "token")):
        assert "leads outside the workspace" in embedded.use("put", name=name)
    assert "is a folder" in embedded.use("put", name="notes")
    assert "is a file, not a folder" in embedded.use("put", name="notes/a.txt/b")


def test_a_workspace_that_holds_the_home_is_refused(launch, tmp_path):
    wakeful = launch(WAKEFUL_WORKSPACE=tmp_path)
    files = {"plugin.py": _WRITER, "plugin.toml": 'capabilities = ["workspace"]'}
    assert "which is Wakeful's own" in wakeful.add_folder("writer", files)["error"]


def test_a_mandate_is_answered_where_it_was_given_for_as_long_as_the_account_is_theirs(embedded, model):
    embedded.add_plugin("later", _LATER)
    embedded.api("PUT", "settings", {"time_zone": "Asia/Tokyo"})
    chat = Bridge(embedded)
    chat.pair("7", "ann")
    chat.ask("7", model.on("remind me", call("keep")))
    assert chat.receive() == ("7", "re: remind me")
    assert model.seen("remind me")[-1].results == ["Asia/Tokyo"]

    assert embedded.ask("/fire")["reply"] == "done"
    assert (chat.receive(), model.seen("ring")) == (("7", "Tea is ready."), [])

    chat.pair("7", "bob")
    assert "now belongs to someone else" in embedded.ask("/fire")["error"]


def test_audit_entries_wait_out_a_failing_plugin_and_a_crash(launch):
    wakeful = launch()
    wakeful.add_plugin("auditor", _AUDITOR)
    assert "no funds" in wakeful.use_approved("pay", amount=5)
    wakeful.await_error("auditor", "the disk is full")
    wakeful.restart()
    wakeful.touch("auditor", "open")
    entries = list(map(json.loads, wakeful.await_notes("auditor", 5)))
    assert [each["type"] for each in entries] == [
        *("approval_asked", "approval_answered", "tool_started", "tool_ended", "turn")
    ]
    assert (entries[2]["details"]["arguments"], entries[3]["details"]["outcome"]) == ('{"amount":5}', "failed")
    until(lambda: wakeful.plugins()["auditor"]["error"] is None, "the error to clear")
