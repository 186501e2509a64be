"""Server-sent events, read from bytes that may be cut anywhere."""

import codecs
from typing import NamedTuple


class ServerEvent(NamedTuple):
    name: str
    data: bytes


class EventParser:
    """Buffers a byte stream, and returns each event once it is complete."""

    def __init__(self) -> None:
        self._line: list[bytes] = []
        self._data: list[bytes] = []
        self._name = "message"
        self._ended_in_cr = False

    def feed(self, chunk: bytes) -> list[ServerEvent]:
        """The events that this chunk completes."""
        if self._ended_in_cr:
            chunk = chunk.removeprefix(b"\n")
        self._ended_in_cr = chunk.endswith(b"\r")
        events = []
        for piece in chunk.splitlines(keepends=True):
            self._line.append(piece)
            if not piece.endswith((b"\n", b"\r")):
                break
            line, self._line = b"".join(self._line).rstrip(b"\r\n").removeprefix(codecs.BOM_UTF8), []
            if line.startswith(b"data:"):
                self._data.append(line[5:].removeprefix(b" "))
            elif line.startswith(b"event:"):
                self._name = line[6:].strip().decode(errors="replace")
            elif not line:
                if self._data:
                    events.append(ServerEvent(self._name, b"\n".join(self._data)))
                self._name, self._data = "message", []
        return events

    def close(self) -> list[ServerEvent]:
        """Some servers leave the blank line off their last event."""
        return self.feed(b"\n\n\n")
