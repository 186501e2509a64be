"""The manual keeps up with the code, and with itself."""

import importlib
import re
from collections import Counter
from urllib.parse import unquote

import pytest

from docs import generate, sdk_source
from docs.sdk_source import ROOT

PAGES = sorted(path.relative_to(ROOT).as_posix() for path in (ROOT / "docs").rglob("*.md"))


def prose_of(path):
    return re.sub(r"^ *```.*?^ *```", "", path.read_text(encoding="utf-8"), flags=re.DOTALL | re.MULTILINE)


def anchors_of(path):
    """As GitHub makes them."""
    headings = re.findall(r"^#{1,6} +(.+?) *$", prose_of(path), re.MULTILINE)
    words = [re.sub(r"\[(.*?)\]\(.*?\)", r"\1", heading).lower() for heading in headings]
    slugs = Counter(re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in words)
    return {f"{slug}-{number}" if number else slug for slug, count in slugs.items() for number in range(count)}


def dead_links(path):
    for link in re.findall(r"\]\(([^)\s]+)[^)]*\)", re.sub(r"`[^`\n]*`", "", prose_of(path))):
        if not re.match(r"[a-z]+:", link):
            file, _, anchor = unquote(link).partition("#")
            target = path.parent / file if file else path
            if not target.exists() or (anchor and target.suffix == ".md" and anchor not in anchors_of(target)):
                yield link


def test_the_generated_files_are_fresh():
    files = generate.generated_files()
    stale = [path for path, text in files.items() if (ROOT / path).read_text(encoding="utf-8") != text]
    assert not stale, "run `make docs`"


@pytest.mark.parametrize("package", sdk_source.PACKAGES)
def test_every_public_name_and_method_has_a_docstring(package):
    definitions = sdk_source.public_definitions(package)
    assert [each.name for each in definitions] == importlib.import_module(package).__all__
    members = [member for each in definitions for member in sdk_source.members_of(each)]
    methods = [member for member in members if member.name != "__init__"]
    assert [each.name for each in [*definitions, *methods] if not each.doc] == []


def test_the_reference_shows_what_is_inherited_and_nothing_private():
    reference = generate.generated_files()[generate.REFERENCE]
    assert "#### Plugin.inject\n" in reference
    assert "def tool(self, /, **options: Unpack[ToolOptions]) -> Callable[[Function], Function]\n" in reference
    code = "".join(re.findall(r"```python\n(.*?)```", reference, re.DOTALL))
    assert re.findall(r"\b_[A-Za-z]\w*|\w+\.\w+|\bHost\b", code) == []


def test_every_page_is_in_the_readmes_table():
    listed = {page.path for page in generate.manual()}
    assert [page for page in PAGES if page not in listed] == []


@pytest.mark.parametrize("page", ["README.md", "llms.txt", *PAGES])
def test_no_link_is_dead(page):
    assert list(dead_links(ROOT / page)) == []


def test_a_dead_link_would_be_noticed(tmp_path):
    links = "[a](#the-stop-hook) [b](#the-stop-hook-1) [c](#comment) [d](gone.md) [e](page.md#gone) `[f](code)`"
    (page := tmp_path / "page.md").write_text(f"# The `stop` hook\n# The stop hook!\n```sh\n# comment\n```\n{links}")
    assert list(dead_links(page)) == ["#comment", "gone.md", "page.md#gone"]
