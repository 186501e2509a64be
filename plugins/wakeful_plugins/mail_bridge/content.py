"""Reads a mail's text, and lists its files without fetching them."""

import mimetypes
from collections.abc import Iterator
from email.message import Message
from itertools import islice
from typing import Any, NamedTuple

from wakeful_sdk import html_to_text
from wakeful_sdk.chat import Attachment

from .decoding import decoded, file_name_of, headers_of, unpacked
from .mailbox_reader import Mailbox
from .trimming import unflowed

_PART_LIMIT, _TEXT_PART_LIMIT = 50, 5
_PART_HEADER_LIMIT_BYTES, _TEXT_LIMIT_BYTES = 8192, 512 * 1024
_SIGNATURES = ("application/pgp-signature", "application/pkcs7-signature", "application/x-pkcs7-signature")
_SIGNATURE_BLOCK = ".gmail_signature, .moz-signature, .signature, [id=signature i]"


class _Part(NamedTuple):
    section: str
    size_bytes: int  # as it is encoded
    choice: str  # the multipart/alternative that it is in, if any


def content_of(mailbox: Mailbox, uid: int, headers: Message) -> tuple[str, str, list[Attachment]]:
    """Its text, a note that names the encoding if that was guessed, and its files."""
    if any(len(headers.get(name, "")) > _PART_HEADER_LIMIT_BYTES for name in ("Content-Type", "Content-Disposition")):
        raise ValueError("its parameters would take too long to parse")
    structure = mailbox.structure(uid)
    parts = list(islice(_parts_of(structure, "", ""), _PART_LIMIT))
    described = [headers]
    if isinstance(structure[0], list):
        names = [f"{part.section}.MIME" for part in parts]
        described = [headers_of(each) for each in mailbox.sections(uid, names, _PART_HEADER_LIMIT_BYTES)]
    texts, attachments = [], []
    for part, own in zip(parts, described, strict=True):
        is_file = own.get_content_disposition() == "attachment" or file_name_of(own)
        if own.get_content_type() in ("text/plain", "text/html") and not is_file:
            texts.append((part, own))
        elif own.get_content_type() not in _SIGNATURES:
            attachments.append(_attachment_of(f"{mailbox.validity} {uid}", part, own))
    said, note = list[str](), ""
    chosen: dict[str, str] = {}  # of each choice, the first type that has any words
    for part, own in texts[:_TEXT_PART_LIMIT]:
        kind = own.get_content_type()
        if chosen.get(part.choice, kind) != kind:
            continue
        [data] = mailbox.sections(uid, [part.section], _TEXT_LIMIT_BYTES)
        body = decoded(unpacked(data, own.get("Content-Transfer-Encoding", "")), own.get_content_charset())
        if (text := _plain(body.text, own)).strip():
            said.append(text)
            note = note or body.note
            if part.choice:
                chosen[part.choice] = kind
    return "\n".join(said), note, attachments


def _parts_of(structure: Any, section: str, choice: str) -> Iterator[_Part]:
    if isinstance(structure[0], list):
        if not choice and structure[1].lower() == b"alternative":
            choice = section or "all"
        for number, child in enumerate(structure[0], 1):
            yield from _parts_of(child, f"{section}.{number}".lstrip("."), choice)
    else:
        yield _Part(section or "1", int(structure[6]), choice)


def _plain(text: str, headers: Message) -> str:
    if headers.get_content_type() == "text/html":
        return html_to_text(text, markdown=False, prefixes={_SIGNATURE_BLOCK: "<div>--</div>"})
    if str(headers.get_param("format")).lower() == "flowed":
        return unflowed(text, str(headers.get_param("delsp")).lower() == "yes")
    return text


def _attachment_of(mail: str, part: _Part, headers: Message) -> Attachment:
    mime, encoding = headers.get_content_type(), headers.get("Content-Transfer-Encoding", "").strip().lower()
    name = file_name_of(headers) or f"file{mimetypes.guess_extension(mime) or ''}"
    if mime == "application/octet-stream":  # which some programs call everything
        mime = mimetypes.guess_type(name)[0] or mime
    least_share = {"base64": 0.7, "quoted-printable": 0.3}.get(encoding, 1)
    return Attachment(
        source=f"{mail} {part.section} {encoding[:20]}",
        name=name,
        mime=mime,
        size_bytes=int(part.size_bytes * least_share),
    )
