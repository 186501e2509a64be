"""Tells the agent what a thread is about, with the first message that it gets there."""

import hashlib

from msgspec.structs import replace

from wakeful_sdk._helpers.text import encodable
from wakeful_sdk.chat._marks import Marks
from wakeful_sdk.chat._platform import Incoming, Place, Thread

_REMEMBERED = 1000  # an older thread is introduced once more
_TITLE_LIMIT_CHARS, _OPENING_LIMIT_CHARS = 1000, 20_000


class KnownThreads:
    """The threads that the agent has been told of."""

    def __init__(self, marks: Marks) -> None:
        self._marks = marks

    def is_new(self, message: Incoming) -> bool:
        """A command goes to no model, so it introduces nothing."""
        is_said = message.thread is not None and not message.text.lstrip().startswith("/")
        return is_said and _key(message.place) not in self._marks.get("known", ())

    def note(self, message: Incoming) -> None:
        if self.is_new(message):
            self._marks.set("known", [*self._marks.get("known", ()), _key(message.place)][-_REMEMBERED:])


def introduced(message: Incoming, thread: Thread) -> Incoming:
    title, opening = encodable(thread.title), encodable(thread.opening[:_OPENING_LIMIT_CHARS])
    lines = [f"(this thread's title) {title}"] if title else []
    lines += [f"(this thread began with) {opening}"] if opening else []
    message = replace(message, thread=Thread(title=title or opening))
    if thread.is_senders and message.text:
        return replace(message, text="\n".join([*lines, message.text]))
    return replace(message, quoted="\n".join([*lines, message.quoted]).strip())


def title_of(message: Incoming) -> str | None:
    """None outside threads."""
    return encodable(message.thread.title or message.text)[:_TITLE_LIMIT_CHARS] if message.thread else None


def _key(place: Place) -> str:
    return hashlib.sha256(f"{place.group or place.account} {place.thread}".encode()).hexdigest()[:16]
