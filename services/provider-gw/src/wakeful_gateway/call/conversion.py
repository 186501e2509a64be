"""Turns a neutral request into a provider's, through its adapter.

The script converts one message or tool at a time, and the JSON is cached. In `request` it sees the whole history as a
single placeholder, so Lua does the same work at turn 250 as at turn 1. Secrets are taken out as each piece is
converted, so that too is done once, no script sees one, and none can be mistaken for a part of the wire format.
"""

import base64
from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from wakeful_common.limits import MIB
from wakeful_common.messages import ModelRequest, Picture
from wakeful_common.settings import Effort
from wakeful_gateway.call.alternation import is_blank
from wakeful_gateway.call.redaction import Redactor
from wakeful_gateway.call.tool_schemas import spelled_out
from wakeful_gateway.scripting.adapter import Adapter, HttpRequest
from wakeful_gateway.scripting.lua import ScriptError, slot
from wakeful_sdk import ChatMessage, ToolSpec

_Item = TypeVar("_Item", ChatMessage, ToolSpec)
_Value = TypeVar("_Value")
# The JSON of each, after None. With a `merge_field`, the JSON of that field's items, after the turn's role and group.
_Turns = list[tuple[Any, bytes]]
# What a conversion may depend on beyond its message. A plain tuple, as one is made for every message of a request.
_Context = tuple[str | None, str | None, bool, bool, str, bool]
_CONTEXT_FIELDS = ("previous_role", "tool_name", "is_cache_point", "was_cache_point", "model", "is_plain")
_NO_CONTEXT = (None, None, False, False, "", False)

NO_OUTPUT = "(no output)"
GENERATION_REQUESTS = 200
_GENERATION_BYTES = 4 * MIB
_ENTRY_BYTES = 300  # Python's own, which is most of a short message's
_encode = msgspec.json.encode


class Converter:
    """Converts requests to a provider's format, and caches the converted messages.

    The cache has two generations. What no request has used for a whole one, such as pruned history, is let go.
    """

    def __init__(self, provider: str, adapter: Adapter, secrets: Callable[[], list[str]]) -> None:
        self._provider, self._adapter, self._secrets = provider, adapter, secrets
        self._redactor = Redactor([])
        self._cache: dict[Hashable, Any] = {}
        self._older: dict[Hashable, Any] = {}
        self._cache_bytes = self._requests = 0

    def convert(
        self,
        request: ModelRequest,
        model: str,
        temperature: float | None = None,
        window_tokens: int | None = None,
        effort: Effort | None = None,
        *,
        is_plain: bool = False,
    ) -> HttpRequest:
        if (secrets := self._secrets()) != self._redactor.secrets:
            self._redactor, self._cache, self._older, self._cache_bytes = Redactor(secrets), {}, {}, 0
        if self._requests >= GENERATION_REQUESTS or self._cache_bytes > _GENERATION_BYTES:
            self._older, self._cache, self._cache_bytes, self._requests = self._cache, {}, 0, 0
        self._requests += 1
        slots = {"messages": self._messages(request, model, is_plain), "tools": self._joined(request.tools, self._tool)}
        neutral = {
            "model": model,
            "system": self._redactor.text(request.system),
            "temperature": temperature,
            "window_tokens": window_tokens,
            "effort": effort,
            "is_plain": is_plain,
        }
        return self._adapter.request(neutral | {name: slot(name) for name in slots if slots[name]}, slots)

    def _messages(self, request: ModelRequest, model: str, is_plain: bool) -> bytes:
        traits = self._adapter.traits
        if not (traits.needs_context or traits.merge_field or request.pictures):
            return self._joined(request.messages, self._lone_message)
        turns: _Turns = []
        for position, message, context in _in_context(request, model, is_plain, traits.marks_replies):
            if pictures := request.pictures.get(position):  # too large to cache, and few
                turns += self._turns(message, context, pictures)
                continue
            if (converted := self._cache.get(key := (_encode(message), context))) is None:
                converted = self._keep(key, self._older.pop(key, None) or self._turns(message, context), len(key[0]))
            turns += converted
        if not traits.merge_field:
            return b",".join(json for _, json in turns)
        field = _encode(traits.merge_field)
        return b",".join(
            b'{"role":%s,%s:[%s]}' % (role, field, b",".join([items for _, items in run]))
            for (role, _), run in groupby(turns, itemgetter(0))
        )

    def _joined(self, items: list[_Item], convert: Callable[[_Item], bytes]) -> bytes:
        parts = []
        for item in items:
            if (part := self._cache.get(key := _encode(item))) is None:
                part = self._keep(key, self._older.pop(key, None) or convert(item), len(key))
            if part:
                parts.append(part)
        return b",".join(parts)

    def _keep(self, key: Hashable, value: _Value, key_bytes: int) -> _Value:
        self._cache[key] = value
        self._cache_bytes += _ENTRY_BYTES + 2 * key_bytes  # a conversion is about as long as its source
        return value

    def _lone_message(self, message: ChatMessage) -> bytes:
        return b"" if is_blank(message) else b",".join(json for _, json in self._turns(message, _NO_CONTEXT))

    def _turns(self, message: ChatMessage, context: _Context, pictures: Sequence[Picture] = ()) -> _Turns:
        shown, slots = _picture_slots(pictures)
        neutral = self._neutral(message) | {"pictures": shown}
        if self._adapter.traits.needs_context:
            neutral |= zip(_CONTEXT_FIELDS, context, strict=True)
        turns = self._adapter.message(neutral, slots)
        if not (field := self._adapter.traits.merge_field):
            return [(None, _encode(turn)) for turn in turns]
        if not all(turn.keys() - {"group"} == {"role", field} and isinstance(turn[field], list) for turn in turns):
            raise ScriptError(f"the adapter {self._adapter.name} gave a turn that is not a role and a list of {field}")
        return [((_encode(turn["role"]), turn.get("group")), _encode(turn[field])[1:-1]) for turn in turns]

    def _neutral(self, message: ChatMessage) -> dict[str, Any]:
        clean, reasoning = self._redactor.data, message.reasoning
        is_foreign = reasoning is not None and reasoning.provider != self._provider
        calls = [
            {
                "id": call.id,
                "name": call.name,
                "arguments": _encode(clean(call.arguments)).decode(),
                "signature": None if is_foreign else call.signature,
            }
            for call in message.tool_calls
        ]
        text = NO_OUTPUT if message.role == "tool" and not message.text.strip() else clean(message.text)
        neutral = {"role": message.role, "text": text, "tool_calls": calls, "tool_call_id": message.tool_call_id}
        if reasoning is None or is_foreign:
            return neutral
        blocks = [block for block in reasoning.blocks if clean(block) == block]  # signed, so whole or not at all
        is_stale = self._adapter.traits.binds_reasoning and not reasoning.prefix
        return neutral | {"reasoning": {"text": clean(reasoning.text), "blocks": blocks, "is_stale": is_stale}}

    def _tool(self, tool: ToolSpec) -> bytes:
        schema, description = spelled_out(self._redactor.data(tool.parameters)), self._redactor.text(tool.description)
        neutral = {"name": tool.name, "description": description, "parameters": _encode(schema).decode()}
        return _encode(self._adapter.tool(neutral | {"schema": schema}))


