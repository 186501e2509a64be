"""Reads a formatted message as Markdown. It goes by the fields, so a kind of block that is new keeps its text."""

from collections.abc import Iterator
from typing import Any

_FILES = ("photo", "document", "video", "animation", "audio", "voice_note")
_TEXTS = ("summary", "text", "alternative_text", "expression", "button")
_PARTS = ("blocks", "items", "buttons", "cells", "location", "caption", "credit")


def text_in(blocks: list[dict[str, Any]]) -> str:
    return "\n".join(filter(None, map(_block, blocks)))


def files_in(blocks: list[dict[str, Any]]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each one's kind and description. Of a photo, that is the largest size."""
    for block in blocks:
        for kind in _FILES:
            if file := block.get(kind):
                yield kind, file[-1] if kind == "photo" else file
        yield from files_in(block.get("blocks", []) + block.get("items", []))


def _block(block: dict[str, Any]) -> str:
    kind = block.get("type")
    if kind in ("anchor", "divider"):
        return ""
    if not block.keys() & {*_FILES, *_TEXTS, *_PARTS}:
        return f"(a part that cannot be read: {kind})"
    lines = [_inline(block), text_in(block.get("blocks", [])), *map(_item, block.get("items", []))]
    lines += [" | ".join(map(_inline, row)) for row in block.get("cells", [])]
    if place := block.get("location"):
        lines.append(f"(a location: {place['latitude']}, {place['longitude']})")
    lines += [_inline(block.get(name)) for name in ("buttons", "caption", "credit")]
    text = "\n".join(filter(None, lines))
    if kind == "heading":
        return f"{'#' * min(block.get('size', 1), 6)} {text}"
    if kind == "pre":
        return f"```{block.get('language', '')}\n{text}\n```"
    return "> " + text.replace("\n", "\n> ") if str(kind).endswith("quote") else text


def _item(item: dict[str, Any]) -> str:
    box = ("[x] " if item.get("is_checked") else "[ ] ") if item.get("has_checkbox") else ""
    return f"{item.get('label') or '-'} {box}{text_in(item.get('blocks', []))}".replace("\n", "\n  ")


def _inline(text: Any) -> str:
    if isinstance(text, list):
        return "".join(map(_inline, text))
    if not isinstance(text, dict):
        return str(text or "")
    words = "".join(_inline(text.get(name)) for name in _TEXTS)
    if text.get("type") == "strikethrough":
        return f"~~{words}~~"
    return f"[{words}]({text['url']})" if text.get("url", words) != words else words
