"""Group chats, and which of them are the household's."""

from datetime import datetime

from msgspec import Struct

from wakeful_common.bus import Empty, Endpoint


class Group(Struct, frozen=True):
    name: str
    is_household: bool = False
    heard_at: datetime | None = None


class GroupMark(Struct):
    name: str
    is_household: bool


LIST_GROUPS = Endpoint("kernel", "groups.list", Empty, list[Group])
MARK_GROUP = Endpoint("kernel", "groups.mark", GroupMark, Empty)
