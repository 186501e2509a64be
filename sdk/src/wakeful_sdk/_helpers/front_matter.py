"""Reads the fields at the top of a Markdown file."""

import re
from contextlib import suppress
from typing import NamedTuple

import msgspec

from wakeful_sdk._helpers.text import encodable

_FENCED = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*(?:\n|\Z)", re.DOTALL | re.MULTILINE)
_FIELD = re.compile(r"""^["']?(\w[\w.-]*)["']? *:(.*(?:\n(?!["']?\w[\w.-]*["']? *:).*)*)""", re.MULTILINE)
_PROSE = re.compile(r"[^\"'|>\n][^\n]*")
_YAML_LIMIT_CHARS = 16_384


class FrontMatter(NamedTuple):
    """A file's `fields`, the `body` below them, and a sentence in `problems` for each field that was left out."""

    fields: dict[str, object]
    body: str
    problems: list[str]


def parse_front_matter(text: str) -> FrontMatter | None:
    """Read the YAML between two lines of `---` at the start of `text`, whose lines end in line feeds. None if absent.

    Each field is read by itself, so that a slip in one loses no other. Its value is text, a list, a map or None.
    A line that is not YAML but is plain in meaning, such as `description: Use when: baking`, is taken as text.
    It needs the library `pyyaml`.
    """
    if not (fenced := _FENCED.match(text)):
        return None
    found = FrontMatter({}, text[fenced.end() :], [])
    for field in _FIELD.finditer(fenced[1]):
        try:
            value = _value_of(field)
            found.fields[field[1]] = encodable(value) if isinstance(value, str) else value  # YAML can spell surrogates
        except ValueError as error:
            found.problems.append(f"the front matter {error}")
    return found


def _value_of(field: re.Match[str]) -> object:
    written = field[2]
    with suppress(ValueError, RecursionError):  # JSON is quicker, and may hold characters that YAML refuses
        return msgspec.json.decode(written, type=str | list[str] | None)
    if len(field.string) > _YAML_LIMIT_CHARS:
        raise ValueError(f"is over {_YAML_LIMIT_CHARS:,} characters")
    import yaml

    try:
        return yaml.load(f"value: {written}", yaml.BaseLoader)["value"]  # which leaves `2048` as text
    except yaml.MarkedYAMLError as error:
        if _PROSE.fullmatch(written.strip(" \t").rstrip()):
            return written.strip()
        line = 2 + field.string.count("\n", 0, field.start()) + (error.problem_mark.line if error.problem_mark else 0)
        raise ValueError(f"is not YAML: {error.problem}, in line {line}") from None
    except (yaml.YAMLError, RecursionError):
        raise ValueError("is not YAML: it has a control character, or is nested too deeply") from None
