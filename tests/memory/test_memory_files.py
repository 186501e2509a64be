import random
from dataclasses import replace
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wakeful_cli.memory import export_format
from wakeful_cli.memory.importing import batches_of
from wakeful_cli.memory.reading import contents_of, text_of
from wakeful_cli.memory.records import from_export
from wakeful_common.documents.passages import markdown_sections, passages_of
from wakeful_common.errors import InvalidError
from wakeful_sdk import Document, Fact, Recollection

SAMPLES = {
    "notes.md": "# Garden\n\nThe roses need water.\nSo do the beans.\n\n## 花园\n\n玫瑰一天要浇一次水。\n",
    "chinese.txt": "我们明天一起去北京看长城。\n",
    "lines.jsonl": '{"text": "Ana likes tea"}\n\n{"text": "我喜欢喝茶", "at": "2026-03-01"}\n',
}
SAVINGS = {
    "BOM": lambda text: text.encode("utf-8-sig"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "UTF-16": lambda text: text.encode("utf-16"),
    "UTF-16LE": lambda text: text.encode("utf-16-le"),
    "UTF-16BE": lambda text: text.rstrip().encode("utf-16-be"),
    "GBK": lambda text: text.encode("gbk"),
    "no final newline": lambda text: text.rstrip().encode(),
    "blank lines": lambda text: ("\n\n" + text.replace("\n\n", "\n \n\n\n") + "\n\n").encode(),
}
AWKWARD = ["<!-- end -->", '<!-- memory {"id":"x"} -->', "&#13;", "&", "#1;", "\n", "\r", " ", "\t", "\0", "\u3000"]
odd_texts = st.lists(st.sampled_from(AWKWARD) | st.text(max_size=4)).map("".join).filter(str.strip)


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("name", SAMPLES)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, name, saving):
    (path := tmp_path / name).write_bytes(SAMPLES[name].encode())
    clean = contents_of(path)
    path.write_bytes(SAVINGS[saving](SAMPLES[name]))
    if name.endswith(".jsonl") and saving.startswith(("UTF-16", "GBK")):
        with pytest.raises(InvalidError, match="is not UTF-8"):
            contents_of(path)
    elif (name, saving[:6]) != ("chinese.txt", "UTF-16") or saving == "UTF-16":  # one line of Chinese needs the mark
        assert contents_of(path) == replace(clean, note="Its encoding was guessed to be gb18030." * (saving == "GBK"))
    assert clean.documents


@pytest.mark.parametrize("data", [bytes(100), random.Random(1).randbytes(4000), b"\1\2\3\4" * 20])
def test_what_is_not_text_is_refused(data):
    with pytest.raises(InvalidError):
        text_of(data)


@pytest.mark.parametrize(
    ("sentence", "limit"), [("Dr. Lee kept the bees, all summer long. ", 450), ("他说：“我们明天一起去看长城。”", 180)]
)
def test_passages_are_whole_sentences_and_nearly_full(sentence, limit):
    passages = passages_of(sentence * 100)
    assert all(each.startswith(sentence.strip()) and each.endswith(sentence.strip()) for each in passages)
    assert all(limit * 0.8 < len(each) <= limit * 1.1 for each in passages[:-1])


@given(st.lists(st.tuples(st.text("ab 长。.\n", max_size=6), st.integers(1, 300)), max_size=6))
def test_cutting_loses_nothing(runs):
    text = "".join(run * times for run, times in runs)
    passages = passages_of(text)
    assert "".join("".join(passages).split()) == "".join(text.split())
    assert all(0 < len(each) <= 450 for each in passages)


def test_markdown_is_cut_at_headings_but_not_in_code():
    text = "intro\n# Book\n## C#\n```\n# comment\n```\n\nTwo\n===\nbody\n## Three ##\nend"
    assert [section.place for section in markdown_sections(text)] == ["", "C#", "Two", "Three"]


@given(odd_texts, st.sampled_from(["\n", "\r\n"]))
def test_any_text_survives_an_export_and_an_editor(text, line_end):
    memory = Recollection(id="a --> b", text=text, scope="owner", speaker="<!-- end -->")
    page = export_format.header("x\n<!-- end -->") + export_format.written(memory, {})
    contents = from_export(text_of(line_end.join(line.rstrip() for line in page.split("\n")).encode())[0])
    assert contents.documents == {memory.id: Document(id=memory.id, text=text, speaker=memory.speaker)}
    assert not contents.damage


def test_facts_are_shown_but_not_read_back():
    fact = Fact("Ana", "lives_in", "Oslo", datetime(2026, 3, 1, tzinfo=UTC))
    page = export_format.written(Recollection(id="a", text="I moved", scope="owner", facts=(fact,)), {})
    assert "- Fact: Ana lives in Oslo (since 2026-03-01)" in page
    assert from_export(page).documents == {"a": Document(id="a", text="I moved")}


def test_damage_to_an_export_costs_only_that_memory():
    pages = [export_format.written(Recollection(id=id, text="text", scope="owner"), {}) for id in "abc"]
    pages[0] = pages[0].replace("<!-- end -->", "")
    pages[1] = pages[1].replace('"b"', '"b","media":["../../secret"]')
    contents = from_export("".join(pages))
    assert (list(contents.documents), [each.line for each in contents.damage]) == (["c"], [3, 10])


def test_batches_are_limited_by_count_and_by_size():
    assert [len(each) for each in batches_of([Document(id="a", text="b")] * 130)] == [64, 64, 2]
    assert [len(each) for each in batches_of([Document(id="a", text="\1" * 2**20)] * 3)] == [1, 1, 1]
