"""A document as Markdown. Each line of its front matter is a name and a JSON value, which is also YAML."""

from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import msgspec

from wakeful_sdk import Document, parse_front_matter

_TYPES = {field.name: field.type for field in msgspec.structs.fields(Document) if field.name != "text"}


def render(document: Document) -> str:
    fields = msgspec.to_builtins(document)
    text = fields.pop("text")
    lines = "".join(f"{name}: {msgspec.json.encode(value).decode()}\n" for name, value in fields.items())
    return f"---\n{lines}---\n{text}\n"


def parse(content: str, file_name: str, saved_at: datetime) -> Document:
    """A file with no `id` in front is the owner's own, and all of it is text. Raises ValueError."""
    if not content.startswith("---\n"):  # otherwise its line ends are as they were stored
        content = content.replace("\r\n", "\n")
    if (front := parse_front_matter(content)) and (fields := _valid(front.fields)).get("id"):
        return Document(**fields, text=front.body.removesuffix("\n"))
    if "\0" in content:
        raise ValueError("it is not text")
    return Document(id=file_name, text=content.strip(), at=saved_at, source=file_name)


def _valid(fields: dict[str, object]) -> dict[str, Any]:
    """A field that makes no sense is left out, since a slip of the hand must not lose the memory."""
    valid: dict[str, Any] = {}
    for name in fields.keys() & _TYPES.keys():
        with suppress(ValueError, OverflowError):
            if name == "at":
                at = datetime.fromisoformat(str(fields[name]))
                valid[name] = at if at.tzinfo else at.astimezone(UTC)
            else:
                valid[name] = msgspec.convert(fields[name], _TYPES[name])
    return valid
