"""A plugin hears of a guest's removal, revocation and export, in both languages."""

import pytest

from wakeful_sdk.testing import Harness

PYTHON = """
from wakeful_sdk import Plugin

plugin, states = Plugin("keeper"), {"ana": "active", "ben": "active"}
plugin.on_person_removed(lambda user: states.pop(user))
plugin.on_person_revoked(lambda user: states.update({user: "paused"}))
plugin.on_person_export(lambda user: states.get(user))
"""
LUA = """
local states = { ana = "active", ben = "active" }
plugin.on_person_removed(function(user) states[user] = nil end)
plugin.on_person_revoked(function(user) states[user] = "paused" end)
plugin.on_person_export(function(user) return states[user] end)
"""


@pytest.mark.parametrize(("suffix", "source"), [("py", PYTHON), ("lua", LUA)], ids=["python", "lua"])
def test_each_hook_gets_the_name(tmp_path, suffix, source):
    (path := tmp_path / f"keeper.{suffix}").write_text(source)
    with Harness(path) as harness:
        harness.remove_person("ana")
        harness.revoke_person("ben")
        assert [harness.export_person(each) for each in ("ana", "ben")] == [("", []), ("paused", [])]
