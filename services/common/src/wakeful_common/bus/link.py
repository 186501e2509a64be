"""One direction of a conversation over NATS: numbered packets, each small enough to send, that add up to frames."""

import struct
from collections.abc import Iterator
from enum import IntEnum

_HEADER = struct.Struct("!BI?")  # kind, packet number, whether more of this frame follows
HEADER_BYTES = _HEADER.size


class Kind(IntEnum):
    BODY = 0  # a request, a reply or an event
    ITEM = 1
    ALIVE = 2


class Splitter:
    """Cuts frames into numbered packets."""

    def __init__(self, packet_limit_bytes: int) -> None:
        self._room = packet_limit_bytes - HEADER_BYTES
        self._number = 0

    def packets(self, kind: Kind, data: bytes = b"") -> Iterator[bytes]:
        for start in range(0, len(data) or 1, self._room):
            end = start + self._room
            self._number += 1
            yield _HEADER.pack(kind, self._number, end < len(data)) + data[start:end]


class Joiner:
    """Joins numbered packets back into frames."""

    def __init__(self) -> None:
        self._number = 0
        self._parts: list[bytes] = []

    def add(self, packet: bytes) -> tuple[Kind, bytes] | None:
        """The frame that this packet completes, if any. Core NATS may drop packets, which raises ConnectionError."""
        kind, number, more = _HEADER.unpack_from(packet)
        self._number += 1
        if number != self._number:
            raise ConnectionError("part of its answer was lost on the bus")
        self._parts.append(packet[HEADER_BYTES:])
        if more:
            return None
        data, self._parts = b"".join(self._parts), []
        return Kind(kind), data
