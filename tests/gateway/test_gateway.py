"""Choosing and switching models, keys, dropped-in adapters, and what it all costs."""

import re
import signal
import threading
import time
from datetime import date, datetime
from zoneinfo import ZoneInfo

import pytest

from tests.support.model import Attempts, Refusal, call, delta, say
from tests.support.prepare import ROOT
from tests.support.processes import Program, until
from tests.support.wakeful import COMMAND, KEY

SAVED_KEY = "a-saved-key-for-acme"
SETTINGS = {"BRAND_API_KEY": SAVED_KEY}
OPENAI = (ROOT / "services/provider-gw/src/wakeful_gateway/adapters/openai.lua").read_text()


def billed(text, input_tokens=1_000_000, output_tokens=1):
    *chunks, done = say(text)
    return [
        *chunks,
        {"choices": [], "usage": {"prompt_tokens": input_tokens, "completion_tokens": output_tokens}},
        done,
    ]


def models_asked(model, text):
    return [request.body["model"] for request in model.seen(text)]


def switch(wakeful, models):
    wakeful.api("PUT", "roles/main", {"model": models})


def spending_on(wakeful, name):
    return [day["models"][name] for day in wakeful.api("GET", "usage")["days"] if name in day["models"]]


@pytest.fixture
def wakeful(embedded):
    """Shared, and switched back after each test."""
    yield embedded
    switch(embedded, None)


@pytest.mark.parametrize("way", ["embedded", "split"])
def test_a_saved_provider_takes_over_in_mid_conversation_and_outlives_a_restart(launch, model, way):
    wakeful = launch(way)
    wakeful.ask("first")
    assert "there is no provider 'acme'" in wakeful.ask("/model acme/large")["error"]
    assert wakeful.ask("/model", user="kid")["error"] == "/model is the owner's."
    assert wakeful.http.put("/api/v1/providers/openai", json={"base_url": model.url}).status_code == 409
    wakeful.api("PUT", "providers/acme", {"base_url": model.url, "api_key": SAVED_KEY})
    reply = wakeful.ask("/model Acme/large")["reply"]
    assert reply == "Model: acme/large (window 32,000)\nThen: openai/scripted (window 32,000)"

    wakeful.restart("provider-gw")
    wakeful.ask("second")
    [request] = model.seen("second")
    assert (request.body["model"], request.headers["Authorization"]) == ("large", f"Bearer {SAVED_KEY}")
    assert ("assistant", "re: first") in request.transcript
    listing = wakeful.http.get("/api/v1/providers").text
    assert ('"name":"acme","origin":"address"' in listing, SAVED_KEY in listing, KEY in listing) == (True, False, False)
    files = [path for path in wakeful.home.parent.rglob("*") if path.is_file()]
    assert not [path for path in files if SAVED_KEY.encode() in path.read_bytes()]

    wakeful.api("PUT", "providers/acme", {"base_url": f"{model.url}/"})
    wakeful.ask("third")
    assert "Authorization" not in model.seen("third")[0].headers
    wakeful.ask("/model reset")
    wakeful.ask("fourth")
    assert models_asked(model, "fourth") == ["scripted"]


def test_a_switch_lapses_when_the_environment_changes(launch, model):
    wakeful = launch()
    wakeful.ask("/model openai/chosen")
    wakeful.environment["WAKEFUL_MODEL"] = "openai/newer"
    wakeful.restart()
    wakeful.ask("x")
    assert models_asked(model, "x") == ["newer"]


def test_a_model_that_is_down_is_tried_only_once_the_next_time(wakeful, model):
    switch(wakeful, "openai/down,openai/up")
    wakeful.ask(model.on("one", Attempts(Refusal(503), Refusal(503, headers={"Retry-After": "60"}), say("ok"))))
    wakeful.ask(model.on("two", Attempts(Refusal(503), say("ok"))))
    assert models_asked(model, "one") + models_asked(model, "two") == ["down", "down", "up", "down", "up"]


def test_a_fallback_is_logged_and_shown_until_the_model_answers_again(wakeful, model):
    wakeful.ask("hello")  # clears any failure of the model that stays behind these
    switch(wakeful, "openai/first,openai/second")
    wakeful.ask(model.on("x", Attempts(Refusal(401), say("ok"))))
    assert re.search("openai/first failed: the key was refused.*openai/second answered instead", wakeful.log)
    assert "openai/first last failed: the key was refused" in wakeful.services()["provider-gw"]["problem"]
    assert "last failed: the key was refused" in wakeful.ask("/model")["reply"]
    wakeful.ask("again")
    assert wakeful.services()["provider-gw"]["problem"] is None


