"""The tiers behind the context: the memory service, or the plugin that the owner has put in its place."""

import asyncio
from contextlib import suppress
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from wakeful_common import messages
from wakeful_common.bus import Bus, Endpoint
from wakeful_common.errors import InvalidError, NoAnswerError, NotFoundError, UnavailableError, UnreachedError
from wakeful_common.messages import Address, Attachment, Forgetting, Forgotten, Listing, Page, Recall, Search, Storing
from wakeful_common.notes import NOTE_LIMIT, for_prompt, shortened
from wakeful_common.terms import telling_terms
from wakeful_kernel.extensions.backends import Backends
from wakeful_kernel.extensions.registry import PluginError
from wakeful_kernel.household.local_time import LocalTime
from wakeful_protocol.framing import Loose
from wakeful_protocol.references import digests_in
from wakeful_sdk import Document, Recollection

_Request = TypeVar("_Request")
_Result = TypeVar("_Result")

_JOB = "memory"
_STORE_TIMEOUT_S = 580
_TIMEOUT_S = 25
_RETRIES = 12  # NATS may go on giving a dead replica its share for a while
_LEAST_TIMEOUT_S = 0.1
_SILENCE_S = 3  # a dead replica is silent, while with none at all the refusal comes at once


class Unfinished(msgspec.Struct, frozen=True, omit_defaults=True):
    """A forgetting that is in the journal, and not yet done in every tier. With no id, it is of the whole scope."""

    scope: str
    id: str | None
    at: float
    replacement: Document | None = None


class LongTerm:
    """A back end that is down is an outage. To fall back on the service would split memory in two."""

    def __init__(self, bus: Bus, backends: Backends, local_time: LocalTime) -> None:
        self._bus, self._backends, self._local_time = bus, backends, local_time

    @property
    def is_plugin(self) -> bool:
        return self._backends.is_replaced(_JOB)

    async def store(self, request: Storing) -> None:
        if not self.is_plugin:
            await self._call(messages.STORE_DOCUMENTS, request, _STORE_TIMEOUT_S)
        elif request.media:
            raise InvalidError("The memory back end in use is a plugin's, which keeps no media.")
        else:
            await self._ask("store", Loose, _STORE_TIMEOUT_S, scope=request.scope, documents=request.documents)

    async def search(self, request: Search, timeout_s: float = _TIMEOUT_S) -> list[Recollection]:
        if not self.is_plugin:
            return await self._call(
                messages.SEARCH, replace(request, utc_offset_s=self._local_time.utc_offset_s), timeout_s
            )
        if request.pictures:
            raise InvalidError("The memory back end in use is a plugin's, which keeps no pictures.")
        scopes, query, limit = request.scopes, shortened(request.query), request.limit
        found = await self._ask("search", list[Recollection], timeout_s, scopes=scopes, query=query, limit=limit)
        return [each for each in found if each.scope in scopes][:limit]

    async def recall(self, request: Recall, timeout_s: float) -> list[Recollection]:
        if not self.is_plugin:
            return await self._call(
                messages.RECALL, replace(request, utc_offset_s=self._local_time.utc_offset_s), timeout_s
            )
        found = await self.search(Search(request.scopes, request.query, NOTE_LIMIT), timeout_s)
        return for_prompt(found, telling_terms(shortened(request.query)), request.budget_tokens)

    async def read(self, address: Address) -> Recollection | None:
        if not self.is_plugin:
            return next(iter(await self._call(messages.GET_DOCUMENT, address, _TIMEOUT_S)), None)
        found = await self._ask("read", list[Recollection], _TIMEOUT_S, scope=address.scope, ids=[address.id])
        return next(iter(found), None)

    async def page(self, request: Listing) -> Page:
        if not self.is_plugin:
            return await self._call(messages.LIST_DOCUMENTS, request, _TIMEOUT_S)
        found = await self._ask("page", list[Recollection], _TIMEOUT_S, **msgspec.structs.asdict(request))
        return Page(found, found[-1].id if len(found) >= request.limit else None)

    async def forget(self, request: Forgetting) -> Forgotten:
        if not self.is_plugin:
            return await self._call(messages.FORGET_DOCUMENT, request, _TIMEOUT_S)
        with suppress(UnavailableError):  # it may hold an older copy, or not be running at all
            await self._bus.call(messages.FORGET_DOCUMENT, request, _TIMEOUT_S)
        gone = await self._ask("forget", list[Document], _TIMEOUT_S, scope=request.scope, id=request.id)
        return Forgotten(
            frozenset([request.id, *(each.id for each in gone)]),
            frozenset(each.message_id for each in gone if each.message_id),
            frozenset(digest for each in gone for digest in digests_in(each.text)),
        )

    async def erase(self, scope: str) -> None:
        if self.is_plugin:
            await self._ask("erase", Loose, _TIMEOUT_S, scope=scope)
        else:
            await self._call(messages.ERASE_SCOPE, scope, _TIMEOUT_S)

    async def media(self, address: Address) -> Attachment:
        if self.is_plugin:
            raise NotFoundError(f"There is no media {address.id[:70]!r}.")
        return await self._call(messages.GET_MEDIA, address, _TIMEOUT_S)

    async def embed(self, texts: list[str], timeout_s: float) -> messages.Embedded:
        """Always by the service: a plugin's back end takes the place of its stores, and not of its embedder."""
        return await self._call(messages.EMBED, texts, timeout_s)

    async def _call(self, endpoint: Endpoint[_Request, _Result], request: _Request, timeout_s: float) -> _Result:
        """Every call can be repeated, so another replica is asked if one dies."""
        clock = asyncio.get_running_loop().time
        deadline, failures = clock() + timeout_s, list[UnavailableError]()
        while True:
            started = clock()
            try:
                return await self._bus.call(endpoint, request, timeout_s)
            except (NoAnswerError, UnreachedError) as error:
                failures.append(error)
                is_none_running = isinstance(error, UnreachedError) and clock() - started < _SILENCE_S
                if is_none_running or len(failures) > _RETRIES or (timeout_s := deadline - clock()) < _LEAST_TIMEOUT_S:
                    raise failures[0] from None  # the last may only have run out of time

    async def _ask(self, method: str, result: type[_Result], timeout_s: float, **arguments: object) -> _Result:
        loose = {name: Loose(msgspec.to_builtins(value)) for name, value in arguments.items()}
        backend, problem = self._backends.in_use(_JOB), None
        try:
            async with asyncio.timeout(timeout_s):
                answer = await self._backends.call(_JOB, "main", method, loose, result, None)
        except (PluginError, TimeoutError) as error:
            problem = str(error) or "its back end took too long"
        if backend:
            backend.callee.report(problem and f"{method} failed: {problem}")
        if problem:
            raise UnavailableError(f"Memory cannot be used: {problem}.")
        return answer
