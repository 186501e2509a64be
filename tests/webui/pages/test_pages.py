"""The scheduler, memory, plugins, people and usage pages, in Chromium."""

import base64
import re
import textwrap
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
from playwright.sync_api import expect

from tests.support.bridge import Bridge
from tests.support.browser import NARROW, chromium, open_page
from tests.support.memory import EAGER, await_tier, everything, fact, upload
from tests.support.model import call, say
from tests.support.processes import until
from wakeful_protocol.package import build

pytestmark = pytest.mark.slow

SETTINGS = EAGER | {"WAKEFUL_DAILY_CAP_USD": 5}
HOSTILE = "<img src=x onerror=alert(1)><b id=injected>bold"
PIXEL = base64.b64decode("R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7")
WEATHER = f'''
    from dataclasses import dataclass, field
    from typing import Annotated, Literal
    from msgspec import Meta
    from wakeful_sdk import Plugin, Secret

    plugin = Plugin("weather")
    print("{HOSTILE}", flush=True)

    @dataclass
    class Settings:
        api_key: Secret
        days: Annotated[int, Meta(le=7, description="How far to look ahead.")] = 3
        units: Literal["metric", "imperial"] = "metric"
        alerts: bool = False
        cities: list[str] = field(default_factory=list)

    settings = plugin.settings(Settings)

    @plugin.tool
    def forecast() -> str:
        """Tells the weather."""
        key = settings.api_key[::-1]  # or it would be taken out of the result
        return f"{{key}} {{settings.days}} {{settings.units}} {{settings.alerts}} {{settings.cities}}"
'''


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def visit(browser, embedded):
    return partial(open_page, browser, embedded)


@pytest.fixture
def tmp_url(tmp_path):
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def press_and_confirm(within, name, answer=None):
    press(within, name)
    press(within.page.get_by_role("dialog"), answer or name)


def expect_as_text(within):
    expect(within).to_contain_text(HOSTILE)
    expect(within.page.locator("#injected")).to_have_count(0)


def expect_refused(field, cause):
    expect(field).to_have_attribute("aria-invalid", "true")
    expect(field).to_have_accessible_description(re.compile(cause))


def sign_in_of(wakeful, user):
    return wakeful.api("POST", f"people/{user}/sign-in")["token"]


def test_the_scheduler_shows_conversations_side_by_side_and_stops_a_task(embedded, model, visit):
    embedded.api("POST", "residents", {"name": "clerk"})
    with visit("scheduler") as page:
        expect(region(page, "Resident clerk")).to_contain_text("Idle")
        running, suspended, waiting = (
            region(region(page, "Owner"), name) for name in ("Running", "Suspended", "Waiting")
        )
        _, essay = embedded.begin("Write the essay")
        _, sums = embedded.begin("Check my sums", user="ann", topic="Homework")
        expect(running).to_contain_text("Write the essay")
        expect(anns := region(page, "ann · Homework")).to_contain_text("Check my sums")
        assert anns.bounding_box()["y"] == region(page, "Owner").bounding_box()["y"]
        (bridge := Bridge(embedded, me=None)).post("me", model.on("Plan a menu", say(sums, "Soup")), group="family")
        expect(region(page, f"Group {bridge.name}:family")).to_contain_text(re.compile("Plan a menu.*Owner"))
        queued = embedded.send(HOSTILE)
        _, alarm = embedded.begin("The oven is on", level=2)
        expect(running).to_contain_text("The oven is on")
        expect(suspended).to_contain_text("Write the essay")
        expect(region(page, "Pre-emptions")).to_contain_text(re.compile("Write the essay.*gave way to.*The oven is on"))
        expect_as_text(waiting)

        press_and_confirm(waiting, "Stop")
        assert embedded.message(queued)["status"] == "stopped"
        alarm.set()
        expect(running).to_contain_text("Write the essay")
        essay.set()
        sums.set()
        expect(region(page, "Main agent")).to_contain_text("Idle")


def test_a_plugin_is_installed_granted_set_up_and_removed(embedded, visit, tmp_path):
    (source := tmp_path / "weather").mkdir()
    (source / "plugin.py").write_text(textwrap.dedent(WEATHER))
    (source / "plugin.toml").write_text(f'description = "{HOSTILE}"\ncapabilities = ["model"]')
    with visit("plugins") as page:
        press(page, "Install a plugin")
        page.get_by_label("Or its URL").fill("weather.hmap")
        press(page, "Install")
        expect_refused(page.get_by_label("Or its URL"), "starts with http")
        page.get_by_label("Or its URL").clear()
        package = {"name": "weather.hmap", "mimeType": "application/zip", "buffer": build(source).data}
        page.get_by_label("Package file").set_input_files(package)
        press(page, "Install")

        plugin = page.get_by_role("listitem", name="weather")
        expect_as_text(plugin)
        press(plugin, "Grant: Ask the AI model, at your cost")
        key, days = plugin.get_by_label("api_key"), plugin.get_by_label("days")
        days.fill("soon")
        press(plugin, "Save")
        expect_refused(key, "Fill this in")
        expect_refused(days, "whole number")
        key.fill("open-sesame")
        days.fill("9")
        press(plugin, "Save")
        expect_refused(days, "maximum of 7")
        days.fill("5")
        plugin.get_by_label("units").select_option(label="imperial")
        plugin.get_by_label("alerts").select_option(label="Yes")
        plugin.get_by_label("cities").fill("Oslo\n北京\n")
        press(plugin, "Save")
        expect(plugin).to_contain_text("Saved.")
        expect(key).to_have_value("")

        days.clear()
        press(plugin, "Save")
        expect(plugin).to_contain_text("Saved.")
        assert embedded.use("forecast") == "emases-nepo 3 imperial True ['Oslo', '北京']"
        expect_as_text(plugin.get_by_role("log"))
        press_and_confirm(plugin, "Remove with its data", "Remove")
        expect(page.get_by_text("No plugins yet")).to_be_visible()


