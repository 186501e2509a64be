"""Markdown as a flat list of blocks, for the writers of documents, slides and sheets."""

import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal
from urllib.parse import unquote

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode
from PIL import Image, ImageOps

from wakeful_sdk import ToolError, Workspace

from .values import check_text

LINE_BREAK = re.compile(r"<br ?/?>")
_LIMIT_CHARS = 2_000_000


@dataclass(frozen=True)
class Span:
    text: str = ""
    bold: bool = False
    italic: bool = False
    struck: bool = False
    code: bool = False
    link: str = ""


@dataclass
class Paragraph:
    """A heading, a list item or a paragraph of text.

    `level` is a heading's, or how deep it is in lists. An item's `number` is None if it has a bullet.
    """

    kind: Literal["text", "heading", "item", "quote", "code"]
    spans: list[Span]
    level: int = 0
    number: int | None = None

    @property
    def text(self) -> str:
        return "".join(span.text for span in self.spans)


@dataclass
class Table:
    """A table in Markdown. `sources` are its cells as they were typed."""

    rows: list[list[list[Span]]]
    sources: list[list[str]] = field(default_factory=list)
    right_aligned: frozenset[int] = frozenset()


@dataclass
class Picture:
    """A picture that the Markdown refers to."""

    path: str
    description: str

    def load(self, workspace: Workspace) -> tuple[io.BytesIO, int, int]:
        """Upright and in a format that Office knows, with its width and height."""
        try:
            image = Image.open(io.BytesIO(workspace.read(self.path)))
            upright = ImageOps.exif_transpose(image)
            if image.format in ("JPEG", "MPO"):
                upright.convert("RGB").save(saved := io.BytesIO(), "JPEG", quality=90)
            else:
                upright.convert("RGBA").save(saved := io.BytesIO(), "PNG")
        except (OSError, Image.DecompressionBombError):
            raise ToolError(f"{self.path} is not a usable picture, such as a PNG or JPEG file") from None
        return io.BytesIO(saved.getvalue()), *upright.size


class Rule:
    pass


Block = Paragraph | Table | Picture | Rule


def parse(markdown: str) -> list[Block]:
    if len(markdown) > _LIMIT_CHARS:
        raise ToolError(f"the text has {len(markdown):,} characters, and the limit is {_LIMIT_CHARS:,}")
    parser = MarkdownIt("commonmark", {"html": False, "maxNesting": 100}).enable(["table", "strikethrough"])
    return list(_blocks(SyntaxTreeNode(parser.parse(check_text(markdown))), 0))


def table_of(rows: Sequence[Sequence[str]]) -> str:
    width = max(map(len, rows), default=0)
    lines = [[re.sub(r"\r\n?|[\n\v]", "<br>", text.replace("|", r"\|")) for text in row] for row in rows]
    lines.insert(1, ["---"] * width)
    return "\n".join(f"| {' | '.join(line + [''] * (width - len(line)))} |" for line in lines) if width else ""


def _blocks(parent: SyntaxTreeNode, depth: int) -> Iterator[Block]:
    for node in parent.children:
        match node.type:
            case "heading":
                yield Paragraph("heading", list(_spans(node, Span())), int(node.tag[1]))
            case "paragraph":
                yield from _paragraph(node, depth)
            case "bullet_list" | "ordered_list":
                yield from _items(node, depth + 1)
            case "fence" | "code_block":
                yield Paragraph("code", [Span(node.content.rstrip("\n"), code=True)], depth)
            case "table":
                rows = [row.children for section in node.children for row in section.children]
                yield Table(
                    [[list(_spans(cell, Span())) for cell in row] for row in rows],
                    [[cell.children[0].content for cell in row] for row in rows],
                    frozenset(n for n, cell in enumerate(rows[0]) if "right" in str(cell.attrs.get("style"))),
                )
            case "hr":
                yield Rule()
            case _:
                yield from _blocks(node, depth)


def _items(node: SyntaxTreeNode, depth: int) -> Iterator[Block]:
    for number, item in enumerate(node.children, int(node.attrs.get("start", 1))):
        blocks, spans = list(_blocks(item, depth)), []
        if blocks and isinstance(first := blocks[0], Paragraph) and first.kind != "item":
            blocks, spans = blocks[1:], first.spans
        yield Paragraph("item", spans, depth, number if node.type == "ordered_list" else None)
        yield from blocks


def _paragraph(node: SyntaxTreeNode, depth: int) -> Iterator[Block]:
    is_quote = node.parent is not None and node.parent.type == "blockquote"
    paragraph = Paragraph("quote" if is_quote else "text", list(_spans(node, Span())), depth)
    if paragraph.text.strip():
        yield paragraph
    yield from (Picture(unquote(str(each.attrs["src"])), each.content) for each in node.walk() if _is_picture(each))


def _is_picture(node: SyntaxTreeNode) -> bool:
    """One on the web becomes a link, since nothing is fetched."""
    return node.type == "image" and not re.match(r"\w+:|//", str(node.attrs["src"]))


def _spans(parent: SyntaxTreeNode, style: Span) -> Iterator[Span]:
    for node in parent.children:
        match node.type:
            case "text":
                yield replace(style, text=LINE_BREAK.sub("\n", node.content))
            case "code_inline":
                yield replace(style, text=node.content, code=True)
            case "softbreak" | "hardbreak":  # an address or a signature is meant to keep its lines
                yield replace(style, text="\n")
            case "link":
                yield from _spans(node, replace(style, link=str(node.attrs["href"])))
            case "image" if not _is_picture(node):
                source = str(node.attrs["src"])
                yield replace(style, text=node.content or "picture", link="" if source.startswith("data:") else source)
            case "image" if parent.parent and parent.parent.type == "paragraph":
                pass  # it follows its paragraph
            case kind:
                bold, italic = style.bold or kind == "strong", style.italic or kind == "em"
                yield from _spans(node, replace(style, bold=bold, italic=italic, struck=style.struck or kind == "s"))
