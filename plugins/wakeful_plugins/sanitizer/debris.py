"""What counts as debris. Every pattern takes time in proportion to the text."""

import re

_ESCAPE = re.compile(
    r"(?:\x1b\[|\x9b)[0-?]*+[ -/]*+[@-~]"  # colours and cursor moves
    r"|\x1b[\]PX^_][^\x07\x1b\n]*+(?:\x07|\x1b\\)"  # titles, links and device strings
    r"|\x1b[ -/]*+[0-~]"
)
_INVISIBLE = re.compile("[\x00-\x08\x0e-\x1f\x7f-\x84\x86-\x9f\ud800-\udfff\ufffe\uffff]+")
_CODE = re.compile(r"(```.*?```|`[^`\n]++`)", re.DOTALL)
_MARKER = re.compile(
    r"</?(?:minimax:)?(?:tool_call|tool_response|function_calls)>|\[/?TOOL_(?:CALLS|RESULTS)\]"
    r"|<\|[a-z][a-z_]{2,40}\|>|</?｜[^<>｜\n]{1,40}｜[^<>\n]{0,100}>"
)
_ROUND_LIMIT = 8

# All debris holds one of these, so clean text need not wake the plugin. Surrogates do not survive the way here.
INVISIBLE_SIGNS = list(filter(_INVISIBLE.match, map(chr, [*range(0xA0), 0xFFFE, 0xFFFF])))
UNREADABLE_SIGNS = [*INVISIBLE_SIGNS, "\ufffd"]
MARKER_SIGNS = ["<|", "｜", "tool_call>", "tool_response>", "function_calls>", "TOOL_"]


def visible(text: str) -> str:
    return _INVISIBLE.sub("", _ESCAPE.sub("", text))


def readable(text: str) -> str:
    return visible(text).replace("\ufffd", "")


def without_markers(text: str) -> str:
    """The words between markers may matter, and stay. In code, a marker is being talked about."""
    if not _MARKER.search(text):
        return text
    return "".join(piece if number % 2 else _unmarked(piece) for number, piece in enumerate(_CODE.split(text)))


def _unmarked(text: str) -> str:
    for _ in range(_ROUND_LIMIT):  # taking one out can put another together
        text, count = _MARKER.subn("", text)
        if not count:
            return text
    return _MARKER.sub(" ", text)