def test_a_plugin_is_fetched_from_a_url_and_restarted(embedded, visit, tmp_path, tmp_url):
    (tmp_path / "dice.py").write_text('import wakeful_sdk\nplugin = wakeful_sdk.Plugin("dice")\nprint("rolling")')
    (tmp_path / "dice.hmap").write_bytes(build(tmp_path / "dice.py").data)
    with visit("plugins") as page:
        press(page, "Install a plugin")
        page.get_by_label("Or its URL").fill(f"{tmp_url}/missing.hmap")
        press(page, "Install")
        expect_refused(page.get_by_label("Or its URL"), "404")
        page.get_by_label("Or its URL").fill(f"{tmp_url}/dice.hmap")
        press(page, "Install")
        press(page, "Restart")
        expect(page.get_by_role("log")).to_contain_text(re.compile("rolling.*rolling", re.DOTALL))


def test_a_broken_plugin_shows_why_and_a_back_end_is_chosen(embedded, visit):
    embedded.add_plugin("broken", f"raise ValueError({HOSTILE!r})")
    engines = """
        class Engine:
            def search(self, query: str) -> str:
                return query
        for name in ("first", "second"):
            plugin.backend("web_search", name)(Engine)
    """
    embedded.add_granted("engines", engines, "backends")
    with visit("plugins") as page:
        expect_as_text(page.get_by_role("listitem", name="broken").get_by_role("alert"))
        page.get_by_label("Web search").select_option("second")
        chosen = {"job": "web_search", "name": "second", "plugin": "engines", "in_use": True}
        until(lambda: chosen in embedded.api("GET", "backends")["backends"], "the choice")


def test_a_memory_is_noted_found_corrected_and_forgotten(embedded, visit):
    embedded.remember({"text": "The gate code is 1234", "id": "a/b?c"}, shared=True)
    upload(embedded, PIXEL, f"{HOSTILE}.gif").raise_for_status()
    with visit("memory") as page:
        expect_as_text(region(page, "Memories"))
        expect(region(page, "Memories").locator("img")).to_have_js_property("naturalWidth", 1)
        press(page, "Add a note")
        press(page, "Save")
        expect_refused(page.get_by_label("Note", exact=True), "Write something")
        page.get_by_label("Note", exact=True).fill("Bins go out on Tuesday")
        press(page, "Save")
        expect(region(page, "Memories")).to_contain_text("Bins go out on Tuesday")

        page.get_by_label("Search for").fill("gate code")
        page.keyboard.press("Enter")
        found = region(page, "Results").get_by_role("listitem").filter(has_text="gate code")
        expect(found).to_contain_text("Household")
        press(found, "Correct")
        page.get_by_label("Corrected text").fill("The gate code is 9876")
        press(page, "Save")
        expect(page.get_by_text("The memory is corrected.")).to_be_visible()
        press_and_confirm(found, "Forget", "Cancel")
        assert [each["text"] for each in everything(embedded, shared=True)] == ["The gate code is 9876"]
        press_and_confirm(found, "Forget")
        expect(found).to_have_count(0)
        assert everything(embedded, shared=True) == []


def test_the_graph_marks_what_is_superseded_and_searches_for_an_entity(embedded, visit):
    for year, city in ((2020, "Leeds"), (2024, "Oslo")):
        text = f"Maya lives in {city}."
        embedded.model.facts[text] = fact("Maya", "lives in", city)
        embedded.remember({"text": text, "at": f"{year}-05-01T12:00:00Z"}, group="club")
        await_tier(embedded, "graph", text, group="club")
    with visit("memory") as page:
        page.get_by_label("Whose").select_option(label="A group…")
        page.get_by_label("Group's name").fill("club")
        page.keyboard.press("Enter")
        expect(page.locator(".facts li", has_text="Leeds")).to_contain_text("Superseded 1 May 2024")
        drawing = page.get_by_role("img", name="Graph of the facts")
        expect(drawing.locator("canvas").first).to_be_visible()
        oslo = "container => container._cyreg.cy.nodes('[name = \"Oslo\"]').renderedPosition()"
        press(page, "Add a note")  # which moves the drawing down the page
        drawing.click(position=drawing.evaluate(oslo))
        expect(page.get_by_label("Search for")).to_have_value("Oslo")
        expect(region(page, "Results")).to_contain_text("Maya lives in Oslo.")
        press(region(page, "Facts"), "Maya")
        expect(page.get_by_label("Search for")).to_have_value("Maya")


