"""Undoes a mail's transfer encodings, and those of its headers."""

import binascii
import re
from email.message import Message
from email.parser import HeaderParser

from wakeful_sdk import SavedText

_WORD = re.compile(r"=\?([\w.:-]+)(?:\*[\w-]+)?\?([bq])\?([!->@-~ ]*)\?=", re.IGNORECASE | re.ASCII)
_NOT_BASE64 = re.sub(rb"[A-Za-z0-9+/]", b"", bytes(range(256)))
_HEADER_LIMIT_CHARS = 2000


def decoded(data: bytes, charset: str | None = None) -> SavedText:
    """A bad byte must not cost the whole mail."""
    return SavedText(data, charset, errors="replace")


def headers_of(data: bytes) -> Message:
    """They are split first, and encoded words stay encoded: decoded text could pass for a header's structure."""
    headers, encoding = Message(), decoded(data).encoding
    for name, value in HeaderParser().parsestr(data.decode("latin-1")).items():
        headers[name] = decoded(value.encode("latin-1"), encoding).text
    return headers


def readable(header: str) -> str:
    """On one line, with its encoded words decoded."""
    header, end = header[:_HEADER_LIMIT_CHARS], 0
    runs: list[tuple[str, bytes]] = []
    for word in _WORD.finditer(header):
        if (between := header[end : word.start()]).strip():
            runs.append(("utf-8", between.encode()))
        data, charset, end = word[3].encode(), word[1].lower(), word.end()
        data = unpacked(data, "base64") if word[2] in "bB" else binascii.a2b_qp(data, header=True)
        if runs and runs[-1][0] == charset:  # a character may be cut between two words
            data = runs.pop()[1] + data
        runs.append((charset, data))
    text = "".join(decoded(data, charset).text for charset, data in runs) + header[end:]
    return one_line(text)


def one_line(text: str) -> str:
    return " ".join("".join(each if each.isprintable() else " " for each in text).split())


def file_name_of(headers: Message) -> str:
    name = headers.get_param("filename", header="content-disposition") or headers.get_param("name") or ""
    if isinstance(name, tuple):
        name = decoded(name[2].encode("latin-1", "replace"), name[0]).text
    return re.split(r"[/\\]", readable(name))[-1]


def unpacked(data: bytes, transfer_encoding: str) -> bytes:
    """It may have been cut short."""
    match transfer_encoding.strip().lower():
        case "base64":
            digits = data.translate(None, _NOT_BASE64)
            return binascii.a2b_base64((digits[:-1] if len(digits) % 4 == 1 else digits) + b"==")
        case "quoted-printable":
            return binascii.a2b_qp(data)
    return data
