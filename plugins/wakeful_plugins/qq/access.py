"""Who may do what. It goes by the sender that the kernel stamps on each call, since tasks pre-empt each other."""

from collections.abc import Iterable
from typing import Annotated

from msgspec import Meta, json

from wakeful_sdk import ToolContext, ToolError, Untrusted

from .actions import Actions, Json

Number = Annotated[int, Meta(gt=0)]  # of an account or a group

_LISTED = 100


class Access:
    """Checks who is asking, and is a tool's only way to the actions."""

    def __init__(self, actions: Actions, channel: str) -> None:
        self._actions, self._prefix = actions, f"{channel}:"

    def as_owner(self, context: ToolContext) -> Actions:
        if not context.sender.is_owner:
            raise ToolError("only the owner may do that")
        return self._actions

    def in_group(self, context: ToolContext, group: int | None) -> tuple[Actions, int]:
        """The group to look at, which for a guest can be only the one that they are speaking in."""
        here = self._group_of(context)
        if not context.sender.is_owner and (not here or group not in (None, here)):
            raise ToolError("a guest may look only at the QQ group that they are speaking in")
        if not (chosen := group or here):
            raise ToolError("name the group by its number; qq_groups lists them")
        return self._actions, chosen

    def _group_of(self, context: ToolContext) -> int | None:
        group = context.sender.group or ""
        number = group.removeprefix(self._prefix)
        return int(number) if group.startswith(self._prefix) and number.isdecimal() else None


def chat_of(user: int | None, group: int | None) -> Json:
    if bool(user) == bool(group):
        raise ToolError("give either a user or a group")
    return {"group_id": group} if group else {"user_id": user}


def outside(result: object) -> Untrusted:
    """For a result that may hold what the agent itself has sent, and so must vouch for no link."""
    return Untrusted(json.encode(result).decode())


def picked(row: Json, *names: str) -> Json:
    """NapCat gives much more, such as friends' birthdays and phone numbers."""
    return {name: row[name] for name in names if row.get(name) not in (None, "")}


def listing(rows: Iterable[Json], search: str, *names: str) -> Json:
    chosen = (picked(row, *names) for row in rows)
    found = [row for row in chosen if any(search.casefold() in str(value).casefold() for value in row.values())]
    more = {"note": f"These are the first {_LISTED}. Narrow them with `search`."} if len(found) > _LISTED else {}
    return {"count": len(found), "items": found[:_LISTED], **more}
