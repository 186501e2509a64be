"""Long-term memory in the memory service."""

import asyncio
from dataclasses import dataclass
from typing import TypeVar

from msgspec.structs import replace

from wakeful_common import messages
from wakeful_common.bus import Bus, Endpoint
from wakeful_common.errors import NoAnswerError, UnavailableError, UnreachedError
from wakeful_common.messages import (
    Address,
    Attachment,
    Empty,
    EraseRequest,
    ForgetRequest,
    Forgotten,
    Lineage,
    Listing,
    Page,
    Recall,
    Search,
    StoreRequest,
)
from wakeful_kernel.household.local_time import LocalTime
from wakeful_sdk import Recollection

_Request = TypeVar("_Request")
_Result = TypeVar("_Result")

STORE_TIMEOUT_S = 580
TIMEOUT_S = 25
_RETRIES = 12  # NATS may go on giving a dead replica its share for a while
_LEAST_TIMEOUT_S = 0.1
_SILENCE_S = 3  # a dead replica is silent, while with none at all the refusal comes at once


@dataclass(eq=False)
class MemoryService:
    """Calls whichever replica of the service answers, and stamps the changes that it sends."""

    bus: Bus
    local_time: LocalTime
    keeps_media = True
    _stamps: range = range(0)  # those that are left of what memory has reserved for this kernel

    async def store(self, request: StoreRequest) -> None:
        stamp = await self._stamp(1 + len(request.documents))
        await self._call(messages.STORE_DOCUMENTS, replace(request, stamp=stamp), STORE_TIMEOUT_S)

    async def search(self, request: Search) -> list[Recollection]:
        return await self._call(messages.SEARCH, replace(request, utc_offset_s=self.local_time.utc_offset_s))

    async def recall(self, request: Recall, timeout_s: float) -> list[Recollection]:
        return await self._call(messages.RECALL, replace(request, utc_offset_s=self.local_time.utc_offset_s), timeout_s)

    async def read(self, address: Address) -> Recollection | None:
        return next(iter(await self._call(messages.GET_DOCUMENT, address)), None)

    async def page(self, request: Listing) -> Page:
        return await self._call(messages.LIST_DOCUMENTS, request)

    async def trace(self, request: ForgetRequest, timeout_s: float = TIMEOUT_S) -> Lineage:
        return await self._call(messages.TRACE_LINEAGE, request, timeout_s)

    async def forget(self, request: ForgetRequest) -> Forgotten:
        return await self._call(messages.FORGET_DOCUMENTS, replace(request, stamp=await self._stamp()))

    async def erase(self, scope: str) -> None:
        await self._call(messages.ERASE_SCOPE, EraseRequest(scope, await self._stamp()))

    async def media(self, address: Address) -> Attachment:
        return await self._call(messages.GET_MEDIA, address)

    async def embed(self, texts: list[str], timeout_s: float) -> messages.Embedded:
        """Also while a plugin is the back end, which takes the place of the stores and not of the embedder."""
        return await self._call(messages.EMBED, texts, timeout_s)

    async def _stamp(self, count: int = 1) -> int:
        """The first of `count` that are higher than any before, also in an earlier run."""
        while len(self._stamps) < count:
            reserved = await self._call(messages.RESERVE_STAMPS, Empty())
            if reserved.start >= self._stamps.stop:  # or else a call beside this one was answered first
                self._stamps = range(reserved.start, reserved.stop)
        stamp, self._stamps = self._stamps.start, self._stamps[count:]
        return stamp

    async def _call(
        self, endpoint: Endpoint[_Request, _Result], request: _Request, timeout_s: float = TIMEOUT_S
    ) -> _Result:
        """Every call can be repeated, so another replica is asked if one dies."""
        clock = asyncio.get_running_loop().time
        deadline, failures = clock() + timeout_s, list[UnavailableError]()
        while True:
            started = clock()
            try:
                return await self.bus.call(endpoint, request, timeout_s)
            except (NoAnswerError, UnreachedError) as error:
                failures.append(error)
                is_none_running = isinstance(error, UnreachedError) and clock() - started < _SILENCE_S
                if is_none_running or len(failures) > _RETRIES or (timeout_s := deadline - clock()) < _LEAST_TIMEOUT_S:
                    raise failures[0] from None  # the last may only have run out of time
