"""A plugin gets its caller's workspace, in both languages."""

import pytest

from wakeful_sdk import Sender, ToolError, Workspace
from wakeful_sdk.testing import Harness

PYTHON = """
from wakeful_sdk import Plugin

plugin = Plugin("keeper")

@plugin.command("save", guests=True)
def save(name):
    plugin.workspace.write(name, b"kept")
    return "Saved."
"""
LUA = """
plugin.command("save", { guests = true }, function(name)
  local file <close> = assert(io.open(plugin.workspace.path(name), "w"))
  file:write("kept")
  return "Saved."
end)
"""


@pytest.mark.parametrize(("entry", "source"), [("plugin.py", PYTHON), ("plugin.lua", LUA)], ids=["python", "lua"])
def test_a_call_works_in_its_speakers_workspace(tmp_path, entry, source):
    (folder := tmp_path / "keeper").mkdir()
    (folder / entry).write_text(source)
    (folder / "plugin.toml").write_text(f'entry = "{entry}"\ncapabilities = ["workspaces"]')
    with Harness(folder) as harness:
        harness.ask("/save own", sender=Sender("../ana", group="chat:family"))
        harness.ask("/save /shared/rota")
        anas = harness.workspace_of(Sender("../ana"))
        assert (anas.read("own"), anas.read("/shared/rota")) == (b"kept", b"kept")
        assert list(harness.workspace.iterdir()) == []


def test_a_folder_that_becomes_a_link_after_the_check_is_not_followed(tmp_path, monkeypatch):
    for name in ("own", "others"):
        (tmp_path / name).mkdir()
    (tmp_path / "others/diary").write_text("secret")
    checked = (workspace := Workspace(tmp_path / "own")).path("box/diary")
    monkeypatch.setattr(workspace, "path", lambda _: checked)
    (tmp_path / "own/box").symlink_to(tmp_path / "others")
    with pytest.raises(ToolError):
        workspace.read("box/diary")
    with pytest.raises(ToolError):
        workspace.write("box/diary", b"overwritten")
