"""Client tokens on the People page, in a real browser."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import chromium, open_page

pytestmark = pytest.mark.slow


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
