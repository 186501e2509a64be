"""Cuts long text where a reader would."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Callable

_BREAKS = ("\n\n", "\n", "。", ". ", " ")  # best first
_FENCE = re.compile(r"^```(?:[\w+#-]{0,20}(?=[^`\n]*$))", re.MULTILINE)
_CLOSING = "\n```"
_JOINER = "\u200d"


def split_text(text: str, limit: int, measure: Callable[[str], int] = len) -> list[str]:
    """Pieces that each measure at most `limit`, which is 64 or more. A character must measure at least 1.

    Only white space at a cut is dropped. A block of code that is cut is closed, and opened again in the next piece.
    """
    pieces, start, opening = [], 0, ""
    while start < len(text):
        window = text[start : start + limit]
        if start + limit >= len(text) and measure(opening + window) <= limit:
            pieces.append(opening + window)
            break
        piece = opening + window[: (end := cut(window, limit - measure(opening + _CLOSING), measure))]
        fences = _FENCE.findall(piece)
        opening = f"{fences[-1]}\n" if len(fences) % 2 else ""
        pieces.append(piece.rstrip() + _CLOSING * bool(opening))
        start += end
    return [piece.strip("\n") for piece in pieces if piece.strip()]


def cut(window: str, room: int, measure: Callable[[str], int]) -> int:
    """Where to end a piece so that it measures at most `room`."""
    fitting = max(1, bisect_right(range(1, len(window) + 1), room, key=lambda end: measure(window[:end])))
    for mark in _BREAKS:
        if (found := window.rfind(mark, fitting // 2, fitting)) >= 0:
            return found + len(mark)
    for end in range(min(fitting, len(window) - 1), fitting // 2, -1):  # not within an emoji, or before an accent
        if _JOINER not in window[end - 1 : end + 1] and unicodedata.category(window[end]) not in ("Mn", "Mc", "Sk"):
            return end
    return fitting
