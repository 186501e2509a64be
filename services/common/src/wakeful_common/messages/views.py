"""What the pages ask the kernel for."""

from datetime import datetime
from typing import Any, Literal

from msgspec import Struct

from wakeful_common.bus import Empty, Endpoint
from wakeful_common.messages.inputs import FileChange, Status
from wakeful_common.messages.model import CutOff
from wakeful_sdk import Sender

HISTORY_LIMIT = 100

# `denied`: a person, a guard or the sender's rights said no. `unknown`: it was cut off by a stop or a restart.
CallOutcome = Literal["waiting", "running", "ran", "failed", "denied", "unknown", "not_run"]
# A person wrote the text of the first three. A plugin wrote that of a `reminder`, whose reply needed no model, and of a
# `prompt`, such as a scheduled task. A `report` is the result of work that was handed over.
# The reply of a `told` is a message from someone else in the household.
EntryKind = Literal["message", "command", "steer", "reminder", "prompt", "report", "told"]


class PastCall(Struct, omit_defaults=True):
    name: str
    arguments: dict[str, Any]
    result: str | None
    outcome: CallOutcome = "ran"


class Part(Struct, frozen=True, omit_defaults=True):
    """Something that came between an input and its reply."""

    kind: Literal["text", "call", "notice"]
    text: str = ""  # what the model said, or the notice
    call: int | None = None  # a place in the entry's `tools`


class SharedFile(Struct, frozen=True):
    name: str | None
    mime: str
    reference: str  # as it stands in the text
    url: str


class HistoryEntry(Struct, omit_defaults=True):
    """One input, and all that came of it. The transcript stores it, so its field names stay."""

    id: str
    text: str
    at: datetime
    status: Status
    reply: str | None
    preview: str  # the reply so far; or as far as it got, if the task was stopped or failed
    tools: list[PastCall]
    notice: str | None = None  # why an open one is waiting
    changes: list[FileChange] = []
    undone: bool = False  # all of its changes have been taken back
    key: str = ""  # its place: keys sort in the order of acceptance
    kind: EntryKind = "message"
    user: str | None = None
    group: str | None = None
    topic: str | None = None
    channel: str | None = None
    resident: str | None = None  # the name of the one that it was routed to
    parts: list[Part] = []
    attachments: list[SharedFile] = []  # those that came with the input
    files: list[SharedFile] = []  # those that its tools gave
    error: str | None = None
    cut_off: CutOff | None = None
    while_busy: bool = False


class HistoryQuery(Struct):
    """The newest entries of a conversation that meet all of the conditions."""

    sender: Sender
    topic: str | None = None
    limit: int = HISTORY_LIMIT  # 0 only asks whether there are any
    before_key: str | None = None
    before: datetime | None = None
    is_earlier: bool = False  # leaves out those that a plain query gives
    words: str | None = None
    in_all_topics: bool = False
    is_whole: bool = False  # or else long texts are cut


class HistoryPage(Struct):
    entries: list[HistoryEntry]  # those that have ended, oldest first; then, for a plain query, the open ones
    has_more: bool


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


HISTORY = Endpoint("kernel", "transcript", HistoryQuery, HistoryPage)
HELP = Endpoint("kernel", "help", Sender, str)
SCHEDULER = Endpoint("kernel", "scheduler", Empty, SchedulerView)
ATTACH = Endpoint("kernel", "attach", Upload, str)
PREFERENCES = Endpoint("kernel", "preferences.get", Empty, Preferences)
SET_TIME_ZONE = Endpoint("kernel", "preferences.time-zone", str, Preferences)
