"""The tiers behind the context: the memory service, or the plugin that the owner has put in its place."""

from dataclasses import dataclass

from msgspec import Struct

from wakeful_kernel.conversation.memory_plugin import JOB, MemoryPlugin
from wakeful_kernel.conversation.memory_service import MemoryService
from wakeful_sdk import Document


class PendingForgetting(Struct, frozen=True, omit_defaults=True):
    """One that is in the journal, and not yet done in every tier. With no id, it is of the whole scope."""

    scope: str
    id: str | None
    at: float
    replacement: Document | None = None


@dataclass(frozen=True)
class LongTerm:
    """Picks the one in use. A plugin that is down is an outage: to fall back on the service would split memory."""

    service: MemoryService
    plugin: MemoryPlugin

    @property
    def in_use(self) -> MemoryService | MemoryPlugin:
        return self.plugin if self.plugin.backends.is_replaced(JOB) else self.service
