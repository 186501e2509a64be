"""From a file to its documents, by its suffix."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from wakeful_cli.memory.decoding import read_bytes, text_of
from wakeful_cli.memory.export_format import is_exported
from wakeful_cli.memory.media import PICTURE_TYPES
from wakeful_cli.memory.naming import FileOrigin
from wakeful_cli.memory.records import Contents, from_export, from_json_lines
from wakeful_common.documents.extraction import extracted
from wakeful_common.documents.passages import Section, markdown_sections, passages_of
from wakeful_common.errors import InvalidError
from wakeful_sdk import Document

_MARKDOWN, _JSON_LINES = (".md", ".markdown"), (".jsonl", ".ndjson")
SUFFIXES = {".txt", ".text", ".rst", ".pdf", ".docx", *_MARKDOWN, *_JSON_LINES, *PICTURE_TYPES}


def contents_of(path: Path) -> Contents:
    """A file of no known kind is tried as text."""
    suffix, data, origin = path.suffix.lower(), read_bytes(path), FileOrigin(path)
    if suffix == ".pdf" or data.startswith(b"%PDF-"):
        return _from_prose(extracted("PDF", data), origin)
    if suffix == ".docx":
        return _from_prose(extracted("docx", data), origin)
    text, note = text_of(data, is_json=suffix in _JSON_LINES)
    if suffix in _JSON_LINES:
        return from_json_lines(text, origin)
    if is_exported(text):
        return replace(from_export(text), note=note)
    sections = markdown_sections(text) if suffix in _MARKDOWN else [Section("", text)]
    return replace(_from_prose(sections, origin), note=note)


def _from_prose(sections: Iterable[Section], origin: FileOrigin) -> Contents:
    documents: dict[str, Document] = {}
    for section in sections:
        source = origin.source(section.place)
        for passage in passages_of(section.text):
            id = origin.id_of(len(documents) + 1)
            documents[id] = Document(id=id, text=passage, thread=origin.thread, source=source)
    if not documents:
        raise InvalidError("It has no text.")
    return Contents(documents)
