"""A file's bytes, and its text however it was saved."""

import re
import stat
from pathlib import Path

from wakeful_common.errors import InvalidError, TooLargeError
from wakeful_common.limits import MEDIA_LIMIT_BYTES, MIB
from wakeful_sdk import SavedText, decode_utf8

_SAMPLE_CHARS = 4096
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1a\x1c-\x1f]")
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
