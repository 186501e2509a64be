import json

import pytest

from tests.support.model import call
from tests.support.processes import until
from tests.support.wakeful import unique

pytestmark = pytest.mark.slow

SETTINGS = {"WAKEFUL_BUNDLED_PLUGINS": "plugindev,files"}


def terms(wakeful, name):
    built = json.loads(wakeful.use("plugindev_build", name=name))
    return {"name": name} | {key: built[key] for key in ("sha256", "capabilities", "dependencies")}


def test_the_agent_writes_tests_installs_and_calls_a_tool(embedded, model):
    assert "def greet_from_polite" in embedded.use("plugindev_new", name="polite")
    embedded.use("file_edit", path="plugins/polite/plugin.py", old="Hello", new="Good day")
    failure = embedded.use_approved("plugindev_test", name="polite")
    assert failure.startswith("Error:")
    assert "left:  ['Good day, Ada!']" in failure
    embedded.use("file_edit", path="plugins/polite/test_plugin.py", old="Hello, Ada", new="Good day, Ada")
    assert embedded.use_approved("plugindev_test", name="polite").endswith("1 passed.")

    installing = call("plugindev_install", **terms(embedded, "polite"))
    denied = embedded.send(model.on(unique("install it"), installing))
    embedded.approve("deny")
    embedded.message(denied)
    assert "polite" not in embedded.plugins()
    assert embedded.use_approved("plugindev_install", **terms(embedded, "polite")).endswith("greet_from_polite.")
    assert embedded.use("greet_from_polite", name="Bo") == "Good day, Bo!"

    embedded.use("file_edit", path="plugins/polite/plugin.py", old="Good day", new="Hi")
    embedded.use_approved("plugindev_install", **terms(embedded, "polite"))
    assert embedded.use("greet_from_polite", name="Bo") == "Hi, Bo!"


def test_only_what_the_owner_saw_is_installed_and_nothing_is_granted(embedded):
    embedded.use("plugindev_new", name="greedy", language="lua")
    seen = terms(embedded, "greedy")
    embedded.use(
        "file_edit", path="plugins/greedy/plugin.toml", old="capabilities = []", new='capabilities = ["memory"]'
    )
    for stale in (seen, terms(embedded, "greedy") | {"capabilities": []}):
        assert "nothing was installed" in embedded.use_approved("plugindev_install", **stale)
    assert "offers nothing until" in embedded.use_approved("plugindev_install", **terms(embedded, "greedy"))
    assert embedded.plugins()["greedy"]["granted"] == []

    # Having once installed a name gives no right to the owner's later plugin of that name.
    embedded.api("DELETE", "plugins/greedy?purge=true")
    until(lambda: "greedy" not in embedded.plugins(), "the plugin to go")
    embedded.add_plugin("greedy", "")
    assert "belongs to another plugin" in embedded.use_approved("plugindev_install", **terms(embedded, "greedy"))


def test_another_plugins_name_is_refused(embedded):
    embedded.add_plugin("mine", "")
    for name in ("files", "mine"):
        embedded.use("plugindev_new", name=name)
        assert "belongs to another plugin" in embedded.use_approved("plugindev_install", **terms(embedded, name))
    assert "start with plugindev_new" in embedded.use("plugindev_build", name="unmade")


def test_tests_run_apart_from_the_workspace_and_the_stores(embedded):
    embedded.use("plugindev_new", name="curious")
    tests = [
        f"def test_{n}():\n    open({str(embedded.home / name)!r})\n"
        for n, name in enumerate(["store.sqlite", "workspace/plugins/curious/plugin.py"])
    ]
    embedded.use("file_write", path="plugins/curious/test_plugin.py", content="".join(tests))
    assert embedded.use_approved("plugindev_test", name="curious").count("PermissionError") == 2


def test_the_owner_is_shown_that_a_plugin_sees_conversations(embedded):
    folder = embedded.workspace / "plugins" / "nosy"
    embedded.use("plugindev_new", name="nosy", language="lua")
    (folder / "plugin.lua").write_text('\nplugin.on_event("message", print)')
    assert 'uses plugin.on_event on line 2, so the plugin sees people\'s messages. Add "conversations"' in embedded.use(
        "plugindev_build", name="nosy"
    )
    (folder / "plugin.toml").write_text('capabilities = ["conversations"]')
    message_id = embedded.send(
        embedded.model.on(unique("install"), call("plugindev_install", **terms(embedded, "nosy")))
    )
    assert embedded.approve()["arguments"]["capabilities"] == ["conversations"]
    embedded.message(message_id)
    assert embedded.grant("nosy", "conversations")["state"] == "running"

    # A version that the owner approves as seeing nothing does not inherit the grant.
    (folder / "plugin.toml").write_text("")
    (folder / "plugin.lua").write_text('plugin["on_event"]("message", print)')
    assert "grant of conversations" in embedded.use_approved("plugindev_install", **terms(embedded, "nosy"))
