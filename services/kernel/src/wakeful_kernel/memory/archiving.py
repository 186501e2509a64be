"""Hands exchanges that have left the prompt to the next tier, and deletes each only once that has it."""

import asyncio
from dataclasses import dataclass, field

from wakeful_common.messages import StoreRequest
from wakeful_common.scopes import audience_in, scope_in
from wakeful_kernel.agents.agents import Agents
from wakeful_kernel.conversation.context import Context, Conversations, Row, digests_of
from wakeful_kernel.conversation.long_term import LongTerm
from wakeful_kernel.conversation.media import MediaCache
from wakeful_kernel.transcript.migration import Migration
from wakeful_protocol.references import digests_in
from wakeful_sdk import Document

_BATCH = 20
_BATCH_LIMIT_CHARS = 4_000_000


@dataclass(frozen=True)
class Archiver:
    """Moves exchanges, and their media, from contexts to long-term memory."""

    conversations: Conversations
    long_term: LongTerm
    media: MediaCache
    agents: Agents
    migration: Migration
    one_at_a_time: asyncio.Lock = field(default_factory=asyncio.Lock)  # shared with forgetting

    async def drop_unwanted(self, name: str) -> None:
        """These need no other tier, so no outage keeps them."""
        context = await self.conversations.get(name)
        await self._delete(context, [row for row in context.leaving if row.exchange.memory.no_memory])

    async def archive(self, context: Context) -> None:
        await self.migration.finish(scope_in(context.name))
        while context.leaving:
            async with self.one_at_a_time:
                rows, documents = context.leaving[:_BATCH], list[Document]()
                for count, row in enumerate(rows, 1):
                    documents += row.exchange.documents(scope_in(context.name))
                    if sum(len(each.text) for each in documents) > _BATCH_LIMIT_CHARS:
                        rows = rows[:count]
                        break
                await self._store(scope_in(context.name), documents)
                await self._delete(context, rows)

    async def release(self, audience: str, digests: set[str]) -> None:
        """Drop from the media cache those that no exchange and no open task holds."""
        conversations = self.conversations
        names = [name for name in conversations.index if audience_in(name) == audience] if digests else []
        for context in [await conversations.get(name) for name in names]:
            digests = digests - context.digests
        frames = [task.frame for task in self.agents.tasks.values()] if digests else []
        texts = [text for frame in frames for text in (frame.input.text, *(each.text for each in frame.messages))]
        self.media.delete(audience, digests.difference(*map(digests_in, texts)))

    async def _store(self, scope: str, documents: list[Document]) -> None:
        long_term = self.long_term.in_use
        for start in range(0, len(documents), 2 * _BATCH):
            await long_term.store(StoreRequest(scope, documents[start : start + 2 * _BATCH], is_archive=True))
        for digest in dict.fromkeys(digest for each in documents for digest in digests_in(each.text)):
            if long_term.keeps_media and (media := await self.media.at_hand(audience_in(scope), digest)):
                await long_term.store(StoreRequest(scope, [], [media], is_archive=True))

    async def _delete(self, context: Context, rows: list[Row]) -> None:
        if rows:
            await context.put(dict.fromkeys(row.key for row in rows))
            is_found_in_memory = (
                scope_in(context.name) == audience_in(context.name) and self.long_term.in_use.keeps_media
            )
            unneeded = [row.exchange for row in rows if is_found_in_memory or row.exchange.memory.no_memory]
            await self.release(audience_in(context.name), digests_of(unneeded))
