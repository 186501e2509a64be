"""Lists, household notes and groups, in a real browser."""

import pytest
from playwright.sync_api import expect

from tests.support.bridge import Bridge
from tests.support.browser import chromium, open_page

pytestmark = pytest.mark.slow

SETTINGS = {"WAKEFUL_BUNDLED_PLUGINS": "lists"}


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


def test_a_guest_edits_a_list_and_adds_a_household_note(browser, embedded):
    token = embedded.api("POST", "people/kid/sign-in")["token"]
    embedded.use("list_add", items=["milk"], list="购物清单")
    embedded.remember({"text": "The bins go out on Tuesday."}, shared=True)
    with open_page(browser, embedded, "lists", token=token, locale="en-GB") as page:
        shopping = page.get_by_role("region", name="Shopping")
        shopping.get_by_label("New item").fill("eggs")
        shopping.get_by_role("button", name="Add").click()
        expect(shopping.get_by_role("checkbox", name="eggs")).to_be_visible()
        shopping.get_by_role("checkbox", name="milk").click()
        expect(shopping.locator("s")).to_have_text("milk")
        assert embedded.use("list_show") == "The list 'shopping' has: eggs"

        page.get_by_role("link", name="Memory").click()
        page.get_by_role("combobox").select_option("household")
        page.get_by_role("button", name="Add a note").click()
        page.locator("textarea").fill("The hamster is called Quill.")
        page.get_by_role("button", name="Save").click()
        expect(page.locator(".memory")).to_have_count(2)
        expect(page.locator(".memory", has=page.get_by_role("button", name="Forget"))).to_contain_text("Quill")


def test_a_message_appears_on_the_receivers_open_page(browser, embedded):
    token = embedded.api("POST", "people/gran/sign-in")["token"]
    with open_page(browser, embedded, token=token, locale="en-GB") as page:
        expect(page.locator("textarea")).to_be_visible()
        embedded.use("tell_person", to="Gran", text="Dinner is at six.")
        entry = page.locator("article", has_text="Passed on")
        expect(entry).to_contain_text("Message from the owner:")
        expect(entry.locator("blockquote")).to_have_text("Dinner is at six.")
        expect(entry.locator(".person")).to_have_count(0)


def test_the_owner_marks_a_group(browser, embedded):
    Bridge(embedded, me=None).ask("me", "Hello", group="a/b")
    with open_page(browser, embedded, "people", locale="zh-CN") as page:
        page.get_by_role("button", name="设为家庭群").click()
        page.get_by_role("dialog").get_by_role("button", name="设为家庭群").click()
        expect(page.get_by_role("button", name="取消家庭群")).to_be_visible()
    assert [each["is_household"] for each in embedded.api("GET", "groups")["groups"]] == [True]
