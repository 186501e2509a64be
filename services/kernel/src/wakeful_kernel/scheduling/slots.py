"""How the sharing's decisions reach the coroutines that wait to ask a model."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from wakeful_common.telemetry import span
from wakeful_kernel.scheduling.sharing import Request, Sharing


class ModelSlots:
    """Keeps the model requests of all conversations within `WAKEFUL_PARALLEL`."""

    waiting_span = "waiting for the model"

    def __init__(self, count: int) -> None:
        self._sharing = Sharing(count)
        self._grants: dict[Request, asyncio.Event] = {}

    @asynccontextmanager
    async def held_for(self, user: str | None, level: int) -> AsyncIterator[None]:
        granted = self._grants[request := Request(user, level)] = asyncio.Event()
        try:
            self._grant(self._sharing.come(request))
            if not granted.is_set():
                with span(self.waiting_span):
                    await granted.wait()
            yield
        finally:
            del self._grants[request]
            self._grant(self._sharing.leave(request))

    def _grant(self, requests: list[Request]) -> None:
        for request in requests:
            self._grants[request].set()


class RecallSlots(ModelSlots):
    """Shares recall in the same way. Or a flood's recalls would come before everyone else's, which would time out."""

    waiting_span = "waiting to recall"
