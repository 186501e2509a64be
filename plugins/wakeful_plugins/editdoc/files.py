"""A file in memory: whether it is what its name says, and how its text is encoded."""

import io
import logging
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePath

from wakeful_sdk import SavedText, ToolError

SHEETS = ("xlsx", "csv", "tsv")
TEXTS = ("md", "txt", "html", "rst", "tex", "org")

_UNPACKED_LIMIT_BYTES = 200_000_000
_XML_LIMIT_BYTES = 40_000_000  # parsed, it takes up to 25 times as much
_PART_LIMIT = 10_000

_PLAIN = (*TEXTS, "csv", "tsv")
_ALIASES = {"xlsm": "xlsx", "markdown": "md", "htm": "html"}
_FOLDERS = {"word": "docx", "xl": "xlsx", "ppt": "pptx"}
_MIME_ENDINGS = {b".text": "odt", b".spreadsheet": "ods", b".presentation": "odp", b"epub+zip": "epub"}
_STREAMS = {"WordDocument": "doc", "PowerPoint Document": "ppt", "Workbook": "xls", "Book": "xls"}
_KINDS = (*_FOLDERS.values(), "csv", "tsv", *TEXTS, "pdf", "rtf", "doc", "xls", "ppt", *_MIME_ENDINGS.values())


def kind_of(name: str) -> str:
    ending = PurePath(name).suffix.lower().removeprefix(".")
    if (kind := _ALIASES.get(ending, ending)) not in _KINDS:
        raise ToolError(f"{name[:200]} must end in one of .{', .'.join(_KINDS)}")
    return kind


@contextmanager
def explained(name: str) -> Iterator[None]:
    """The libraries raise all sorts of errors over a damaged file."""
    try:
        yield
    except ToolError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, SyntaxError) as error:  # the last is what XML parsers raise
        raise ToolError(f"{name} is damaged ({str(error)[:200]}); ask for another copy") from None
    except Exception as error:
        logging.getLogger(__name__).exception("Could not handle %s", name)
        raise ToolError(f"{name} is damaged or unusual, and nothing was changed: {repr(error)[:200]}") from None


@dataclass(frozen=True)
class File:
    name: str
    kind: str
    data: bytes

    def checked(self) -> "File":
        found = self._possible_kinds()
        if self.kind in found or (not found and self.kind in _PLAIN):
            return self
        if found:
            raise ToolError(f"{self.name} is really a .{found[0]} file; rename it")
        what = "plain text, a web page or damaged" if self.data else "empty"
        raise ToolError(f"{self.name} is not a .{self.kind} file: it is {what}")

    def text(self) -> str:
        return self.saved.text

    def encode(self, text: str) -> bytes:
        try:
            return self.saved.encode(text)
        except ValueError as error:
            raise ToolError(f"nothing was changed in {self.name}: {error}") from None

    def with_note(self, result: str) -> str:
        """Names the encoding of a text file, if it was guessed."""
        return self.saved.with_note(result) if self.kind in _PLAIN else result

    @cached_property
    def saved(self) -> SavedText:
        try:
            return SavedText(self.data)
        except ValueError as error:
            raise ToolError(f"{self.name}: {error}") from None

    def _possible_kinds(self) -> list[str]:
        if self.data.startswith(b"PK\3\4"):
            return [self._kind_of_archive()]
        if self.data.startswith(b"\xd0\xcf\x11\xe0"):
            if "EncryptedPackage".encode("utf-16-le") in self.data:
                raise self._encrypted()
            # Several, if one document is embedded in another.
            return [kind for stream, kind in _STREAMS.items() if f"{stream}\0".encode("utf-16-le") in self.data]
        return [kind for kind, start in (("pdf", b"%PDF-"), ("rtf", b"{\\rtf")) if self.data.startswith(start)]

    def _kind_of_archive(self) -> str:
        archive = zipfile.ZipFile(io.BytesIO(self.data))
        parts, names = archive.infolist(), archive.namelist()
        xml_bytes = sum(part.file_size for part in parts if part.filename.endswith((".xml", ".rels")))
        if (
            len(parts) > _PART_LIMIT
            or xml_bytes > _XML_LIMIT_BYTES
            or sum(part.file_size for part in parts) > _UNPACKED_LIMIT_BYTES
        ):
            raise ToolError(
                f"{self.name} unpacks to too much. The limits are {_PART_LIMIT:,} parts, "
                f"{_XML_LIMIT_BYTES:,} bytes of XML and {_UNPACKED_LIMIT_BYTES:,} in all"
            )
        if any(part.flag_bits & 1 for part in parts):
            raise self._encrypted()
        for part in parts:
            if part.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise zipfile.BadZipFile("no office program compresses files this way")
        if damaged := archive.testzip():  # in small pieces, so a part that understates its size is harmless
            raise zipfile.BadZipFile(f"{damaged} fails its checksum")
        if "META-INF/manifest.xml" in names and b"encryption-data" in archive.read("META-INF/manifest.xml"):
            raise self._encrypted()
        if "mimetype" in names:
            mime = archive.read("mimetype").strip()
            return next((kind for ending, kind in _MIME_ENDINGS.items() if mime.endswith(ending)), "zip")
        folders = {name.partition("/")[0] for name in names}
        return next((kind for folder, kind in _FOLDERS.items() if folder in folders), "zip")

    def _encrypted(self) -> ToolError:
        return ToolError(f"{self.name} is encrypted; ask for a copy without a password")
