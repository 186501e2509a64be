"""The methods between kernel and plugin, and what each takes and gives. docs/plugin-protocol.md is the manual."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Raw, Struct

from wakeful_protocol.charges import Charge
from wakeful_protocol.contexts import ToolContext
from wakeful_protocol.framing import Loose
from wakeful_protocol.media import Media
from wakeful_protocol.offers import AnyOffer, Kind, MemoryPolicy
from wakeful_protocol.types import AuditEntry, BackendKind, ChatMessage, Mandate, Outgoing, Request, Sender

MAJOR_VERSION = 1
DATA_DIR_VARIABLE = "WAKEFUL_PLUGIN_DATA"
WORKSPACE_VARIABLE = "WAKEFUL_PLUGIN_WORKSPACE"
WORKSPACES_VARIABLE = "WAKEFUL_PLUGIN_WORKSPACES"

CANCEL = "cancel"  # Cancellation, a notification either way; the call is still answered, once it has really ended

# From the kernel
INITIALIZE = "initialize"  # Greeting -> Welcome
RUN_HOOK = "hook.run"  # HookRequest -> None
CALL_TOOL = "tool.call"  # ToolRequest -> ToolResult
RUN_STAGE = "stage.run"  # StageRequest -> the changed context, or None
READ_EVENTS = "events.read"  # EventRange -> None
WRITE_AUDIT = "audit.write"  # AuditBatch -> None
SEND = "channel.send"  # SendRequest -> None
RUN_COMMAND = "command.run"  # CommandRequest -> str
READ_SKILL = "skill.read"  # TextRequest -> str
RUN_CLEANER = "cleaner.run"  # TextRequest -> str
SERVE_ROUTE = "route.serve"  # RouteRequest -> RouteResult
SERVE_BACKEND = "backend.serve"  # BackendRequest -> Loose
RUN_PERSON_HOOK = "person_hook.run"  # PersonRequest -> ToolResult, which is empty but for an export

# From the plugin
REGISTER = "register"  # AnyOffer -> None
UNREGISTER = "unregister"  # OfferKey -> None
INJECT = "inject"  # Injection -> Injected
GET_STATUS = "message.status"  # StatusQuery -> MessageStatus
STOP = "message.stop"  # StatusQuery -> whether it was still open
GET_ACCOUNTS = "channel.accounts"  # ChannelQuery -> dict[str, Sender]
GET_MANDATE = "mandate.get"  # Nothing -> Mandate
GET_TIME_ZONE = "time_zone.get"  # Nothing -> its name, or None for the system's
EMIT = "events.emit"  # Emission -> None
REPORT_HEALTH = "health.report"  # HealthReport -> None
GET_MEDIA = "media.get"  # MediaQuery -> Media
REMEMBER = "memory.remember"  # Note -> its id
SEARCH = "memory.search"  # MemoryQuery -> list[Recollection]
FORGET = "memory.forget"  # Forgetting -> None
COMPLETE = "model.complete"  # Completion -> str
CHECK_SPENDING = "spending.check"  # ChargeRequest -> None
RECORD_SPENDING = "spending.record"  # ChargeRequest -> None; it cannot be cancelled
CALL_BACKEND = "backend.call"  # BackendCall -> Loose
NOTE_CHANGES = "changes.note"  # ChangedPaths -> None
SET_BUSY = "busy.set"  # Busy -> None
DIAGNOSE = "diagnosis.get"  # Nothing -> Diagnosis
REVIEW_SKILLS = "skills.review"  # Nothing -> dict[str, SkillReview]
ACCEPT_SKILL = "skills.accept"  # SkillAcceptance -> None
TEST_PACKAGE = "package.test"  # PackageRequest -> Outcome
INSTALL_PACKAGE = "package.install"  # PackageRequest -> Outcome

METHOD_NOT_FOUND = -32601
INVALID = -32602
FAILED = -32000
FORBIDDEN = -32001
UNDELIVERABLE = -32002
QUEUE_FULL = -32003
CANCELLED = -32800

Hook = Literal["start", "begin_tasks", "end_tasks", "stop", "uninstall"]

_Name = Annotated[str, Meta(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f\x7f]*\Z")]


class Cancellation(Struct):
    id: int


class Greeting(Struct, kw_only=True):
    protocol: int
    name: str
    region_fd: int
    settings: dict[str, Any] = {}


class Version(Struct):
    """Read first, since the rest of another version's welcome may mean anything."""

    protocol: int


