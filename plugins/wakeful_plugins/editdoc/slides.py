"""Writes Markdown as slides, in a new presentation or at the end of one. What does not fit goes on to another slide."""

import io
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import pptx
from pptx.enum.shapes import PP_PLACEHOLDER
from pptx.enum.text import PP_ALIGN
from pptx.util import Inches, Pt

from wakeful_sdk import ToolError, Workspace

from .markdown import Block, Paragraph, Picture, Rule, Span, Table, parse
from .package import add_child

_SLIDE_LIMIT = 300
_TEXT_PT, _TABLE_PT = 24, 16
_LINE_HEIGHT, _CHARACTER_WIDTH = 1.4, 0.52  # of the font's size, with some to spare
_NOTES = "Notes:"
_BODIES = (PP_PLACEHOLDER.OBJECT, PP_PLACEHOLDER.BODY, PP_PLACEHOLDER.SUBTITLE)


@dataclass
class _Topic:
    """A heading and what follows it, which fills one slide or more."""

    heading: Paragraph | None = None
    blocks: list[Block] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def suits_cover(self) -> bool:
        texts = [block.text for block in self.blocks if isinstance(block, Paragraph) and block.kind == "text"]
        is_brief = len(texts) == len(self.blocks) < 3 and sum(map(len, texts)) < 120
        return self.heading is not None and self.heading.level == 1 and is_brief


def write(markdown: str, workspace: Workspace, existing: bytes | None = None) -> bytes:
    deck: Any = pptx.Presentation(io.BytesIO(existing)) if existing else _widescreen()
    for topic in _topics(parse(markdown)):
        _Writer(deck, topic, workspace).write()
    deck.save(saved := io.BytesIO())
    return saved.getvalue()


def _widescreen() -> Any:
    """python-pptx's template is 4:3."""
    deck: Any = pptx.Presentation()
    deck.slide_width = deck.slide_width * 4 // 3
    deck.element.sldSz.attrib.pop("type", None)
    for template in (deck.slide_master, *deck.slide_layouts):
        for frame in template.element.xpath(".//p:spPr/a:xfrm"):
            frame.x, frame.cx = frame.x * 4 // 3, frame.cx * 4 // 3
    styles = deck.slide_master.element
    styles.xpath(".//p:titleStyle//a:defRPr")[0].set("sz", "3600")
    for level, font in enumerate(styles.xpath(".//p:bodyStyle//a:defRPr")):
        font.set("sz", str(100 * (_TEXT_PT - 4 * bool(level))))
    deck.core_properties.author = deck.core_properties.last_modified_by = ""
    deck.core_properties.title = deck.core_properties.comments = ""
    return deck


def _topics(blocks: list[Block]) -> list[_Topic]:
    topics = [_Topic()]
    for block in blocks:
        if isinstance(block, Rule):
            topics.append(_Topic())
        elif isinstance(block, Paragraph) and block.kind == "heading" and (block.level < 3 or topics[-1] == _Topic()):
            topics.append(_Topic(block))
        elif isinstance(block, Paragraph) and block.text.startswith(_NOTES):
            topics[-1].notes.append(block.text.removeprefix(_NOTES).strip())
        else:
            topics[-1].blocks.append(block)
    return [topic for topic in topics if topic != _Topic()]


