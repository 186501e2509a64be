"""The files of an export.

A memory's text stands between two comments, of which the first holds its other fields. All else is for reading.
Whatever in the text an editor might change, or a reader take for a comment, is written as a character reference.
"""

import mimetypes
import re
import sys
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import msgspec

from wakeful_cli.memory.api import fields_of
from wakeful_cli.screen import one_line
from wakeful_common.errors import InvalidError
from wakeful_protocol.references import digests_in
from wakeful_sdk import Fact, Recollection

VERSION = 1
MANIFEST, MEDIA_FOLDER = "wakeful-export.json", "media"

_HEADER = re.compile(r"\s*<!-- wakeful export, format (\d{1,9}) -->")
_OPENING, _CLOSING = "<!-- memory ", "<!-- end -->"
_FRAGILE = re.compile(r"&(?=#[0-9])|<(?=!--)|[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ufeff]|\A\s|\s\Z|[^\S\n](?=\n)")
_CHARACTER_REFERENCE = re.compile(r"&#([0-9]{1,7});")
PICTURE_TYPES = {
    ".png": "image/png",
    ".jpg": "image/jpeg",
    ".jpeg": "image/jpeg",
    ".gif": "image/gif",
    ".webp": "image/webp",
    ".bmp": "image/bmp",
    ".tif": "image/tiff",
    ".tiff": "image/tiff",
}
EXPORTED_NAME = re.compile(r"([0-9a-f]{16})\.[\w.+-]{1,20}")


class _Manifest(msgspec.Struct):
    format: int


class ExportEntry(NamedTuple):
    line: int
    fields: str  # in JSON
    text: str


class DamagedLine(NamedTuple):
    line: int
    cause: str


def manifest() -> bytes:
    return msgspec.json.encode(_Manifest(VERSION)) + b"\n"


def check_manifest(text: str) -> None:
    try:
        _check_version(msgspec.json.decode(text, type=_Manifest).format)
    except msgspec.DecodeError:
        raise InvalidError("It does not give the export's format.") from None


def is_exported(text: str) -> bool:
    return bool(_HEADER.match(text))


def header(title: str) -> str:
    return f"<!-- wakeful export, format {VERSION} -->\n\n# {_label(title)}\n"


def written(memory: Recollection, media_files: Mapping[str, str]) -> str:
    """`media_files` are names by digest."""
    fields = {name: value for name, value in fields_of(memory).items() if name != "text"}
    if files := [media_files[digest] for digest in digests_in(memory.text) if digest in media_files]:
        fields["media"] = files
    comment = msgspec.json.encode(fields).decode().replace(">", r"\u003e")
    date = f"{memory.at:%Y-%m-%d %H:%M %Z}".strip() if memory.at else "Undated"
    title = " · ".join(filter(None, [date, memory.speaker, memory.source]))
    text = _FRAGILE.sub(lambda found: f"&#{ord(found[0])};", memory.text)
    notes = [f"- Media: [{name}]({MEDIA_FOLDER}/{name})" for name in files] + list(map(_fact_line, memory.facts))
    return "\n".join(["", f"## {_label(title)}", f"{_OPENING}{comment} -->", "", text, "", _CLOSING, *notes, ""])


def entries_in(text: str) -> Iterator[ExportEntry | DamagedLine]:
    if found := _HEADER.match(text):
        _check_version(int(found[1]))
    start, fields, body = 0, "", list[str]()
    unclosed = f"This memory has no {_CLOSING} line."
    for number, line in enumerate(text.split("\n"), 1):
        if (bare := line.strip()).startswith(_OPENING):
            if start:
                yield DamagedLine(start, unclosed)
            start, fields, body = number, bare.removeprefix(_OPENING).removesuffix("-->"), []
        elif bare != _CLOSING:
            body.append(line.rstrip())
        elif start:
            yield ExportEntry(start, fields, _CHARACTER_REFERENCE.sub(_character, "\n".join(body).strip("\n")))
            start = 0
        else:
            yield DamagedLine(number, f"The memory that ends here has no {_OPENING}… --> line.")
    if start:
        yield DamagedLine(start, unclosed)


def mime_in(text: str, digest: str) -> str | None:
    """As the text's reference gives it, since the route tells the type only of pictures."""
    found = re.search(rf"\[([\w.+-]{{1,60}}/[\w.+-]{{1,100}}) {digest}\]", text)
    return found[1] if found else None


def exported_name(digest: str, mime: str) -> str:
    suffixes = [suffix for suffix, each in PICTURE_TYPES.items() if each == mime]
    return digest + (suffixes[0] if suffixes else mimetypes.guess_extension(mime) or ".bin")


def _check_version(version: int) -> None:
    if version > VERSION:
        raise InvalidError(f"The export has format {version}, and this Wakeful reads up to {VERSION}. Upgrade it.")


def _character(reference: re.Match[str]) -> str:
    return chr(code) if (code := int(reference[1])) <= sys.maxunicode else reference[0]


def _fact_line(fact: Fact) -> str:
    period = f"{fact.at:%Y-%m-%d} to {fact.until:%Y-%m-%d}" if fact.until else f"since {fact.at:%Y-%m-%d}"
    return _label(f"- Fact: {fact.subject} {fact.relation.replace('_', ' ')} {fact.object} ({period})")


def _label(text: str) -> str:
    return one_line(text).replace("<", "&lt;")