class RegionCheck(Struct):
    magic: str
    fields: int


class Welcome(Version, kw_only=True):
    region: RegionCheck | None = None  # None: it takes everything inline
    offers: list[AnyOffer] = []
    hooks: list[str] = []
    keep_alive: bool = False
    needs: str | None = None


class HookRequest(Struct):
    name: Hook


class PersonRequest(Struct):
    name: str
    user: str


class ToolRequest(Struct):
    name: str
    arguments: dict[str, Any]
    context: ToolContext


class ToolResult(Struct, omit_defaults=True):
    text: str = ""
    media: list[Media] = []
    untrusted: bool = False


class StageRequest(Struct):
    name: str
    context: Raw


class EventRange(Struct):
    first: int
    last: int


class AuditBatch(Struct):
    name: str
    entries: list[AuditEntry]


class SendRequest(Struct):
    name: str
    message: Outgoing


class CommandRequest(Struct):
    name: str
    argument: str
    context: ToolContext


class TextRequest(Struct):
    name: str
    text: str = ""


class RouteRequest(Struct):
    name: str
    request: Request


class RouteResult(Struct):
    body: bytes = b""
    status: Annotated[int, Meta(ge=200, le=599)] = 200
    content_type: Annotated[str, Meta(pattern=r"^[!-~][ -~]{0,199}(?<! )\Z")] = "application/octet-stream"


class BackendRequest(Struct):
    name: str
    agent: str
    method: str
    arguments: dict[str, Loose]


class OfferKey(Struct):
    kind: Kind
    name: str


class OnBehalf(Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """During a call, the kernel knows the sender, and takes no other."""

    sender: Sender | None = None


class Injection(OnBehalf, kw_only=True):
    text: str = ""
    media: list[Media] = []
    wait: bool = False
    id: _Name | None = None
    priority: Annotated[int, Meta(ge=0)] = 0
    payload: dict[str, Any] = {}
    memory: MemoryPolicy = MemoryPolicy()
    channel: str | None = None
    account: _Name | None = None
    group: _Name | None = None
    thread: _Name | None = None
    topic: str | None = None
    mandate: Mandate | None = None
    quoted: str = ""
    untrusted: bool | None = None
    answer: Annotated[str, Meta(min_length=1, max_length=250_000)] | None = None


class Injected(Struct):
    id: str
    reply: str | None = None


class Nothing(Struct):
    pass


class StatusQuery(Struct):
    id: Annotated[str, Meta(max_length=1000)]
    wait_s: Annotated[float, Meta(ge=0, le=86_400)] = 0


class ChannelQuery(Struct):
    channel: str


class Emission(Struct):
    type: _Name
    text: str = ""
    data: dict[str, Any] = {}


class HealthReport(Struct):
    problem: str | None = None
    about: Annotated[str, Meta(max_length=64)] = ""


class Busy(Struct):
    is_busy: bool
    is_working: bool = True
    message_id: str | None = None  # of the task whose work it is


class ChangedPaths(Struct):
    message_id: str
    paths: list[str]


class SkillAcceptance(Struct):
    folder: str
    code: str


class PackageRequest(Struct):
    package: Media


class MediaQuery(OnBehalf, kw_only=True):
    reference: str


class Note(OnBehalf, kw_only=True):
    text: Annotated[str, Meta(min_length=1, max_length=250_000)]
    id: _Name | None = None


class MemoryQuery(OnBehalf, kw_only=True):
    query: Annotated[str, Meta(min_length=1, max_length=250_000)]
    limit: Annotated[int, Meta(ge=1, le=100)] = 10


class Forgetting(OnBehalf, kw_only=True):
    id: _Name


class Completion(Struct):
    messages: Annotated[list[ChatMessage], Meta(min_length=1)]
    system: str = ""


class ChargeRequest(OnBehalf, kw_only=True):
    charge: Charge


class BackendCall(Struct):
    job: BackendKind
    method: str
    arguments: dict[str, Loose] = {}
