"""What Wakeful takes from a plugin, and what it refuses. The kernel and the test kit both go by these."""

import re
from collections.abc import Callable, Iterable
from typing import Any

import msgspec

from wakeful_protocol import offers, wire
from wakeful_protocol.contexts import StageContext
from wakeful_protocol.media import Media
from wakeful_protocol.signature import MEDIA_SCHEMA
from wakeful_protocol.types import Event, ToolSpec

COMMAND = re.compile(r"\s*/(\w{1,32})(?:@\w+)?(?:\s+|$)")  # group chats add the bot's name, as in /stop@wakeful_bot
OFFER_LIMIT = 1000
OFFER_LIMIT_BYTES = 64 * 1024
BUILT_IN_COMMANDS = (
    "stop",
    "status",
    "steer",
    "interrupt",
    "help",
    "approve",
    "always",
    "deny",
    "model",
    "usage",
    "compact",
    "new",
    "undo",
)
BUILT_IN_TOOLS = (
    "cancel_task",
    "tool_search",
    "tool_call",
    "tool_output",
    *(f"memory_{each}" for each in ("remember", "search", "correct", "forget")),
    *(f"resident_{each}" for each in ("list", "inspect", "create", "send", "compress", "reclaim", "destroy", "assign")),
)
EVENT_TYPES = ("message", "delta", "reset", "tool", "notice")
_RESERVED_KEYS = frozenset(
    {"no_memory", "context_policy", "recall_policy", "scene_policy", "cleaner_name", "priority", "type", "content"}
    | {"interrupt", "stop", "command", "scene", "source", "channel", "media_blocks", "media_type"}
)

_SEARCHED_LIMIT_CHARS = 100_000
_WORD = (r"[A-Za-z0-9_-]{1,64}", "1 to 64 ASCII letters, digits, _ or -")
_CHANNEL_CHARS = offers.CHANNEL_NAME_LIMIT_CHARS
_CHANNEL = (rf"[A-Za-z0-9_-]{{1,{_CHANNEL_CHARS}}}", f"1 to {_CHANNEL_CHARS} ASCII letters, digits, _ or -")
_ANY = (r"[^\x00-\x1f]{1,200}", "1 to 200 characters")
_NAMES: dict[offers.Kind, tuple[str, str]] = {
    "tool": (r"[A-Za-z_][A-Za-z0-9_-]{0,63}", f"{_WORD[1]}, and starts with a letter or _"),  # as all providers ask
    "input_channel": _CHANNEL,
    "output_channel": _CHANNEL,
    "command": (r"[a-z][a-z0-9_]{0,31}", "1 to 32 small ASCII letters, digits or _, and starts with a letter"),
    "route": (r"(GET|POST|PUT|PATCH|DELETE) /[\w./~-]{0,200}", "GET, POST, PUT, PATCH or DELETE, and a path from /"),
    "skill": _WORD,
    "cleaner": _WORD,
    "backend": _WORD,
    "person_hook": ("removed|revoked|export", "removed, revoked or export"),
}
_CAPABILITY_FOR: dict[str, str] = {  # by a request's method, or an offer's kind
    **dict.fromkeys([wire.REMEMBER, wire.SEARCH, wire.FORGET], "memory"),
    **dict.fromkeys([wire.TEST_PACKAGE, wire.INSTALL_PACKAGE], "plugins"),
    **dict.fromkeys([wire.CALL_BACKEND, "backend"], "backends"),
    **dict.fromkeys([wire.REVIEW_SKILLS, wire.ACCEPT_SKILL], "workspace"),
    wire.NOTE_CHANGES: "workspaces",
    wire.COMPLETE: "model",
    wire.DIAGNOSE: "diagnostics",
    "route": "routes",
}
_AWAITED_BY_NO_TASK = (wire.READ_EVENTS, wire.WRITE_AUDIT, wire.RUN_COMMAND, wire.SERVE_ROUTE)
_ARGUMENTS_FOR: dict[str, dict[str, Any]] = {
    "text": {"text": {"type": "string"}},
    "structured": {"data": {"type": "object"}},
    **{kind: {"media": {"type": "array", "items": MEDIA_SCHEMA}} for kind in ("file", "image", "audio")},
}


def check_capability(method_or_kind: str, capabilities: list[str]) -> None:
    if (capability := _CAPABILITY_FOR.get(method_or_kind)) and capability not in capabilities:
        raise PermissionError(f'this needs capabilities = ["{capability}"] in plugin.toml')


