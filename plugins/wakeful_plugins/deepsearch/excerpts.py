"""Chooses which of a long text the model is shown."""

import re

from wakeful_sdk import ToolError, rarity_scores

from .reader import Document
from .results import one_line

_PART_CHARS = 7_000  # with its heading, under the default WAKEFUL_TOOL_PREVIEW_CHARS
_PASSAGE_CHARS = 500
_MARK_CHARS = 20
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"  # Thai, Japanese, Chinese, Korean


def part_from(document: Document, start: int) -> str:
    length = len(document.text)
    if start >= length:
        raise ToolError(f"the text has only {length} characters")
    end = _end_of_piece(document.text, start, _PART_CHARS)
    heading = f"{one_line(document.title, 200)}\n{one_line(document.url, 600)}\n{document.note}".strip()
    part = f"{heading}\n\n{document.text[start:end]}"
    if end < length:
        return f"{part}\n[Characters {start} to {end} of {length}. Go on with start={end}.]"
    return f"{part}\n[The end.]" if start else part


def passages_about(text: str, query: str, room_chars: int) -> str:
    """Those with the most and the rarest of the query's words, in the text's order. Ties go to the earlier."""
    if len(text) <= room_chars:
        return text
    passages, start = {}, 0
    while start < len(text):
        passages[start] = text[start : _end_of_piece(text, start, _PASSAGE_CHARS)]
        start += len(passages[start])
    folded = [passage.casefold() for passage in passages.values()]
    scores = dict(zip(passages, rarity_scores(_terms(query), folded), strict=True))
    chosen: list[int] = []
    for start in sorted(passages, key=lambda start: -scores[start]):
        room_chars -= len(passages[start]) + _MARK_CHARS
        if room_chars < 0 and chosen:
            break
        chosen.append(start)
    shown, reached = "", 0
    for start in sorted(chosen):
        shown += passages[start] if start == reached else f"\n[start={start}] {passages[start]}"
        reached = start + len(passages[start])
    return shown.strip() + " […]" * (reached < len(text))


def _terms(query: str) -> list[str]:
    """Words, or pairs of characters in scripts that do not set words apart."""
    terms = re.findall(rf"[^\W{_UNSPACED}]{{2,}}", query.casefold())
    for run in re.findall(f"[{_UNSPACED}]+", query):
        terms += [run[index : index + 2] for index in range(max(len(run) - 1, 1))]
    return terms


def _end_of_piece(text: str, start: int, limit_chars: int) -> int:
    """After a line, a sentence or a word, if one ends in the second half."""
    end = start + limit_chars
    if end >= len(text):
        return len(text)
    for separator in ("\n", ". ", "。", " "):
        if (found := text.rfind(separator, start + limit_chars // 2, end)) >= 0:
            return found + len(separator)
    return end
