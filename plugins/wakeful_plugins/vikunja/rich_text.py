"""Vikunja keeps descriptions and comments as the HTML of its editor. The model reads and writes Markdown."""

import re

from wakeful_sdk import html_to_text

_BOX = re.compile(r"\[([ xX])\] +")
_FIRST_PARAGRAPH = ":is({0} > p, {0} > div > p):first-of-type, {0}:not(:has(p))"
_PREFIXES = {
    _FIRST_PARAGRAPH.format("li[data-checked=true]"): "[x] ",
    _FIRST_PARAGRAPH.format("li[data-checked=false]"): "[ ] ",
    "mention-user": "@",
}


def to_html(markdown: str) -> str:
    from markdown_it import MarkdownIt

    parser = MarkdownIt("commonmark", {"html": False, "breaks": True}).enable(["table", "strikethrough"])
    tokens, lists = parser.parse(markdown), []
    for at, token in enumerate(tokens):
        if token.type.endswith("_list_open"):
            lists.append(token)
        elif token.type.endswith("_list_close"):
            lists.pop()
        elif token.type == "list_item_open" and lists[-1].tag == "ul" and tokens[at + 1].type == "paragraph_open":
            words = tokens[at + 2].children
            if words and words[0].type == "text" and (box := _BOX.match(words[0].content)):
                words[0].content = words[0].content[box.end() :]
                lists[-1].attrSet("data-type", "taskList")
                token.attrs = {"data-checked": "false" if box[1] == " " else "true", "data-type": "taskItem"}
                tokens[at + 1].hidden = tokens[at + 3].hidden = False
    return str(parser.renderer.render(tokens, parser.options, {})).strip()


def to_markdown(html: str) -> str:
    if not html.lstrip().startswith("<"):  # other clients store plain text
        return html
    return html_to_text(html, prefixes=_PREFIXES)
