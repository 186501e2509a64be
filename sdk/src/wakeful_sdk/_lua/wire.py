"""Values on their way to and from Lua, as the subset of MessagePack that `wire.lua` describes."""

import struct
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from wakeful_protocol.media import Media
from wakeful_protocol.types import Sender, Untrusted

_DEPTH_LIMIT = 100
_MEDIA, _LONG_INTEGER, _FUNCTION, _UNTRUSTED = 1, 2, 3, 4


class Function:
    """A function of the script's, by its place in a list that stays in Lua."""

    def __init__(self, handle: int) -> None:
        self.handle = handle


def pack(values: Sequence[object]) -> bytes:
    return b"".join(_pieces(values, 0))


def unpack(data: bytes) -> list[Any]:
    values: list[Any] = msgspec.msgpack.decode(data, ext_hook=_extension)
    return values


def _pieces(value: object, depth: int) -> Iterator[bytes]:
    if depth > _DEPTH_LIMIT:
        raise ValueError(f"a value for Lua is nested over {_DEPTH_LIMIT} deep")
    if isinstance(value, msgspec.Struct):
        value = _fields(value)
    if isinstance(value, dict):
        yield struct.pack(">BI", 0xDF, len(value))
        for key, item in value.items():
            yield _scalar(key)
            yield from _pieces(item, depth + 1)
    elif isinstance(value, list | tuple):
        yield struct.pack(">BI", 0xDD, len(value))
        for item in value:
            yield from _pieces(item, depth + 1)
    else:
        yield _scalar(value)


def _fields(record: msgspec.Struct) -> dict[str, object]:
    """A field that is None is left out, so that it is nil. Only in free JSON does null differ from absent."""
    fields = {name: value for name, value in msgspec.structs.asdict(record).items() if value is not None}
    return fields | {"is_owner": record.is_owner} if isinstance(record, Sender) else fields


def _scalar(value: object) -> bytes:
    match value:
        case None | bool():
            return msgspec.msgpack.encode(value)
        case str():
            return _scalar(value.encode(errors="replace"))
        case bytes():
            return struct.pack(">BI", 0xC6, len(value)) + value
        case int() if -(2**63) <= value < 2**63:
            return struct.pack(">Bq", 0xD3, value)
        case int():
            return _extended(_LONG_INTEGER, b"%d" % value)
        case float():
            return struct.pack(">Bd", 0xCB, value)
        case Media():
            return _extended(_MEDIA, pack([value.data, value.mime, value.name]))
    raise TypeError(f"a {type(value).__name__} cannot be given to Lua")


def _extended(code: int, payload: bytes) -> bytes:
    return struct.pack(">BIb", 0xC9, len(payload), code) + payload


def _extension(code: int, payload: memoryview) -> object:
    if code == _MEDIA:
        return Media(*msgspec.msgpack.decode(payload, type=tuple[bytes, str, str | None]))
    if code == _UNTRUSTED:
        return Untrusted(payload, "utf-8")
    number = int(bytes(payload))
    return Function(number) if code == _FUNCTION else number
