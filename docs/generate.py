"""Writes the SDK's reference, llms.txt and llms-full.txt. `make docs` runs it."""

import re
from typing import NamedTuple

from docs.reference import paragraphs, write_reference
from docs.sdk_source import ROOT

REFERENCE = "docs/plugin-reference.md"


class Page(NamedTuple):
    title: str
    path: str
    covers: str


def generated_files() -> dict[str, str]:
    """Their text, by path from the repository's root."""
    readme, reference = _read("README.md"), write_reference()
    paths = ["README.md", *(page.path for page in manual() if page.path != REFERENCE)]
    texts = {path: _read(path) for path in paths} | {REFERENCE: reference}
    title, summary = readme.split("\n\n")[:2]
    index = paragraphs(
        title,
        f"> {' '.join(summary.split())}",
        "[llms-full.txt](llms-full.txt) is the [README](README.md), these pages and the SDK's reference in one.",
        "## Manual",
        "\n".join(f"- [{page.title}]({page.path}): {page.covers}" for page in manual()),
    )
    whole = paragraphs(*(f"<!-- {path} -->\n\n{text}" for path, text in texts.items()))
    return {REFERENCE: reference, "llms.txt": index, "llms-full.txt": whole}


def manual() -> list[Page]:
    """The rows of the README's table, and of that of the bundled plugins."""
    section = _read("README.md").partition("\n## Manual\n")[2].partition("\n## ")[0]
    bundled = [page._replace(path=f"docs/{page.path}") for page in _rows(_read("docs/bundled-plugins.md"))]
    return [*_rows(section), *bundled]


def _rows(text: str) -> list[Page]:
    return [Page(*row) for row in re.findall(r"^\| \[(.+?)\]\((.+?)\) \| (.+?) \|$", text, re.MULTILINE)]


def _read(path: str) -> str:
    return (ROOT / path).read_text(encoding="utf-8")


if __name__ == "__main__":
    for _path, _text in generated_files().items():
        (ROOT / _path).write_text(_text, encoding="utf-8")
