"""The groups that have been heard from, and which of them are the household's."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime

from msgspec.structs import replace

from wakeful_common.errors import NotFoundError
from wakeful_common.messages import Empty, Group, GroupMark
from wakeful_common.scopes import GROUP_PREFIX, audience_in, is_groups
from wakeful_kernel.state.records import Records


@dataclass(frozen=True)
class Groups:
    """Tells whether a conversation has what the household shares."""

    records: Records[Group]  # by name
    clock: Callable[[], float]

    def is_in_household(self, conversation: str) -> bool:
        """Each person's own is. A group may hold strangers, so it is only once the owner has said so."""
        if not is_groups(conversation):
            return True
        group = self.records.get(_name_in(conversation))
        return bool(group and group.is_household)

    def note_message_in(self, name: str) -> None:
        now = datetime.fromtimestamp(self.clock() // 60 * 60, UTC)  # so that a busy group is seldom written
        if (group := self.records.get(name, Group(name))).heard_at != now:
            self.records.put(name, replace(group, heard_at=now))

    def note_stored(self, conversations: Iterable[str]) -> None:
        """Format 1 kept no list."""
        for name in sorted({_name_in(each) for each in conversations if is_groups(each)}.difference(self.records)):
            self.records.put(name, Group(name))

    async def listing(self, _: Empty) -> list[Group]:
        return [self.records[name] for name in sorted(self.records)]

    async def mark(self, request: GroupMark) -> Empty:
        if (group := self.records.get(request.name)) is None:
            raise NotFoundError(f"Nobody has written in a group named {request.name[:70]!r}. Write there first.")
        await self.records.put(group.name, replace(group, is_household=request.is_household))
        return Empty()


def _name_in(conversation: str) -> str:
    return audience_in(conversation).removeprefix(GROUP_PREFIX)
