"""While a task waits for a model that cannot be reached, its person sees why, and the checks of a model do not wait."""

import subprocess
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from tests.cli.test_chat import Terminal
from tests.support.browser import chromium, open_page
from tests.support.model import Refusal
from tests.support.processes import until
from tests.support.wakeful import COMMAND

pytestmark = pytest.mark.slow

SETTINGS = {"WAKEFUL_OUTAGE_WAIT_S": 3600}
DOWN = Refusal(503, {"error": {"message": "down for repairs"}}, {"Retry-After": "0"})


def test_the_chat_page_says_so_even_after_a_reload(embedded, model):
    with chromium() as browser, open_page(browser, embedded) as page:
        page.get_by_role("textbox", name="Message").fill(model.on("on the page", DOWN))
        page.keyboard.press("Enter")
        expect(page.locator(".progress")).to_contain_text("down for repairs")
        page.reload()
        expect(page.locator(".progress")).to_contain_text("down for repairs")
        model.on("on the page")
        expect(page.locator(".exchange .agent")).to_contain_text("re: on the page")


def test_the_chat_page_says_with_the_reply_that_history_was_left_out(embedded, model):
    embedded.ask("a zebra quarrel")
    model.rule = lambda body: "zebra quarrel" in str(body) and Refusal(400)
    with chromium() as browser, open_page(browser, embedded) as page:
        page.get_by_role("textbox", name="Message").fill("and now?")
        page.keyboard.press("Enter")
        expect(page.locator(".exchange[aria-busy=false] .aside").last).to_contain_text("no longer sees")


def test_chat_and_ask_say_so(embedded, model):
    terminal = Terminal(embedded)
    try:
        terminal.expect(">")
        terminal.type(model.on("in a chat", DOWN) + "\r")
        terminal.expect("down for repairs")
        model.on("in a chat")
        terminal.expect("re: in a chat")
    finally:
        terminal.process.kill()

    def ask(text):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        process = running.enter_context(subprocess.Popen([COMMAND, "ask", text], env=embedded.environment, **pipes))
        running.callback(process.kill)
        assert b"down for repairs" in process.stderr.readline()
        return process

    with ExitStack() as running:
        first, behind = ask(model.on("first", DOWN)), ask("behind it")
        model.on("first")
        assert (first.stdout.read(), behind.stdout.read()) == (b"re: first\n", b"re: behind it\n")


def test_the_model_test_and_doctor_fail_while_a_task_waits(embedded, model):
    model.on("Say hello in a few words.", DOWN)
    waiting = embedded.send(model.on("waiting", DOWN))
    until(lambda: embedded.api("GET", "history")["messages"][-1]["notice"], "the notice")
    trial = embedded.http.post("/api/v1/roles/main/test")
    assert (trial.status_code, "down for repairs" in trial.text) == (502, True)
    [answer] = [line for line in embedded.run("doctor", "--ask").stdout.decode().splitlines() if " answer " in line]
    assert answer.startswith("FAULT")
    assert "down for repairs" in answer
    assert embedded.status_of(waiting) == "running"
