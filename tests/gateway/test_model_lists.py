"""A provider's own list of models: on the first run, in `/model`, and in doctor's warnings."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from tests.support.browser import chromium, open_page
from tests.support.model import say
from wakeful_cli.doctor.checks.models import examine_models
from wakeful_common.messages import ModelInfo, ModelState
from wakeful_gateway.catalog.ordering import arranged

OTHER_JOBS = ["text-embedding-9", "whisper-9", "tts-9-hd", "painter-image-9", "omni-moderation", "talker-realtime"]
CHAT_MODELS = [f"talker-{number}" for number in range(20)]


@pytest.fixture
def provider():
    """Answers to any name. Its `listed` entries can be changed."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self._send("application/json", json.dumps({"data": self.server.listed}))

        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            events = [each if isinstance(each, str) else json.dumps(each) for each in say("Hello!")]
            self._send("text/event-stream", "".join(f"data: {each}\n\n" for each in events))

        def _send(self, kind, text):
            self.send_response(200)
            self.send_header("Content-Type", kind)
            self.end_headers()
            self.wfile.write(text.encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.listed = [{"id": name} for name in OTHER_JOBS + CHAT_MODELS]
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_a_key_with_no_model_leads_straight_to_the_chat_models(launch, provider):
    wakeful = launch(WAKEFUL_MODEL=None, OPENAI_BASE_URL=provider.url)
    with chromium() as browser, open_page(browser, wakeful) as page:
        offered, name = page.locator(".suggestions button"), page.get_by_label("Model", exact=True)
        expect(page.get_by_role("radio", name="OpenAI Already set")).to_be_checked()
        expect(page.get_by_role("radio", name="OpenRouter Needs a key")).to_be_visible()
        expect(page.get_by_role("radio", name="GitHub")).to_have_count(0)
        expect(offered).to_have_text(CHAT_MODELS)
        expect(name).to_have_value("")
        name.fill("whisper")
        expect(offered).to_have_text(["whisper-9 · not for chat"])

        name.fill("")
        offered.last.click()
        page.get_by_role("button", name="Test and use").click()
        expect(page.get_by_text("openai/talker-19 answered: Hello!")).to_be_visible()
        page.get_by_role("button", name="Start chatting").click()
        page.get_by_role("textbox", name="Message").fill("hi")
        page.keyboard.press("Enter")
        expect(page.locator(".exchange .agent")).to_have_text("Hello!")
    assert wakeful.ask("/model openai")["reply"].split() == [f"openai/{name}" for name in CHAT_MODELS]


def test_the_dates_in_a_providers_list_reach_the_api_and_doctor(launch, provider):
    provider.listed = [
        {"id": "old", "created": 1, "shutdown_date": None, "deprecation": False},
        {"id": "as-openai", "shutdown_date": "2999-01-01"},
        {"id": "as-openrouter", "expiration_date": "2999-01-02"},
        {"id": "as-mistral", "deprecation": "2999-01-03T12:00:00Z"},
        {"id": "as-anthropic", "lifecycle": "deprecated", "retires_at": "2999-01-04T00:00:00Z"},
        {"id": "new", "created": 2},
    ]
    urls = dict.fromkeys(["OPENAI_BASE_URL", "ANTHROPIC_BASE_URL"], provider.url)
    wakeful = launch(WAKEFUL_MODEL="openai/as-openai,anthropic/as-anthropic", ANTHROPIC_API_KEY="a-key", **urls)
    listed = [(each["name"], each["retires_on"]) for each in wakeful.api("GET", "providers/openai/models")["models"]]
    assert listed[:2] == [("new", None), ("old", None)]
    assert [day for _, day in listed[3:]] == ["2999-01-01", "2999-01-02", "2999-01-03"]
    said = wakeful.run("doctor").stdout.decode()
    assert "openai says that it will be retired on 2999-01-01." in said
    assert "anthropic says that it will be retired on 2999-01-04." in said


def test_current_chat_models_come_first_and_the_newest_of_them():
    listed = [
        ModelInfo("an-embedder", created=9),
        ModelInfo("dated", created=8, retires_on="2001-02-03T00:00:00Z"),
        ModelInfo("mistral-tiny", created=7),
        ModelInfo("older-imagery", created=1),
        ModelInfo("newer", created=2),
    ]
    models = arranged(listed, "mistral")
    assert [each.name for each in models] == ["newer", "older-imagery", "dated", "mistral-tiny", "an-embedder"]
    assert [each.is_deprecated for each in models] == [False, False, True, True, False]
    assert models[2].retires_on == "2001-02-03"
    assert not arranged([ModelInfo("mistral-tiny")], vendor=None)[0].is_deprecated


@pytest.mark.parametrize(
    ("model", "details"),
    [
        (ModelState("p/talker-3"), ["reached, and listed by its provider"]),
        (ModelState("p/talker-2"), ["p says that it will be retired on 2999-01-01."]),
        (ModelState("p/talker-1"), ["p says that it was to be retired on 2001-01-01."]),
        (ModelState("p/talker-0"), ["p has deprecated it, so it is retired or soon will be."]),
        (ModelState("p/talker"), ["p does not list it, so it may be retired or misspelt."]),
        (
            ModelState("p/talker", last_error="HTTP 404"),
            ["its last request failed: HTTP 404.", "p does not list it, so it may be retired or misspelt."],
        ),
    ],
)
async def test_doctor_warns_of_a_retired_model_and_names_only_current_ones(model, details):
    class Gateway:
        async def roles(self):
            return {"main": [model]}

        async def providers(self):
            return []

        async def models_of(self, _):
            listed = [
                ModelInfo("talker-3-20300101"),
                ModelInfo("talker-2-2029-01-01", retires_on="2999-01-01"),
                ModelInfo("talker-1", retires_on="2001-01-01"),
                ModelInfo("talker-0", is_deprecated=True),
                ModelInfo("talker-tts"),
            ]
            return arranged(listed, None)

    findings, _ = await examine_models(Gateway(), may_ask=False)
    assert [each.detail for each in findings] == details
    if findings[-1].state != "ok":
        assert findings[-1].fix.startswith("The nearest are talker-3-20300101. Choose another on the Settings page")
