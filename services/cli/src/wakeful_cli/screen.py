"""Text from a model or a plugin, made safe to show: it must not be able to drive the terminal."""

import re
import unicodedata
from collections.abc import Sequence

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
# Fillers and variation selectors, which Python counts as printable.
_BLANK_CHARACTERS = re.compile(
    r"[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]"
)


def printable(text: str) -> str:
    return _CONTROL_CHARACTERS.sub("", text)


def one_line(text: str) -> str:
    """What cannot be seen is spelled out, so that nothing hides in a line that the owner is asked to agree to."""
    return "".join(each if _is_seen(each) else each.encode("unicode_escape").decode() for each in text)


def spelled_out(text: str) -> str:
    """The same, but line breaks and tabs stay."""
    return re.sub(r"[^\n\t]+", lambda found: one_line(found[0]), text)


def show(*lines: str) -> None:
    for line in lines:
        print(one_line(line), flush=True)


def columns(rows: Sequence[Sequence[str]]) -> list[str]:
    """One line for each row."""
    cells = [[one_line(cell) for cell in row] for row in rows]
    widths = [max(map(_width_of, column)) for column in zip(*cells, strict=True)]
    return [
        "  ".join(cell + " " * (width - _width_of(cell)) for cell, width in zip(row, widths, strict=True)).rstrip()
        for row in cells
    ]


def _is_seen(character: str) -> bool:
    return character.isprintable() and not _BLANK_CHARACTERS.match(character)


def _width_of(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(each) in "WF" else 1 for each in text)
