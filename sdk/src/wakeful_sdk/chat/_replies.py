"""What it means when a message is a reply to an earlier one."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from wakeful_sdk.chat._marks import Marks
from wakeful_sdk.chat._platform import Incoming, Place
from wakeful_sdk.chat._questions import choice_in

_REMEMBERED = 100
_FORMATTING = re.compile(r"https?://[^\s()<>|]+|^```.*|[\W_]", re.MULTILINE)  # which each service shows in its own way


class Replies:
    """Remembers enough of what was sent to tell an answer to a question, and a quote that adds nothing."""

    def __init__(self, marks: Marks) -> None:
        self._marks = marks
        self._latest: dict[tuple[str, str | None], str] = {}  # by recipient and thread

    def note_reply(self, to: Place, text: str) -> None:
        self._latest[to.group or to.account, to.thread] = _FORMATTING.sub("", text)

    def note_question(self, to: Place, message_id: str, choices: Sequence[str]) -> None:
        questions = self._marks.get("questions", {}) | {f"{to.group or to.account} {message_id}": list(choices)}
        self._marks.set("questions", dict(list(questions.items())[-_REMEMBERED:]))

    def resolved(self, message: Incoming) -> Incoming:
        if not (earlier := message.reply_to):
            return message
        message, where = replace(message, reply_to=None), message.place.group or message.place.account
        if choice := choice_in(message.text, self._marks.get("questions", {}).get(f"{where} {earlier.id}", ())):
            return replace(message, text=choice)
        # The model has its latest reply before it, so to quote that would only expose the task.
        latest = self._latest.get((where, message.place.thread), "")
        if not earlier.text or (earlier.is_own and _FORMATTING.sub("", earlier.text) in latest):
            return message
        quote = f"(in reply to {'you' if earlier.is_own else earlier.author or 'someone'}) {earlier.text}"
        return replace(message, quoted=f"{quote}\n{message.quoted}".strip())
