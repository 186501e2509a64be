"""A `SKILL.md`, read by the rules of the Agent Skills format."""

import unicodedata
from typing import NamedTuple

from wakeful_sdk import SavedText, parse_front_matter

_NAME_LIMIT_CHARS, _DESCRIPTION_LIMIT_CHARS, _COMPATIBILITY_LIMIT_CHARS = 64, 1024, 500


class Skill(NamedTuple):
    name: str
    description: str
    compatibility: str
    instructions: str


def parse_skill(data: bytes, folder_name: str) -> Skill:
    """Raises ValueError, with the rule that it breaks. Fields that nothing here uses are not checked."""
    saved = SavedText(data)
    if not (front_matter := parse_front_matter(saved.text.replace("\r\n", "\n"))):
        raise ValueError("SKILL.md must start with front matter between two lines of ---")
    fields, body, problems = front_matter
    if problems or not fields:
        raise ValueError(problems[0] if problems else "the front matter must have the fields name and description")
    name = unicodedata.normalize("NFKC", _field(fields, "name", _NAME_LIMIT_CHARS))
    if name != name.lower() or not all(word.isalnum() for word in name.split("-")):
        raise ValueError(f"the name {name!r} must be small letters and digits, with single hyphens between them")
    if name != unicodedata.normalize("NFKC", folder_name):
        raise ValueError(f"the name {name!r} must be the same as the folder's")
    description = _field(fields, "description", _DESCRIPTION_LIMIT_CHARS)
    compatibility = _field(fields, "compatibility", _COMPATIBILITY_LIMIT_CHARS) if fields.get("compatibility") else ""
    return Skill(name, description, compatibility, saved.with_note(body.strip()))


def _field(fields: dict[str, object], key: str, limit_chars: int) -> str:
    """On one line, since each skill gets one in the list that the model sees."""
    if not isinstance(value := fields.get(key, ""), str):
        raise ValueError(f"the {key} must be text; put it in quotes")
    if not (line := " ".join(value.split())):
        raise ValueError(f"the front matter has no {key}")
    if len(line) > limit_chars:
        raise ValueError(f"the {key} has {len(line):,} characters, and the limit is {limit_chars:,}")
    return line
