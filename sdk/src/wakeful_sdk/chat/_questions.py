"""Questions of approval, which must be shown whole and literally, and the words that answer them."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Literal, NamedTuple, cast

from msgspec import Struct

from wakeful_sdk.chat._splitting import cut

_Style = Literal["text", "bold", "code", "block"]
_STYLED = re.compile(
    r"^(?P<fence>`{3,}+)[^`\n]*+\n(?P<block>.*?)\n(?P=fence)$|`(?P<code>[^`\n]++)`|\*\*(?P<bold>[^*`\n]++)\*\*",
    re.MULTILINE | re.DOTALL,
)


class Passage(Struct, frozen=True):
    """A stretch of a question, to be shown exactly as it is, straight after the one before."""

    text: str
    style: Literal["text", "bold", "code", "block"] = "text"

    @property
    def plain(self) -> str:
        """For a service with no styles. Backticks show where code begins and ends."""
        if self.style == "block":
            fence = "`" + max(["``", *re.findall("`+", self.text)], key=len)
            return f"{fence}\n{self.text}\n{fence}"
        return f"`{self.text}`" if self.style == "code" else self.text


class _Answer(NamedTuple):
    label: str
    number: str  # the same whichever others are on offer, so that a habit never gives another answer


_ANSWERS = {
    "/approve": _Answer("Allow once", "1"),
    "/approve task": _Answer("For this task", "2"),
    "/always": _Answer("Always", "3"),
    "/deny": _Answer("Deny", "0"),
}
_PLAIN_WORDS = {"yes": "1", "同意": "1", "no": "0", "拒绝": "0"}


def label_of(choice: str) -> str:
    """The words for a choice's button: `/approve ID task` gives "For this task"."""
    return _answer_of(choice).label


def how_to_reply(choices: Sequence[str]) -> Passage:
    lines = (f"{answer.number} - {answer.label}" for answer in map(_answer_of, choices))
    return Passage("\n".join(["\n\nYou can also reply to this message with just a number:", *lines]))


def choice_in(reply: str, choices: Sequence[str]) -> str | None:
    """A signature may follow a number or a label. Nothing may follow a yes, since that could be a condition."""
    said = reply.strip().lower()
    first_line = _PLAIN_WORDS.get(said.rstrip(".!。！")) or said.partition("\n")[0].strip(" \r.。")
    return next((each for each in choices if first_line in map(str.lower, _answer_of(each))), None)


def passages_of(question: str) -> Iterator[Passage]:
    done = 0
    for span in _STYLED.finditer(question):
        style = cast(_Style, span.lastgroup)
        yield Passage(question[done : span.start()])
        yield Passage(span[style], style)
        done = span.end()
    yield Passage(question[done:])


def split_question(passages: Sequence[Passage], limit: int, measure: Callable[[Passage], int]) -> list[list[Passage]]:
    """Parts that each fit in `limit`. Not a character is dropped.

    Several parts are numbered. So none is blank, or begins with arguments, which could pass for Wakeful's own words.
    """
    limit -= measure(Passage("(999/999)\n"))
    parts: list[list[Passage]] = [[]]
    room = limit
    for passage in passages:

        def size(text: str, style: _Style = passage.style) -> int:
            return measure(Passage(text, style))

        rest = passage.text
        while rest:
            window = rest[:limit]
            fits = window == rest and size(rest) <= room
            if not fits and room < limit // 2:
                parts.append([])
                room = limit
                continue
            end = len(rest) if fits else cut(window, room, size)
            parts[-1].append(Passage(rest[:end], passage.style))
            room, rest = room - size(rest[:end]) if fits else 0, rest[end:]
    if len(parts) == 1:
        return parts
    return [[Passage(f"({number}/{len(parts)})\n"), *part] for number, part in enumerate(parts, 1)]


def _answer_of(choice: str) -> _Answer:
    words = choice.split()
    return _ANSWERS.get(" ".join(words[:1] + words[2:]), _Answer(choice, choice))
