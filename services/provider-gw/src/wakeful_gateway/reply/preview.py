"""The part of a reply that can be shown while it streams: the answer, up to the first markup in it.

What the markup means is only known at the end, so the rest waits until then.
"""

import re

from wakeful_gateway.reply.markup import CHANNELS, MARKERS, THOUGHTS

_SKIPPED = THOUGHTS | dict.fromkeys(CHANNELS, "final<|message|>")
_MARKER = re.compile("|".join(map(re.escape, MARKERS)))
_BEGINNINGS = {marker[:size] for marker in MARKERS for size in range(1, len(marker))}
_LAST_BRACKET = re.compile(r"[<\[◁][^<\[◁]*+\Z")
_BARE_CALL = re.compile(r"\{|\[\s*+\{|\[?[\w.]++\(")
_MAY_BE_BARE_CALL = re.compile(r"\[\s{0,8}\Z|\[[\w.]{1,64}\Z")


class Preview:
    """Holds back streamed text that may be markup, and releases the rest."""

    def __init__(self, has_tools: bool) -> None:
        self._has_tools = has_tools
        self._held = ""  # may be the start of a marker
        self._closing = ""  # what ends the thought in progress
        self._indent: list[str] = []  # space before the answer: shown with it, unless a thought comes between
        self._shown: list[str] = []
        self._has_thought = self._has_stopped = False

    def feed(self, text: str) -> str:
        if self._has_stopped:
            return ""
        text, self._held = self._held + text, ""
        if not self._shown and not (text := self._after_thought(text)):
            return ""
        if marker := _MARKER.search(text):
            text, self._has_stopped = text[: marker.start()], True
        elif (last := _LAST_BRACKET.search(text)) and last[0] in _BEGINNINGS:
            text, self._held = text[: last.start()], last[0]
        if text:
            if not self._shown and not self._has_thought:
                text = "".join(self._indent) + text
            self._shown.append(text)
        return text

    def rest_of(self, answer: str) -> str:
        shown = "".join(self._shown)
        return answer[len(shown) :] if answer.startswith(shown) else ""

    def _after_thought(self, text: str) -> str:
        if not self._has_thought and (opening := _MARKER.match(text.lstrip())) and opening[0] in _SKIPPED:
            self._closing, self._has_thought = _SKIPPED[opening[0]], True
        if self._closing:
            thought, closing, text = text.partition(self._closing)
            if not closing:
                self._held = thought[-len(self._closing) :]
                return ""
            self._closing = ""
        answer = text.lstrip()
        self._indent.append(text[: len(text) - len(answer)])
        self._has_stopped = self._has_tools and bool(_BARE_CALL.match(answer))
        if answer in _BEGINNINGS or (self._has_tools and _MAY_BE_BARE_CALL.match(answer)):
            self._held = answer
        return "" if self._has_stopped or self._held else answer
