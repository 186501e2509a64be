"""The plugin deepsearch, against loopback servers."""

import gzip
import io
import re
import socket
import threading
from contextlib import contextmanager
from http.server import ThreadingHTTPServer
from types import SimpleNamespace

import psutil
import pypdf
import pytest
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

from tests.plugins.servers.canned import Answer
from tests.plugins.servers.searxng import Searxng
from tests.support.model import call
from wakeful_plugins.deepsearch.fetch import fetch
from wakeful_plugins.deepsearch.guests import GuestsGuard
from wakeful_sdk import AddressGuard, ToolError

SETTINGS = {"WAKEFUL_BUNDLED_PLUGINS": "deepsearch", "no_proxy": "127.0.0.1"}
CHINESE = "今天北京的天气很好，我们去公园看花。朱镕基"
FILLER = "Nothing of note happens in this paragraph, which only takes up room on the page.\n"

_FINDER = """
@plugin.backend("web_search", "finder")
class Finder:
    def search(self, query, news, time_range, engines, language, page):
        return {"results": [{"url": "%s", "title": f"{query} {time_range} {page}"}]} if query != "odd" else [1]
"""


class Neighbour(Searxng):
    """On another loopback address, with the same port."""

    def __init__(self, address, port):
        super().__init__()
        self._server.server_close()
        self._server = ThreadingHTTPServer((address, port), self._server.RequestHandlerClass)
        self._server.owner, self.url = self, f"http://{address}:{port}"


