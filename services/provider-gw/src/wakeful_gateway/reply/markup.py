"""Parts a model's whole text into its answer, its thinking and its tool calls.

A server that does not know a model's chat template passes all three on as text. But a model may also just be writing
about such markup, so what is in code, is part of a sentence, or is quoted from the request stays as it was written.
"""

import re
from functools import cached_property

from wakeful_common.messages import ModelRequest
from wakeful_gateway.reply.text_calls import OPENINGS, TextCall, UnreadableError, after_opening, read_calls

THOUGHTS = {
    "<think>": "</think>",
    "<thinking>": "</thinking>",
    "<thought>": "</thought>",
    "<seed:think>": "</seed:think>",
    "[THINK]": "[/THINK]",  # Mistral
    "◁think▷": "◁/think▷",  # Kimi
    "<|channel>thought": "<channel|>",  # Gemma
    "<|START_THINKING|>": "<|END_THINKING|>",  # Command
}
CHANNELS = ("<|start|>", "<|channel|>")  # how gpt-oss begins each part of a reply
_TURN_ENDS = (
    "<|end|>",
    "<|return|>",
    "<|im_end|>",
    "<|eot_id|>",
    "<|endoftext|>",
    "<end_of_turn>",
    "<turn|>",
    "<｜end▁of▁sentence｜>",
)
MARKERS = (*THOUGHTS, *THOUGHTS.values(), *CHANNELS, *_TURN_ENDS, *OPENINGS)
CALL_LIMIT = 64

_OPENING_OF = {closing: opening for opening, closing in THOUGHTS.items()}
_CODE_OR_MARKER = re.compile(
    r"(`{3,8}).*?\1|^```.*|^~~~.*?(?:^~~~|\Z)|``[^\n]+?``|`[^`\n]++`"
    rf"|(?P<marker>{'|'.join(map(re.escape, MARKERS))})",
    re.DOTALL | re.MULTILINE,
)
_CHANNEL = re.compile(
    r"(?:<\|start\|>assistant)?<\|channel\|>(?P<name>\w++)(?: ?<\|constrain\|>\w*+| json)? ?<\|message\|>"
)
_CHANNEL_END = re.compile(r"<\|end\|>|(?=<\|start\|>|<\|channel\|>)|\Z")
_THOUGHT_END = re.compile("|".join(map(re.escape, _OPENING_OF)))
_SENTENCE_GOES_ON = re.compile(r""" ?[.,:;!?)"'”」*…/(—-]| [a-z]|\Z""")
_LINE_END = re.compile(r" *+(?:\n|\Z)")
_LONE_MARKUP = re.compile(r"[!-~▁｜]{1,200}+(?: (?:to|name)=\S{0,200}+)? *+(?:\n|\Z)")
_TEXT_END = re.compile(r"\s*+\Z")
_BARE_CALL = re.compile(r'\s*+(?:\[\s*+)?(?:\{(?=.*?"(?:arguments|parameters)"\s*+:)|[\w.]++\()', re.DOTALL)