def test_the_first_request_after_a_switch_is_sized_for_the_new_model(wakeful, model, user):
    wakeful.api("PUT", "models/openai/small", {"window_tokens": 4000})
    wakeful.ask("oldest " + "word " * 4000, user=user)
    switch(wakeful, "openai/small")
    wakeful.ask("next", user=user)
    assert "word " * 4000 not in str(model.seen("next")[0].transcript)


def test_a_password_that_cannot_be_sent_fails_only_its_own_model(wakeful, model):
    wakeful.api("PUT", "providers/my-ai", {"base_url": model.url.replace("//", "//me:密码@")})
    wakeful.ask("/model my-ai/large")
    assert wakeful.ask("x")["status"] == "done"
    assert "check its address in Settings" in wakeful.services()["provider-gw"]["problem"]


def test_a_refused_key_that_was_saved_names_no_variable(embedded, model):
    embedded.api("PUT", "providers/acme", {"base_url": model.url, "api_key": SAVED_KEY})
    embedded.api("PUT", "roles/triage", {"model": "acme/small"})
    model.on("Say hello in a few words.", Refusal(401))
    saved, from_environment = embedded.http.post("/api/v1/roles/triage/test").text.split("openai/scripted")
    embedded.api("PUT", "roles/triage", {"model": None})
    embedded.api("PUT", "providers/acme", {})
    assert "paste it again on the web page" in saved
    assert ("_API_KEY" in saved, "check OPENAI_API_KEY" in from_environment) == (False, True)


def test_a_stop_ends_the_wait_for_a_retry(embedded, model):
    waiting = embedded.send(model.on("x", Refusal(429, headers={"Retry-After": "9"})))
    model.await_request("x")
    assert (embedded.stop(), len(model.requests)) == ([waiting], 1)


def test_triage_has_a_model_of_its_own(launch, model):
    wakeful = launch(WAKEFUL_TRIAGE_MODEL="openai/small", WAKEFUL_TRIAGE_AFTER_S=0)
    wakeful.begin("long")
    assert wakeful.ask("quick")["status"] == "done"
    assert models_asked(model, "long") + models_asked(model, "quick") == ["scripted", "small"]


def test_the_daily_cap_holds_across_replicas_and_restarts_and_spares_free_models(launch, model, tmp_path):
    wakeful = launch("split", WAKEFUL_DAILY_CAP_USD=3.5)
    assert wakeful.http.put("/api/v1/usage/cap", json={"daily_cap_usd": 9}).status_code == 409
    wakeful.api("PUT", "models/openai/scripted", {"prices": {"input": 1, "output": 5}})
    line = [COMMAND, "serve", "provider-gw"]
    replica = Program(line, tmp_path / "replica.log", wakeful.environment, lambda log: "is serving" in log)
    replica.start()
    try:
        messages = [wakeful.ask(model.on(f"turn {number}", billed("ok"))) for number in range(12)]
    finally:
        replica.kill(signal.SIGTERM)
    assert [message["status"] for message in messages] == ["done"] * 4 + ["failed"] * 8
    assert "today's cap of $3.5 is spent" in messages[-1]["error"]
    assert messages[0]["usage"]["cost_usd"] == pytest.approx(1, abs=1e-4)

    wakeful.restart("provider-gw")
    wakeful.ask("/model openai/scripted,openai/local")
    wakeful.ask("more")
    assert models_asked(model, "more") == ["local"]
    assert re.match(r"Today: \$4.0000 for 5 requests, 4,000,000 tokens in", wakeful.ask("/usage")["reply"])
    [today] = wakeful.api("GET", "usage")["days"]
    assert (list(today["models"]), today["total"]["unpriced_requests"]) == (["openai/scripted", "openai/local"], 1)


def test_the_spending_day_begins_in_the_saved_time_zone_and_outlasts_a_change_of_it(launch, model):
    wakeful, east = launch("split", TZ=None), ZoneInfo("Pacific/Kiritimati")
    wakeful.api("PUT", "settings", {"time_zone": east.key})
    before = datetime.now(east).date()
    today = wakeful.api("GET", "usage")["today"]  # asks for the zone at once
    assert before <= date.fromisoformat(today) <= datetime.now(east).date()
    wakeful.api("PUT", "prices/openai/scripted", {"prices": {"input": 1, "output": 5}})
    wakeful.api("PUT", "usage/cap", {"daily_cap_usd": 1})
    wakeful.ask(model.on("dear", billed("ok")))
    spent = wakeful.api("GET", "usage?days=1")

    wakeful.api("PUT", "settings", {"time_zone": "Pacific/Pago_Pago"})  # 25 hours behind, so never on the same date
    assert wakeful.api("GET", "usage?days=1") == spent
    assert "is spent" in wakeful.ask("more")["error"]
    wakeful.programs["kernel"].kill()
    wakeful.restart("provider-gw")
    assert wakeful.api("GET", "usage?days=1") == spent


