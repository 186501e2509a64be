"""The text of a PDF or a docx. A small file can keep a parser busy for ever, so each gets a process with limits."""

import io
import resource
import signal
import subprocess
import sys
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Literal

import msgspec

from wakeful_common.documents.passages import Paragraph, Section, sections_of
from wakeful_common.errors import InvalidError, TooLargeError, WakefulError
from wakeful_common.limits import MIB
from wakeful_sdk import encodable

if TYPE_CHECKING:
    from docx.blkcntnr import BlockItemContainer
    from docx.document import Document

_FILE_LIMIT_S = 120
_PAGE_LIMIT_CPU_S = 10
_MEMORY_LIMIT_BYTES = 1024 * MIB
_UNPACKED_LIMIT_BYTES = 200 * MIB
_TEXT_LIMIT_CHARS = 50 * MIB
_OFFICE_CONTAINER = b"\xd0\xcf\x11\xe0"
_TOO_SLOW, _TOO_LARGE = "It takes too long to read.", "It takes too much memory to read."


def extracted(kind: Literal["PDF", "docx"], data: bytes) -> list[Section]:
    command = [sys.executable, "-P", "-m", __name__, kind]  # -P: the working folder may be the one being imported
    try:
        child = subprocess.run(command, input=data, capture_output=True, timeout=_FILE_LIMIT_S)
    except subprocess.TimeoutExpired:
        raise TooLargeError(_TOO_SLOW) from None
    if child.returncode:
        causes = {-signal.SIGPROF: _TOO_SLOW, -signal.SIGKILL: _TOO_LARGE}
        raise InvalidError(causes.get(child.returncode, f"The {kind} reader crashed on it."))
    outcome: list[Section] | str = msgspec.json.decode(child.stdout, type=list[Section] | str)
    if isinstance(outcome, str):
        raise InvalidError(outcome)
    return outcome


def _pdf_pages(data: bytes) -> Iterator[Section]:
    from pypdf import PdfReader
    from pypdf.errors import LimitReachedError

    has_text = False
    try:
        signal.setitimer(signal.ITIMER_PROF, _PAGE_LIMIT_CPU_S)
        reader = PdfReader(io.BytesIO(data))
        if reader.is_encrypted and not reader.decrypt(""):  # many only forbid printing, and open with no password
            raise InvalidError("It is encrypted. Save a copy with no password.")
        for number, page in enumerate(reader.pages, 1):
            signal.setitimer(signal.ITIMER_PROF, _PAGE_LIMIT_CPU_S)
            text = page.extract_text().replace("\0", "")
            has_text = has_text or bool(text.strip())
            yield Section(f"page {number}", text)
    except LimitReachedError:
        raise MemoryError from None
    if not has_text:
        raise InvalidError("It has no text. If it is a scan, run OCR on it first.")


def _docx_sections(data: bytes) -> Iterator[Section]:
    import docx

    if data.startswith(_OFFICE_CONTAINER):
        raise InvalidError("It is encrypted, or an old .doc. Save it as a .docx with no password.")
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(member.file_size for member in archive.infolist()) > _UNPACKED_LIMIT_BYTES:
            raise TooLargeError(f"It unpacks to over the limit of {_UNPACKED_LIMIT_BYTES // MIB} MiB.")
    return sections_of(_paragraphs_in(docx.Document(io.BytesIO(data)), {}), "\n\n")


def _paragraphs_in(container: "Document | BlockItemContainer", styles: dict[str | None, str]) -> Iterator[Paragraph]:
    """`styles` caches their names, which python-docx takes milliseconds to look up."""
    from docx.table import Table

    for item in container.iter_inner_content():
        if isinstance(item, Table):
            for row in item.rows:
                cells = {cell._tc: cell for cell in row.cells}.values()  # a merged cell comes once for each column
                texts = [" ".join(each.text for each in _paragraphs_in(cell, styles)).strip() for cell in cells]
                yield Paragraph(" | ".join(texts) if any(texts) else "")
        else:
            if (style := item._p.style) not in styles:
                styles[style] = (item.style and item.style.name) or ""
            yield Paragraph(item.text, item.text.strip() if styles[style].startswith(("Heading", "Title")) else "")


def _sections_or_cause(kind: str, data: bytes) -> list[Section] | str:
    sections, chars = [], 0
    try:
        for place, text in _pdf_pages(data) if kind == "PDF" else _docx_sections(data):
            if (chars := chars + len(text)) > _TEXT_LIMIT_CHARS:
                return _TOO_LARGE
            sections.append(Section(place, encodable(text)))
    except WakefulError as error:
        return str(error)
    except MemoryError:
        return _TOO_LARGE
    except Exception:  # the parsers raise errors of every kind
        return f"It is damaged, or not a {kind} file."
    return sections


if __name__ == "__main__":
    with suppress(ValueError, OSError):  # macOS has no such limit
        resource.setrlimit(resource.RLIMIT_AS, (_MEMORY_LIMIT_BYTES, _MEMORY_LIMIT_BYTES))
    sys.stdout.buffer.write(msgspec.json.encode(_sections_or_cause(sys.argv[1], sys.stdin.buffer.read())))
