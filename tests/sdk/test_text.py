"""The SDK's helpers for text."""

import subprocess
import sys

import pytest

from wakeful_protocol.manifest import ManifestError, read_manifest
from wakeful_sdk import SavedText, decode_text, decode_utf8, html_to_text, parse_front_matter, rarity_scores

SENTENCES = {
    "big5hkscs": ("會議記錄", "週五去銀行辦理房貸手續，然後買牛奶。"),
    "cp932": ("ありがとう", "明日の午後、銀行へ行ってから牛乳を買います。"),
    "cp949": ("감사합니다", "내일 오후에 은행에 갔다가 우유를 삽니다."),
    "gb18030": ("会议记录", "周五去银行办理房贷手续，然后买牛奶。"),
    "windows-1251": ("Добрый день", "Купить молоко и хлеб, потом позвонить маме."),
    "windows-1252": ("Größe und Länge", "Le café près de la gare ferme à midi, même le dimanche."),
}


@pytest.mark.parametrize("encoding", SENTENCES)
def test_an_older_encoding_is_guessed_named_and_kept(encoding):
    short, sentence = SENTENCES[encoding]
    for text in (short, sentence, f"{sentence}\r\n" * 10_000, "Meet at noon, 19.99\n" * 20_000 + short):
        saved = SavedText(data := text.encode(encoding))
        assert saved.text == decode_text(data) == text
        assert saved.with_note("Read.") == f"Read.\n[Its encoding was guessed to be {saved.encoding}.]"
        assert saved.encode(text + short) == (text + short).encode(encoding)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_unicode_is_kept_and_needs_no_note(encoding):
    saved = SavedText(data := (text := "Buy milk: 우유\n").encode(encoding))
    assert (saved.text, saved.note, saved.encode(text)) == (text, "", data)


@pytest.mark.parametrize(
    ("data", "charset", "text"),
    [
        ("é".encode(), "ISO-8859-1", "Ã©"),
        ("é".encode("utf-8-sig"), "ISO-8859-1", "é"),
        ("镕".encode("gbk"), "gb2312", "镕"),
        ("똠".encode("cp949"), "ks_c_5601-1987", "똠"),
        ("ก".encode("cp874"), "windows-874", "ก"),
        *(("é".encode(), label, "é") for label in ("us-ascii", "nonsense", "hex", "punycode", "a\0")),
    ],
)
def test_a_declared_charset_is_used_as_declared(data, charset, text):
    saved = SavedText(data, charset)
    assert (saved.text, saved.note) == (text, "")


@pytest.mark.parametrize(
    ("data", "cause"), [(bytes(range(256)), "it is binary"), (b"\xef\xbb\xbfok\n\xe9", "line 2 is not UTF-8")]
)
def test_bad_bytes_are_refused_or_replaced(data, cause):
    with pytest.raises(ValueError, match=cause):
        SavedText(data)
    assert SavedText(data, errors="replace").text.endswith("\ufffd")


@pytest.mark.parametrize("encoding", ["gbk", "utf-16", "utf-16-le"])
def test_source_code_and_toml_must_be_utf_8(tmp_path, encoding):
    source = 'description = "查找"'
    assert decode_utf8(source.encode("utf-8-sig")) == source
    with pytest.raises(ValueError, match="is not UTF-8"):
        decode_utf8(source.encode(encoding))
    (tmp_path / "plugin.toml").write_text(source, encoding)
    with pytest.raises(ManifestError, match="is not UTF-8"):
        read_manifest(tmp_path)


def test_utf_8_is_read_without_the_detector():
    code = "import sys, wakeful_sdk; wakeful_sdk.decode_text(b'\\xc3\\xa9'); assert 'chardet' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("html", "plain"),
    [
        ('<![if x]><p>1 < 2 &amp; <a href="https://a.test/">so</a><![endif]>', "1 < 2 & so (https://a.test/)"),
        ("<pre> a\n  b</pre><blockquote>old<br>", " a\n  b\n> old"),
        ("<p><b>From:</b>&nbsp;A<br>\n<b>Sent:</b>\nB</p>", "From: A\nSent: B"),
        ("<title>T</title><div>a_b</div><div><br></div><div>c*d</div></html>footer", "a_b\n\nc*d\nfooter"),
        ("<table><tr><td>a<td>b<tr><td>c<br>d</table><ol><li>e<li>f", "a b\nc\nd\n- e\n- f"),
        ("<div>" * 2000 + "deep", "deep"),
    ],
    ids=range(6),
)
def test_html_as_plain_text(html, plain):
    assert html_to_text(html, markdown=False) == plain


def test_html_as_markdown():
    html = '<h2>Plan</h2><p><who>ada</who> <b>buys</b> <img data-src="https://a.test/1" src="#"></p>'
    assert html_to_text(html, prefixes={"who": "@"}) == "## Plan\n\n@ada **buys** ![](https://a.test/1)"


def test_a_slip_in_front_matter_costs_one_field():
    fields = 'json: "a\x85\x7f"\nnumber: 2048\nprose: Use when: baking\nbad: "open\nlist:\n- a\nfolded: >\n  b\n  c\n'
    found = parse_front_matter(f"---\n{fields}---\nbody\n---\n")
    expected = {"json": "a\x85\x7f", "number": "2048", "prose": "Use when: baking", "list": ["a"], "folded": "b c\n"}
    assert (found.fields, found.body) == (expected, "body\n---\n")
    assert found.problems == ["the front matter is not YAML: found unexpected end of stream, in line 5"]
    assert parse_front_matter("---\nname: open\n") is None


def test_a_rarer_term_counts_for_more():
    both, rare, common, _, neither = rarity_scores(["tea", "the"], [{"the", "tea"}, {"tea"}, {"the"}, "the end", ""])
    assert 1 == both > rare > common > neither == 0