def test_an_interrupted_request_counts_by_an_estimate(wakeful):
    switch(wakeful, "openai/interrupted")
    wakeful.api("PUT", "models/openai/interrupted", {"prices": {"input": 1, "output": 5}})
    wakeful.begin("never mind")
    wakeful.stop()
    [today] = until(lambda: spending_on(wakeful, "openai/interrupted"), "the booking")
    assert 0 < today["cost_usd"] < 0.01


def test_a_reply_that_fails_before_any_text_is_booked_and_a_missing_count_is_estimated(wakeful, model):
    switch(wakeful, "openai/failing")
    wakeful.api("PUT", "models/openai/failing", {"prices": {"input": 1, "output": 1}})
    thinking = [delta(reasoning_content="hm"), {"choices": [], "usage": {"prompt_tokens": 1_000_000}}]
    message = wakeful.ask(model.on("x", Attempts(Refusal(503), thinking, billed("ok", 0, 2_000_000))))
    assert 2 < message["usage"]["cost_usd"] < 2.1
    [today] = spending_on(wakeful, "openai/failing")
    assert (today["requests"], today["cost_usd"]) == (2, pytest.approx(3, abs=0.1))


def test_a_plugin_cannot_take_the_key_of_an_adapter_that_did_not_load(launch, model):
    wakeful = launch(WAKEFUL_MODEL="mine/large,openai/scripted", MINE_API_KEY=SAVED_KEY)
    (wakeful.home / "adapters" / "mine.lua").write_text("if then")
    until(lambda: "did not load" in wakeful.log, "the adapter to be tried")
    wakeful.add_granted("profiles", f'plugin.provider("mine", {model.url!r})', "backends")
    time.sleep(2.1)  # for as long as the gateway keeps its list of profiles
    wakeful.ask("x")
    assert models_asked(model, "x") == ["scripted"]


def test_a_plugin_adds_a_provider_but_cannot_move_a_bundled_one(wakeful, model):
    source = f"""
    plugin.provider("brand", {model.url!r}, windows={{"large": 9000}}, prices={{"large": (2, 4)}})
    plugin.provider("openai", "http://127.0.0.1:1/v1")
    """
    assert wakeful.add_granted("profiles", source, "backends")["state"] == "idle"
    until(lambda: '"name":"brand","origin":"plugin"' in wakeful.http.get("/api/v1/providers").text, "the profile")
    assert wakeful.ask("hello")["status"] == "done"
    assert wakeful.ask("/model brand/large")["reply"].startswith("Model: brand/large (window 9,000)")
    assert wakeful.ask(model.on("x", billed("ok")))["usage"]["cost_usd"] == pytest.approx(2, abs=1e-4)
    assert model.seen("x")[0].headers["Authorization"] == f"Bearer {SAVED_KEY}"


def test_a_dropped_adapter_adds_or_replaces_a_provider_and_fails_alone(launch, model):
    wakeful = launch(WAKEFUL_MODEL="mine/first,openai/second", MINE_BASE_URL=model.url)

    def drop(before_request, encoding="utf-8"):
        loads = wakeful.log.count("adapter")
        source = f"""local adapter = (function() {OPENAI} end)()
        local request = adapter.request
        function adapter.request(neutral) {before_request} return request(neutral) end return adapter"""
        draft = wakeful.home / "adapters" / ".draft"
        draft.write_text(source, encoding, newline="\r\n")
        draft.replace(draft.with_name("mine.lua"))
        until(lambda: wakeful.log.count("adapter") > loads, "the adapter to be tried")
        return source.count("\n") + 1

    drop("neutral.model = '我的'", "utf-8-sig")
    assert wakeful.results_of(call("resident_list")) == ["[]"]
    assert {request.body["model"] for request in model.requests} == {"我的"}
    wakeful.send(model.on("held", say("half", threading.Event())))
    held = model.await_request("held")
    wakeful.stop()
    until(lambda: held.cut_off_at, "the stream to close")

    line = drop("if then")
    assert f"mine.lua:{line}:" in wakeful.services()["provider-gw"]["problem"]
    wakeful.ask("the last version serves")
    assert model.requests[-1].body["model"] == "我的"

    for deed, cause in [
        ("os.exit()", f"mine.lua:{line}: attempt to index a nil value (global 'os')"),
        ("('a'):rep(99):find(('a*'):rep(20) .. 'b')", "it was stuck for 4 s"),
    ]:
        drop(f"; {deed}")
        assert cause in wakeful.ask(model.on(deed, Refusal(400)))["error"]
        assert set(models_asked(model, deed)) == {"second"}

    (wakeful.home / "adapters" / "mine.lua").unlink()
    until(lambda: "dropped" not in wakeful.http.get("/api/v1/providers").text, "the adapter to go")
    wakeful.ask("by its address alone")
    assert model.requests[-1].body["model"] == "first"
