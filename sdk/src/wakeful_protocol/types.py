"""The vocabulary that plugins and services share."""

from typing import Annotated, Any, Literal, TypeAlias

from msgspec import Meta, Struct

from wakeful_protocol.media import Media

Secret: TypeAlias = Annotated[str, Meta(min_length=1, extra_json_schema={"writeOnly": True})]
"""The type of a setting that is stored encrypted, never shown again, and taken out of logs and results."""

Carried: TypeAlias = Literal["text", "file", "image", "audio", "structured"]
"""What an output channel can send."""

BackendKind: TypeAlias = Literal[
    "provider", "context_engine", "memory", "cron", "browser", "web_search", "image_generation", "video_generation"
]
"""The jobs for which a plugin can supply the back end."""


class Untrusted(str):
    """Return this from a tool of which only some results are outside text, as in `Untrusted(output)`."""

    __slots__ = ()


class Sender(Struct, frozen=True, omit_defaults=True):
    """Who an input is from. `user` is a guest's name, or None for the owner. `group` is set in a group chat."""

    user: str | None = None
    group: str | None = None

    @property
    def is_owner(self) -> bool:
        """Also when the owner speaks in a group."""
        return self.user is None


def audience_of(sender: Sender) -> str:
    """Names both a conversation and a memory scope. No guest's name can collide with the owner's."""
    if sender.group:
        return f"group:{sender.group}"
    return "owner" if sender.is_owner else f"person:{sender.user}"


class ToolCall(Struct, kw_only=True, omit_defaults=True):
    """A call that the model asks for. If its arguments were not a JSON object, `malformed` says why.

    `signature` is the provider's own, and must go back to it unchanged.
    """

    id: str
    name: str
    arguments: dict[str, Any] = {}
    malformed: str | None = None
    signature: str | None = None


class Reasoning(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What a model thought before it answered, kept only to be sent back as `provider` needs it.

    `model` made the `blocks`, and `prefix` is a digest of the request that it was answering.
    """

    provider: str
    text: str = ""
    blocks: list[dict[str, Any]] = []
    model: str = ""
    prefix: str = ""


class ChatMessage(Struct, kw_only=True, omit_defaults=True):
    """An assistant message may hold `tool_calls`; a tool message answers the call `tool_call_id`."""

    role: Literal["user", "assistant", "tool"]
    text: str = ""
    tool_calls: list[ToolCall] = []
    tool_call_id: str | None = None
    reasoning: Reasoning | None = None


class ToolSpec(Struct, kw_only=True):
    """A tool as the model sees it. `parameters` is a JSON Schema."""

    name: str
    description: str
    parameters: dict[str, Any]


class Outgoing(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What an output channel is to send: to `group` if that is set, else to `account`, else to its usual place.

    `key` is the same each time that the same message is tried. `data` is structured content. `thread` is that of
    the input. `choices` are commands that answer it, to show as buttons. `is_reply` is false if the model has sent it.
    """

    key: str
    text: str = ""
    account: str | None = None
    group: str | None = None
    thread: str | None = None
    choices: list[str] = []
    is_reply: bool = False
    media: list[Media] = []
    data: dict[str, Any] | None = None


class Event(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Something that has happened. `missed` counts the events before it that were lost to slow handling.

    `is_cut` says that `text` was too long, and is only its start.
    """

    type: str
    message_id: str | None = None
    sender: Sender | None = None
    text: str = ""
    data: dict[str, Any] = {}
    is_cut: bool = False
    missed: int = 0


class Mandate(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Who asked for something, from where, and with which tools. Store it as JSON, to act for them later.

    `channel`, `account`, `group` and `thread` say where replies go, and `topic` which conversation they join.
    `allowed_tools` is None unless it was narrowed.
    `untrusted` says that the task had read outside text, and nobody approved the call. Its inputs are outside text too.
    """

    sender: Sender = Sender()
    channel: str | None = None
    account: str = ""
    group: str | None = None
    thread: str | None = None
    topic: str | None = None
    allowed_tools: list[str] | None = None
    untrusted: bool = False


class MessageStatus(Struct, frozen=True, kw_only=True):
    """How an input stands. `status` tells of its task, and `delivery` of the reply's way to its channel."""

    status: Literal["queued", "running", "suspended", "done", "stopped", "failed"]
    reply: str | None = None
    error: str | None = None
    delivery: Literal["pending", "sent", "failed"] = "pending"


class AuditEntry(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One thing that the agent did. `number` only grows, so it tells an entry that comes again. `at` is Unix time.

    `details` depends on `type`. It holds the start of a call's arguments, and no text of a message or a result.
    """

    number: int
    at: float
    type: Literal["turn", "tool_started", "tool_ended", "approval_asked", "approval_answered"]
    message_id: str
    sender: Sender
    details: dict[str, Any] = {}


class SkillReview(Struct, frozen=True, kw_only=True):
    """A folder of `skills/` in the workspace. It `is_accepted` if a person put it there, or the owner has seen it.

    `code` stands for its whole content. `files` has each file's SHA-256, which starts with `~` if the file was too
    large to read, and `links` has each link's target.
    """

    code: str
    is_accepted: bool
    files: dict[str, str]
    links: dict[str, str]


class Outcome(Struct, frozen=True):
    """Of testing or installing a package. `report` is for a person or the model to read."""

    succeeded: bool
    report: str


class Request(Struct, frozen=True, kw_only=True):
    """An HTTP request to a plugin's route. `path` is what follows `/plugins/NAME`. Header names are in lower case."""

    method: str
    path: str
    query: dict[str, str] = {}
    headers: dict[str, str] = {}
    body: bytes = b""


class Response(Struct, frozen=True):
    """A route's answer, where plain text or JSON with status 200 will not do. The default type is that of `body`."""

    body: bytes | str = b""
    status: int = 200
    content_type: str | None = None
