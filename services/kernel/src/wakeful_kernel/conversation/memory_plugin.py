"""Long-term memory in a plugin's back end."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

import msgspec

from wakeful_common.errors import InvalidError, NotFoundError, UnavailableError
from wakeful_common.messages import (
    Address,
    Attachment,
    ForgetRequest,
    Forgotten,
    Lineage,
    Listing,
    Page,
    Recall,
    Search,
    StoreRequest,
)
from wakeful_common.notes import NOTE_LIMIT, for_prompt, shortened
from wakeful_common.terms import telling_terms
from wakeful_kernel.conversation.memory_service import STORE_TIMEOUT_S, TIMEOUT_S, MemoryService
from wakeful_kernel.extensions.backends import Backends
from wakeful_kernel.extensions.registry import PluginError
from wakeful_protocol.framing import Loose
from wakeful_protocol.references import digests_in
from wakeful_protocol.wire import SERVE_BACKEND, BackendRequest
from wakeful_sdk import Document, Recollection

_Result = TypeVar("_Result")

JOB = "memory"


@dataclass(frozen=True)
class MemoryPlugin:
    """Has the methods of `MemoryService`, for the back end that the owner has chosen."""

    backends: Backends
    service: MemoryService
    keeps_media = False

    async def store(self, request: StoreRequest) -> None:
        if request.media:
            raise InvalidError("The memory back end in use is a plugin's, which keeps no media.")
        await self._ask("store", Loose, STORE_TIMEOUT_S, scope=request.scope, documents=request.documents)

    async def search(self, request: Search, timeout_s: float = TIMEOUT_S) -> list[Recollection]:
        if request.pictures:
            raise InvalidError("The memory back end in use is a plugin's, which keeps no pictures.")
        scopes, query, limit = request.scopes, shortened(request.query), request.limit
        found = await self._ask("search", list[Recollection], timeout_s, scopes=scopes, query=query, limit=limit)
        return [each for each in found if each.scope in scopes][:limit]

    async def recall(self, request: Recall, timeout_s: float) -> list[Recollection]:
        found = await self.search(Search(request.scopes, request.query, NOTE_LIMIT), timeout_s)
        return for_prompt(found, telling_terms(shortened(request.query)), request.budget_tokens)

    async def read(self, address: Address) -> Recollection | None:
        found = await self._ask("read", list[Recollection], TIMEOUT_S, scope=address.scope, ids=[address.id])
        return next(iter(found), None)

    async def page(self, request: Listing) -> Page:
        found = await self._ask("page", list[Recollection], TIMEOUT_S, **msgspec.structs.asdict(request))
        return Page(found, found[-1].id if len(found) >= request.limit else None)

    async def trace(self, request: ForgetRequest) -> Lineage:
        """A back end tells what was made of a document only as it forgets it."""
        found = await self._ask("read", list[Recollection], TIMEOUT_S, scope=request.scope, ids=list(request.ids))
        return Lineage(Forgotten(frozenset(request.ids)), [each.text for each in found])

    async def forget(self, request: ForgetRequest) -> Forgotten:
        with suppress(UnavailableError):  # the service may hold an older copy, or not be running at all
            await self.service.forget(msgspec.structs.replace(request, is_correction=False))
        gone = list[Document]()
        for document_id in request.ids:
            gone += await self._ask("forget", list[Document], TIMEOUT_S, scope=request.scope, id=document_id)
        return Forgotten(
            frozenset([*request.ids, *(each.id for each in gone)]),
            frozenset(each.message_id for each in gone if each.message_id),
            frozenset(digest for each in gone for digest in digests_in(each.text)),
        )

    async def erase(self, scope: str) -> None:
        await self._ask("erase", Loose, TIMEOUT_S, scope=scope)

    async def erase_unused(self, scope: str) -> None:
        for backend in self.backends.unused(JOB):
            request = BackendRequest(backend.name, "main", "erase", {"scope": Loose(scope)})
            try:
                async with asyncio.timeout(TIMEOUT_S):
                    await backend.callee.call(SERVE_BACKEND, request, Loose)
            except (PluginError, TimeoutError) as error:
                cause = str(error) or "it took too long"
                raise UnavailableError(f"The plugin {backend.plugin} failed: {cause}.") from None

    async def media(self, address: Address) -> Attachment:
        raise NotFoundError(f"There is no media {address.id[:70]!r}.")

    async def _ask(self, method: str, result: type[_Result], timeout_s: float, **arguments: object) -> _Result:
        loose = {name: Loose(msgspec.to_builtins(value)) for name, value in arguments.items()}
        backend, problem = self.backends.in_use(JOB), None
        try:
            async with asyncio.timeout(timeout_s):
                answer = await self.backends.call(JOB, "main", method, loose, result, None)
        except (PluginError, TimeoutError) as error:
            problem = str(error) or "its back end took too long"
        if backend:
            backend.callee.report(problem and f"{method} failed: {problem}")
        if problem:
            raise UnavailableError(f"Memory cannot be used: {problem}.")
        return answer
