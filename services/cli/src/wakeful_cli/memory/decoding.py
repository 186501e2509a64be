"""A file's bytes, and its text however it was saved."""

import codecs
import re
import stat
from contextlib import suppress
from pathlib import Path

from wakeful_common.errors import InvalidError, TooLargeError
from wakeful_common.limits import MEDIA_LIMIT_BYTES, MIB
from wakeful_sdk._helpers.text import decode_text

_SAMPLE_CHARS = 4096
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1a\x1c-\x1f]")
_ALPHABETIC = re.compile(r"[\t\n\r -~\xa0-\u06ff\u2010-\u2027]")
_LINE_END = re.compile(r"\r\r\n|\r\n?")  # the first is what a second conversion to CRLF leaves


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


def text_of(data: bytes) -> str:
    """Every line ends in a line feed alone."""
    text = _decoded(data).lstrip("\ufeff")
    sample = text[:_SAMPLE_CHARS]
    if "\0" in text or len(_CONTROL.findall(sample)) * 10 > len(sample):
        raise InvalidError("It is binary, not text.")
    if not text.strip():
        raise InvalidError("It is empty.")
    return _LINE_END.sub("\n", text)


def _decoded(data: bytes) -> str:
    has_zeros = b"\0" in data
    if has_zeros and not data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) and (text := _bare_utf16(data)):
        return text
    try:
        return decode_text(data)
    except ValueError as error:
        if not has_zeros and (text := _bare_utf16(data)):  # one line of Chinese
            return text
        raise InvalidError("It is binary, not text." if has_zeros else f"It cannot be read: {error}.") from None


def _bare_utf16(data: bytes) -> str | None:
    """Nearly any bytes decode as UTF-16, but only in the right byte order do they give common characters."""
    readings = []
    for encoding in ("utf-16-le", "utf-16-be"):
        with suppress(UnicodeDecodeError):
            readings.append(data.decode(encoding))
    return max((text for text in readings if _common_share(text) > 0.8), key=_common_share, default=None)


def _common_share(text: str) -> float:
    sample = text[:_SAMPLE_CHARS]
    others = _ALPHABETIC.sub("", sample)
    chinese = len(_CONTROL.sub("", others).encode("gb2312", "ignore")) // 2
    return (len(sample) - len(others) + chinese) / max(len(sample), 1)
