"""Signing in, the first run and the chat, in a real browser."""

import io
import json
import re
import threading

import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.support.browser import NARROW, chromium, open_page
from tests.support.model import Attempts, Refusal, call, say
from tests.support.processes import until
from tests.support.wakeful import KEY, TOKEN, unique

pytestmark = pytest.mark.slow

HOSTILE = "<img src=x onerror=alert(1)><script>alert(2)</script>"


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser, embedded):
    with open_page(browser, embedded) as page:
        yield page


def field(page, label):
    return page.get_by_label(label, exact=True)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def send(page, text):
    field(page, "Message").fill(text)
    field(page, "Message").press("Enter")


def reply_to(page, text):
    return page.locator(".exchange", has=page.locator(".person", has_text=text)).locator(".agent")


def expect_wrong(page, label, message):
    expect(field(page, label)).to_have_accessible_description(re.compile(message))
    expect(field(page, label)).to_have_attribute("aria-invalid", "true")


def test_a_newcomer_gets_from_the_link_to_an_answer_which_outlasts_a_restart(browser, launch, model):
    wakeful = launch(WAKEFUL_MODEL=None, OPENAI_API_KEY=None, OPENAI_BASE_URL=None, TZ=None)
    with open_page(browser, wakeful, token=None, timezone_id="Europe/Lisbon") as page:
        page.goto(re.search(r"Sign in at (\S+)", wakeful.log)[1])
        page.get_by_role("radio", name="Other server").check()
        assert "code" not in page.url

        field(page, "API key").fill(KEY)
        field(page, "Address").fill("not an address")
        press(page, "Connect")
        expect_wrong(page, "Address", "Address")
        field(page, "Address").fill(model.url)
        press(page, "Connect")

        model.on("Say hello in a few words.", Attempts(Refusal(401, {"error": {"message": "bad key"}}), say("Hello!")))
        field(page, "Model").fill("scripted")
        press(page, "Test and use")
        expect_wrong(page, "Model", "the key was refused")
        assert wakeful.api("GET", "roles")["roles"]["main"] == []
        press(page, "Test and use")
        expect(page.get_by_text("custom/scripted answered: Hello!")).to_be_visible()
        expect(field(page, "API key")).to_have_value("")

        expect(field(page, "Time zone")).to_have_value("Europe/Lisbon")
        field(page, "Time zone").fill("Europe/Atlantis")
        press(page, "Start chatting")
        expect_wrong(page, "Time zone", "There is no zone")
        field(page, "Time zone").fill("Europe/Lisbon")
        press(page, "Start chatting")

        hold = threading.Event()
        send(page, model.on("hello", say(hold, "after the restart")))
        assert model.await_request("hello").headers["Authorization"] == f"Bearer {KEY}"
        wakeful.programs["kernel"].kill()
        expect(page.get_by_text("Reconnecting")).to_be_visible()
        hold.set()
        wakeful.programs["kernel"].start()
        expect(reply_to(page, "hello")).to_have_text("after the restart")
        expect(page.get_by_text("Reconnecting")).to_be_hidden()
        assert wakeful.api("GET", "settings")["time_zone"] == "Europe/Lisbon"


def test_signing_in_by_token_in_chinese_on_a_dark_phone(browser, embedded):
    with open_page(browser, embedded, token=None, locale="zh-CN", color_scheme="dark", viewport=NARROW) as page:
        field(page, "令牌").fill("wrong")
        press(page, "登录")
        expect_wrong(page, "令牌", "That token is wrong")
        field(page, "令牌").fill(TOKEN)
        press(page, "登录")
        expect(field(page, "消息")).to_be_in_viewport()
        expect(page.get_by_role("link", name="设置")).to_be_in_viewport(ratio=1)

        press(page, "English")
        press(page, "Light theme")
        page.reload()
        expect(page.locator("html")).to_have_attribute("data-theme", "light")
        press(page, "Sign out")
        expect(field(page, "Token")).to_be_visible()


def test_a_reload_in_mid_stream_keeps_the_history_and_the_preview(page, model):
    send(page, earlier := unique("earlier"))
    expect(reply_to(page, earlier)).to_have_text(f"re: {earlier}")
    first, second = threading.Event(), threading.Event()
    send(page, text := model.on(unique("count"), say("**one**", first, " two", second, " three")))
    expect(reply_to(page, text).locator("strong")).to_have_text("one")

    page.reload()
    expect(reply_to(page, earlier)).to_have_text(f"re: {earlier}")
    expect(reply_to(page, text).locator(".markdown")).to_have_text("one")
    first.set()
    expect(reply_to(page, text).locator(".markdown")).to_have_text("one two")
    second.set()
    expect(reply_to(page, text)).to_have_text("one two three")


def test_queue_interrupt_steer_and_stop(page, model):
    send(page, task := model.on(unique("long task"), say("on and on", threading.Event())))
    expect(reply_to(page, task)).to_contain_text("on and on")
    send(page, queued := unique("later"))
    expect(reply_to(page, queued)).to_contain_text("Queued")

    page.get_by_role("radio", name="Interrupt").check()
    send(page, urgent := model.on(unique("urgent"), say(hold := threading.Event(), "at once")))
    expect(reply_to(page, task)).to_contain_text("Paused")
    page.get_by_role("radio", name="Steer").check()
    send(page, steer := unique("and also"))
    expect(reply_to(page, steer)).not_to_contain_text("Sending")
    hold.set()
    expect(reply_to(page, steer)).to_have_text("Added to the running task.")
    expect(page.locator(".person", has_text=steer)).to_contain_text("Steer ·")
    expect(reply_to(page, urgent)).to_contain_text("re: ")

    expect(reply_to(page, task)).to_contain_text(re.compile(r"on and on\s*Working"))
    page.get_by_role("button", name="Stop", exact=True).dblclick(delay=100)
    expect(reply_to(page, queued)).to_have_text(f"re: {queued}")
    page.reload()
    expect(reply_to(page, task)).to_have_text(re.compile(r"^on and on\s*Stopped$"))