def pdf_of(*pages, password=None):
    def names(**entries):
        return DictionaryObject({NameObject(f"/{key}"): value for key, value in entries.items()})

    writer, file = pypdf.PdfWriter(), io.BytesIO()
    for text in pages:
        page, contents = writer.add_blank_page(300, 300), DecodedStreamObject()
        font = names(Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
        page[NameObject("/Resources")] = names(Font=names(F=font))
        contents.set_data(f"BT /F 12 Tf 10 200 Td ({text}) Tj ET".encode())
        page.replace_contents(contents)
    if password:
        writer.encrypt(password, algorithm="AES-128")
    writer.write(file)
    return file.getvalue()


@contextmanager
def changed(wakeful, **values):
    before = wakeful.api("GET", "plugins/deepsearch/settings")["values"]
    try:
        yield wakeful.configure("deepsearch", **values)
    finally:
        wakeful.configure("deepsearch", **{name: before.get(name) for name in values})


@pytest.fixture(scope="module")
def _servers(_shared_embedded):
    with Searxng() as searxng, Searxng() as site:
        _shared_embedded.configure("deepsearch", searxng_url=f"{searxng.url}/", allow_private=[site.host])
        yield searxng, site


@pytest.fixture
def searxng(_servers):
    """Trusted for searches, and private for reading."""
    return _servers[0].reset()


@pytest.fixture
def site(_servers):
    return _servers[1].reset()


def test_a_search_lists_each_page_once_with_answers_and_failed_engines(embedded, searxng):
    url = searxng.add("Herons", snippet="Grey\n birds", published="2026-03-01T10:00:00")
    searxng.add("Again", url=f"{url}#top")
    searxng.add("A torrent", url="magnet:?xt=1")
    searxng.results += [searxng.results[0] | {"title": 7}, searxng.results[0] | {"url": None}]
    searxng.answers = [{"answer": "42"}, {"template": "answer/weather.html"}]
    searxng.infoboxes = [{"infobox": "Heron", "id": f"{searxng.url}/wiki", "content": "A bird", "urls": []}]
    searxng.unresponsive = {"brave": "Suspended: too many requests"}
    assert embedded.use("web_search", query="苍鹭 & c++") == (
        f"[1] Heron\n{searxng.url}/wiki\nA bird\n\n[2] Herons (2026-03-01)\n{url}\nGrey birds\n\n"
        "Answer: 42\nThese engines failed: brave (Suspended: too many requests)\nFor more, try page=2."
    )
    assert searxng.searches == [{"q": "苍鹭 & c++", "format": "json", "pageno": "1", "categories": "general"}]


def test_a_results_link_is_read_unasked_and_one_with_data_added_asks(embedded, searxng, site):
    url = searxng.add("Herons", url=f"{site.url}/herons")
    search = call("web_search", query="herons", engines=[f"{url}?data=2"])  # the result repeats an unknown engine
    reads = [call("web_read", url=each) for each in (url, f"{url}?data=1", f"{url}?data=2")]
    asked, _ = embedded.follow(call("web_search", query="birds"), search, *reads)
    assert [each["destinations"] for each in asked] == [[f"{url}?data=1"], [f"{url}?data=2"]]


def test_news_time_range_language_and_engines_narrow_a_search(embedded, searxng):
    for engine in ("duckduckgo", "bing news", "arxiv"):
        searxng.add(f"From {engine}", engine=engine)

    def engines_of(**arguments):
        return re.findall("From (.*)", embedded.use("web_search", query="herons", **arguments))

    assert engines_of(news=True, time_range="week", language="zh-CN") == ["bing news"]
    assert searxng.searches[0].items() >= {"time_range": "week", "language": "zh-CN"}.items()
    assert engines_of(engines=["arXiv"]) == ["arxiv"]
    assert "no engine named altavista" in embedded.use("web_search", query="herons", engines=["altavista"])


def test_results_come_in_pages(embedded, searxng):
    for number in range(25):
        searxng.add(f"Heron {number}")
    assert "10 of the 20 results on page 1" in embedded.use("web_search", query="herons")
    second = embedded.use("web_search", query="herons", page=2)
    assert re.findall(r"Heron (\d+)", second) == ["20", "21", "22", "23", "24"]
    assert embedded.use("web_search", query="herons", page=3) == "No more results."


def test_a_query_is_not_taken_for_searxngs_commands(embedded, searxng):
    assert "No results" in embedded.use("web_search", query="!!g css :not <3 site:a.b hi!")
    assert searxng.searches[0]["q"] == '"!!g" css ":not" "<3" site:a.b hi!'
    assert "blank" in embedded.use("web_search", query=" ")


@pytest.mark.parametrize(
    ("state", "words"),
    [
        ({"formats": ["html"]}, "add json to search.formats"),
        ({"limiter": True}, "limiter refused"),
        ({"unresponsive": {"brave": "CAPTCHA"}}, "engines failed: brave (CAPTCHA)"),
        ({"next_answers": [Answer({"error": "search error"}, 500)]}, "(HTTP 500): search error"),
        ({"next_answers": [Answer(b"Bad gateway", 502)]}, "(HTTP 502); try again"),
        ({"next_answers": [Answer(status=302, headers={"Location": "/"})]}, "redirects"),
        ({"next_answers": [Answer(b"<html>")]}, "not SearXNG's JSON"),
        ({"next_answers": [Answer(b" " * (5 << 20))]}, "over 4 MiB"),
    ],
)
def test_search_failures_are_explained_and_not_retried(embedded, searxng, state, words):
    vars(searxng).update(state)
    assert words in embedded.use("web_search", query="herons")
    assert len(searxng.requests) == 1


def test_a_page_gives_its_article_with_links_and_without_its_furniture(embedded, site):
    page = f"""<html><head><meta charset="gb2312"><title>苍鹭</title><base href="waders/">
        <script>track()</script></head><body>
        <nav><a href="/">Home</a> <a href="http://[">Shop</a></nav>
        <article><h1>Herons</h1><p>{CHINESE * 10}</p>
        <p>{FILLER * 3} See <a href="egrets">the egrets</a> too.</p></article>
        <footer>Cookie settings</footer></body></html>"""
    url = site.serve("/birds/herons", page.encode("gbk"), "text/html")
    told = embedded.use("web_read", url=site.serve("/old", "", status=301, location="birds/herons"))
    assert told.startswith(f"苍鹭\n{url}\n")
    assert CHINESE in told
    assert f"[the egrets]({site.url}/birds/waders/egrets)" in told
    assert not re.search("track|Shop|Cookie", told)


@pytest.mark.parametrize(
    ("body", "mime", "text"),
    [
        (CHINESE.encode("gbk"), "text/plain; charset=gb2312", CHINESE),
        (b'<?xml encoding="utf-16"?><a>b</a>.', "text/plain", '<?xml encoding="utf-16"?><a>b</a>.'),
        ("é".encode(), "text/plain; charset=iso-8859-1", "Ã©"),
        (CHINESE.encode() + b"\xe4", "text/plain; charset=utf-8", CHINESE + "\ufffd"),
        (CHINESE.encode("utf-16"), "application/octet-stream", CHINESE),
        ("こんにちは①".encode("cp932"), "text/plain; charset=Shift_JIS", "こんにちは①"),
        ("“café”".encode(), "text/plain; charset=zlib", "“café”"),
        (b"<html> stays\n  as it is", "text/plain", "<html> stays\n  as it is"),
        (rb'["\u82cd\ud83d\ude00 \\u82cd \u0022", 1.10]', "application/json", r'["苍😀 \\u82cd \"", 1.10]'),
        (b"<p>Only a fragment</p>", "text/html", "Only a fragment"),
        (pdf_of("One", "Two"), "application/octet-stream", "[page 1]\nOne\n\n[page 2]\nTwo"),
    ],
    ids=range(11),
)
def test_kinds_and_charsets(embedded, site, body, mime, text):
    url = site.serve("/file", gzip.compress(body), mime, content_encoding="gzip")
    assert embedded.use("web_read", url=url) == f"{url}\n\n{text}"


@pytest.mark.parametrize(("encoding", "text"), [("gb18030", CHINESE), ("cp949", "안녕하세요")], ids=["GBK", "Korean"])
def test_a_guessed_encoding_is_named(embedded, site, encoding, text):
    url = site.serve("/file", text.encode(encoding), "text/plain")
    assert embedded.use("web_read", url=url) == f"{url}\nIts encoding was guessed to be {encoding}.\n\n{text}"


def test_a_long_text_comes_in_parts_from_one_download(embedded, site):
    text = "\n".join(f"Line {number} of the log" for number in range(900))
    url, start, whole = site.serve("/log", text), 0, ""
    while start is not None:
        part, _, footer = embedded.use("web_read", url=url, start=start).removeprefix(f"{url}\n\n").rpartition("\n[")
        whole, start = whole + part, int(found[1]) if (found := re.search(r"start=(\d+)", footer)) else None
    assert (whole, len(site.requests)) == (text, 1)
    assert f"only {len(text)} characters" in embedded.use("web_read", url=url, start=len(text))
    site.serve("/log", "x" * 1_000_001)
    assert "xxx" in embedded.use("web_read", url=url)
    assert "The rest is cut" in embedded.use("web_read", url=url, start=999_999)


@pytest.mark.parametrize(
    ("page", "words"),
    [
        ({"body": "", "status": 403}, "refused (HTTP 403)"),
        ({"body": "", "status": 503}, "HTTP 503"),
        ({"body": "", "status": 302}, "HTTP 302"),
        ({"body": "", "status": 302, "location": "/file"}, "redirects more than 8 times"),
        ({"body": "", "status": 302, "location": "data:,hello"}, "not an http or https address"),
        ({"body": "half", "content_length": 100}, "broken answer"),
        ({"body": "not gzip", "content_encoding": "gzip"}, "broken answer"),
        ({"body": gzip.compress(b" " * (21 << 20), 1), "content_encoding": "gzip"}, "over 20 MiB"),
        ({"body": "picture", "mime": "image/png"}, "no text to read"),
        ({"body": bytes(range(256)), "mime": "application/zip"}, "binary file"),
        ({"body": "<html><body><script>app()</script></body></html>", "mime": "text/html"}, "JavaScript"),
        ({"body": "%PDF-1.7 and no more"}, "damaged"),
        ({"body": pdf_of("")}, "may be a scan"),
        ({"body": pdf_of("Secret", password="sesame")}, "needs a password"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_read_failures_are_explained(embedded, site, page, words):
    assert words in embedded.use("web_read", url=site.serve("/file", **page))


def test_a_signed_link_keeps_its_spelling(embedded, site):
    site.serve("/file", "Signed for")
    link = "/file?key=a%2Fb%7E&next=http%3A%2F%2Fx"
    assert "Signed for" in embedded.use("web_read", url=site.serve("/get", "", status=302, location=link))
    assert site.requests[-1].path == link


def test_only_web_addresses_are_read(embedded, site, tmp_path):
    for url in (tmp_path.as_uri(), f"ftp://{site.host}/", "", "http://", "http://["):
        assert "not an http or https address" in embedded.use("web_read", url=url)
    assert "password" in embedded.use("web_read", url=f"http://me:secret@{site.host}/")
    assert not site.requests


def test_a_private_address_is_refused_in_any_spelling_and_after_a_redirect(embedded, site, searxng):
    for spelling in ("127.0.0.1", "127.0.0.1.", "127.1", "2130706433", "0x7f.0.0.1"):
        url = searxng.url.replace("127.0.0.1", spelling)
        assert "private address" in embedded.use("web_read", url=url)
        assert "private address" in embedded.use("web_read", url=site.serve("/away", "", status=307, location=url))
    assert not searxng.requests


async def test_a_name_that_redirects_or_resolves_again_to_a_private_address_never_reaches_it():
    async def resolver(name):
        looked_up.append(name)
        if name == "fickle.test":
            return ["127.0.0.1" if looked_up.count(name) == 1 else "127.0.0.2"]
        known = {"inside.test": ["127.0.0.2"], "both.test": ["127.0.0.1", "127.0.0.2"]}
        return (known | {"shop.test": ["127.0.0.3", "127.0.0.1"]}).get(name, [name])

    async def get(host, path):
        looked_up.clear()
        return await fetch(f"http://{host}:{port}{path}", AddressGuard(["127.0.0.1", "127.0.0.3"], resolver=resolver))

    looked_up = []
    with (
        Searxng() as public,
        Neighbour("127.0.0.2", port := int(public.host.split(":")[1])) as private,
        socket.socket() as down,
    ):
        down.bind(("127.0.0.3", port))
        public.serve("/page", "public")
        public.serve("/same-name", "", status=302, location="/page", set_cookie="seen=yes")
        public.serve("/by-name", "", status=302, location=f"http://inside.test:{port}/page")
        public.serve("/by-number", "", status=302, location=f"{private.url}/page")

        assert (await get("fickle.test", "/page")).body == b"public"
        assert (looked_up, public.requests[0].headers["host"]) == (["fickle.test"], f"fickle.test:{port}")
        assert (await get("shop.test", "/same-name")).body == b"public"  # from its second address
        assert public.requests[-1].headers["cookie"] == "seen=yes"
        for refused in ("fickle.test /same-name", "shop.test /by-name", "shop.test /by-number", "both.test /page"):
            with pytest.raises(ToolError, match="private address"):
                await get(*refused.split())
        assert not private.requests


def test_research_reads_the_top_pages_and_outlives_those_that_fail(embedded, searxng, site):
    long = FILLER * 200 + "Herons nest in tall trees.\n" + FILLER * 200 + "苍鹭在树上筑巢。\n" + FILLER * 20
    searxng.add("Gone", url=f"{site.url}/gone", snippet="What the engine remembers")
    searxng.add("Long", url=site.serve("/long", long))
    searxng.add("Private", "For the household")
    searxng.add("Short", url=site.serve("/short", "They eat fish."))
    searxng.add("Beyond the count", url=site.serve("/more", "More"))
    told = embedded.use("web_research", query="where do herons nest 苍鹭哪里筑巢", count=4)
    gone, passages, private, short = re.split(r"\n\n(?=\[\d\])", told)
    assert re.search("What the engine remembers\nNot read: .* 404", gone)
    assert "Herons nest in tall trees" in passages
    assert "苍鹭在树上筑巢" in passages
    assert "private address" in private
    assert "They eat fish." in short
    assert sorted(each.path for each in site.requests) == ["/gone", "/long", "/short"]
    start, passage = re.search(r"\[start=(\d+)\] (.*)", passages).groups()
    assert embedded.use("web_read", url=f"{site.url}/long", start=int(start)).split("\n")[2] == passage


def test_research_reads_side_by_side_and_fits_what_the_model_is_shown(embedded, searxng, site, monkeypatch):
    everyone, answer = threading.Barrier(8, timeout=20), site.answer
    monkeypatch.setattr(site, "answer", lambda asked: (everyone.wait(), answer(asked))[1])
    for number in range(8):
        searxng.add(f"Page {number}", url=site.serve(f"/{number}", f"Text {number}. " + FILLER * 300))
    told = embedded.use("web_research", query="herons", count=8)
    assert re.findall(r"Text (\d)", told) == list("01234567")
    assert len(told) <= 8000
    assert "tool_output" not in told


def test_without_searxng_there_is_only_reading_or_another_back_end(embedded, searxng, site):
    with changed(embedded, searxng_url=None) as bare:
        assert bare["tools"] == ["web_read"]
        assert "searxng_url" in bare["description"]
    with changed(embedded, other_backend=True):
        embedded.add_granted("finder", _FINDER % site.serve("/found", "Found elsewhere"), "backends")
        assert "herons day 2" in embedded.use("web_search", query="herons", time_range="day", page=2)
        assert "Found elsewhere" in embedded.use("web_research", query="herons")
        assert "something other than results" in embedded.use("web_search", query="odd")
    assert not searxng.requests


@pytest.mark.usefixtures("_servers")
def test_a_malformed_allowance_is_named(embedded):
    with changed(embedded, allow_private=["my nas"]) as broken:
        assert (broken["state"], broken["tools"]) == ("unconfigured", [])
        assert "'my nas' is not a host" in str(broken)


def test_a_guest_reads_no_private_place_and_none_that_the_owner_has_read(embedded, searxng, site, user):
    url = searxng.add("Herons", url=f"{site.url}/herons")
    assert "private address" not in embedded.use("web_read", url=url)
    for step in (call("web_read", url=url), call("web_read", url=url, start=1), call("web_research", query="herons")):
        assert "private address" in embedded.results_of(step, user=user)[0]


async def test_a_guest_is_kept_from_the_public_addresses_of_the_home_network(monkeypatch):
    async def as_written(name):
        return [name]

    own = [
        SimpleNamespace(family=socket.AF_INET, address="11.0.0.1"),
        SimpleNamespace(family=socket.AF_INET6, address="2a00:1:2:3::1"),
    ]
    monkeypatch.setattr(psutil, "net_if_addrs", lambda: {"eth0": own})
    guard = GuestsGuard(resolver=as_written)  # which only judges addresses, and connects to none
    for address in ("11.0.0.1", "::ffff:11.0.0.1", "2a00:1:2:3::99"):
        with pytest.raises(ToolError, match="own network"):
            await guard.resolve(address, 80)
    assert await guard.resolve("2a00:1:2:4::1", 80) == ["2a00:1:2:4::1"]
