"""What every task works with."""

from collections.abc import Callable
from dataclasses import dataclass

from wakeful_common.bus import Bus
from wakeful_common.settings import Settings
from wakeful_kernel.conversation.context import Conversations
from wakeful_kernel.conversation.long_term import LongTerm, Unfinished
from wakeful_kernel.conversation.media import Shelf
from wakeful_kernel.conversation.output_store import OutputStore
from wakeful_kernel.conversation.persona import Persona
from wakeful_kernel.extensions.backends import Backends
from wakeful_kernel.extensions.events import Events
from wakeful_kernel.extensions.registry import Registry
from wakeful_kernel.extensions.stages import Stages
from wakeful_kernel.household.approvals import Approvals
from wakeful_kernel.household.local_time import LocalTime
from wakeful_kernel.household.outbox import Outbox
from wakeful_kernel.household.people import Directory
from wakeful_kernel.household.secret_filter import SecretFilter
from wakeful_kernel.state.journal import Journal
from wakeful_kernel.state.records import Records
from wakeful_kernel.state.token_budget import Gauge
from wakeful_kernel.tools.usage import ToolUsage
from wakeful_kernel.turn.outage import Outage


@dataclass(frozen=True)
class Parts:
    settings: Settings
    clock: Callable[[], float]
    local_time: LocalTime
    new_id: Callable[[], str]
    bus: Bus
    events: Events
    journal: Journal
    backends: Backends
    long_term: LongTerm
    forgettings: Records[Unfinished]
    media: Shelf
    outputs: OutputStore
    gauge: Gauge
    persona: Persona
    conversations: Conversations
    registry: Registry
    tool_usage: ToolUsage
    stages: Stages
    people: Directory
    outbox: Outbox
    outage: Outage
    approvals: Approvals
    secrets: SecretFilter
