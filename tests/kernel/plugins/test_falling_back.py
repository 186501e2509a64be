"""A new version, setting or choice of back end that fails gives way to the last good one, also after a restart."""

import pytest
from playwright.sync_api import expect

from tests.cli.test_doctor import Diagnosis
from tests.support.browser import chromium, open_page
from tests.support.processes import until

pytestmark = pytest.mark.slow

TUNED = """
    from dataclasses import dataclass
    @dataclass
    class Settings:
        days: int = 3
    settings = plugin.settings(Settings)
    assert settings.days < 10, "too many days"
    plugin.tool(name="days")(lambda: settings.days)
"""
FAILS_TO_START = "@plugin.on_start\ndef start():\n    raise ValueError('no start')\n"
CRASHES = "@plugin.task\nasync def work():\n    os._exit(3)\n"
MEMORY = """
    @plugin.backend("memory", "brittle")
    class Brittle:
        def __init__(self, *_):
            os._exit(3)
"""


def version(name, number, more=""):
    return f"plugin.tool(name='{name}')(lambda: {number})\n{more}"


def await_fall_back(wakeful, name, kind):
    def has_fallen_back():
        state = wakeful.plugins()[name]
        return state["fell_back"] == kind and (kind == "backend" or state["state"] in ("idle", "running"))

    until(has_fallen_back, f"{name} to fall back")


def test_the_last_good_version_and_settings_serve_and_that_is_said(launch):
    wakeful = launch()
    changes = {"stalls": FAILS_TO_START, "crashes": CRASHES}
    for name in (*changes, "offline"):
        wakeful.add_plugin(name, version(name, 1))
    wakeful.add_plugin("tuned", TUNED)
    wakeful.configure("tuned", days=5)
    assert wakeful.configure("tuned", days=50)["fell_back"] == "settings"
    for name, fault in changes.items():
        wakeful.write_plugin(name, version(name, 2, fault))
        await_fall_back(wakeful, name, "version")
    assert [wakeful.use(name) for name in (*changes, "days")] == ["1", "1", "5"]

    wakeful.programs["kernel"].kill()
    wakeful.write_plugin("offline", version("offline", 2, FAILS_TO_START))
    wakeful.start()
    assert [wakeful.use(name) for name in (*changes, "days")] == ["1", "1", "5"]
    assert [wakeful.plugins()[name]["restarts"] for name in changes] == [0, 0]
    await_fall_back(wakeful, "offline", "version")
    assert wakeful.use("offline") == "1"

    status, doctor = wakeful.services()["kernel"]["problem"], Diagnosis(wakeful).lines
    for name, words in {
        "stalls": "no start",
        "crashes": "last version still serves",
        "tuned": "last good ones",
    }.items():
        assert words in status.partition(f"The plugin {name}")[2]
        assert words in doctor[f"plugin {name}"]
    with chromium() as browser:
        for locale, words in (
            ("en-GB", ("new version failed", "new settings failed")),
            ("zh-CN", ("上一个可用的版本", "上一组可用的设置")),
        ):
            with open_page(browser, wakeful, "plugins", locale=locale) as page:
                for name, text in zip(("crashes", "tuned"), words, strict=True):
                    expect(page.get_by_role("listitem", name=name)).to_contain_text(text)

    wakeful.configure("tuned", days=7)
    for name in (*changes, "offline"):
        wakeful.write_plugin(name, version(name, 3))
    until(lambda: wakeful.services()["kernel"]["state"] == "up", "the corrections to load")
    assert [wakeful.use(name) for name in (*changes, "days")] == ["3", "3", "7"]


def test_a_back_end_that_never_worked_is_chosen_no_longer(launch):
    wakeful = launch()
    wakeful.remember({"id": "gate", "text": "The gate sticks"})
    wakeful.add_granted("brittle", MEMORY, "backends", "conversations")
    wakeful.api("PUT", "backends/memory", {"name": "brittle"})
    until(lambda: wakeful.http.post("/api/v1/memory/search", json={"query": "gate"}).is_success, "memory to be back")
    wakeful.ask("so that all this is in the journal")
    wakeful.restart()
    assert (wakeful.search("gate"), wakeful.plugins()["brittle"]["fell_back"]) == (["gate"], "backend")
    assert "its memory back end failed" in wakeful.services()["kernel"]["problem"]
    wakeful.api("PUT", "backends/memory", {"name": None})
    assert wakeful.services()["kernel"]["state"] == "up"
