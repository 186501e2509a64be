"""Topics and the transcript on the chat page, in a real browser."""

import re
import threading

import pytest
from playwright.sync_api import expect

from tests.support.bridge import Bridge
from tests.support.browser import NARROW, chromium, open_page
from tests.support.model import Attempts, Refusal, call, delta, say
from tests.webui.pages.test_page import expect_wrong, field, press, reply_to, send
from wakeful_kernel.conversation.prompt import with_quote

pytestmark = pytest.mark.slow

SETTINGS = {"WAKEFUL_BUNDLED_PLUGINS": "cron", "WAKEFUL_TRIAGE_AFTER_S": 0}
TRIP = "Trip #1? 100% 京都"


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


def topic(page, name):
    return page.locator(".topics").get_by_role("link", name=name)


def test_each_topic_has_its_own_messages_draft_and_stop(browser, embedded, model):
    main, hold = embedded.begin("a long task")
    with open_page(browser, embedded) as page:
        field(page, "Message").fill("half a thought")
        press(page, "New topic")
        field(page, "Topic name").fill("a/b")
        press(page, "Start")
        expect_wrong(page, "Topic name", "cannot be a topic's name")
        field(page, "Topic name").fill(TRIP)
        press(page, "Start")
        expect(page.get_by_role("heading", name=TRIP)).to_be_visible()
        expect(field(page, "Message")).to_have_value("")
        send(page, model.on("plan it", say("Day one", threading.Event())))
        expect(reply_to(page, "plan it")).to_contain_text("Day one")
        embedded.ask("a guest's own", user="ann")
        Bridge(embedded, me=None).ask("me", "said in a group", group="family")
        body = {"model": "wakeful", "messages": [{"role": "user", "content": "an app's"}]}
        embedded.http.post("/v1/chat/completions", json=body).raise_for_status()
        press(page, "Stop")
        expect(reply_to(page, "plan it")).to_contain_text("Stopped")
        assert embedded.status_of(main) == "running"
        expect(page.locator(".topics .activity")).to_have_count(0)

        hold.set()
        expect(topic(page, "Main chat").get_by_role("img")).to_have_accessible_name("New messages")
        page.get_by_role("link", name="Usage").click()
        page.get_by_role("link", name="Chat", exact=True).click()
        expect(page.locator(".person .plain")).to_have_text(["plan it"])
        topic(page, "Main chat").click()
        expect(page.locator(".person .plain")).to_have_text(["a long task"])
        expect(field(page, "Message")).to_have_value("half a thought")

        _, hold = embedded.begin("from the phone", topic=TRIP.upper())
        expect(topic(page, TRIP).get_by_role("img")).to_have_accessible_name("Working")
        hold.set()
        page.reload()
        expect(topic(page, TRIP).get_by_role("img")).to_have_accessible_name("New messages")
        expect(page.locator(".person .plain")).to_have_text(["a long task"])
        topic(page, TRIP).click()
        page.reload()
        expect(page.locator(".person .plain")).to_have_text(["plan it", "from the phone"])
        press(page, f"Delete the topic {TRIP}")
        press(page, "Delete")
        expect(page.locator(".topics a")).to_have_text(["Main chat"])
        assert embedded.api("GET", "topics")["topics"] == []


def test_all_that_was_said_and_done_outlasts_a_reload(browser, embedded, model):
    embedded.add_plugin("door", "plugin.tool(name='unlock', sensitive=True)(lambda: 'open')")
    quoting = model.on(with_quote("sum it up", "a mail"), Attempts(Refusal(400), say("A short mail.")))
    assert embedded.ask("sum it up", quoted="a mail", topic="Day")["status"] == "failed"
    model.on("find a wine", say("Rioja"))
    model.rule = lambda body: "Rioja" in str(body["messages"][-1]) and say("It found one.")
    with open_page(browser, embedded, "chat/Day") as page:
        expect(page.get_by_role("alert")).to_contain_text("not now")
        press(page, "Retry")
        expect(reply_to(page, "sum it up").last).to_have_text("A short mail.")
        assert embedded.api("GET", "history?topic=Day")["messages"][-1]["text"] == quoting
        send(page, "/new")
        send(page, model.on("let me in", [delta(content="I will try."), *call("unlock")], say("It stays shut.")))
        expect(reply_to(page, "let me in").locator(".tool")).to_be_visible()
        expect(reply_to(page, "let me in").locator(".markdown")).to_have_text(["I will try."])
        press(page, "Deny")
        expect(reply_to(page, "let me in")).to_contain_text("It stays shut.")
        send(page, model.on("remind me", call("cron_add", text="the oven", in_minutes=0.005), say("Set.")))
        expect(page.get_by_text("Reminder: the oven")).to_be_visible()
        send(page, model.on("delegate", call("resident_job", text="find a wine"), say("Handed over.")))
        expect(page.get_by_text("It found one.")).to_be_visible()
        _, hold = embedded.begin("a long task", topic="Day")
        send(page, "meanwhile")
        send(page, model.on("and this", Attempts(call("unlock"), say("Now it is done."))))
        expect(reply_to(page, "and this")).to_contain_text("Busy, I will come back")
        hold.set()
        expect(reply_to(page, "and this")).to_contain_text("Now it is done.")

        page.reload()
        expect(page.get_by_role("separator")).to_have_accessible_name("New conversation")
        expect(page.get_by_role("button", name="Retry")).to_have_count(0)
        steps = reply_to(page, "let me in").locator("> *")
        expect(steps).to_have_text(["I will try.", re.compile("unlock.*Denied"), "It stays shut."])
        expect(page.locator(".cause .caption")).to_contain_text(["Reminder", "Report of handed-over work"])
        expect(page.locator(".person", has_text=re.compile("Scheduled|wine|Rioja"))).to_have_count(0)
        expect(reply_to(page, "meanwhile")).to_contain_text("Answered while busy")
        expect(reply_to(page, "and this")).to_contain_text("Busy, I will come back")


def test_a_guest_pages_back_searches_and_exports_in_chinese_on_a_phone(browser, embedded, user):
    embedded.ask("去京都的火车票", user=user, topic="旅行")
    embedded.ask("京都的天气", user=user)
    for _ in range(100):
        embedded.send("/status", user=user)
    token = embedded.api("POST", f"people/{user}/sign-in")["token"]
    with open_page(browser, embedded, token=token, locale="zh-CN", viewport=NARROW) as page:
        expect(page.locator(".exchange")).to_have_count(100)
        press(page, "显示更早的对话")
        expect(page.locator(".agent").first).to_have_text("re: 京都的天气")
        expect(page.get_by_role("button", name="显示更早的对话")).to_be_hidden()
        embedded.ask("还有呢", user=user)
        expect(page.locator(".exchange")).to_have_count(102)

        press(page, "搜索")
        page.keyboard.type("京都\n")
        expect(found := page.locator(".search .person .plain")).to_have_text(["京都的天气"])
        page.get_by_label("在所有话题中").check()
        expect(found).to_have_text(["京都的天气", "去京都的火车票"])
        press(page, "话题")
        topic(page, "旅行").click()
        expect(page.locator(".agent")).to_have_text(["re: 去京都的火车票"])
        expect(field(page, "消息")).to_be_in_viewport()
        with page.expect_download() as download:
            page.get_by_role("link", name="导出此对话").click()
        exported = download.value.path().read_text()
        assert "火车票" in exported
        assert "天气" not in exported
