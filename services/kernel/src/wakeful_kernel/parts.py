"""What every task works with."""

from collections.abc import Callable
from dataclasses import dataclass

from wakeful_common.bus import Bus
from wakeful_common.settings import Settings
from wakeful_kernel.approvals import Approvals
from wakeful_kernel.backends import Backends
from wakeful_kernel.context import Conversations
from wakeful_kernel.events import Events
from wakeful_kernel.gauge import Gauge
from wakeful_kernel.journal import Journal
from wakeful_kernel.local_time import LocalTime
from wakeful_kernel.long_term import LongTerm, Unfinished
from wakeful_kernel.media import Shelf
from wakeful_kernel.outage import Outage
from wakeful_kernel.outbox import Outbox
from wakeful_kernel.output_store import OutputStore
from wakeful_kernel.people import Directory
from wakeful_kernel.persona import Persona
from wakeful_kernel.records import Records
from wakeful_kernel.registry import Registry
from wakeful_kernel.secret_filter import SecretFilter
from wakeful_kernel.stages import Stages
from wakeful_kernel.tool_usage import ToolUsage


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
