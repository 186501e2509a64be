"""What a test gets to look at."""

from msgspec import Struct

from wakeful_protocol.media import Media
from wakeful_protocol.types import ChatMessage, Sender, ToolCall, ToolSpec
from wakeful_sdk._api.options import MemoryOptions


class ModelRequest(Struct, frozen=True, kw_only=True):
    """What the model was sent. As in Wakeful, a turn's input opens with a `<context>` block."""

    system: str
    messages: list[ChatMessage]
    tools: list[ToolSpec] = []


class Approval(Struct, frozen=True):
    """A call that the owner was asked to approve. `reason` is empty unless a handler gave one."""

    tool_call: ToolCall
    reason: str


class Turn(Struct, kw_only=True):
    """What came of one input. It has a `reply`, or else an `error`, such as a handler's denial.

    `transcript` is the input and all that followed it, as it was before `before_output`.
    """

    reply: str | None = None
    error: str | None = None
    transcript: list[ChatMessage] = []
    requests: list[ModelRequest] = []
    approvals: list[Approval] = []

    @property
    def results(self) -> list[str]:
        """What the model was told of each tool call, in order."""
        return [message.text for message in self.transcript if message.role == "tool"]


class Injection(Struct, frozen=True, kw_only=True):
    """An input that the plugin gave, by `inject` or `ask`.

    `extra` is its payload without the reserved keys. `memory` holds its memory options, over those of its channel.
    `untrusted` is None if the plugin left that for Wakeful to decide. `topic` is as it gave it, or its mandate's.
    """

    id: str
    text: str
    media: list[Media]
    sender: Sender
    priority: int
    extra: dict[str, object]
    memory: MemoryOptions
    channel: str | None
    account: str | None
    group: str | None
    quoted: str = ""
    untrusted: bool | None = None
    thread: str | None = None
    topic: str | None = None