def _in_context(
    request: ModelRequest, model: str, is_plain: bool, marks_replies: bool
) -> Iterator[tuple[int, ChatMessage, _Context]]:
    """Leaves out blank turns. Renames calls whose id was used before: some servers count from 0 in every reply."""
    former_point, *points = _cache_points(request, marks_replies)
    calls: dict[str | None, tuple[str, str]] = {}  # the latest call with each id: the id to send, and its tool
    previous_role = None
    for position, message in enumerate(request.messages):
        tool_name = None
        if message.tool_calls:
            is_renamed = any(call.id in calls for call in message.tool_calls)
            for call in message.tool_calls:
                calls[call.id] = (f"{call.id}_{position}" if call.id in calls else call.id, call.name)
            if is_renamed:
                message = replace(message, tool_calls=[replace(c, id=calls[c.id][0]) for c in message.tool_calls])
        elif message.role == "tool" and message.tool_call_id in calls:
            call_id, tool_name = calls[message.tool_call_id]
            if call_id != message.tool_call_id:
                message = replace(message, tool_call_id=call_id)
        elif is_blank(message) and not request.pictures.get(position):
            continue
        yield (
            position,
            message,
            (previous_role, tool_name, position in points, position == former_point, model, is_plain),
        )
        previous_role = message.role


def _cache_points(request: ModelRequest, marks_replies: bool) -> list[int]:
    """The end of the history before the last turn, of the history now, and of the request. -1 where there is none."""
    messages, stable = request.messages, min(request.stable_messages, len(request.messages))
    turn_ends = (
        n for n in range(stable - 2, -1, -1) if (messages[n].role, messages[n + 1].role) == ("assistant", "user")
    )
    points = [next(turn_ends, -1), stable - 1, len(messages) - 1]
    if marks_replies:
        return points
    return [next((n for n in range(point, -1, -1) if messages[n].role != "assistant"), -1) for point in points]


def _picture_slots(pictures: Sequence[Picture]) -> tuple[list[dict[str, Any]], dict[str, bytes]]:
    """A picture's bytes go around Lua, whose memory they could fill."""
    shown, slots = [], {}
    for number, picture in enumerate(pictures):
        data = base64.b64encode(picture.data).decode()
        slots[f"data{number}"], slots[f"url{number}"] = _encode(data), _encode(f"data:{picture.mime};base64,{data}")
        shown.append({"mime": picture.mime, "data": slot(f"data{number}"), "url": slot(f"url{number}")})
    return shown, slots
