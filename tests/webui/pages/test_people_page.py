"""The People page, in a real browser."""

import zipfile

import pytest
from playwright.sync_api import expect

from tests.support.bridge import Bridge
from tests.support.browser import chromium, open_page
from tests.support.model import call
from tests.support.processes import until

pytestmark = pytest.mark.slow

SETTINGS = {"WAKEFUL_BUNDLED_PLUGINS": "cron"}


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.mark.parametrize(
    ("locale", "name", "make", "label", "revoke"),
    [
        ("en-GB", "Owner", "Make a client token", "Client token for Owner", "Revoke the token"),
        ("zh-CN", "kid", "生成客户端令牌", "kid 的客户端令牌", "撤销令牌"),
    ],
)
def test_a_client_token_is_made_and_revoked_and_signs_nobody_out(browser, embedded, locale, name, make, label, revoke):
    def status(token):
        return embedded.http.get("/v1/models", headers={"Authorization": f"Bearer {token}"}).status_code

    sign_in = embedded.api("POST", "people/kid/sign-in")["token"]
    with open_page(browser, embedded, "people", locale=locale) as page:
        person = page.get_by_role("listitem", name=name, exact=True)
        person.get_by_role("button", name=make).click()
        token = person.get_by_label(label).input_value()
        assert status(token) == 200

        person.get_by_role("button", name=revoke).click()
        page.get_by_role("dialog").get_by_role("button", name=revoke).click()
        expect(person.get_by_role("button", name=make)).to_be_visible()
        expect(person.get_by_label(label)).to_be_hidden()
    assert (status(token), status(sign_in)) == (401, 200)


def test_a_guest_is_granted_a_tool_revoked_exported_and_removed(browser, embedded):
    def ana():
        return next((each for each in embedded.api("GET", "people")["people"] if each["user"] == "Ana"), None)

    embedded.results_of(call("cron_add", text="Feed the cat", when="every day at 9:00"), user="Ana")
    with open_page(browser, embedded, "people") as page:
        person, dialog = page.get_by_role("listitem", name="Ana", exact=True), page.get_by_role("dialog")
        page.get_by_label("New guest's name").fill("ana")
        page.get_by_role("button", name="Invite with a link").click()
        expect(dialog).to_contain_text("The name Ana is in use")
        dialog.get_by_role("button", name="It is the same person").click()
        expect(person.get_by_label("Sign-in link for Ana")).to_be_visible()

        person.get_by_text("Granted from yours").click()
        person.get_by_role("checkbox", name="resident_list").check()
        until(lambda: ana()["granted_tools"] == ["resident_list"], "the grant")

        person.get_by_role("button", name="Revoke the link").click()
        dialog.get_by_role("button", name="Revoke").click()
        person.get_by_text("Jobs: 1, of which 1 paused").click()
        person.get_by_role("button", name="Resume").click()
        expect(person.get_by_text("Jobs: 1, of which 0 paused")).to_be_visible()

        person.get_by_role("button", name="Remove").click()
        with page.expect_download() as download:
            dialog.get_by_role("button", name="Export it first").click()
        assert b"Feed the cat" in zipfile.ZipFile(download.value.path()).read("plugins/cron.txt")
        dialog.get_by_role("button", name="Remove").click()
        expect(person).to_be_hidden()
    assert ana() is None


def test_accounts_are_dismissed_and_blocked_and_a_guest_exports_their_own_in_chinese(browser, embedded):
    bridge = Bridge(embedded)
    for account in ("spammer", "typo"):
        bridge.post(account, "hello")
    with open_page(browser, embedded, "people", locale="zh-CN") as page:
        for account, action in (("spammer", "屏蔽"), ("typo", "忽略")):
            page.get_by_role("listitem").filter(has_text=account).get_by_role("button", name=action).click()
        expect(page.get_by_role("button", name="配对为访客")).to_have_count(0)
        page.get_by_text("已屏蔽的账号：1 个").click()
        page.get_by_role("button", name="解除屏蔽").click()
        until(lambda: not embedded.api("GET", "people")["blocked"], "the account to be unblocked")

    embedded.ask("我养了一只乌龟", user="小明")
    token = embedded.api("POST", "people/小明/sign-in")["token"]
    with open_page(browser, embedded, "memory", token, locale="zh-CN") as page:
        with page.expect_download() as download:
            page.get_by_role("button", name="导出我的数据").click()
        assert "乌龟" in zipfile.ZipFile(download.value.path()).read("transcript.jsonl").decode()
