"""Setting the cap and prices on the Usage page, in Chromium."""

import pytest
from playwright.sync_api import expect

from tests.gateway.test_gateway import billed
from tests.gateway.test_spending import SHOP, price_of
from tests.support.browser import NARROW, chromium, open_page

pytestmark = pytest.mark.slow

_CUT_OFF = """() => [...document.querySelectorAll(".page, .card, .figures, .tile strong")]
  .filter((each) => each.scrollWidth > each.clientWidth + 1).map((each) => each.innerText)"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


def test_the_owner_sets_the_cap_and_a_price_and_sees_new_spending(browser, embedded):
    embedded.add_granted("shop", SHOP, "model")
    with open_page(browser, embedded, "usage") as page:
        cap, today = page.get_by_label("Daily cap, in US dollars"), page.get_by_role("region", name="Today")
        cap.fill("1,000")
        cap.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text("Enter an amount")
        cap.fill("2,5")
        cap.press("Enter")
        expect(today).to_contain_text("cap of $2.50")

        assert "Usage page" in embedded.use("buy", name="tea")
        cap.fill("7")
        expect(page.get_by_text("not used until you set their prices below: shop:tea")).to_be_visible()
        expect(cap).to_have_value("7")
        tea = page.get_by_role("listitem", name="shop:tea")
        tea.get_by_role("button", name="Set price").click()
        tea.get_by_label("US dollars per minute").fill("3")
        tea.get_by_role("button", name="Save").click()
        expect(tea).to_contain_text("$3.00 per minute")

        assert embedded.use("buy", name="tea") == "bought"
        expect(page.get_by_text("Today's cap is spent")).to_be_visible()
        embedded.ask("Hello", user="Mia")
        rows = page.get_by_role("region", name="By person").get_by_role("row")
        expect(rows.filter(has_text="You (the owner)")).to_contain_text("$3.00")
        expect(rows.filter(has_text="Mia")).to_be_visible()
        cap.fill("")
        cap.press("Enter")
        expect(today).to_contain_text("No daily cap")


def test_a_phone_in_chinese_prices_a_model_and_shows_whole_numbers(browser, embedded, model):
    name = "openai/a-vendor/a-model-with-a-very-long-name-2027-01-01-preview"
    with open_page(browser, embedded, "usage", locale="zh-CN", viewport=NARROW | {"width": 320}) as page:
        page.get_by_role("button", name="为其他模型定价").click()
        for label, value in (("模型", name), ("输入", "125"), ("输出", "0.5")):
            page.get_by_role("textbox", name=label, exact=True).fill(value)
        page.get_by_role("region", name="价格").get_by_role("button", name="保存").click()
        expect(page.get_by_role("listitem", name=name)).to_contain_text("输入 $125.00")
        assert price_of(embedded, name)["prices"] == {"input": 125, "output": 0.5, "cached_input": None}

        embedded.ask(f"/model {name}")
        embedded.ask(model.on("Spend", billed("Dear.", 98_765_432, 12_345_678)))
        page.reload()
        expect(page.get_by_role("region", name="按模型")).to_contain_text("98,765,432")
        expect(page.get_by_role("region", name="按成员")).to_contain_text("你（主人）")
        assert page.evaluate(_CUT_OFF) == []
