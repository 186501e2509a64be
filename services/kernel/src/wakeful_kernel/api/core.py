"""What the kernel offers to the plugin host."""

import asyncio
from collections.abc import Callable
from typing import NamedTuple

from wakeful_common.bus import Bus
from wakeful_common.settings import Settings
from wakeful_kernel.agents.agents import Agents
from wakeful_kernel.api.intake import Intake
from wakeful_kernel.conversation.media import MediaCache
from wakeful_kernel.conversation.persona import Persona
from wakeful_kernel.extensions.backends import Backends
from wakeful_kernel.extensions.events import Events
from wakeful_kernel.extensions.registry import Registry
from wakeful_kernel.household.local_time import LocalTime
from wakeful_kernel.household.outbox import Outbox
from wakeful_kernel.household.people import Directory
from wakeful_kernel.household.secret_filter import SecretFilter
from wakeful_kernel.memory.memories import Memories
from wakeful_kernel.state.journal import Journal
from wakeful_kernel.state.journal_writer import JournalWriter
from wakeful_kernel.turn.gateway import Gateway
from wakeful_kernel.workspace.undo import Undo


class Core(NamedTuple):
    """Only the code that puts the host together takes this. It hands each of its classes what that one uses."""

    settings: Settings
    bus: Bus
    new_id: Callable[[], str]
    writer: JournalWriter
    journal: Journal
    registry: Registry
    backends: Backends
    events: Events
    people: Directory
    outbox: Outbox
    secrets: SecretFilter
    local_time: LocalTime
    media: MediaCache
    persona: Persona
    gateway: Gateway
    agents: Agents
    memories: Memories
    intake: Intake
    undo: Undo
    is_open: asyncio.Event  # set while inputs can be accepted
