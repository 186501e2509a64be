"""Turns bytes into text, and back."""

import codecs
import re
from contextlib import suppress
from typing import Literal

_BOMS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
_ALIASES = {"x-gbk": "gbk", "x-sjis": "sjis", "windows-31j": "sjis", "windows-874": "cp874", "iso-8859-8-i": "hebrew"}
_SUPERSETS = {  # mail programs and web servers name the narrow charset, and use the wide one
    "big5": "cp950",
    "euc_kr": "cp949",
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "iso8859-1": "cp1252",
    "shift_jis": "cp932",
}
_CHARSETS = re.compile(r"utf-|cp\d|iso|koi8|gb|big5|euc|shift_jis|mac|tis|hz")  # Python also has codecs such as zlib
_LINE_END = re.compile(r"\r\n?|\n")


class SavedText:
    """A file's `text` and `encoding`, and the means to save it again as it was.

    A byte order mark or `charset` declares the encoding. With neither, it is UTF-8, or else chardet guesses it.
    After a guess of an encoding other than Unicode, `note` is a sentence that names it. Otherwise `note` is empty.
    Bytes that are not text raise ValueError, unless `errors` is "replace", which puts U+FFFD in their place.
    """

    def __init__(self, data: bytes, charset: str | None = None, *, errors: Literal["strict", "replace"] = "strict"):
        self._bom = next((bom for bom in _BOMS if data.startswith(bom)), b"")
        declared = _BOMS.get(self._bom) or _codec_of(charset or "")
        self.encoding = (declared or _detect(data)).replace("cp125", "windows-125")
        self.note = ""
        if not declared and not self.encoding.startswith("utf"):
            self.note = f"Its encoding was guessed to be {self.encoding}."
        body = data.removeprefix(self._bom)
        if errors == "strict" and "\0" in body.decode(self.encoding, "replace"):
            raise ValueError("it is binary, not text")
        self.text = encodable(_decode(body, self.encoding, errors))

    def encode(self, text: str) -> bytes:
        """With the same encoding and byte order mark. Raises ValueError if that cannot hold the text."""
        try:
            return self._bom + text.encode(self.encoding)
        except UnicodeEncodeError as error:
            raise ValueError(f"it is saved as {self.encoding}, which has no {text[error.start]!r}") from None

    def with_line_ends(self, text: str) -> str:
        """`text`, with the line ends that the file uses."""
        first = _LINE_END.search(self.text)
        return _LINE_END.sub(first[0] if first else "\n", text)

    def with_note(self, result: str) -> str:
        """A tool's `result`, followed by `note` on a line of its own if there is one."""
        return f"{result}\n[{self.note}]" if self.note else result


def decode_text(data: bytes) -> str:
    """The text of a file that a person has saved, in any encoding, as `SavedText` reads it. Raises ValueError."""
    return SavedText(data).text


def decode_utf8(data: bytes) -> str:
    """Read JSON, TOML or source code: UTF-8, with or without a byte order mark. Anything else raises ValueError."""
    if b"\0" in data:
        raise ValueError("it is not UTF-8, but UTF-16 or binary; save it as UTF-8")
    return _decode(data.removeprefix(codecs.BOM_UTF8), "utf-8", "strict")


def encodable(text: str) -> str:
    """Replace lone surrogates, which undecodable file names leave in a string and UTF-8 cannot carry."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def _codec_of(charset: str) -> str | None:
    """None for a label that says nothing of bytes over 127, such as `us-ascii` or one that is unknown."""
    try:
        name = codecs.lookup(_ALIASES.get(charset.lower(), charset)).name
    except (LookupError, ValueError):
        return None
    return _SUPERSETS.get(name, name) if _CHARSETS.match(name) else None


def _detect(data: bytes) -> str:
    """Binary data is called UTF-8, and then fails to decode."""
    if b"\0" not in data[:32]:  # UTF-16 can be valid UTF-8
        with suppress(UnicodeDecodeError):
            data.decode()
            return "utf-8"
    import chardet  # its models take 38 MiB, which most processes never need

    if b"\0" not in data:  # lines of plain ASCII say nothing of the encoding, and would drown those that do
        data = b"\n".join(line for line in data.splitlines() if not line.isascii() or b"charset=" in line)
    # Left to choose among DOS, Mac and mainframe encodings too, it misreads twice as many short texts.
    era = chardet.EncodingEra.MODERN_WEB
    guess = chardet.detect(data, encoding_era=era, max_bytes=len(data), prefer_superset=True, compat_names=False)
    return guess["encoding"] or "utf-8"


def _decode(data: bytes, encoding: str, errors: str) -> str:
    try:
        return data.decode(encoding, errors)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ValueError(f"line {line} is not {encoding.upper()}; save it as UTF-8") from None
