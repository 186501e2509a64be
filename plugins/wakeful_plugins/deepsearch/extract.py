"""A program, so that a file that takes too long or too much memory can be given up.

Its arguments are `pdf` or `html`, the address, and the most characters wanted. The file comes on standard input.
It prints JSON: a title and a text, or an error.
"""

import io
import json
import resource
import sys
from contextlib import suppress
from urllib.parse import urljoin

_MEMORY_LIMIT_BYTES = 400 << 20
_ARTICLE_LIMIT_ELEMENTS = 40_000  # finding the article in a larger page would use up the time or the memory


class UnreadableError(Exception):
    pass


def from_html(data: bytes, url: str) -> tuple[str, str]:
    import trafilatura

    from wakeful_sdk import html_to_text

    tree = trafilatura.load_html(data.decode())
    if tree is None:  # it takes a fragment for something other than HTML
        tree = trafilatura.load_html(f"<html><body>{data.decode()}</body></html>")
    if tree is None:
        return "", ""
    title = tree.findtext(".//title") or ""
    if tree.xpath("count(//*)") > _ARTICLE_LIMIT_ELEMENTS:
        return title, trafilatura.html2txt(tree)  # the bare words, which need no second tree
    with suppress(ValueError):
        url = urljoin(url, tree.xpath("string(//base/@href)"))
    for base in tree.xpath("//base"):  # lxml's own handling of it gives up at the first malformed link
        base.drop_tag()
    tree.make_links_absolute(url, handle_failures="discard")
    text = trafilatura.extract(tree, url=url, output_format="markdown", include_links=True)
    return title, text or html_to_text(data.decode(), markdown=False)


def from_pdf(data: bytes, limit_chars: int) -> tuple[str, str]:
    import pypdf

    pdf = pypdf.PdfReader(io.BytesIO(data))
    if pdf.is_encrypted and not pdf.decrypt(""):
        raise UnreadableError("the PDF needs a password")
    pages, length = [], 0
    for number, page in enumerate(pdf.pages, 1):
        if text := page.extract_text().strip():
            pages.append(f"[page {number}]\n{text}")
        if (length := length + len(text)) > limit_chars:
            break
    if not pages:
        raise UnreadableError("the PDF has no text; it may be a scan")
    return str((pdf.metadata and pdf.metadata.title) or ""), "\n\n".join(pages)


def main(kind: str, url: str, limit: str) -> None:
    with suppress(ValueError, OSError):  # macOS has no such limit
        resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY_LIMIT_BYTES, _MEMORY_LIMIT_BYTES))
    data, limit_chars = sys.stdin.buffer.read(), int(limit)
    try:
        title, text = from_pdf(data, limit_chars) if kind == "pdf" else from_html(data, url)
        outcome = {"title": title[:1000], "text": text[: limit_chars + 1]}
    except UnreadableError as error:
        outcome = {"error": str(error)}
    sys.stdout.buffer.write(json.dumps(outcome, ensure_ascii=False).encode(errors="replace"))


if __name__ == "__main__":
    main(*sys.argv[1:])