class ParsedText:
    """A model's text, split into its answer and its tool calls.

    `unreadable` is a call that could not be read, which ends the reading: what follows may depend on it.
    """

    def __init__(self, text: str, request: ModelRequest) -> None:
        self._text, self._request = text, request
        self._question = next((each.text for each in reversed(request.messages) if each.role == "user"), "")
        self._kept: list[str] = []
        self._done = 0  # the text before this is in `_kept`, or left out
        self._has_answered = self._has_thought = self._has_channels = False
        self._mentioned = {
            tag for tag, closing in THOUGHTS.items() if tag in self._question or closing in self._question
        }
        self._tries = 0
        self.calls: list[TextCall] = []
        self.unreadable: UnreadableError | None = None
        position = 0
        while found := _CODE_OR_MARKER.search(text, position):
            self._has_answered = self._has_answered or bool(text[position : found.start()].strip())
            position = max(found.end(), self._read(found["marker"], found.start()) if found["marker"] else 0)
            self._has_answered |= position > self._done
        self.answer = "".join([*self._kept, text[self._done :]])
        if self._done:
            self.answer = self.answer.strip()
        self._read_bare_call()

    def _read(self, marker: str, start: int) -> int:
        """Gives where to read on, or 0 if the marker is only spoken of."""
        if marker in THOUGHTS:
            return self._thought(marker, start)
        if marker in _OPENING_OF:
            return self._end_of_unopened_thought(marker, start)
        if marker in _TURN_ENDS:
            return self._turn_end(marker, start)
        if channel := _CHANNEL.match(self._text, start):
            return self._channel(channel)
        return self._call(marker, start)

    def _thought(self, tag: str, start: int) -> int:
        end, is_first = start + len(tag), not (self._has_answered or self._has_thought)
        if tag in self._mentioned and (not is_first or self._text.startswith(" ", end)):
            return 0
        if not self._is_in_sentence(start, end):
            closing = self._text.find(THOUGHTS[tag], end)
            if closing >= 0 or not (self._has_answered or tag in self._mentioned):
                self._has_thought = True
                return self._leave_out(start, closing + len(THOUGHTS[tag]) if closing >= 0 else len(self._text))
        self._mentioned.add(tag)
        return 0

    def _end_of_unopened_thought(self, tag: str, start: int) -> int:
        """Some templates put the opening tag in the prompt."""
        end = start + len(tag)
        if self._has_thought or self._is_in_sentence(start, end):
            return 0
        if _OPENING_OF[tag] in self._mentioned and not (self._begins_line(start) and _LINE_END.match(self._text, end)):
            return 0
        return self._begin_anew(end)

    def _channel(self, header: re.Match[str]) -> int:
        start, end = header.span()
        if not self._has_channels and self._has_answered:
            if self._is_in_sentence(start, end) or "<|channel|>" in self._question:
                return 0
            if header["name"] == "final":  # the analysis was opened in the prompt
                self._begin_anew(start)
        self._has_channels = self._has_thought = True
        if header["name"] == "analysis" and (closing := _CHANNEL_END.search(self._text, end)):
            end = closing.end()
        return self._leave_out(start, end, "\n\n")

    def _turn_end(self, marker: str, start: int) -> int:
        end = start + len(marker)
        if marker in self._question and not self._has_channels:
            return 0
        is_last = _TEXT_END.match(self._text, end) and self._text[start - 1 : start] != " "
        return self._leave_out(start, end) if is_last or self._text.startswith(CHANNELS, end) else 0

    def _call(self, marker: str, start: int) -> int:
        try:
            if (read := read_calls(self._text, start)) is None:
                return self._give_up(start, UnreadableError("")) if self._is_begun(marker, start) else 0
        except UnreadableError as error:
            self._tries += 1
            is_example = not (error.name or self._begins_line(start)) and self._text[start - 1] == " "
            if is_example and marker in self._question and self._tries <= CALL_LIMIT:
                return 0
            return self._give_up(start, error)
        calls, end = read
        self._tries += len(calls) or 1
        if self._tries > CALL_LIMIT:
            return self._give_up(start, UnreadableError("", f"a reply may hold only {CALL_LIMIT} calls"))
        if calls and self._text[start:end] in self._given:
            return end
        self.calls += calls
        return self._leave_out(start, end) if self._request.tools or not calls else end

    def _is_begun(self, marker: str, start: int) -> bool:
        """Whether an opening that no known form follows is still meant as a call."""
        if marker in self._question:
            return False
        end = after_opening(self._text, start)
        runs_on = end > start and self._text[end - 1] in ">]" and re.match("[A-Za-z]", self._text[end : end + 1])
        return bool(runs_on or (self._begins_line(start) and _LONE_MARKUP.match(self._text, start)))

    def _give_up(self, start: int, error: UnreadableError) -> int:
        closing = _THOUGHT_END.search(self._text, start)
        if closing and (end := self._end_of_unopened_thought(closing[0], closing.start())):
            return end
        self.unreadable = error
        return self._leave_out(start, len(self._text)) if self._request.tools else len(self._text)

    def _read_bare_call(self) -> None:
        """With no markup, only the name of a declared tool tells a call from an answer that is JSON."""
        declared, text = {tool.name for tool in self._request.tools}, self.answer.strip()
        if self.calls or self.unreadable or not declared or not _BARE_CALL.match(text) or text in self._given:
            return
        try:
            calls, end = read_calls(text, 0) or ([], 0)
        except UnreadableError as error:
            if error.name in declared and text[0] in "[{":
                self.answer, self.unreadable = "", error
            return
        if end == len(text) and 0 < len(calls) <= CALL_LIMIT and all(call.name in declared for call in calls):
            self.answer, self.calls = "", calls

    @cached_property
    def _given(self) -> str:
        """A page or a file could otherwise run a tool just by being quoted."""
        return "\0".join(each.text for each in self._request.messages if each.role != "assistant")

    def _leave_out(self, start: int, end: int, gap: str = "") -> int:
        self._kept += [self._text[self._done : start], gap]
        self._done = end
        return end

    def _begin_anew(self, start: int) -> int:
        """All before `start` has turned out to be thinking."""
        self._kept, self.calls, self._done = [], [], start
        self._has_answered, self._has_thought = False, True
        return start

    def _begins_line(self, start: int) -> bool:
        return start == self._done or self._text[max(0, start - 16) : start].rstrip(" \t")[-1:] in "\n"

    def _is_in_sentence(self, start: int, end: int) -> bool:
        is_set_off = not self._begins_line(start) and self._text[start - 1] in " \"'“「(*"
        return is_set_off and bool(_SENTENCE_GOES_ON.match(self._text, end))