def test_a_guest_sees_their_own_memory_alone_in_chinese_on_a_phone(embedded, visit):
    embedded.remember({"text": "我对花生过敏"}, user="lin")
    embedded.remember({"text": "The owner's diary"})
    with visit("memory", token=sign_in_of(embedded, "lin"), locale="zh-CN", viewport=NARROW) as page:
        expect(region(page, "全部记忆").get_by_role("listitem")).to_have_text([re.compile("我对花生过敏")])
        expect(page.get_by_label("谁的记忆").get_by_role("option")).to_have_count(2)  # their own and the household's
        assert page.evaluate("document.documentElement.scrollWidth") <= NARROW["width"]


def test_a_stranger_is_paired_given_a_link_and_shut_out_again(embedded, visit):
    bridge = Bridge(embedded)
    bridge.post(HOSTILE, "Hello?")
    with visit("people") as page:
        strangers = region(page, "Waiting to be paired")
        expect_as_text(strangers)
        press(strangers, "Pair as a guest")
        expect_refused(strangers.get_by_label("Guest's name"), "Give the guest a name")
        strangers.get_by_label("Guest's name").fill("Zoë")
        page.keyboard.press("Enter")
        guest = page.get_by_role("listitem", name="Zoë")
        expect_as_text(guest)
        assert bridge.ask(HOSTILE, "Hello again")["status"] == "done"

        press(guest, "Make a sign-in link")
        token = guest.get_by_label("Sign-in link for Zoë").input_value().partition("#code=")[2]
        ask_who = partial(embedded.http.get, "/api/v1/me", headers={"Authorization": f"Bearer {token}"})
        assert ask_who().json()["user"] == "Zoë"
        press_and_confirm(guest, "Revoke the link", "Revoke")
        expect(guest).not_to_contain_text("Can sign in")
        assert ask_who().status_code == 401
        press_and_confirm(guest, "Unpair")
        expect(guest).to_contain_text("No paired accounts")


def test_a_guests_tools_are_unticked_and_given_back(embedded, visit, user):
    def withheld():
        return next(each["withheld_tools"] for each in embedded.api("GET", "people")["people"] if each["user"] == user)

    embedded.api("PUT", f"people/{user}/withheld-tools", {"tools": ["long_gone"]})
    with visit("people") as page:
        guest = page.get_by_role("listitem", name=user)
        guest.get_by_text("Tools:").press("Enter")
        for name in ("memory_forget", "memory_correct", "long_gone"):
            guest.get_by_role("checkbox", name=name).press("Space")
        until(lambda: withheld() == ["memory_correct", "memory_forget"], "the list to be saved")
        expect(guest.get_by_role("checkbox", checked=False)).to_have_count(2)
        expect(guest.get_by_role("checkbox", name="resident_create")).to_have_count(0)


def test_a_standing_approval_is_revoked(embedded, visit):
    embedded.add_plugin("door", '@plugin.tool(sensitive=True)\ndef unlock() -> str:\n    "Unlocks."\n    return "open"')
    embedded.send(embedded.model.on("Let me in", call("unlock")))
    until(lambda: embedded.api("GET", "approvals")["pending"], "the request")
    [pending] = embedded.api("GET", "approvals")["pending"]
    embedded.api("POST", f"approvals/{pending['id']}", {"answer": "always"})
    with visit("people") as page:
        expect(region(page, "Standing approvals")).to_contain_text("unlock")
        press_and_confirm(region(page, "Standing approvals"), "Revoke")
        expect(region(page, "Standing approvals")).not_to_contain_text("unlock")
        assert embedded.api("GET", "approvals")["standing"] == []


def test_usage_is_plotted_against_the_cap(embedded, visit):
    embedded.api("PUT", "models/openai/scripted", {"prices": {"input": 2, "output": 10, "cached_input": 1}})
    usage = {"prompt_tokens": 1_000_000, "completion_tokens": 1, "prompt_tokens_details": {"cached_tokens": 750_000}}
    *chunks, done = say("Dear.")
    embedded.ask(embedded.model.on("Spend", [*chunks, {"choices": [], "usage": usage}, done]))
    with visit("usage") as page:
        expect(region(page, "Today")).to_contain_text(re.compile(r"\$1.25.*cap of \$5.00"))
        expect(region(page, "By model or service").get_by_role("row").last).to_contain_text(
            re.compile(r"scripted.*\$1.25.*75%")
        )
        plot = page.get_by_role("img", name="Cost by day")
        expect(plot.locator("rect")).to_contain_text("openai/scripted: $1.25")
        bar, cap_y = plot.locator("rect"), float(plot.locator(".limit").get_attribute("y1"))
        top, height = (float(bar.get_attribute(name)) for name in ("y", "height"))
        assert height / (top + height - cap_y) == pytest.approx(1.25 / 5, abs=0.01)
        expect(page.get_by_role("img", name="Tokens by day").locator("rect")).to_have_count(3)
