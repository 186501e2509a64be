"""Write plugins for Wakeful. The names in `__all__`, here and in `chat` and `testing`, are the public interface."""

from wakeful_protocol.charges import Charge
from wakeful_protocol.contexts import (
    AfterOutput,
    AfterToolCall,
    BeforeOutput,
    BeforeToolCall,
    OnInput,
    PostAction,
    PreAction,
    StageContext,
    ToolContext,
)
from wakeful_protocol.diagnosis import Diagnosis, Finding
from wakeful_protocol.media import Media
from wakeful_protocol.memories import Compaction, Document, Fact, PastTurn, Recollection
from wakeful_protocol.offers import Effect, channel_name
from wakeful_protocol.types import (
    AuditEntry,
    ChatMessage,
    Event,
    Mandate,
    MessageStatus,
    Outcome,
    Outgoing,
    Reasoning,
    Request,
    Response,
    Secret,
    Sender,
    SkillReview,
    ToolCall,
    ToolSpec,
    Untrusted,
)
from wakeful_sdk._api.link import Pending
from wakeful_sdk._api.options import InjectionOptions, MemoryOptions, ToolOptions
from wakeful_sdk._api.plugin import Plugin
from wakeful_sdk._api.requests import InputChannel, Memory
from wakeful_sdk._api.toolchain import Package, Toolchain
from wakeful_sdk._errors import KernelError, NotConfiguredError, QueueFullError, ToolError, UndeliverableError
from wakeful_sdk._helpers.addresses import AddressGuard
from wakeful_sdk._helpers.disk import sync_folder, write_whole
from wakeful_sdk._helpers.front_matter import FrontMatter, parse_front_matter
from wakeful_sdk._helpers.html import html_to_text
from wakeful_sdk._helpers.key_mask import KeyMask
from wakeful_sdk._helpers.libraries import require_libraries
from wakeful_sdk._helpers.ranking import rarity_scores
from wakeful_sdk._helpers.text import SavedText, decode_text, decode_utf8, encodable
from wakeful_sdk._helpers.workspace import Workspace

__all__ = [
    "AddressGuard",
    "AfterOutput",
    "AfterToolCall",
    "AuditEntry",
    "BeforeOutput",
    "BeforeToolCall",
    "Charge",
    "ChatMessage",
    "Compaction",
    "Diagnosis",
    "Document",
    "Effect",
    "Event",
    "Fact",
    "Finding",
    "FrontMatter",
    "InjectionOptions",
    "InputChannel",
    "KernelError",
    "KeyMask",
    "Mandate",
    "Media",
    "Memory",
    "MemoryOptions",
    "MessageStatus",
    "NotConfiguredError",
    "OnInput",
    "Outcome",
    "Outgoing",
    "Package",
    "PastTurn",
    "Pending",
    "Plugin",
    "PostAction",
    "PreAction",
    "QueueFullError",
    "Reasoning",
    "Recollection",
    "Request",
    "Response",
    "SavedText",
    "Secret",
    "Sender",
    "SkillReview",
    "StageContext",
    "ToolCall",
    "ToolContext",
    "ToolError",
    "ToolOptions",
    "ToolSpec",
    "Toolchain",
    "UndeliverableError",
    "Untrusted",
    "Workspace",
    "channel_name",
    "decode_text",
    "decode_utf8",
    "encodable",
    "html_to_text",
    "parse_front_matter",
    "rarity_scores",
    "require_libraries",
    "sync_folder",
    "write_whole",
]