def check_offer(offer: offers.AnyOffer, capabilities: list[str]) -> None:
    """Raises ValueError or PermissionError."""
    kind, name = offer.key
    pattern, rule = _NAMES.get(kind, _ANY)
    if not re.fullmatch(pattern, name):
        raise ValueError(f"a name is {rule}")
    if len(msgspec.json.encode(offer)) > OFFER_LIMIT_BYTES:
        raise ValueError(f"its description and schema take over {OFFER_LIMIT_BYTES:,} bytes")
    if kind == "tool" and name.startswith(offers.OUTPUT_TOOL_PREFIX):
        raise ValueError(f"names that start with {offers.OUTPUT_TOOL_PREFIX} are those of output channels")
    if isinstance(offer, offers.ToolOffer):
        named = {*offer.destinations, *(condition.partition("=")[0] for condition in offer.effect_when)}
        if unknown := named - set(offer.parameters.get("properties", ())):
            raise ValueError(f"destinations and effect_when name its arguments, and it has no {min(unknown)[:70]!r}")
    if kind == "command" and name in BUILT_IN_COMMANDS:
        raise PermissionError("that name is Wakeful's own")
    if isinstance(offer, offers.SubscriptionOffer):
        for each in offer.types:
            if each not in EVENT_TYPES and "." not in each:
                raise ValueError(f"{each[:50]!r} is none of {', '.join(EVENT_TYPES)} and PLUGIN.TYPE")
    check_capability(kind, capabilities)


def without_reserved_keys(payload: dict[str, Any], warn: Callable[[str], None]) -> dict[str, object]:
    if skipped := sorted(_RESERVED_KEYS & payload.keys()):
        warn(f"these payload keys are reserved, and were skipped: {', '.join(skipped)}")
    return {key: value for key, value in payload.items() if key not in _RESERVED_KEYS}


def is_wanted(handler: offers.HandlerOffer, context: StageContext) -> bool:
    """A long text goes to the plugin unsearched, since searching it would hold up the kernel."""
    if not handler.is_choosy or (handler.if_untrusted and getattr(context, "is_untrusted", False)):
        return True
    if (call := getattr(context, "tool_call", None)) and not call.arguments.keys().isdisjoint(handler.if_arguments):
        return True
    text = getattr(context, "text", None) or getattr(context, "result", "")
    return any(len(text) > _SEARCHED_LIMIT_CHARS or each in text for each in handler.if_text)


def tool_for(channel: offers.OutputChannelOffer) -> offers.ToolOffer:
    properties = {name: schema for kind in channel.carries for name, schema in _ARGUMENTS_FOR[kind].items()}
    properties |= {name: {"type": "string"} for name in ("account", "group")}
    return offers.ToolOffer(
        name=offers.OUTPUT_TOOL_PREFIX + channel.name,
        description=f"Send {', '.join(channel.carries)} on the channel {channel.name}. {channel.description}".strip(),
        parameters={"type": "object", "properties": properties, "additionalProperties": False},
        title=f"Send a message on {channel.name}",
        effect="sends",
        destinations=["account", "group"],
        memory=channel.memory,
    )


def spec_of(tool: offers.ToolOffer) -> ToolSpec:
    parameters = {"type": "object", "properties": {}} | tool.parameters
    return ToolSpec(name=tool.name, description=tool.description, parameters=parameters)


def carried(channel: offers.OutputChannelOffer, media: Media) -> Media:
    """Raises ValueError if the channel cannot send it."""
    if "file" in channel.carries or media.mime.partition("/")[0] in {"image", "audio"} & set(channel.carries):
        return media
    raise ValueError(f"nothing was sent: this channel carries {', '.join(channel.carries)}, and not {media.mime}")


def route_for(method: str, path: str, routes: Iterable[str]) -> str | None:
    """The name of the longest that matches."""
    matches = (name for name in routes if f"{method} {path}/".startswith(f"{name.rstrip('/')}/"))
    return max(matches, key=len, default=None)


def deadlock(level: int, method: str, task_level: int | None, is_exclusive: bool) -> str | None:
    """Why a plugin that serves `method` may not wait for the reply to an input of `level`, if it may not.

    A task may wait only for a higher level. Then no chain of waits can close on itself.
    """
    if method in _AWAITED_BY_NO_TASK:
        return None
    if method != wire.CALL_TOOL or task_level is None:
        return "waiting for a reply here would deadlock, since the agent waits for this; inject instead"
    if is_exclusive:
        return "waiting for a reply in an exclusive tool would deadlock; inject instead"
    if level <= task_level:
        return (
            f"waiting for a reply would deadlock, since this tool's task holds back level {level}; "
            f"give a priority above {task_level}, or inject instead"
        )
    return None


def fitted(event: Event, limit_bytes: int) -> bytes:
    """As JSON, with its text cut if need be. If that is not enough, only its type is left."""
    text = event.text[:limit_bytes]
    while True:
        record = msgspec.json.encode(msgspec.structs.replace(event, text=text, is_cut=len(text) < len(event.text)))
        if len(record) <= limit_bytes:
            return record
        if not text:
            return msgspec.json.encode(Event(type=event.type, is_cut=True))
        text = text[: len(text) * limit_bytes // len(record) * 15 // 16]
