"""A `SKILL.md`, read by the rules of the Agent Skills format."""

import json
import re
import unicodedata
from typing import NamedTuple

from wakeful_sdk import SavedText, encodable

_NAME_LIMIT_CHARS, _DESCRIPTION_LIMIT_CHARS, _COMPATIBILITY_LIMIT_CHARS = 64, 1024, 500
_FRONT_MATTER_LIMIT_CHARS = 16_384
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
_PROSE = re.compile(r"^(description|compatibility):[ \t]+([^\s\"'|>].*)$", re.MULTILINE)


class Skill(NamedTuple):
    name: str
    description: str
    compatibility: str
    instructions: str


def parse_skill(data: bytes, folder_name: str) -> Skill:
    """Raises ValueError, with the rule that it breaks. Fields that nothing here uses are not checked."""
    saved = SavedText(data)
    text = saved.text.replace("\r\n", "\n")
    if not (found := _FRONT_MATTER.match(text)):
        raise ValueError("SKILL.md must start with front matter between two lines of ---")
    fields = _fields_of(found[1])
    name = unicodedata.normalize("NFKC", _field(fields, "name", _NAME_LIMIT_CHARS))
    if name != name.lower() or not all(word.isalnum() for word in name.split("-")):
        raise ValueError(f"the name {name!r} must be small letters and digits, with single hyphens between them")
    if name != unicodedata.normalize("NFKC", folder_name):
        raise ValueError(f"the name {name!r} must be the same as the folder's")
    description = _field(fields, "description", _DESCRIPTION_LIMIT_CHARS)
    compatibility = _field(fields, "compatibility", _COMPATIBILITY_LIMIT_CHARS) if fields.get("compatibility") else ""
    return Skill(name, description, compatibility, saved.with_note(text[found.end() :].strip()))


def _fields_of(front_matter: str) -> dict[str, object]:
    import yaml  # only for those who have skills

    if len(front_matter) > _FRONT_MATTER_LIMIT_CHARS:
        raise ValueError(f"the front matter is over {_FRONT_MATTER_LIMIT_CHARS:,} characters")
    # "description: Use when: …" is no YAML, but is common, and plain in meaning.
    quoted = _PROSE.sub(lambda line: f"{line[1]}: {json.dumps(line[2], ensure_ascii=False)}", front_matter)
    for source in (front_matter, quoted):
        try:
            fields = yaml.load(source, yaml.BaseLoader)  # it makes only text, lists and maps, so `name: 2048` is text
        except yaml.MarkedYAMLError as error:
            problem = f"{error.problem}, in line {error.problem_mark.line + 2 if error.problem_mark else 2}"
        except (yaml.YAMLError, RecursionError):
            problem = "it has a control character, or is nested too deeply"
        else:
            if not isinstance(fields, dict):
                raise ValueError("the front matter must have the fields name and description")
            return fields
    raise ValueError(f"the front matter is not YAML: {problem}")


def _field(fields: dict[str, object], key: str, limit_chars: int) -> str:
    """On one line, since each skill gets one in the list that the model sees."""
    if not isinstance(value := fields.get(key, ""), str):
        raise ValueError(f"the {key} must be text; put it in quotes")
    if not (line := " ".join(value.split())):
        raise ValueError(f"the front matter has no {key}")
    if len(line) > limit_chars:
        raise ValueError(f"the {key} has {len(line):,} characters, and the limit is {limit_chars:,}")
    return encodable(line)  # YAML's escapes can spell half a character
