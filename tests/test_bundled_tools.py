"""What the bundled tools declare. The plugins are loaded and never started, so nothing is contacted."""

import json
import runpy

import pytest

from tests.support.prepare import ROOT
from wakeful_plugins.mc import runtime
from wakeful_protocol.offers import ToolOffer
from wakeful_protocol.rules import check_offer
from wakeful_sdk._api.host import Host, loading
from wakeful_sdk._api.plugin import DATA_DIR_VARIABLE, WORKSPACE_VARIABLE
from wakeful_webui.routes.pages import STATIC_FOLDER

PLUGINS = sorted(path.parent.name for path in (ROOT / "plugins" / "wakeful_plugins").glob("*/plugin.py"))
URL = "http://127.0.0.1:1"
CONFIGURED = {
    "a2a": {"agents": {"travel": URL}},
    "acp": {"agents": json.dumps({"coder": {"command": "true"}})},
    "browser": {"other_backend": True},
    "deepsearch": {"searxng_url": URL},
    "discord": {"token": "unused", "url": URL},
    "image_gen": {"other_backend": True},
    "mail_bridge": {"address": "a@b.test", "password": "unused", "imap_host": "127.0.0.1", "smtp_host": "127.0.0.1"},
    "mc": {"host": "127.0.0.1"},
    "mcp": {"servers": json.dumps({"notes": {"url": URL}})},
    "qq": {"token": "unused", "url": "ws://127.0.0.1:1"},
    "shell_container": {"image": "unused"},
    "slack": {"bot_token": "unused", "app_token": "unused", "url": URL},
    "telegram": {"token": "unused", "url": URL},
    "video_gen": {"other_backend": True},
    "vikunja": {"url": URL, "token": "unused"},
    "weather": {"url": URL},
}


@pytest.fixture
def tools_of(monkeypatch, tmp_path):
    monkeypatch.setenv(DATA_DIR_VARIABLE, str(tmp_path))
    monkeypatch.setenv(WORKSPACE_VARIABLE, str(tmp_path))
    monkeypatch.setenv("DOCKER_HOST", "tcp://127.0.0.1:1")
    monkeypatch.setattr(runtime, "find_runtime", lambda *_: runtime.Runtime("node", tmp_path))

    def load(name):
        token = loading.set(host := Host(settings=CONFIGURED.get(name)))
        try:
            runpy.run_module(f"wakeful_plugins.{name}.plugin", alter_sys=True)
        finally:
            loading.reset(token)
        return {offer.name: offer for offer, _ in host.offers.values() if isinstance(offer, ToolOffer)}

    return load


@pytest.mark.parametrize("plugin", PLUGINS)
def test_every_tool_declares_an_effect_and_a_title(tools_of, plugin):
    tools = tools_of(plugin).values()
    assert [tool.name for tool in tools if not (tool.title and tool.effect_of({}))] == []
    for tool in tools:
        check_offer(tool, [])
        assert tool.effect != "fetches" or tool.destinations, tool.name


@pytest.mark.parametrize("plugin", PLUGINS)
def test_the_pages_have_chinese_for_every_title(tools_of, plugin):
    vocabulary = (STATIC_FOLDER / "approvals" / "vocabulary.js").read_text()
    titles = [tool.title for tool in tools_of(plugin).values() if not tool.name.startswith("acp_ask_")]  # by a pattern
    assert [title for title in titles if f'"{title}":' not in vocabulary] == []


@pytest.mark.parametrize(
    ("plugin", "tool", "arguments", "effect"),
    [
        ("cron", "cron_add", {}, "undoable"),
        ("cron", "cron_add", {"kind": "task"}, "shapes"),
        ("a2a", "a2a_discover", {"agent": "travel"}, "reads"),
        ("a2a", "a2a_discover", {"agent": "https://travel.test"}, "fetches"),
        ("a2a", "a2a_task", {"agent": "travel"}, "reads"),
        ("a2a", "a2a_task", {"agent": "travel", "cancel": True}, "sends"),
        ("a2a", "a2a_task", {"agent": "https://travel.test"}, "sends"),
        ("vikunja", "vikunja_edit_tasks", {"action": "label"}, "undoable"),
        ("vikunja", "vikunja_edit_tasks", {"action": "comment"}, "sends"),
        ("vikunja", "vikunja_delete", {"action": "label"}, "destroys"),
    ],
)
def test_an_effect_that_depends_on_the_arguments(tools_of, plugin, tool, arguments, effect):
    assert tools_of(plugin)[tool].effect_of(arguments) == effect
