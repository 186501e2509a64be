"""The little Markdown that chat services can show, in their own spelling."""

import re
from collections.abc import Callable

from msgspec import Struct

_SPAN = re.compile(
    r"^(?P<fence>`{3,}+)[^`\n]*+\n(?P<block>(?s:.*?))\n?^(?P=fence)$"
    r"|`(?P<code>[^`\n]++)`"
    r"|(?<![\w*])\*\*(?P<bold>[^\s*`][^*`\n]*+)\*\*(?![A-Za-z0-9])"
    r"|^#{1,6} (?P<heading>[^*`\[\n]++)$"
    r"|\[(?P<label>[^\[\]\n]++)\]\((?P<url>https?://[^\s()<>\"|]++)\)",
    re.MULTILINE,
)


class Markup(Struct, frozen=True, kw_only=True):
    """A service's way to escape text, and its formats, as in `<b>{text}</b>`. That of a link also has `{url}`."""

    escape: Callable[[str], str]
    bold: str
    code: str
    block: str
    link: str


def render(markdown: str, markup: Markup) -> str:
    """Formats never nest, and all else stays as it was written, so the result always parses."""
    rendered, done = [], 0
    formats = {"block": markup.block, "code": markup.code, "bold": markup.bold, "heading": markup.bold}
    for span in _SPAN.finditer(markdown):
        kind = span.lastgroup or ""
        text, url = markup.escape(span["label"] or span[kind]), markup.escape(span["url"] or "")
        rendered += [
            markup.escape(markdown[done : span.start()]),
            formats.get(kind, markup.link).format(text=text, url=url),
        ]
        done = span.end()
    return "".join([*rendered, markup.escape(markdown[done:])])
