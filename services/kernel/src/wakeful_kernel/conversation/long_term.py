"""The tiers behind the context: the memory service, or the plugin that the owner has put in its place."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field

from msgspec import Struct
from msgspec.structs import asdict

from wakeful_common.errors import UnreachedError
from wakeful_common.messages import Address, ForgetRequest, Forgotten
from wakeful_common.scopes import readable_from
from wakeful_kernel.conversation.memory_plugin import JOB, MemoryPlugin
from wakeful_kernel.conversation.memory_service import TIMEOUT_S, MemoryService
from wakeful_kernel.household.groups import Groups
from wakeful_kernel.state.records import Records
from wakeful_protocol.references import digests_in
from wakeful_sdk import Document, Recollection


class PendingForgetting(Struct, frozen=True, omit_defaults=True):
    """One that is in the journal, and not yet done in every tier. With no id, it is of the whole scope."""

    scope: str
    id: str | None
    replacement: Document | None = None
    more_ids: tuple[str, ...] = ()

    @property
    def ids(self) -> tuple[str, ...]:
        return () if self.id is None else (self.id, *self.more_ids)

    @property
    def kept_digests(self) -> set[str]:
        return set(digests_in(self.replacement.text) if self.replacement else ())

    def covers(self, scope: str, ids: Collection[str]) -> bool:
        return scope == self.scope and (self.id is None or not set(self.ids).isdisjoint(ids))

    def request(self, key: str) -> ForgetRequest:
        return ForgetRequest(self.scope, self.ids, key, is_correction=self.replacement is not None)


@dataclass
class Unfinished:
    """What the forgettings in the journal will change, so that a reader can be shown the outcome already."""

    erased: set[str] = field(default_factory=set)  # scopes
    documents: set[Address] = field(default_factory=set)
    media: set[Address] = field(default_factory=set)
    corrected: dict[Address, Recollection] = field(default_factory=dict)

    def without_hidden(self, found: list[Recollection]) -> list[Recollection]:
        return [
            each
            for each in found
            if each.scope not in self.erased
            and self.documents.isdisjoint(Address(each.scope, name) for name in (each.id, *each.parents))
        ]


@dataclass(frozen=True)
class LongTerm:
    """Picks the one in use. A plugin that is down is an outage: to fall back on the service would split memory."""

    service: MemoryService
    plugin: MemoryPlugin
    forgettings: Records[PendingForgetting]  # their keys sort oldest first
    groups: Groups

    @property
    def in_use(self) -> MemoryService | MemoryPlugin:
        return self.plugin if self.plugin.backends.is_replaced(JOB) else self.service

    async def erase_unused(self, scope: str) -> None:
        """The back ends that are not in use may hold the scope from when they were."""
        if self.in_use is self.plugin:
            with suppress(UnreachedError):  # the service need not be running at all
                await self.service.erase(scope)
        await self.plugin.erase_unused(scope)

    def readable_from(self, conversation: str) -> list[str]:
        return readable_from(conversation, self.groups.is_in_household(conversation))

    async def unfinished(self, scopes: Collection[str], timeout_s: float = TIMEOUT_S) -> Unfinished:
        """Ask before reading, since a forgetting that ends in between leaves no trace of what it took."""
        unfinished = Unfinished()
        for key, pending in sorted(self.forgettings.items()):
            if (scope := pending.scope) not in scopes:
                continue
            if pending.id is None:
                unfinished.erased.add(scope)
                continue
            forgotten = Forgotten(frozenset(pending.ids))
            if self.in_use is self.service:
                forgotten = (await self.service.trace(pending.request(key), timeout_s)).forgotten
            gone = {Address(scope, each) for each in forgotten.ids}
            unfinished.documents |= gone
            unfinished.media |= {Address(scope, each) for each in forgotten.digests - pending.kept_digests}
            unfinished.corrected = {at: each for at, each in unfinished.corrected.items() if at not in gone}
            if new := pending.replacement:
                unfinished.corrected[Address(scope, new.id)] = Recollection(**asdict(new), scope=scope, tier="document")
        return unfinished
