"""The named conversations that a person or a group has beside the main one."""

import asyncio
import itertools
import unicodedata
from collections import Counter

from msgspec import Struct

from wakeful_common.errors import ConflictError, InvalidError
from wakeful_common.scopes import with_topic
from wakeful_kernel.state.records import Records

NAME_LIMIT_CHARS = 100
_TITLE_CHARS = 60
TOPIC_LIMIT = 50_000  # for each person or group: ten new threads a day for over ten years


class Topic(Struct, frozen=True):
    audience: str
    name: str  # as it was first spelled
    used_at: float = 0
    thread: str | None = None  # the thread on a chat service that it stands for


class Topics:
    """Knows each topic by its name, whatever the letter case."""

    def __init__(self, records: Records[Topic]) -> None:
        self._records = records
        self._counts = Counter(each.audience for each in records.values())
        self._by_thread = {(each.audience, each.thread): each.name for each in records.values() if each.thread}

    def spelled(self, audience: str, name: str | None) -> str | None:
        """The name that this topic has, or would get. Raises InvalidError for one that no topic can have."""
        if name is None:
            return None
        return known.name if (known := self.find(audience, name)) else _checked(name)

    def find(self, audience: str, name: str) -> Topic | None:
        return self._records.get(_key(audience, _checked(name)))

    def check_room(self, audience: str, name: str | None) -> None:
        if name is not None and self._counts[audience] >= TOPIC_LIMIT and not self.find(audience, name):
            raise ConflictError(
                f"You have {TOPIC_LIMIT:,} topics, which is the limit. Use one of them, or delete some."
            )

    def of_thread(self, audience: str, thread: str, title: str) -> str:
        """The name that this thread has, or else a free one that is made of its title, whatever that holds."""
        if known := self._by_thread.get((audience, thread)):
            return known
        shown = "".join(each if each.isprintable() or each == "\u200d" else " " for each in title.replace("/", "-"))
        name = unicodedata.normalize("NFC", " ".join(shown.split()))
        name = f"{name[:_TITLE_CHARS]}…" if len(name) > _TITLE_CHARS else name if name.strip(". ") else "Thread"
        numbered = itertools.chain([name], (f"{name} ({number})" for number in itertools.count(2)))
        return next(each for each in numbered if _key(audience, each) not in self._records)

    def note_use(self, audience: str, name: str, at: float, thread: str | None = None) -> None:
        self._counts[audience] += (key := _key(audience, name)) not in self._records
        if known := self._records.get(key):
            thread = known.thread
        elif thread:
            self._by_thread[audience, thread] = name
        self._records.put(key, Topic(audience, name, at, thread))

    def erase(self, audience: str) -> None:
        for topic in self.of(audience):
            self.delete(topic)

    def of(self, audience: str) -> list[Topic]:
        """The most recently used comes first."""
        own = [each for each in self._records.values() if each.audience == audience]
        return sorted(own, key=lambda each: -each.used_at)

    def delete(self, topic: Topic) -> asyncio.Future[None]:
        """Only its name. Its conversations are erased apart."""
        self._counts[topic.audience] -= (key := _key(topic.audience, topic.name)) in self._records
        self._by_thread.pop((topic.audience, topic.thread or ""), None)
        return self._records.delete(key)


def _checked(name: str) -> str:
    name = unicodedata.normalize("NFC", name).strip(" ")
    has_controls = any(unicodedata.category(each) in ("Cc", "Cs", "Zl", "Zp") for each in name)
    if not name.strip().strip(".") or len(name) > NAME_LIMIT_CHARS or has_controls or "/" in name:
        raise InvalidError(
            f"{name[:NAME_LIMIT_CHARS]!r} cannot be a topic's name. Use 1 to {NAME_LIMIT_CHARS} characters "
            "on one line, with no slash, and not dots alone."
        )
    return name


def _key(audience: str, name: str) -> str:
    return with_topic(audience, name.casefold())
