"""Writes Markdown into a new Word document, or at the end of one."""

import io
from copy import deepcopy
from typing import Any

import docx
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.opc.constants import CONTENT_TYPE, RELATIONSHIP_TYPE
from docx.opc.packuri import PackURI
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls, qn
from docx.parts.numbering import NumberingPart
from docx.shared import Inches, Pt, RGBColor

from wakeful_sdk import Workspace

from .markdown import Paragraph, Picture, Span, Table, parse
from .package import Element, add_child

_INDENT_TWIPS = 360
_DEEPEST_LEVEL = 9


def write(markdown: str, workspace: Workspace, existing: bytes | None = None) -> bytes:
    writer = _Writer(existing)
    for block in parse(markdown):
        match block:
            case Paragraph():
                writer.add_paragraph(block)
            case Table():
                writer.add_table(block)
            case Picture():
                writer.add_picture(block, workspace)
            case _:
                writer.add_rule()
    writer.document.save(saved := io.BytesIO())
    return saved.getvalue()


class _Writer:
    """Adds Markdown's blocks to one Word document."""

    def __init__(self, existing: bytes | None) -> None:
        self.document: Any = docx.Document(io.BytesIO(existing) if existing else None)
        self._lists: dict[int, tuple[int, int | None]] = {}  # by level: Word's id, and the number that would go on
        if not existing:
            self.document.core_properties.author = self.document.core_properties.comments = ""
            self.document.styles["Normal"].font.name = "Calibri"

    def add_paragraph(self, block: Paragraph) -> None:
        style = {"heading": f"Heading {block.level}", "quote": "Quote", "item": "List Paragraph"}.get(block.kind)
        paragraph = self.document.add_paragraph(style=style and self._style(style))
        depth = 0 if block.kind == "heading" else min(block.level, _DEEPEST_LEVEL)
        self._lists = {level: each for level, each in self._lists.items() if level <= depth}
        if block.kind == "item":
            numbering = paragraph._p.get_or_add_pPr().get_or_add_numPr()
            numbering.get_or_add_ilvl().val = depth - 1
            numbering.get_or_add_numId().val = self._list_id(depth, block.number)
        elif depth or block.kind == "quote":
            paragraph.paragraph_format.left_indent = Pt((depth + 1) * _INDENT_TWIPS / 20)
        self._add_spans(paragraph, block.spans)

    def add_table(self, block: Table) -> None:
        table = self.document.add_table(len(block.rows), len(block.rows[0]), self._style("Table Grid"))
        for number, (row, contents) in enumerate(zip(table.rows, block.rows, strict=True)):
            for column, (cell, spans) in enumerate(zip(row.cells, contents, strict=True)):
                self._add_spans(cell.paragraphs[0], spans, bold=number == 0)
                if column in block.right_aligned:
                    cell.paragraphs[0].alignment = WD_ALIGN_PARAGRAPH.RIGHT
        add_child(table.rows[0]._tr.get_or_add_trPr(), "tblHeader")  # repeated on each page
        self.document.add_paragraph().paragraph_format.space_after = 0  # or Word joins it to a table that follows

    def add_picture(self, block: Picture, workspace: Workspace) -> None:
        data, width, height = block.load(workspace)
        inches_per_pixel = min(1 / 96, 6 / width, 8 / height)
        picture = self.document.add_picture(data, Inches(width * inches_per_pixel), Inches(height * inches_per_pixel))
        picture._inline.docPr.set("descr", block.description)

    def add_rule(self) -> None:
        border = _xml("pBdr", '<w:bottom w:val="single" w:sz="6" w:space="1" w:color="999999"/>')
        self.document.add_paragraph()._p.get_or_add_pPr().append(border)

    def _add_spans(self, paragraph: Any, spans: list[Span], *, bold: bool = False) -> None:
        for span in spans:
            run = paragraph.add_run(span.text)
            run.bold, run.italic, run.font.strike = span.bold or bold or None, span.italic or None, span.struck or None
            if span.code:
                run.font.name = "Courier New"
            if span.link:
                run.underline, run.font.color.rgb = True, RGBColor(0x05, 0x63, 0xC1)
                link = add_child(paragraph._p, "hyperlink")
                link.set(qn("r:id"), paragraph.part.relate_to(span.link, RELATIONSHIP_TYPE.HYPERLINK, is_external=True))
                link.append(run._r)

    def _style(self, name: str) -> Any:
        """Word saves only the styles that a document has used."""
        styles = self.document.styles
        if name not in styles:
            styles.element.append(deepcopy(docx.Document().styles[name].element))
        return styles[name]

    def _list_id(self, level: int, number: int | None) -> int:
        id, expected = self._lists.get(level, (0, None))
        if not id or number != expected:
            id = self._add_list(level, number)
        self._lists[level] = id, None if number is None else number + 1
        return id

    def _add_list(self, level: int, start: int | None) -> int:
        """Each has a definition of its own, or it would go on counting from the last."""
        numbering = self._numbering()
        kind, label = ("bullet", "•" if level % 2 else "–") if start is None else ("decimal", f"%{level}.")
        definition = _xml(
            "abstractNum",
            f'<w:lvl w:ilvl="{level - 1}"><w:start w:val="{start or 0}"/><w:numFmt w:val="{kind}"/>'
            f'<w:lvlText w:val="{label}"/>'
            f'<w:pPr><w:ind w:left="{(level + 1) * _INDENT_TWIPS}" w:hanging="{_INDENT_TWIPS}"/></w:pPr></w:lvl>',
        )
        id = max(map(int, numbering.xpath("w:abstractNum/@w:abstractNumId")), default=0) + 1
        definition.set(qn("w:abstractNumId"), str(id))
        numbering.insert_element_before(definition, "w:num", "w:numIdMacAtCleanup")
        return int(numbering.add_num(id).numId)

    def _numbering(self) -> Element:
        main = self.document.part
        if not any(relation.reltype == RELATIONSHIP_TYPE.NUMBERING for relation in main.rels.values()):
            name = PackURI("/word/numbering.xml")
            part = NumberingPart(name, CONTENT_TYPE.WML_NUMBERING, _xml("numbering"), main.package)
            main.relate_to(part, RELATIONSHIP_TYPE.NUMBERING)
        return main.numbering_part.element


def _xml(tag: str, content: str = "") -> Element:
    return parse_xml(f"<w:{tag} {nsdecls('w')}>{content}</w:{tag}>")
