"""What the pages ask the kernel for."""

from datetime import datetime
from typing import Any

from msgspec import Struct

from wakeful_common.bus import Empty, Endpoint
from wakeful_common.messages.inputs import FileChange, Status
from wakeful_sdk import Sender


class PastCall(Struct):
    name: str
    arguments: dict[str, Any]
    result: str | None


class HistoryEntry(Struct):
    id: str
    text: str
    at: datetime
    status: Status
    reply: str | None
    preview: str
    tools: list[PastCall]
    notice: str | None = None  # why an open one is waiting
    changes: list[FileChange] = []
    undone: bool = False  # all of its changes have been taken back


class EarlierQuery(Struct):
    sender: Sender
    before: datetime | None
    limit: int  # 0 only asks whether there are any


class HistoryPage(Struct):
    entries: list[HistoryEntry]
    has_more: bool | None  # None if the memory is too large to tell


class TaskView(Struct):
    id: str
    text: str
    level: int
    user: str | None
    group: str | None
    status: Status
    at: datetime
    tool: str | None
    topic: str | None
    aside: bool  # handed-over work, or a request that is not kept


class AgentView(Struct):
    """One conversation that has open tasks, or an agent that has none."""

    resident: str | None
    running: TaskView | None
    suspended: list[TaskView]
    waiting: list[TaskView]
    waiting_count: int


class Preemption(Struct):
    at: datetime
    resident: str | None
    victim: TaskView
    by: TaskView


class SchedulerView(Struct):
    agents: list[AgentView]
    preemptions: list[Preemption]


class Upload(Struct):
    sender: Sender
    mime: str
    name: str | None
    data: bytes
    for_message: str | None = None  # the id of a throwaway message, with whose task it goes


class Preferences(Struct):
    time_zone: str | None  # None is the system's
    locked: bool


HISTORY = Endpoint("kernel", "history", Sender, list[HistoryEntry])
EARLIER = Endpoint("kernel", "history.earlier", EarlierQuery, HistoryPage)
SCHEDULER = Endpoint("kernel", "scheduler", Empty, SchedulerView)
ATTACH = Endpoint("kernel", "attach", Upload, str)
PREFERENCES = Endpoint("kernel", "preferences.get", Empty, Preferences)
SET_TIME_ZONE = Endpoint("kernel", "preferences.time-zone", str, Preferences)
