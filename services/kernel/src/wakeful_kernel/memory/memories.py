"""Memory as routes, tools, commands and plugins use it: all three tiers as one."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass

from msgspec.structs import replace

from wakeful_common.errors import NotFoundError, UnavailableError, WakefulError
from wakeful_common.limits import NAME_LIMIT_CHARS
from wakeful_common.messages import (
    Address,
    Addresses,
    Attachment,
    Correction,
    Empty,
    Listing,
    Page,
    Search,
    StoreRequest,
)
from wakeful_common.notes import shortened
from wakeful_common.scopes import RESIDENT_PREFIX, audience_in, guest_in
from wakeful_common.terms import telling_terms
from wakeful_kernel.conversation.context import Conversations
from wakeful_kernel.conversation.long_term import LongTerm, PendingForgetting
from wakeful_kernel.conversation.media import MediaCache
from wakeful_kernel.conversation.output_store import OutputStore
from wakeful_kernel.conversation.resting import RestingTopics
from wakeful_kernel.household.people import Directory
from wakeful_kernel.household.secret_filter import SecretFilter
from wakeful_kernel.memory.archiving import Archiver
from wakeful_kernel.memory.forgetting import Forgetter
from wakeful_kernel.recall.masking import masked
from wakeful_kernel.recall.matching import in_context, with_matches
from wakeful_kernel.state.in_groups import without_withheld
from wakeful_sdk import Document, Recollection, Sender

_log = logging.getLogger(__name__)

_FIRST_RETRY_S, _LAST_RETRY_S = 0.5, 30
_PAGE_DOCUMENTS = 200


@dataclass(eq=False)
class Memories:
    """Reads and changes a scope's memory across its context and the tiers behind it."""

    conversations: Conversations
    long_term: LongTerm
    media_cache: MediaCache
    outputs: OutputStore
    secrets: SecretFilter
    archiver: Archiver
    forgetter: Forgetter
    people: Directory
    resting: RestingTopics

    async def run(self) -> None:
        """Finishes what is in the journal, through any outage of the other tiers."""
        has_work, retry_s = self.conversations.has_work, _FIRST_RETRY_S
        while True:
            has_work.clear()
            failures = await self._catch_up()
            if failures and retry_s == _FIRST_RETRY_S:
                _log.warning("Archiving and forgetting wait for memory. %s", failures[0])
            with suppress(TimeoutError):
                async with asyncio.timeout(retry_s if failures else None):
                    await has_work.wait()
            retry_s = min(retry_s * 2, _LAST_RETRY_S) if failures else _FIRST_RETRY_S

    async def remember(self, request: StoreRequest) -> Empty:
        self.people.admit(Sender(guest_in(request.scope)))
        ids = {name for each in request.documents for name in (each.id, *each.parents)}
        await self.forgetter.finish_those_of(request.scope, ids)
        if request.scope.startswith(RESIDENT_PREFIX):
            self.conversations.enrol(request.scope)  # so that it is erased with its resident
        documents = await masked(self.secrets, request.scope, request.documents)
        await self.long_term.in_use.store(StoreRequest(request.scope, documents, request.media))
        return Empty()

    async def search(self, request: Search) -> list[Recollection]:
        scope = request.scopes[0]
        unfinished = await self.long_term.unfinished(request.scopes)
        query = shortened(self.secrets.masker(audience_in(scope))(request.query))
        found = without_withheld(await self.long_term.in_use.search(replace(request, query=query)))
        if not request.pictures:
            terms = telling_terms(query)
            for name in request.scopes:
                found = await with_matches(found, name, await self.conversations.rows_in(name), terms, request.limit)
        found = unfinished.without_hidden(found)
        if not request.pictures:
            best = max((each.score for each in found), default=1)
            corrected = [each for each in unfinished.corrected.values() if terms & telling_terms(shortened(each.text))]
            found = [*(replace(each, score=best) for each in corrected), *found]
        return await masked(self.secrets, scope, found[: request.limit])

    async def page(self, request: Listing) -> Page:
        """The context comes whole, at the end of the last page."""
        unfinished = await self.long_term.unfinished([request.scope])
        rows = await self.conversations.rows_in(request.scope)  # first, in case they are being archived
        recent = in_context(request.scope, rows)
        page = await self.long_term.in_use.page(request)
        found = unfinished.without_hidden([*page.documents, *([] if page.next else recent)])
        documents = {each.id: each for each in (*found, *([] if page.next else unfinished.corrected.values()))}
        return Page(await masked(self.secrets, request.scope, list(documents.values())), page.next)

    async def pages(self, scope: str) -> AsyncIterator[list[Recollection]]:
        """All of a scope. There is at least one page, which may be empty."""
        after = None
        while True:
            page = await self.page(Listing(scope, after, _PAGE_DOCUMENTS))
            yield page.documents
            if (after := page.next) is None:
                return

    async def read(self, address: Address) -> Recollection:
        unfinished = await self.long_term.unfinished([address.scope])
        recent = [
            each
            for each in in_context(address.scope, await self.conversations.rows_in(address.scope))
            if each.id == address.id
        ]
        found = recent[0] if recent else await self.long_term.in_use.read(address)
        if found and not unfinished.without_hidden([found]):
            found = None
        if (found := unfinished.corrected.get(address, found)) is None:
            raise NotFoundError(f"There is no memory with the id {address.id[:200]!r}.")
        return (await masked(self.secrets, address.scope, [found]))[0]

    async def media(self, address: Address) -> Attachment:
        unfinished = await self.long_term.unfinished(scopes := self.long_term.readable_from(address.scope))
        if any(Address(scope, address.id) in unfinished.media for scope in scopes):
            raise NotFoundError(f"There is no media {address.id[:70]!r}.")
        return await self.media_cache.find(address.scope, address.id)

    async def correct(self, request: Correction) -> Empty:
        """The wrong text is forgotten, copies and facts included, and its id goes to the right one."""
        old = await self.read(Address(request.scope, request.id))
        kept = {name: getattr(old, name) for name in ("id", "speaker", "at", "thread", "scene")}
        source = f"{(old.source or 'a note').removesuffix(', corrected')[: NAME_LIMIT_CHARS - 11]}, corrected"
        [new] = await masked(self.secrets, old.scope, [Document(**kept, text=request.text, source=source)])
        return await self._forget(PendingForgetting(request.scope, request.id, new))

    async def forget(self, address: Address) -> Empty:
        return await self._forget(PendingForgetting(address.scope, address.id))

    async def forget_many(self, request: Addresses) -> Empty:
        return await self._forget(PendingForgetting(request.scope, request.ids[0], more_ids=request.ids[1:]))

    async def erase(self, scope: str) -> None:
        """A resident's, or a removed guest's. The other tiers follow in the background."""
        for name in self.conversations.names_in(scope):
            self.conversations.erase(await self.conversations.get(name))
            self.outputs.forget(name)
        await self.forgetter.begin(PendingForgetting(scope, None))
        self.conversations.has_work.set()

    async def erase_conversation(self, name: str) -> None:
        """Its context, and the outputs and media that only it holds. What the other tiers have of it stays."""
        context = await self.conversations.get(name)
        digests = context.digests
        self.conversations.erase(context)
        self.outputs.forget(name)
        await self.archiver.release(audience_in(name), digests)

    async def _catch_up(self) -> list[WakefulError]:
        """One that fails holds up no other."""
        conversations, failures = self.conversations, list[WakefulError]()

        async def attempt(work: Callable[[str], Awaitable[None]], names: list[str]) -> None:
            for name in names:
                try:
                    await work(name)
                except WakefulError as error:
                    failures.append(error)

        async def archive(name: str) -> None:
            await self.archiver.archive(await conversations.get(name))

        await attempt(lambda name: self.resting.rest(name, self.archiver.agents.lanes), self.resting.surplus())
        leaving = [name for name, has_leaving in conversations.index.items() if has_leaving]
        await attempt(self.archiver.drop_unwanted, leaving)
        await attempt(self.forgetter.finish, sorted(self.long_term.forgettings))
        await attempt(self.archiver.migration.finish, list(self.forgetter.transcript.backlog))
        await attempt(archive, leaving)
        return failures

    async def _forget(self, request: PendingForgetting) -> Empty:
        try:
            await self.forgetter.begin(request)
            await self.forgetter.finish_those_of(request.scope, request.ids)
        except UnavailableError as error:
            raise UnavailableError(
                f"It is no longer recalled, and the rest is done once memory is back. {error}"
            ) from None
        finally:
            self.conversations.has_work.set()
        return Empty()