def test_a_slash_command_is_completed_by_keyboard(page):
    field(page, "Message").fill("/st")
    expect(page.get_by_role("option")).to_have_count(3)
    page.keyboard.press("Tab")
    expect(field(page, "Message")).to_have_value("/status ")
    page.keyboard.press("Enter")
    expect(reply_to(page, "/status")).to_have_text("Idle.")


def test_files_are_picked_pasted_and_dropped(page, model):
    Image.new("RGB", (40, 30), "teal").save(picture := io.BytesIO(), "PNG")
    page.locator("[type=file]").set_input_files(
        [
            {"name": "teal.png", "mimeType": "image/png", "buffer": picture.getvalue()},
            {"name": "nothing.txt", "mimeType": "text/plain", "buffer": b""},
        ]
    )
    expect(page.get_by_role("alert")).to_contain_text("nothing.txt")
    field(page, "Message").evaluate(
        """(box, hostile) => {
            const holding = (name) => {
                const transfer = new DataTransfer();
                transfer.items.add(new File([name], name, {type: "text/plain"}));
                return transfer;
            };
            box.dispatchEvent(new ClipboardEvent("paste", {clipboardData: holding("pasted.txt")}));
            box.dispatchEvent(new DragEvent("drop", {dataTransfer: holding(hostile), bubbles: true}));
        }""",
        HOSTILE,
    )
    field(page, "Message").fill(text := unique("look"))
    press(page, "Send")
    expect(page.locator(".person a.chip")).to_have_text(["pasted.txt", HOSTILE])
    until(lambda: any("data:image/" in json.dumps(seen.body) for seen in model.requests), "the picture")
    expect(reply_to(page, text)).to_contain_text("re: ")
    expect(page.locator(".person").get_by_alt_text("teal.png")).to_have_js_property("naturalWidth", 40)

    page.reload()
    expect(page.locator(".person").get_by_alt_text("teal.png")).to_have_js_property("naturalWidth", 40)
    expect(page.locator(".person a.chip")).to_have_text(["pasted.txt", HOSTILE])


def test_the_owner_answers_a_guests_calls(browser, page, embedded, model):
    embedded.add_plugin("door", "plugin.tool(name='unlock', guests=True, sensitive=True)(lambda: 'open')")
    with open_page(browser, embedded, "settings", embedded.api("POST", "people/kid/sign-in")["token"]) as guest:
        links = guest.get_by_role("navigation").get_by_role("link")
        expect(links).to_have_text(["Chat", "Lists", "Memory", "Approvals"])
        for answer, is_run in (("Deny", False), ("Allow once", True), ("Always allow", True)):
            send(guest, text := model.on(unique("let me in"), call("unlock"), say("that is that")))
            expect(reply_to(guest, text)).to_contain_text("waiting for the owner's approval")
            expect(page.locator(".approval .terms dd").last).to_have_text("kid")
            press(page, answer)
            expect(reply_to(guest, text)).to_contain_text("that is that")
            assert (model.seen(text)[-1].results == ["open"]) == is_run
            expect(page.locator(".approval")).to_have_count(0)
    assert [each["tool"] for each in embedded.api("GET", "approvals")["standing"]] == ["unlock"]
    expect(page.get_by_role("log")).not_to_contain_text("let me in")


def test_html_stays_text_and_nothing_remote_is_loaded(page, embedded, model):
    embedded.add_plugin("echo", "@plugin.tool\ndef echo(text: str): return text")
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    url = f"{model.url}/leak"
    links = (
        f"![a picture]({url}) [a script](javascript:alert(3)) [a route](/api/v1/me) ![](/api/v1/me?leak) ![named][n] "
        f"<video poster={url}> <link rel=prefetch href={url}> <meta http-equiv=refresh content='0;url={url}'> "
        f"<svg><image href={url}></svg> <style>@import '{url}';</style>\n\n[n]: {url}\n\n|![in a table]({url})|\n|-|"
    )
    reply = f"{HOSTILE}\n\nInline <b style='color:red'>bold</b> and `<i>` {links}"
    send(page, text := model.on(unique(HOSTILE), call("echo", text=HOSTILE), say(reply)))

    answer = reply_to(page, text)
    expect(answer.locator(".markdown")).to_contain_text(f"{HOSTILE} Inline <b style='color:red'>bold</b> and <i>")
    answer.locator("summary").click()
    expect(answer.locator(".tool pre").last).to_have_text(HOSTILE)
    expect(page.locator(".exchange").last.locator("img, script, b, i, [style]")).to_have_count(0)
    expect(answer.locator("[href]", has_not_text="/api/v1/me").filter(has_not_text="leak")).to_have_text(
        ["a picture", "named", "in a table"]
    )
    expect(answer.locator(".markdown :not(a, p, br, code, table, thead, tr, th)")).to_have_count(0)
    assert [each for each in requested if "leak" in each] == []
