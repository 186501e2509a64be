"""A compact list of tools, from which a model can pick when its search found nothing sure."""

from collections.abc import Sequence

from wakeful_kernel.tools.meanings import first_sentence
from wakeful_sdk import ToolSpec

_WORDS_CHARS = (50, 25)  # on each tool, and if there is no room for that


def listing(tools: Sequence[ToolSpec], limit_chars: int) -> str:
    """A tool a line. If they are too many, the largest families, such as `mail_*`, have a line each."""
    for words_chars in _WORDS_CHARS:
        if _size(lines := [_line(tool, words_chars) for tool in tools]) <= limit_chars:
            return "\n".join(lines)
    families: dict[str, dict[str, str]] = {}
    for tool, line in zip(tools, lines, strict=True):
        families.setdefault(tool.name.partition("_")[0], {})[tool.name] = line
    folded: list[str] = []
    for stem, own in sorted(families.items(), key=lambda pair: -len(pair[1])):
        if len(own) == 1 or _size(lines) <= limit_chars - min(_size(folded), limit_chars // 2):
            break
        folded.append(f"{stem}_* ({len(own)}): {', '.join(name.removeprefix(f'{stem}_') for name in own)}")
        lines = [line for line in lines if line not in own.values()]
    return _fitted([*folded, *lines], limit_chars)


def _line(tool: ToolSpec, words_chars: int) -> str:
    return f"{tool.name}: {_cut(first_sentence(tool), words_chars)}".removesuffix(": ")


def _fitted(lines: list[str], limit_chars: int) -> str:
    """The longest lines give way first, but no name is cut: then the last lines go."""
    room_chars, width = limit_chars, limit_chars
    for place, length in enumerate(sorted(map(len, lines))):
        if length > (width := room_chars // (len(lines) - place) - 1):
            break
        room_chars -= length + 1
    parts = (line.partition(": ") for line in lines)
    text = "\n".join(f"{name}: {_cut(rest, width - len(name) - 2)}".removesuffix(": ") for name, _, rest in parts)
    return _cut(text, limit_chars, at="\n")


def _cut(text: str, limit_chars: int, at: str = " ") -> str:
    if len(text) <= limit_chars:
        return text
    if limit_chars < 3:
        return ""
    start = text[: limit_chars - 1]
    whole = start.rpartition(at)[0]
    return f"{whole}{at}…" if len(whole) > limit_chars // 2 else f"{start}…"


def _size(lines: list[str]) -> int:
    return sum(len(line) + 1 for line in lines)