class _Writer:
    """Lays one topic out from the top down. `_used` is how much of the slide's body is taken."""

    def __init__(self, deck: Any, topic: _Topic, workspace: Workspace) -> None:
        self._deck, self._topic, self._workspace = deck, topic, workspace
        self._is_cover = not len(deck.slides) and topic.suits_cover()
        self._layout = _layout_of(deck, _BODIES[2:] if self._is_cover else _BODIES[:2])
        area = _body_of(self._layout)
        self._left, self._top, self._width, self._height = area.left, area.top, area.width, area.height
        self._slides: list[Any] = []
        self._add_slide()

    def write(self) -> None:
        for block in self._topic.blocks:
            match block:
                case Paragraph():
                    for part in _lines_of(block) if block.kind == "code" else [block]:
                        self._add_paragraph(part)
                case Table():
                    self._add_table(block)
                case Picture():
                    self._add_picture(block)
        if self._topic.notes:
            self._slides[0].notes_slide.notes_text_frame.text = "\n".join(self._topic.notes)
        for slide in self._slides:
            for shape in list(slide.placeholders):
                if shape.has_text_frame and not shape.text_frame.text:
                    shape.element.getparent().remove(shape.element)

    def _add_slide(self) -> None:
        if len(self._deck.slides) >= _SLIDE_LIMIT:
            raise ToolError(f"a presentation may have {_SLIDE_LIMIT} slides")
        self._slides.append(slide := self._deck.slides.add_slide(self._layout))
        self._frame, self._used = _body_of(slide).text_frame, 0
        if self._topic.heading:
            _add_spans(slide.shapes.title.text_frame.paragraphs[0], self._topic.heading.spans)

    def _make_room(self, height: int) -> None:
        if self._used and self._used + height > self._height:
            self._add_slide()

    def _add_paragraph(self, block: Paragraph) -> None:
        height = _height_of(block.text, self._width - Inches(0.5) * block.level, _TEXT_PT)
        self._make_room(height)
        if self._frame is None:  # below a table
            box = self._slides[-1].shapes.add_textbox(*self._rest())
            self._frame, box.text_frame.word_wrap = box.text_frame, True
        paragraph = self._frame.add_paragraph() if self._frame.text else self._frame.paragraphs[0]
        paragraph.level = min(block.level - 1, 8) if block.kind == "item" else 0
        properties = paragraph._p.get_or_add_pPr()
        if block.kind != "item":
            properties.attrib.update({"marL": "0", "indent": "0"})
            add_child(properties, "buNone")
        elif block.number is not None:
            # Neighbours with the same start are counted on.
            earlier = paragraph._p.xpath(f"preceding-sibling::a:p/a:pPr[sum(@lvl) <= {paragraph.level}]")[-1:]
            last = [each.find("{*}buAutoNum") for each in earlier if each.lvl == paragraph.level and block.number > 1]
            start = last[0].get("startAt") if last and last[0] is not None else str(max(block.number, 1))
            properties.attrib.update({"marL": str(Inches(0.5) * (paragraph.level + 1)), "indent": str(-Inches(0.5))})
            add_child(properties, "buAutoNum", type="arabicPeriod", startAt=start)
        elif not paragraph._p.xpath("ancestor::p:sp//p:ph"):  # a text box has no bullets of its own
            properties.attrib.update({"marL": str(Inches(0.4) * block.level), "indent": str(-Inches(0.4))})
            add_child(properties, "buChar", char="•")
        # One paragraph that is longer than a slide has to shrink.
        size_pt = max(8, int(_TEXT_PT * math.sqrt(self._height / height))) if height > self._height else None
        _add_spans(paragraph, block.spans, size_pt, bold=block.kind == "heading")
        self._used += height

    def _add_table(self, block: Table) -> None:
        def height_of(row: list[list[Span]]) -> int:
            texts = ("".join(span.text for span in cell) for cell in row)
            return max(_height_of(text, self._width // len(row), _TABLE_PT) for text in texts) + Inches(0.1)

        header, *rest = block.rows
        while True:
            rows, rest = [header, *rest[:1]], rest[1:]
            self._make_room(sum(map(height_of, rows)))
            while rest and self._used + sum(map(height_of, [*rows, rest[0]])) <= self._height:
                rows.append(rest.pop(0))
            table = self._slides[-1].shapes.add_table(len(rows), len(header), *self._rest()).table
            for row, contents in zip(table.rows, rows, strict=True):
                row.height = height_of(contents)
                for column, (cell, spans) in enumerate(zip(row.cells, contents, strict=True)):
                    _add_spans(paragraph := cell.text_frame.paragraphs[0], spans, _TABLE_PT)
                    paragraph.font.size = Pt(_TABLE_PT)
                    paragraph.alignment = PP_ALIGN.RIGHT if column in block.right_aligned else None
            self._frame, self._used = None, self._used + sum(map(height_of, rows)) + Inches(0.15)
            if not rest:
                return

    def _add_picture(self, block: Picture) -> None:
        data, width, height = block.load(self._workspace)
        self._make_room(self._height // 2)
        left, top, room_width, room_height = self._rest()
        scale = min(room_width / width, room_height / height)
        width, height = int(width * scale), int(height * scale)
        picture = self._slides[-1].shapes.add_picture(data, left + (room_width - width) // 2, top, width, height)
        picture.element.xpath(".//p:cNvPr")[0].set("descr", block.description)
        self._used = self._height

    def _rest(self) -> tuple[int, int, int, int]:
        gap = Inches(0.1) if self._used else 0
        return self._left, self._top + self._used + gap, self._width, max(self._height - self._used - gap, 1)


def _layout_of(deck: Any, bodies: tuple[PP_PLACEHOLDER, ...]) -> Any:
    """By what it holds, since its name is in the author's language."""
    for body in (*bodies, *_BODIES):
        for layout in deck.slide_layouts:
            kinds = {shape.placeholder_format.type for shape in layout.placeholders}
            if body in kinds and kinds & {PP_PLACEHOLDER.TITLE, PP_PLACEHOLDER.CENTER_TITLE}:
                return layout
    raise ToolError("this presentation has no layout with a title and a body, so slides cannot be added to it")


def _body_of(slide: Any) -> Any:
    bodies = (shape for shape in slide.placeholders if shape.placeholder_format.type in _BODIES)
    return max(bodies, key=lambda shape: shape.width * shape.height)


def _lines_of(code: Paragraph) -> Iterator[Paragraph]:
    return (Paragraph("code", [Span(line or " ", code=True)]) for line in code.text.split("\n"))


def _height_of(text: str, width: int, size_pt: int) -> int:
    per_line = max(1, width / Pt(size_pt * _CHARACTER_WIDTH))
    lines = sum(math.ceil(len(line.encode("gb18030")) / per_line) or 1 for line in text.split("\n"))  # wide take two
    return lines * Pt(size_pt * _LINE_HEIGHT)


def _add_spans(paragraph: Any, spans: list[Span], size_pt: int | None = None, *, bold: bool = False) -> None:
    for span in spans:
        for number, line in enumerate(span.text.split("\n")):
            if number:
                paragraph.add_line_break()
            run = paragraph.add_run()
            run.text, run.font.bold, run.font.italic = line, span.bold or bold or None, span.italic or None
            run.font.size = Pt(size_pt) if size_pt else None
            if span.struck:
                run._r.get_or_add_rPr().set("strike", "sngStrike")
            if span.code:
                run.font.name = "Courier New"
            if span.link:
                run.hyperlink.address = span.link
