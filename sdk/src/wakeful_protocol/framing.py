"""JSON-RPC 2.0, one message a line. Media and large bodies go beside the line, through shared memory if they fit."""

from collections.abc import Sequence
from functools import cache, partial
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Raw, Struct

from wakeful_protocol.media import Media
from wakeful_protocol.region import Area, ProtocolError

_Value = TypeVar("_Value")

_MIB = 1024 * 1024
BODY_LIMIT_BYTES = 32 * _MIB
MEDIA_LIMIT_BYTES = 50 * _MIB
MEDIA_LIMIT = 63
LINE_LIMIT_BYTES = 100 * _MIB  # both of those, inline
SHARED_FROM_BYTES = 32 * 1024
DEPTH_LIMIT = 64

_NULL = Raw(b"null")
_AS_SQUARE, _NOT_STRUCTURE = bytes.maketrans(b"{}", b"[]"), bytes(set(range(256)) - set(b'"[]{}'))
_encode = msgspec.json.Encoder().encode


class TooLargeError(ValueError):
    pass


class Loose:
    """Any JSON, with media anywhere in it."""

    def __init__(self, value: Any) -> None:
        self.value = value


class Fault(Struct):
    code: int
    message: str


class Body(Struct, frozen=True, gc=False):
    """A message's params or result."""

    json: bytes | Raw = _NULL
    blobs: Sequence[bytes] = ()

    @classmethod
    def of(cls, value: object) -> "Body":
        blobs: list[bytes] = []
        try:
            json = _encode(value)
        except TypeError:  # it holds media
            json = msgspec.json.encode(value, enc_hook=partial(_set_aside, blobs))
        if len(json) > BODY_LIMIT_BYTES:
            raise TooLargeError(f"it is {len(json):,} bytes, and the limit is {BODY_LIMIT_BYTES:,}")
        if blobs and (len(blobs) > MEDIA_LIMIT or sum(map(len, blobs)) > MEDIA_LIMIT_BYTES):
            raise TooLargeError(f"its media are over the limit of {MEDIA_LIMIT} items or {MEDIA_LIMIT_BYTES:,} bytes")
        return cls(json, blobs)

    def read(self, kind: type[_Value]) -> _Value:
        """Raises ValueError if it is not of that kind."""
        try:
            if not self.blobs:
                return _plain_decoder(kind).decode(self.json)  # type: ignore[arg-type, no-any-return]
            return msgspec.json.decode(self.json, type=kind, dec_hook=_Reviver(self.blobs))
        except RecursionError:
            raise ValueError("it is nested too deeply") from None


def check_depth(json: bytes | Raw, limit: int = DEPTH_LIMIT) -> None:
    """What is deeper may decode here, and then fail to encode or decode wherever the stack is fuller."""
    unescaped = bytes(json).replace(b"\\\\", b"").replace(b'\\"', b"")
    brackets = b"".join(unescaped.translate(_AS_SQUARE, _NOT_STRUCTURE).replace(b'""', b"").split(b'"')[::2])
    for _ in range(limit):
        if not (brackets := brackets.replace(b"[]", b"")):  # each round takes off the innermost level
            return
    raise ValueError(f"it is nested over {limit} deep")


def _set_aside(blobs: list[bytes], item: object) -> object:
    if isinstance(item, Loose):
        return item.value
    if not isinstance(item, Media):
        raise TypeError(f"a {type(item).__name__} cannot be sent as JSON")
    blobs.append(item.data)
    return {"$part": len(blobs) - 1, "mime": item.mime, "name": item.name}


class _MediaMark(Struct):
    part: int = msgspec.field(name="$part")
    mime: Annotated[str, Meta(pattern=r"^[\w.+-]{1,60}/[\w.+-]{1,100}(;[ -~]{0,100})?\Z")] = "application/octet-stream"
    name: Annotated[str, Meta(max_length=255)] | None = None


class _Reviver:
    """Puts a message's binary parts back in its JSON as `Media`, while that is decoded."""

    def __init__(self, blobs: Sequence[bytes]) -> None:
        self._unclaimed = dict(enumerate(blobs))  # each once, or a small message could stand for a huge one

    def __call__(self, kind: type, item: Any) -> object:
        return Loose(self._within(item)) if kind is Loose else self._media(item)

    def _within(self, item: Any) -> object:
        if isinstance(item, dict):
            return self._media(item) if "$part" in item else {key: self._within(each) for key, each in item.items()}
        return [self._within(each) for each in item] if isinstance(item, list) else item

    def _media(self, item: object) -> Media:
        mark = msgspec.convert(item, _MediaMark)
        if mark.part not in self._unclaimed:
            raise ValueError(f"the message has no part {mark.part}, or uses it twice")
        return Media(self._unclaimed.pop(mark.part), mark.mime, mark.name)


