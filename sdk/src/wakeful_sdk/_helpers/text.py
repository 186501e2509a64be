"""Text as people really save it."""

import codecs
import re

_BOMS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
_LINE_END = re.compile(r"\r\n?|\n")


class SavedText:
    """A file's `text`, and the means to save it again as it was. Bytes that are no text raise ValueError.

    Beside what `decode_text` reads, it takes Windows-1252, in which Excel saves CSV in western Europe.
    """

    def __init__(self, data: bytes) -> None:
        self._bom = next((bom for bom in _BOMS if data.startswith(bom)), b"")
        try:
            self.text = decode_text(data)
            self._encoding = _BOMS.get(self._bom) or ("utf-8" if self.text.encode() == data else "gb18030")
        except ValueError:
            if self._bom or (western := _as_western(data)) is None:
                raise
            self.text, self._encoding = western, "windows-1252"
        if "\0" in self.text:
            raise ValueError("it is binary, or UTF-16 without a byte order mark")

    def encode(self, text: str) -> bytes:
        """With the same encoding and byte order mark. Raises ValueError if that cannot hold the text."""
        try:
            return self._bom + text.encode(self._encoding)
        except UnicodeEncodeError as error:
            raise ValueError(f"it is saved as {self._encoding}, which has no {text[error.start]!r}") from None

    def with_line_ends(self, text: str) -> str:
        """`text`, with the line ends that the file uses."""
        first = _LINE_END.search(self.text)
        return _LINE_END.sub(first[0] if first else "\n", text)


def decode_text(data: bytes) -> str:
    """Read UTF-8 with or without a BOM, UTF-16 with one, or GBK. Anything else raises ValueError."""
    try:
        return data.decode("utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig")
    except UnicodeDecodeError as error:
        if (text := _as_chinese(data)) is not None:
            return text
        line = data.count(b"\n", 0, error.start) + 1
        raise ValueError(f"line {line} is not UTF-8, UTF-16 or GBK; save it as UTF-8") from None


def _as_chinese(data: bytes) -> str | None:
    try:
        text = data.decode("gb18030")
    except UnicodeDecodeError:
        return None
    # Latin-1 often decodes too, but into rare characters; real Chinese is mostly the common ones of GB2312.
    wide = "".join(character for character in text if not character.isascii())
    common = len(wide.encode("gb2312", "ignore")) // 2
    return text if common * 2 > len(wide) and not _is_accented(text, data) else None


def _is_accented(as_chinese: str, data: bytes) -> bool:
    """Two accents in a row, as in "Größe", make one common character, which then stands alone within a word."""
    is_within_words = not re.search(r"(?<![A-Za-z])[^\0-\x7f](?![A-Za-z])|[^\0-\x7f]{2}", as_chinese)
    return is_within_words and all(byte < 0x80 or chr(byte).isalpha() for byte in data)


def _as_western(data: bytes) -> str | None:
    """Nearly any bytes decode. In real western text, accents stand alone or in pairs; in other scripts they run on."""
    wide = [each for each in data.decode(errors="replace") if not each.isascii()]
    if wide.count("\ufffd") * 2 <= len(wide):  # it is UTF-8, with a flaw
        return None
    try:
        return None if re.search(rb"[\x80-\xff]{4}|[\0-\x08\x0e-\x19]", data) else data.decode("windows-1252")
    except UnicodeDecodeError:
        return None


def encodable(text: str) -> str:
    """Replace lone surrogates, which undecodable file names leave in a string and UTF-8 cannot carry."""
    return text if text.isascii() else text.encode(errors="replace").decode()
