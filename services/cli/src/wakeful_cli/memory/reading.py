"""Finds the files to import, and reads each one's text, however it was saved, and its documents, by its suffix."""

import os
import re
import stat
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from wakeful_cli.memory.export_format import MANIFEST, MEDIA_FOLDER, PICTURE_TYPES, check_manifest, is_exported
from wakeful_cli.memory.naming import FileOrigin
from wakeful_cli.memory.records import Contents, from_export, from_json_lines
from wakeful_common.documents.extraction import extracted
from wakeful_common.documents.passages import Section, markdown_sections, passages_of
from wakeful_common.errors import InvalidError, TooLargeError, WakefulError
from wakeful_common.limits import MEDIA_LIMIT_BYTES, MIB
from wakeful_sdk import Document, SavedText, decode_utf8

_MARKDOWN, _JSON_LINES = (".md", ".markdown"), (".jsonl", ".ndjson")
SUFFIXES = {".txt", ".text", ".rst", ".pdf", ".docx", *_MARKDOWN, *_JSON_LINES, *PICTURE_TYPES}
_SAMPLE_CHARS = 4096
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1a\x1c-\x1f]")
_LINE_END = re.compile(r"\r\r\n|\r\n?")  # the first is what a second conversion to CRLF leaves
_HIDDEN = (".", "~$")  # the second is Word's lock file


class FileFinder:
    """Collects the importable files under some paths, and notes what it skipped or could not read."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self.refused: list[tuple[Path, str]] = []
        self.skipped = 0
        self.files: dict[str, Path] = {}  # by real path, so that none comes twice
        for path in paths:
            if os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises where it may not look)
                self._enter(path)
            else:
                self._add(path)

    def _add(self, path: Path) -> None:
        self.files.setdefault(os.path.realpath(path), path)

    def _enter(self, folder: Path) -> None:
        try:
            with os.scandir(folder) as listing:
                entries = {entry.name: entry for entry in listing if not entry.name.startswith(_HIDDEN)}
            if entries.pop(MANIFEST, None):
                manifest, _ = text_of(read_bytes(folder / MANIFEST), is_json=True)
                check_manifest(manifest)
                entries.pop(MEDIA_FOLDER, None)  # they come with the memories that hold them
        except OSError as error:
            self.refused.append((folder, f"It cannot be read: {error.strerror}."))
            return
        except WakefulError as error:
            self.refused.append((folder / MANIFEST, str(error)))
            return
        for name, entry in sorted(entries.items()):
            if entry.is_dir(follow_symlinks=False):
                self._enter(folder / name)
            elif Path(name).suffix.lower() in SUFFIXES:
                self._add(folder / name)
            else:
                self.skipped += 1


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


def read_bytes(path: Path) -> bytes:
    try:
        if not stat.S_ISREG((status := path.stat()).st_mode):  # a pipe could block for ever
            raise InvalidError("It is not a regular file.")
        if status.st_size > MEDIA_LIMIT_BYTES:
            raise TooLargeError(f"It is over the limit of {MEDIA_LIMIT_BYTES // MIB} MiB.")
        data = path.read_bytes()
    except OSError as error:
        raise InvalidError(f"It cannot be read: {error.strerror}.") from None
    if not data:
        raise InvalidError("It is empty.")
    return data


def text_of(data: bytes, *, is_json: bool = False) -> tuple[str, str]:
    """The text, with a line feed alone at each line's end, and a note that names its encoding if that was guessed."""
    try:
        text, note = (decode_utf8(data), "") if is_json else ((saved := SavedText(data)).text, saved.note)
    except ValueError as error:
        raise InvalidError(f"It cannot be read: {error}.") from None
    sample = text[:_SAMPLE_CHARS]
    if len(_CONTROL.findall(sample)) * 10 > len(sample):
        raise InvalidError("It is binary, not text.")
    if not (text := text.lstrip("\ufeff")).strip():
        raise InvalidError("It is empty.")
    return _LINE_END.sub("\n", text), note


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
