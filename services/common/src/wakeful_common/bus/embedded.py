"""The bus inside one process. Bodies are still bytes, so no service can come to lean on shared objects."""

import asyncio
from collections import defaultdict, deque
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import NamedTuple

from wakeful_common.bus import Responder, Send


class _Server(NamedTuple):
    responder: Responder
    calls: set[asyncio.Future[bytes]]


class InProcessTransport:
    """Hands calls and events straight to their handlers in this process."""

    def __init__(self) -> None:
        self._servers: dict[str, deque[_Server]] = defaultdict(deque)
        self._listeners: dict[str, list[Callable[[bytes], None]]] = defaultdict(list)

    async def call(self, subject: str, request: bytes, on_item: Send) -> bytes:
        if not (servers := self._servers.get(subject)):
            raise ConnectionRefusedError("it is not running")
        servers.rotate()
        responder, calls = servers[0]
        call = asyncio.ensure_future(responder(request, on_item))
        calls.add(call)
        try:
            return await call
        except asyncio.CancelledError:
            if (caller := asyncio.current_task()) and caller.cancelling():
                raise
            raise ConnectionError("it stopped before it had answered") from None
        finally:
            calls.discard(call)

    @asynccontextmanager
    async def serve(self, subject: str, responder: Responder) -> AsyncIterator[None]:
        server = _Server(responder, set())
        self._servers[subject].append(server)
        try:
            yield
        finally:
            self._servers[subject].remove(server)
            for call in server.calls:
                call.cancel()

    async def publish(self, subject: str, event: bytes) -> None:
        for listener in self._listeners[subject]:
            listener(event)

    @asynccontextmanager
    async def subscribe(self, subject: str, listener: Callable[[bytes], None]) -> AsyncIterator[None]:
        self._listeners[subject].append(listener)
        try:
            yield
        finally:
            self._listeners[subject].remove(listener)
