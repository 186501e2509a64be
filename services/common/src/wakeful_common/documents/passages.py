"""Cuts prose into passages that the default embedder, which reads 128 tokens, sees whole."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

LATIN_LIMIT_CHARS, CHINESE_LIMIT_CHARS = 450, 180

_WIDE = re.compile(r"[\u2e80-\ud7ff\uf900-\ufaff\uff00-\uffef\U00020000-\U0003ffff]")
_ENDS = [  # of a paragraph, a sentence or list item, a line, a clause and a word
    re.compile(pattern)
    for pattern in (
        r"\n\n",
        r"(?<!\b[A-Z])(?<!\b(?:Mr|Ms|Dr|St|vs))(?<!Mrs|e\.g|i\.e)[.!?][\"'”’)\]]{0,3}\s"
        r"|[。！？]+[”’」』）]*|\n(?=[-*+|] |\d{1,3}[.)] )",
        r"\n",
        r"[,;:] |[，；：、]",
        r"\s+",
    )
]
_FENCE = re.compile(r" {0,3}(`{3,}(?!.*`)|~{3,})")
_HEADING = re.compile(r" {0,3}#{1,6}[ \t]+(.+)")
_UNDERLINE = re.compile(r" {0,3}(={2,}|-{2,})")


class Section(NamedTuple):
    place: str  # a heading, a page, or nothing
    text: str


class Paragraph(NamedTuple):
    text: str
    heading: str = ""  # if it is one


def passages_of(text: str) -> list[str]:
    tidy = re.sub(r"\n{3,}", "\n\n", "\n".join(line.rstrip() for line in text.split("\n"))).strip()
    passages: list[list[str]] = []
    room = 0.0
    for piece in _pieces(tidy, 0):
        if not passages or _size(piece.rstrip()) > room:
            passages.append([])
            room = LATIN_LIMIT_CHARS
        passages[-1].append(piece)
        room -= _size(piece)
    return [passage for pieces in passages if (passage := "".join(pieces).strip())]


def sections_of(paragraphs: Iterable[Paragraph], separator: str) -> Iterator[Section]:
    """A heading stays in the text, where search sees it. One with nothing under it joins the next."""
    place, texts, has_body = "", list[str](), False
    for text, heading in paragraphs:
        if heading and has_body:
            yield Section(place, separator.join(texts))
            texts, has_body = [], False
        texts.append(text)
        place = heading or place
        has_body = has_body or bool(text.strip() and not heading)
    yield Section(place, separator.join(texts))


def markdown_sections(text: str) -> Iterator[Section]:
    return sections_of(_markdown_lines([line.rstrip() for line in text.split("\n")]), "\n")


def _markdown_lines(lines: list[str]) -> Iterator[Paragraph]:
    fence = ""
    for before, line, after in zip(["", *lines], lines, [*lines[1:], ""], strict=False):
        heading = ""
        if fence:
            fence = "" if line.strip().startswith(fence) and not line.strip().strip(fence[0]) else fence
        elif opening := _FENCE.match(line):
            fence = opening[1]
        elif marked := _HEADING.match(line):
            bare = marked[1].rstrip("#")
            heading = bare.strip() if bare.endswith(" ") else marked[1]
        elif not before and _UNDERLINE.fullmatch(after):
            heading = line.strip()
        yield Paragraph(line, heading)


def _pieces(text: str, level: int) -> Iterator[str]:
    """Each is as large a unit as fits in a passage. Joined, they are the text again."""
    if _size(text.rstrip()) <= LATIN_LIMIT_CHARS:
        yield text
    elif level == len(_ENDS):
        step = CHINESE_LIMIT_CHARS if _WIDE.search(text) else LATIN_LIMIT_CHARS
        yield from (text[start : start + step] for start in range(0, len(text), step))
    else:
        start = 0
        for end in _ENDS[level].finditer(text):
            yield from _pieces(text[start : end.end()], level + 1)
            start = end.end()
        yield from _pieces(text[start:], level + 1)


def _size(text: str) -> float:
    """In Latin characters."""
    wide = 0 if text.isascii() else _WIDE.subn("", text)[1]
    return len(text) + wide * (LATIN_LIMIT_CHARS / CHINESE_LIMIT_CHARS - 1)
