"""OneBot never redelivers, so what was missed is read from NapCat's history."""

import time
from typing import Any

from wakeful_sdk.chat import Marks

from .actions import Actions, FailedError, Json
from .segments import Message

CATCH_UP_LIMIT = 1000  # messages of one conversation
_FIRST_PAGE, _PAGE = 20, 100
_OVERLAP_S = 120  # events come out of order, and QQ's clock is not NapCat's
_ADVANCED_EVERY_S = 60


class Bookmark:
    """How far a conversation has been read.

    All that is older than `since` has been read, and so have the messages in `seen`.
    """

    def __init__(self, marks: Marks, me: int) -> None:
        self._marks, self._name = marks, f"read by {me}"
        mark = marks.get(self._name)
        self.is_new = mark is None
        self.since: int = mark["since"] if mark else int(time.time())
        self._seen: dict[str, int] = mark["seen"] if mark else {}
        self._advanced_at: float = 0

    def __contains__(self, message: Message) -> bool:
        return message.key in self._seen

    def add(self, message: Message) -> None:
        self._seen[message.key] = message.time

    def is_due(self, now: float) -> bool:
        """With heartbeats off, chatter would otherwise pile up in `seen` for ever."""
        return now - self._advanced_at > _ADVANCED_EVERY_S

    def advance(self, now: float) -> None:
        self._advanced_at = now
        self.since = max(self.since, int(min(now, time.time())) - _OVERLAP_S)
        self._seen = {key: at for key, at in self._seen.items() if at >= self.since}
        self._marks.set(self._name, {"since": self.since, "seen": self._seen})


async def page_of(actions: Actions, chat: Json, count: int, until_id: int | None = None) -> list[Any]:
    """Oldest first, up to and with `until_id`. `chat` has a `group_id` or a `user_id`."""
    action = "get_group_msg_history" if "group_id" in chat else "get_friend_msg_history"
    try:
        # Without reverseOrder it reads forwards. That spelling is the one that old and new versions both take.
        data = await actions.call(
            action, **chat, count=count, message_seq=until_id, reverseOrder=True, parse_mult_msg=False
        )
    except FailedError as error:
        if str(error).endswith("不存在"):  # "does not exist" is how it says that there are none
            return []
        raise
    return list(data["messages"])


async def read_since(actions: Actions, chat: Json, since: int) -> tuple[list[Json], bool]:
    """The messages, oldest first, and whether those are all."""
    found: dict[int, Json] = {}
    until_id = None
    while len(found) < CATCH_UP_LIMIT:
        page = await page_of(actions, chat, _PAGE if found else _FIRST_PAGE, until_id)
        page = [each for each in page if _is_dated(each) and each["message_id"] not in found]
        found = {each["message_id"]: each for each in page if each["time"] >= since} | found
        if not page or page[0]["time"] < since:  # a short page is not the end: NapCat leaves out what it cannot parse
            return list(found.values()), True
        until_id = page[0]["message_id"]
    return list(found.values())[-CATCH_UP_LIMIT:], False


def _is_dated(raw: Any) -> bool:
    return isinstance(raw, dict) and isinstance(raw.get("time"), int) and isinstance(raw.get("message_id"), int)
