"""Word documents, presentations and PDF files as Markdown. Without emphasis, so that text can be copied to an edit."""

import io
from collections import Counter
from collections.abc import Iterator
from itertools import groupby

from wakeful_sdk import ToolError

from .files import File
from .markdown import table_of
from .package import RELATIONS, Element, Package
from .runs import A, W, is_fallback, pieces_of

_ID = f"{{{RELATIONS}}}id"
_ASIDES = ("header", "footer", "footnotes", "endnotes", "comments")
_PAGE_LIMIT = 500


def word(file: File) -> str:
    package = Package(file.data)
    sections = [_WordPart(package, package.main).text()]
    for kind in _ASIDES:
        texts = (_WordPart(package, part).text() for part in package.related(package.main, kind).values())
        sections += [f"[{kind.capitalize()}]\n{text}" for text in dict.fromkeys(texts) if text]
    return "\n\n".join(sections).strip()


def slides(file: File) -> str:
    package = Package(file.data)
    parts, sections = package.related(package.main, "slide"), []
    for number, slide in enumerate(package.read(package.main).iterfind("{*}sldIdLst/*"), 1):
        part = parts[slide.get(_ID)]
        sections.append(f"[Slide {number}{', hidden' * (package.read(part).get('show') in ('0', 'false'))}]")
        for each in (part, *package.related(part, "diagramData").values()):
            sections += _shapes(package.read(each), package.related(each, "hyperlink"))
        sections += ["[Chart]"] * len(package.related(part, "chart"))
        for notes in package.related(part, "notesSlide").values():
            sections += [f"Notes: {text}" for text in _shapes(package.read(notes), {}, bullets=False)]
    return "\n\n".join(sections)


def pdf(file: File) -> str:
    import pypdf

    reader = pypdf.PdfReader(io.BytesIO(file.data))
    if reader.is_encrypted and not reader.decrypt(""):
        raise ToolError(f"{file.name} is encrypted; ask for a copy without a password")
    if len(reader.pages) > _PAGE_LIMIT:
        raise ToolError(f"{file.name} has {len(reader.pages)} pages, and the limit is {_PAGE_LIMIT}")
    texts = (page.extract_text().strip() or "(no text; it may be a scan)" for page in reader.pages)
    return "\n\n".join(f"[Page {number}]\n{text}" for number, text in enumerate(texts, 1))


def _text_of(paragraph: Element, links: dict[str, str]) -> str:
    def link_of(piece: tuple[Element, str]) -> str | None:
        holders = (*piece[0].iterancestors(f"{W}hyperlink"), *piece[0].iter(f"{A}hlinkClick"))
        return links.get(holders[0].get(_ID)) if holders else None

    stretches = (("".join(text for _, text in group), link) for link, group in groupby(pieces_of(paragraph), link_of))
    return "".join(f"[{text}]({link})" if link else text for text, link in stretches)


def _shapes(root: Element, links: dict[str, str], *, bullets: bool = True) -> Iterator[str]:
    def lines_of(holder: Element) -> list[str]:
        return [_text_of(paragraph, links) for paragraph in holder.iter(f"{A}p")]

    for shape in root.iter("{*}sp", "{*}pt", "{*}pic", f"{A}tbl"):
        if is_fallback(shape):
            continue
        placeholder = shape.find(".//{*}ph")
        role = None if placeholder is None else placeholder.get("type", "body")
        if shape.tag == f"{A}tbl":
            yield table_of([["\n".join(lines_of(c)) for c in row.iter(f"{A}tc")] for row in shape.iter(f"{A}tr")])
        elif shape.tag.endswith("}pic"):
            yield f"[Picture: {shape.find('.//{*}cNvPr').get('descr', '')}]"
        elif role in ("title", "ctrTitle"):
            yield f"## {' '.join(lines_of(shape))}"
        elif role != "sldNum" and any(lines := lines_of(shape)):
            markers = (_marker_of(paragraph, bullets and role == "body") for paragraph in shape.iter(f"{A}p"))
            yield "\n".join(marker + line for marker, line in zip(markers, lines, strict=True) if line)


def _marker_of(paragraph: Element, has_bullets: bool) -> str:
    indent = "    " * int(paragraph.xpath("sum(*/@lvl)"))
    if paragraph.find(f"*/{A}buAutoNum") is not None:
        return f"{indent}1. "
    is_item = paragraph.find(f"*/{A}buChar") is not None or (has_bullets and paragraph.find(f"*/{A}buNone") is None)
    return f"{indent}- " if is_item else ""


def _setting(element: Element | None, *path: str) -> str:
    found = None if element is None else element.find("/".join(W + tag for tag in path))
    return "" if found is None else str(found.get(f"{W}val", ""))


class _WordPart:
    """Reads one part of a Word document, such as its body or a header."""

    def __init__(self, package: Package, part: str) -> None:
        def index(kind: str, tag: str, key: str) -> dict[str, Element]:
            roots = map(package.read, package.related(package.main, kind).values())
            return {each.get(W + key): each for root in roots for each in root.iterfind(W + tag)}

        self._root, self._links = package.read(part), package.related(part, "hyperlink")
        self._styles = index("styles", "style", "styleId")
        self._lists = index("numbering", "num", "numId")
        self._definitions = index("numbering", "abstractNum", "abstractNumId")
        self._counts = Counter[tuple[str, int]]()

    def text(self) -> str:
        return "\n\n".join(self._blocks(self._root))

    def _blocks(self, parent: Element) -> Iterator[str]:
        for child in parent:
            if child.tag == f"{W}tbl":
                rows = (row for row in child.iter(f"{W}tr") if next(row.iterancestors(f"{W}tbl")) is child)
                yield table_of([list(self._cells(row)) for row in rows])
                continue
            if child.tag == f"{W}p" and (text := _text_of(child, self._links)).strip():
                yield self._prefix(child) + text
            if isinstance(child.tag, str) and child.tag.endswith("}docPr"):
                yield f"[Picture: {child.get('descr') or child.get('name', '')}]"
            elif not is_fallback(child):
                yield from self._blocks(child)  # content controls and text boxes

    def _cells(self, row: Element) -> Iterator[str]:
        yield from [""] * min(int(_setting(row, "trPr", "gridBefore") or 0), 63)
        for cell in row.iter(f"{W}tc"):
            if next(cell.iterancestors(f"{W}tr")) is row:
                yield "\n".join(self._blocks(cell))
                yield from [""] * min(int(_setting(cell, "tcPr", "gridSpan") or 1) - 1, 63)

    def _prefix(self, paragraph: Element) -> str:
        style = self._styles.get(_setting(paragraph, "pPr", "pStyle"))
        name = _setting(style, "name").lower()
        if name == "title" or (name[:-1] == "heading " and name[-1].isdigit()):
            return "#" * (1 if name == "title" else min(int(name[-1]), 6)) + " "
        id = _setting(paragraph, "pPr", "numPr", "numId") or _setting(style, "pPr", "numPr", "numId")
        if (definition := self._definitions.get(_setting(self._lists.get(id), "abstractNumId"))) is None:
            return "> " if name == "quote" else ""
        depth = min(int(_setting(paragraph, "pPr", "numPr", "ilvl") or 0), 8)
        level = definition.find(f"{W}lvl[@{W}ilvl='{depth}']")
        for deeper in range(depth + 1, 9):
            del self._counts[id, deeper]
        number = int(_setting(level, "start") or 1) + self._counts[id, depth]
        self._counts[id, depth] += 1
        return "    " * depth + ("- " if _setting(level, "numFmt") == "bullet" else f"{number}. ")
