"""Lets a backup hold back the kernel's writes, to its own store or to memory, while it reads them.

Only the kernel asks memory to change, so one hold here covers every replica. A hold lapses unless it is renewed.
"""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import TypeVar

from wakeful_common import messages
from wakeful_common.bus import Bus, Endpoint
from wakeful_common.errors import UnavailableError
from wakeful_common.messages import HOLD_LAPSES_S, Empty, HeldWrites, Hold
from wakeful_common.store import Change, Lease, Store

_Request = TypeVar("_Request")
_Reply = TypeVar("_Reply")

_MEMORY_READS = (
    messages.SEARCH,
    messages.RECALL,
    messages.LIST_DOCUMENTS,
    messages.GET_DOCUMENT,
    messages.GET_MEDIA,
    messages.TRACE_LINEAGE,
    messages.EMBED,
    messages.MEMORY_HEALTH,
)


class _Gate:
    """Counts the writes under way, and keeps new ones waiting while anyone holds it."""

    def __init__(self) -> None:
        self._holders: dict[str, asyncio.TimerHandle | None] = {}
        self._writes = 0
        self._is_open, self._is_quiet = asyncio.Event(), asyncio.Event()
        self._is_open.set()
        self._is_quiet.set()

    @asynccontextmanager
    async def writing(self) -> AsyncIterator[None]:
        while self._holders:
            await self._is_open.wait()
        self._writes += 1
        self._is_quiet.clear()
        try:
            yield
        finally:
            self._writes -= 1
            if not self._writes:
                self._is_quiet.set()

    async def take(self, id: str) -> None:
        self._holders[id] = None
        self._is_open.clear()
        try:
            await self._is_quiet.wait()
        finally:  # also if the caller has gone
            self.renew(id)

    def renew(self, id: str) -> None:
        self._stop_timer(id)
        self._holders[id] = asyncio.get_running_loop().call_later(HOLD_LAPSES_S, self.release, id)

    def release(self, id: str) -> None:
        self._stop_timer(id)
        del self._holders[id]
        if not self._holders:
            self._is_open.set()

    def _stop_timer(self, id: str) -> None:
        if id not in self._holders:
            raise UnavailableError("The kernel restarted or lost touch while the backup was reading.")
        if timer := self._holders[id]:
            timer.cancel()


class _HeldStore:
    def __init__(self, store: Store, gate: _Gate) -> None:
        self._store, self._gate = store, gate
        self.get, self.scan, self.tables, self.lease = store.get, store.scan, store.tables, store.lease

    async def commit(self, changes: Sequence[Change], lease: Lease | None = None) -> None:
        async with self._gate.writing():
            await self._store.commit(changes, lease)


class _HeldBus(Bus):
    def __init__(self, bus: Bus, gate: _Gate) -> None:
        super().__init__(bus.transport)
        self._gate = gate

    async def call(self, endpoint: Endpoint[_Request, _Reply], request: _Request, timeout_s: float = 10) -> _Reply:
        if endpoint.service != "memory" or endpoint in _MEMORY_READS:
            return await super().call(endpoint, request, timeout_s)
        async with self._gate.writing():
            return await super().call(endpoint, request, timeout_s)


@asynccontextmanager
async def serving_holds(bus: Bus, store: Store) -> AsyncIterator[tuple[Bus, Store]]:
    """Gives the bus and the store that the kernel must use."""
    gates: dict[HeldWrites, _Gate] = {"memory": _Gate(), "journal": _Gate()}

    async def take(hold: Hold) -> Empty:
        await gates[hold.writes].take(hold.id)
        if hold.writes == "journal":
            await store.commit([])  # a commit that was given up cannot land after this one
        return Empty()

    async def renew(hold: Hold) -> Empty:
        gates[hold.writes].renew(hold.id)
        return Empty()

    async def release(hold: Hold) -> Empty:
        gates[hold.writes].release(hold.id)
        return Empty()

    async with (
        bus.serve(messages.TAKE_HOLD, take),
        bus.serve(messages.RENEW_HOLD, renew),
        bus.serve(messages.RELEASE_HOLD, release),
    ):
        yield _HeldBus(bus, gates["memory"]), _HeldStore(store, gates["journal"])
