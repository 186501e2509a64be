"""Accepts connections, and bounds their number, a request's head, and the time for which a client may do nothing.

A connection is a person's while their request is open, and otherwise a stranger's. At the limit a newcomer is still
let in, since it may be the owner: whoever else holds the most loses their oldest.
"""

import asyncio
import resource
import socket
from collections import defaultdict
from email.utils import formatdate
from typing import Any

import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from wakeful_webui.callers import OWNER, Party, party_of

CONNECTION_LIMIT = 1024
_DESCRIPTORS_PER_CONNECTION = 4  # its socket and perhaps a file, and as many are left for the rest of the process
HEAD_LIMIT_S, UNREAD_LIMIT_S = 20, 60
_HEAD_LIMIT_BYTES, _HEADER_LIMIT = 64 * 1024, 200
_BACKLOG = 2048
_RETRY_S = 0.1


def connection_limit() -> int:
    """Asked each time, because the limit on descriptors can be lowered from outside."""
    descriptors, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    if descriptors == resource.RLIM_INFINITY:
        return CONNECTION_LIMIT
    return min(descriptors // _DESCRIPTORS_PER_CONNECTION, CONNECTION_LIMIT)


class _Connection(HttpToolsProtocol):
    """uvicorn's protocol, which by itself waits for ever and takes a head of any size."""

    def __init__(self, server: uvicorn.Server) -> None:
        super().__init__(server.config, server.server_state, {})
        self.idle_since = self.loop.time()
        self._timer: asyncio.TimerHandle | None = None
        self._unparsed_bytes = 0
        self._is_deaf = False

    @property
    def is_busy(self) -> bool:
        return self.cycle is not None and not self.cycle.response_complete

    @property
    def party(self) -> Party | None:
        return party_of(self.cycle.scope) if self.is_busy else None

    def drop(self) -> None:
        self.connections.discard(self)
        self.transport.abort()

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._drop_in(HEAD_LIMIT_S)

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._drop_in(None)

    def data_received(self, data: bytes) -> None:
        if not self._is_deaf:
            self._unparsed_bytes += len(data)
            super().data_received(data)
            if self._unparsed_bytes > _HEAD_LIMIT_BYTES:
                self.send_400_response(f"The request's head is over the limit of {_HEAD_LIMIT_BYTES:,} bytes.")

    def on_message_begin(self) -> None:
        if self.is_busy:  # pipelined requests would queue without bound, so the client must send them again
            self._is_deaf, self.cycle.keep_alive = True, False
            raise ValueError("a pipelined request")
        super().on_message_begin()

    def send_400_response(self, msg: str) -> None:
        if not self._is_deaf and not self.transport.is_closing():
            super().send_400_response(msg)

    def on_header(self, name: bytes, value: bytes) -> None:
        if len(self.headers) >= _HEADER_LIMIT:
            raise ValueError("too many headers")
        super().on_header(name, value)

    def on_headers_complete(self) -> None:
        # uvicorn's own way to keep the date wakes the process ten times a second.
        self.server_state.default_headers = [(b"date", formatdate(usegmt=True).encode())]
        super().on_headers_complete()
        self._unparsed_bytes = 0
        self._drop_in(UNREAD_LIMIT_S if self.flow.write_paused else None)

    def on_body(self, body: bytes) -> None:
        self._unparsed_bytes = 0
        super().on_body(body)

    def on_response_complete(self) -> None:
        super().on_response_complete()
        self.idle_since = self.loop.time()
        self._drop_in(UNREAD_LIMIT_S if self.flow.write_paused else HEAD_LIMIT_S)

    def pause_writing(self) -> None:
        super().pause_writing()
        self._drop_in(UNREAD_LIMIT_S)

    def resume_writing(self) -> None:
        super().resume_writing()
        self._drop_in(None if self.is_busy else HEAD_LIMIT_S)

    def _drop_in(self, delay_s: float | None) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = None if delay_s is None else self.loop.call_later(delay_s, self.drop)


async def accept_for_ever(listener: socket.socket, server: uvicorn.Server) -> None:
    """One at a time, so that a burst cannot use up the descriptors before room is made."""
    loop = asyncio.get_running_loop()
    listener.setblocking(False)
    listener.listen(_BACKLOG)
    while True:
        try:
            link, _ = await loop.sock_accept(listener)
            _make_room(server)
            await loop.connect_accepted_socket(lambda: _Connection(server), link)
        except ConnectionError:  # it has left already
            pass
        except OSError:  # no descriptor is free
            _make_room(server)
            await asyncio.sleep(_RETRY_S)


def _make_room(server: uvicorn.Server) -> None:
    connections = server.server_state.connections
    if (excess := len(connections) + 1 - connection_limit()) <= 0:
        return
    held: dict[Party | None, list[_Connection]] = defaultdict(list)
    for each in connections:
        if isinstance(each, _Connection) and (party := each.party) != OWNER:
            held[party].append(each)
    for _ in range(excess):
        if most := max(held.values(), key=len, default=None):
            most.remove(oldest := min(most, key=lambda each: each.idle_since))
            oldest.drop()
