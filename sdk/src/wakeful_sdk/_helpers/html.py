"""Turns HTML into text, with markdownify."""

import re
from collections.abc import Mapping
from typing import Any

_AFTER_BREAK = re.compile(r"(<br ?/?>)\s+", re.IGNORECASE | re.ASCII)  # markdownify would indent the line with it
_PREFIX_LIMIT = 1000  # each costs as much as its element is deep
_BLOCKS = {"div", "p", "pre", "tr", "ul", "ol", "hr", "h1", "h2", "h3", "h4", "h5", "h6"}
_OPTIONS: dict[str, Any] = {
    "bullets": "-",
    "escape_asterisks": False,
    "escape_underscores": False,
    "heading_style": "atx",
    "table_infer_header": True,
    "wrap": True,  # with no width, this only joins the lines of the source
    "wrap_width": None,
}


def html_to_text(html: str, *, markdown: bool = True, prefixes: Mapping[str, str] | None = None) -> str:
    """All the visible text of a page or a fragment, as Markdown. It needs the libraries `markdownify` and `lxml`.

    Without `markdown`, it is written as a plain mail would be: a line for each block, and `>` before a quotation.
    `prefixes` maps a CSS selector to HTML that goes at the start of each element that matches it.
    """
    from bs4 import BeautifulSoup
    from markdownify import MarkdownConverter

    class PlainConverter(MarkdownConverter):
        def get_conv_fn(self, tag_name: str) -> Any:
            return getattr(self, f"convert_{tag_name}") if tag_name in ("blockquote", "br") else _plain

    html = _AFTER_BREAK.sub(r"\1", html)
    soup = BeautifulSoup(f"<html>{html}", "lxml")  # the tag spares a warning about text that looks like XML or a URL
    for hidden in soup.select("script, style, template, title"):
        hidden.extract()
    for picture in soup.select("img[data-src]"):  # its `src` is a placeholder until a script loads it
        picture["src"] = picture["data-src"]
    for selector, prefix in (prefixes or {}).items():
        for element in soup.select(selector, limit=_PREFIX_LIMIT):
            element.insert(0, BeautifulSoup(prefix, "html.parser"))
    for cell in [] if markdown else soup.select("td, th"):
        cell.name = "cell"  # mail uses tables for layout, and markdownify would put all of a cell on one line
    try:
        text = (MarkdownConverter if markdown else PlainConverter)(**_OPTIONS).convert_soup(soup)
    except RecursionError:
        text = soup.get_text("\n")
    lines = (line.rstrip() for line in text.replace("\xa0", " ").split("\n"))
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip("\n")


def _plain(element: Any, text: str, parent_tags: set[str]) -> str:
    if element.name in _BLOCKS:
        return f"\n{text if element.name == 'pre' else text.strip()}\n"
    address = element.get("href", "")
    if element.name == "a" and address.startswith(("http://", "https://")) and address.rstrip("/") not in text:
        return f"{text} ({address})"
    return {"li": f"\n- {text.strip()}\n", "cell": f"{text} "}.get(element.name, text)
