"""Documents that a file spells out field by field: JSON Lines, and exports."""

import json
from dataclasses import dataclass, field
from typing import Any

from pydantic import ValidationError

from wakeful_cli.memory.api import FIELDS
from wakeful_cli.memory.export_format import EXPORTED_NAME, DamagedLine, entries_in, mime_in
from wakeful_cli.memory.naming import FileOrigin
from wakeful_common.errors import InvalidError
from wakeful_common.limits import NAME_LIMIT_CHARS
from wakeful_sdk import Document
from wakeful_webui.routes.memory_bodies import NewDocument


@dataclass
class Contents:
    """The documents that were read from one file, and the lines that could not be read."""

    documents: dict[str, Document] = field(default_factory=dict)
    damage: list[DamagedLine] = field(default_factory=list)
    unread_ids: set[str] = field(default_factory=set)  # of damaged lines, which keep their last import
    media_types: dict[str, str] = field(default_factory=dict)  # by the name of an exported file
    note: str = ""  # names the encoding, if it was guessed

    def add(self, fields: dict[str, Any]) -> None:
        """The route's own rules are applied here, where the line is still known."""
        try:
            valid = NewDocument.model_validate({name: fields[name] for name in FIELDS if name in fields})
        except ValidationError as error:
            raise InvalidError(_cause_of(error)) from None
        if valid.id is None:
            raise InvalidError("It has no id.")
        if valid.id in self.documents:
            raise InvalidError(f"An earlier line has the id {valid.id!r} too.")
        self.documents[valid.id] = Document(**valid.model_dump(exclude={"parents"}), parents=tuple(valid.parents))


def from_json_lines(text: str, origin: FileOrigin) -> Contents:
    contents = Contents()
    lines = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    for ordinal, (number, line) in enumerate(lines, 1):
        try:
            given = {name: value for name, value in _object_in(line).items() if value not in (None, "")}
            if type(given.get("id")) is int:
                given["id"] = str(given["id"])
            contents.add({"id": origin.id_of(ordinal), "source": origin.name, "text": " "} | given)
        except InvalidError as error:
            contents.damage.append(DamagedLine(number, str(error)))
            contents.unread_ids.add(origin.id_of(ordinal))
    return contents


def from_export(text: str) -> Contents:
    contents = Contents()
    for entry in entries_in(text):
        if isinstance(entry, DamagedLine):
            contents.damage.append(entry)
            continue
        try:
            fields = _object_in(entry.fields)
            if isinstance(source := fields.get("source"), str):  # a correction can take it past the limit
                fields["source"] = source[:NAME_LIMIT_CHARS]
            media_types = _media_types(fields.get("media", []), entry.text)
            contents.add(fields | {"text": entry.text or " "})
            contents.media_types |= media_types
        except InvalidError as error:
            contents.damage.append(DamagedLine(entry.line, str(error)))
    return contents


def _media_types(names: object, text: str) -> dict[str, str]:
    if not isinstance(names, list) or not all(EXPORTED_NAME.fullmatch(str(name)) for name in names):
        raise InvalidError("media: It must list files of the export's media folder.")
    return {name: mime for name in map(str, names) if (mime := mime_in(text, name.partition(".")[0]))}


def _object_in(line: str) -> dict[str, Any]:
    try:
        value = json.loads(line.strip().lstrip("\ufeff"))  # files that were joined keep each one's mark
    except json.JSONDecodeError as error:
        raise InvalidError(f"It is not JSON: {error.msg.removesuffix(' at')} at column {error.colno}.") from None
    except (ValueError, RecursionError):
        raise InvalidError("Its JSON is nested too deeply, or holds too long a number.") from None
    if not isinstance(value, dict):
        raise InvalidError("It is not a JSON object.")
    return value


def _cause_of(error: ValidationError) -> str:
    first = error.errors()[0]
    name, cause = first["loc"][0], first["msg"].removeprefix("Value error, ")
    return f"text: {cause}." if name == "text" else f"{name} is {first['input']!r:.60}: {cause}."
