"""What a plugin's functions return, as the results of the protocol."""

from collections.abc import AsyncIterator, Iterator

import msgspec

from wakeful_protocol import wire
from wakeful_protocol.contexts import StageContext
from wakeful_protocol.media import Media
from wakeful_protocol.types import Response, Untrusted
from wakeful_sdk._errors import ToolError
from wakeful_sdk._helpers.text import encodable


def changed_context(context: StageContext, returned: object) -> StageContext:
    # A guard that returns False means to deny, and must not be taken to allow.
    if returned is not None and returned is not context:
        raise ToolError("a handler returns nothing: it changes its context in place, or calls deny(reason) on it")
    return context


def delivered(returned: object) -> None:
    if returned is False:
        raise ToolError("the channel's function returned False")


def tool_result(value: object) -> wire.ToolResult:
    if isinstance(value, str):
        return wire.ToolResult(as_text(value), untrusted=isinstance(value, Untrusted))
    items = list(value) if isinstance(value, list | tuple) else [value]
    if media := [item for item in items if isinstance(item, Media)]:
        text = "\n".join(as_text(item) for item in items if not isinstance(item, Media))
        return wire.ToolResult(text, media, _holds_untrusted(value))
    return wire.ToolResult(as_text(value), untrusted=_holds_untrusted(value))


def _holds_untrusted(value: object) -> bool:
    if isinstance(value, dict):
        value = list(value.values())
    return any(map(_holds_untrusted, value)) if isinstance(value, list | tuple) else isinstance(value, Untrusted)


def route_result(value: object) -> wire.RouteResult:
    if isinstance(value, Media):
        return wire.RouteResult(value.data, content_type=value.mime)
    response = value if isinstance(value, Response) else None
    body = response.body if response else value
    if isinstance(body, bytes):
        data, usual_type = body, "application/octet-stream"
    else:
        is_text = body is None or isinstance(body, str)
        data, usual_type = as_text(body).encode(), "text/plain; charset=utf-8" if is_text else "application/json"
    status, content_type = (response.status, response.content_type) if response else (200, None)
    return wire.RouteResult(data, status, content_type or usual_type)


def as_text(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, bytes | bytearray):
        raise ToolError("the function returned bytes; decode them, or return Media(data, mime)")
    if isinstance(value, str):
        return encodable(str.__str__(value))  # msgspec cannot encode Untrusted, and str() would name an enum
    return msgspec.json.encode(value, enc_hook=_plain).decode()


def _plain(value: object) -> object:
    if isinstance(value, Media):
        raise ToolError("only a tool can return Media: alone, or directly in a list")
    if isinstance(value, Iterator | AsyncIterator) or str(value) == object.__repr__(value):
        raise ToolError(f"the function returned a {type(value).__name__}, which is neither text nor JSON")
    return str(value)
