"""Messages to the kernel: sending one, following it and stopping it."""

from typing import Literal

from msgspec import Struct

from wakeful_common.bus import Endpoint, Topic
from wakeful_common.messages.model import CutOff, Spending
from wakeful_sdk import ChatMessage, Sender

Status = Literal["queued", "running", "suspended", "done", "stopped", "failed"]


class Throwaway(Struct, frozen=True):
    """A conversation that the client brings along, and that is not kept."""

    instructions: str = ""
    history: list[ChatMessage] = []


class Origin(Struct, frozen=True, omit_defaults=True):
    """Where on a channel a message came from, and so where its reply goes."""

    channel: str
    account: str  # empty where a plugin speaks for itself
    group: str | None = None
    thread: str | None = None  # means something only to the channel


class Submission(Struct, frozen=True, kw_only=True):
    """With an `origin`, the kernel works the sender out from its pairings."""

    id: str
    text: str
    level: int = 0
    steer: bool = False
    sender: Sender = Sender()
    origin: Origin | None = None
    resident: str | None = None
    throwaway: Throwaway | None = None
    quoted: str = ""  # what the sender passes on and did not write
    topic: str | None = None  # None is the main conversation; with the origin's thread, it is that thread's title


class FileChange(Struct, frozen=True):
    path: str  # from the workspace; an empty folder's ends in a slash
    kind: Literal["created", "modified", "deleted"]


class MessageState(Struct, frozen=True):
    id: str
    status: Status
    reply: str | None = None
    error: str | None = None
    delivery: Literal["pending", "sent", "failed"] = "pending"
    usage: Spending | None = None  # once it is final, if a model answered
    cut_off: CutOff | None = None
    changes: list[FileChange] = []  # what its task did to the workspace
    while_busy: bool = False  # triage gave the reply

    @property
    def is_final(self) -> bool:
        return self.status in ("done", "stopped", "failed")


class MessageQuery(Struct):
    id: str
    wait_s: float = 0
    asker: Sender = Sender()  # a guest finds only their own


class StopRequest(Struct):
    sender: Sender
    id: str | None = None
    all: bool = False
    topic: str | None = None


class Event(Struct, frozen=True, omit_defaults=True):
    """Progress of the message `id`.

    `message` carries its new state. `delta` adds `text` to the preview of its reply, and `reset` empties the preview.
    `tool` says that the tool named `text` has started. `notice` is something for `sender` to read before the reply.
    """

    type: Literal["message", "delta", "reset", "tool", "notice"]
    id: str
    sender: Sender
    text: str = ""
    state: MessageState | None = None
    topic: str | None = None  # given with `message` and `notice`
    is_aside: bool = False  # given with `message`: it is handed-over work, or a request that is not kept


SUBMIT = Endpoint("kernel", "submit", Submission, MessageState)
GET_MESSAGE = Endpoint("kernel", "message", MessageQuery, MessageState)
STOP = Endpoint("kernel", "stop", StopRequest, list[str])
EVENTS = Topic("events", Event)
