"""The Settings page, in a real browser."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from tests.support.browser import chromium, open_page
from tests.support.model import Attempts, Refusal, say

pytestmark = pytest.mark.slow

SETTINGS = {"WAKEFUL_DISTIL_MODEL": "openai/thorough", "WAKEFUL_DAILY_CAP_USD": 2.5, "TZ": "Asia/Shanghai"}


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def ollama_url():
    class TwoModels(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps({"models": [{"name": "small:1b"}, {"name": "large:9b"}]}).encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), TwoModels) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_settings_list_local_models_and_lock_what_the_environment_sets(browser, embedded, ollama_url):
    embedded.api("PUT", "providers/ollama", {"base_url": ollama_url})
    with open_page(browser, embedded, "settings") as page:
        expect(page.get_by_label("Time zone", exact=True)).to_be_disabled()
        page.get_by_role("radio", name="OpenAI Already set").check()
        expect(page.get_by_text("the environment sets OPENAI_API_KEY")).to_be_visible()

        page.get_by_role("radio", name="Ollama").check()
        page.get_by_role("button", name="large:9b", exact=True).click()
        expect(page.get_by_label("Model", exact=True)).to_have_value("large:9b")

        page.get_by_label("API key", exact=True).fill("meant for this server only")
        page.get_by_role("button", name="Connect", exact=True).click()
        address = page.get_by_label("Address", exact=True)
        expect(address).to_have_accessible_description("Give the server's address.")
        expect(address).to_have_attribute("aria-invalid", "true")


def test_the_triage_model_is_kept_only_if_it_answers(browser, embedded, model):
    def triage_models():
        return [each["name"] for each in embedded.api("GET", "roles")["roles"]["triage"]]

    model.on("Say hello in a few words.", Attempts(Refusal(400), say("Hello!")))
    with open_page(browser, embedded, "settings") as page:
        form = page.get_by_role("form", name="Triage model")
        form.get_by_role("textbox").fill("openai/small")
        form.get_by_role("button", name="Test and use").click()
        expect(form.get_by_role("alert")).to_contain_text("HTTP 400")
        embedded.api("PUT", "roles/main", {"model": "openai/large"})
        assert triage_models() == ["openai/large", "openai/scripted"]

        form.get_by_role("button", name="Test and use").click()
        expect(form).to_contain_text("openai/small answered: Hello!")
        page.reload()
        expect(form.get_by_role("textbox")).to_have_value("openai/small")
        form.get_by_role("button", name="Use the main model").click()
        expect(form.get_by_role("textbox")).to_have_value("")
        assert triage_models() == ["openai/large", "openai/scripted"]


def test_what_the_environment_sets_is_locked_in_chinese_too(browser, embedded):
    with open_page(browser, embedded, "settings", locale="zh-CN") as page:
        for label, value in (("提炼模型", "openai/thorough"), ("每日上限", "2.5")):
            expect(page.get_by_role("textbox", name=label)).to_have_value(value)
            expect(page.get_by_role("textbox", name=label)).to_be_disabled()
        expect(page.get_by_text("环境变量设置了 WAKEFUL_DISTIL_MODEL")).to_be_visible()


def test_backups_are_scheduled_made_and_downloaded(browser, embedded):
    with open_page(browser, embedded, "settings") as page:
        card = page.get_by_role("region", name="Backups")
        expect(card).to_contain_text("There is no backup yet.")
        card.get_by_label("How often").select_option(label="Never")
        card.get_by_label("Passphrase", exact=True).fill("correct horse")
        card.get_by_label("Passphrase again").fill("correct house")
        card.get_by_role("button", name="Save the schedule").click()
        expect(card.get_by_role("alert")).to_have_text("The two passphrases differ.")
        card.get_by_label("Passphrase again").fill("correct horse")
        card.get_by_role("button", name="Save the schedule").click()
        expect(card).to_contain_text("One is set.")
        card.get_by_role("button", name="Back up now").click()
        expect(card).to_contain_text("passed a trial restore", timeout=90_000)
        with page.expect_download() as download:
            card.get_by_role("link", name="Download").click()
        kept = embedded.home / "backups" / download.value.suggested_filename
        assert download.value.path().read_bytes() == kept.read_bytes()
    with open_page(browser, embedded, "settings", locale="zh-CN") as page:
        card = page.get_by_role("region", name="备份")
        expect(card.get_by_role("listitem")).to_contain_text("已加密")
        expect(card.get_by_label("备份频率")).to_have_value("0")
        card.get_by_role("button", name="移除口令").click()
        page.get_by_role("dialog").get_by_role("button", name="移除口令").click()
        expect(card).to_contain_text("不设口令时")