@cache
def _plain_decoder(kind: type) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(kind, dec_hook=_Reviver(()))


class Message(Struct, gc=False):
    """A request has a `method` and an `id`, a notification only the first, and a response only the second."""

    id: int | None = None
    method: str | None = None
    body: Body = Body()
    error: Fault | None = None
    during: int | None = None  # the other side's call that this request is part of


class _Part(Struct, omit_defaults=True):
    offset: int | None = None
    length: int = 0
    base64: bytes = b""


class _Line(Struct, omit_defaults=True, gc=False):
    jsonrpc: str
    id: int | None = None
    method: str | None = None
    error: Fault | None = None
    during: int | None = None
    params: Raw = Raw()
    result: Raw = Raw()
    parts: Annotated[list[_Part], Meta(max_length=MEDIA_LIMIT + 1)] = []
    body: int | None = None  # the part that stands in for params or result


_decode_line = msgspec.json.Decoder(_Line).decode


def frame(message: Message, area: Area | None) -> bytes:
    """The line must be sent: its parts hold their place in `area` until the other side takes them."""
    json, blobs = message.body.json, message.body.blobs
    line = _Line("2.0", message.id, message.method, message.error, message.during)
    if blobs:
        line.parts = [_placed(blob, area) or _Part(base64=blob) for blob in blobs]
    if len(json) >= SHARED_FROM_BYTES and (part := _placed(bytes(json), area)):
        line.body, line.parts = len(line.parts), [*line.parts, part]
    elif message.method is not None:
        line.params = Raw(json)
    elif message.error is None:
        line.result = Raw(json)
    return _encode(line) + b"\n"


def _placed(data: bytes, area: Area | None) -> _Part | None:
    offset = area.place(data) if area and len(data) >= SHARED_FROM_BYTES else None
    return None if offset is None else _Part(offset, len(data))


def parse(text: bytes | bytearray, areas: Sequence[Area]) -> Message:
    """Takes the message's parts out of `areas`. Raises ProtocolError, and nothing else."""
    try:
        line = _decode_line(text)
    except (ValueError, RecursionError) as error:
        start = bytes(text[:60]).decode(errors="replace")
        raise ProtocolError(f"it sent a line that is not JSON-RPC ({error}): {start!r}") from None
    json: bytes | Raw = (line.result if line.method is None else line.params) or _NULL
    blobs = _taken(line.parts, areas) if line.parts else []
    if line.body is not None:
        if line.body != len(blobs) - 1 or not blobs:
            raise ProtocolError(f"it named part {line.body} as its body, which is not the last of {len(blobs)}")
        json = blobs.pop()
    if len(json) > BODY_LIMIT_BYTES or (blobs and sum(map(len, blobs)) > MEDIA_LIMIT_BYTES):
        raise ProtocolError(f"it sent over {BODY_LIMIT_BYTES:,} bytes of JSON, or {MEDIA_LIMIT_BYTES:,} of media")
    return Message(line.id, line.method, Body(json, blobs), line.error, line.during)


def _taken(parts: list[_Part], areas: Sequence[Area]) -> list[bytes]:
    blobs, total = [], 0
    for part in parts:
        if part.offset is None:
            blobs.append(part.base64)
            continue
        area = next((area for area in areas if area.holds(part.offset, part.length)), None)
        if area is None or (total := total + part.length) > BODY_LIMIT_BYTES + MEDIA_LIMIT_BYTES:
            raise ProtocolError(f"it named {part.length:,} bytes at offset {part.offset:,}, outside its shared arena")
        blobs.append(area.take(part.offset, part.length))
    return blobs


class LineSplitter:
    """Splits a stream of bytes into lines of a limited length."""

    def __init__(self, limit_bytes: int = LINE_LIMIT_BYTES) -> None:
        self._limit_bytes = limit_bytes
        self._unfinished = bytearray()

    def feed(self, data: bytes) -> list[bytes]:
        """The lines that `data` completes, blank ones left out."""
        if not self._unfinished and 2 < data.find(b"\n") + 1 == len(data) <= self._limit_bytes and not data.isspace():
            return [data[:-1]]  # nearly every read is one whole line
        *lines, rest = data.split(b"\n")
        if lines and self._unfinished:
            lines[0] = b"".join((self._unfinished, lines[0]))
            self._unfinished = bytearray()
        self._unfinished += rest
        if len(self._unfinished) > self._limit_bytes or (lines and max(map(len, lines)) > self._limit_bytes):
            self._unfinished = bytearray()
            raise ProtocolError(f"it sent a line of over {self._limit_bytes:,} bytes")
        return [line for line in lines if line and not line.isspace()]
