"""The decision and its addresses, as pure functions."""

import pytest

from wakeful_kernel.trust.addresses import addresses_in, is_in, site_of
from wakeful_kernel.trust.decision import Places, cause_to_ask

A, B = frozenset("a"), frozenset("b")


@pytest.mark.parametrize(
    ("effect", "places", "unexposed", "exposed"),
    [
        ("reads", Places(A), None, None),
        ("undoable", Places(A), None, None),
        ("fetches", Places(A), None, "outside"),
        ("fetches", Places(A, typed=A), None, None),
        ("fetches", Places(A, given=A), None, None),
        ("fetches", Places(A, addresses=B, given=A), None, "outside"),
        ("sends", Places(A), "stranger", "stranger"),
        ("sends", Places(A, given=A), "stranger", "stranger"),
        ("sends", Places(A, paired=A), None, "outside"),
        ("sends", Places(A, typed=A), None, None),
        ("sends", Places(A | B, typed=A), "stranger", "stranger"),
        ("sends", Places(A, addresses=B, typed=A, given=B), None, "outside"),
        ("sends", Places(), None, "outside"),
        ("shapes", Places(A, typed=A), None, "outside"),
        ("destroys", Places(A, typed=A), "effect", "effect"),
        (None, Places(), None, "outside"),
    ],
)
def test_the_table(effect, places, unexposed, exposed):
    assert (cause_to_ask(effect, False, places), cause_to_ask(effect, True, places)) == (unexposed, exposed)


@pytest.mark.parametrize(
    ("address", "text"),
    [
        ("ann@example.com", "Write to Ann@Example.com."),
        ("ann@example.com", "发给ann@example.com，谢谢"),
        ("ann@example.com", "to: <ann@example.com>, and 'others'"),
        ("https://example.com/soup/", "read example.com/soup, please"),
        ("example.com/soup", "[soup](https://example.com/soup)"),
        ("http://example.com/?a=1&b=2", '{"link": "http://example.com/?a=1&b=2"}'),
        ("ann_b", "tell @ann_b"),
        ("@ann_b", "tell @ann_b"),
        ("#general", "post it in #general"),
        ("general", "post it in #general"),
        ("+4470001", "call +4470001!"),
        ("Ann Lee", "invite Ann Lee"),
    ],
)
def test_an_address_is_found_as_people_write_it(address, text):
    assert is_in(address, text)


@pytest.mark.parametrize(
    ("address", "text"),
    [
        ("ann@example.co", "ann@example.com"),
        ("ann@example.com", "ann@example.com.au"),
        ("ann@example.com", "jo.ann@example.com"),
        ("ller@example.com", "müller@example.com"),
        ("example.com", "ann@example.com"),
        ("ann", "ann@example.com"),
        ("ann@exаmple.com", "ann@example.com"),  # with a Cyrillic letter
        ("\N{KELVIN SIGN}im@example.com", "kim@example.com"),
        ("https://example.com/soup?q=1", "https://example.com/soup"),
        ("https://example.com/soup#1", "https://example.com/soup"),
        ("https://example.com/SoUp", "https://example.com/soup"),
        ("https://example.com/so", "https://example.com/soup"),
        ("https://example.com", "https://example.com/soup"),
        ("https://example.com", "https://mail.example.com"),
        ("https://example.com@other.test", "https://example.com"),
        ("999", "account 999000"),
        ("https://", "https://example.com"),
    ],
)
def test_a_look_alike_is_another_address(address, text):
    assert not is_in(address, text)


def test_whatever_could_become_a_link_is_an_address_with_all_that_clings_to_it():
    body = (
        "See [this](https://a.test/x,y) or word.b.test, 请看https://c.test/d。Ask e@f.test at 10.0.0.1/g, e.g. at 5.30"
    )
    body += " on 2027-01-05T10:00, or ring +44-7700-900123."
    media = ["[application/vnd.ms-excel 0123456789abcdef]"]
    found = {"https://a.test/x,y", "word.b.test", "https://c.test/d", "e@f.test", "10.0.0.1/g", "+44-7700-900123"}
    assert addresses_in({"message": {"body": body}, "media": media}) == found


def test_a_site_cannot_pass_for_another():
    urls = ["https://A.test/x", "a.test?x", "https://a.test@b.test/", "https://a.test\\@b.test/", "http://a.test:81"]
    assert [site_of(url) == "a.test" for url in urls] == [True, True, False, False, False]
