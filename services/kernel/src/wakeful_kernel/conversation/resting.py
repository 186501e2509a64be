"""Keeps a person's contexts few, however many topics they have.

Only the most recently used topics keep a context. Each other one rests: its exchanges are in long-term memory, and
bookmarks name the last few. Those are read back when it is continued, so a resting topic holds no text that a search or
a forgetting would have to reach.
"""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Container
from dataclasses import dataclass

from wakeful_common.errors import WakefulError
from wakeful_common.messages import Address, Source
from wakeful_common.scopes import audience_in, scope_in, topic_in
from wakeful_kernel.conversation.context import Bookmark, Context, Conversations
from wakeful_kernel.conversation.long_term import LongTerm
from wakeful_kernel.conversation.output_store import OutputStore
from wakeful_kernel.conversation.topics import Topics
from wakeful_kernel.state.exchange import OUTSIDE, Exchange
from wakeful_protocol.offers import MemoryPolicy
from wakeful_sdk import ChatMessage, Document

_log = logging.getLogger(__name__)

AWAKE_LIMIT = 20  # topics of one scope
BOOKMARK_LIMIT = 5
_READ_TIMEOUT_S = 5
_NOT_KEPT = "(This is no longer at hand.)"


@dataclass(frozen=True)
class RestingTopics:
    """Puts topics to rest, and gives one its last exchanges back."""

    conversations: Conversations
    topics: Topics
    long_term: LongTerm
    outputs: OutputStore

    def surplus(self) -> list[str]:
        """The conversations that are due to rest."""
        awake = defaultdict[str, list[str]](list)
        for name, has_leaving in self.conversations.index.items():
            if topic_in(name) is not None and not has_leaving:
                awake[scope_in(name)].append(name)
        crowded = [sorted(names, key=self._used_at) for names in awake.values() if len(names) > AWAKE_LIMIT]
        return [name for names in crowded for name in names[:-AWAKE_LIMIT]]

    async def rest(self, name: str, busy: Container[str]) -> None:
        context, bookmarks = await self.conversations.get(name), self.conversations.bookmarks
        if name in busy:
            return
        rows = context.staying
        marks = [
            Bookmark(row.key, row.exchange.message_id, row.exchange.at, bool(row.exchange.sources)) for row in rows
        ]
        if marks:
            bookmarks.put(name, [*bookmarks.get(name, []), *marks][-BOOKMARK_LIMIT:])
        self.outputs.forget(name)
        context.purges += 1  # a summary that is being written must not come after this
        context.let_go([row.key for row in rows], summary=None)

    async def wake(self, context: Context) -> None:
        """While memory is away the bookmarks stay, for the next turn."""
        bookmarks = self.conversations.bookmarks
        try:
            while marks := bookmarks.get(context.name):
                self.conversations.enrol(context.name)  # so that a forgetting meanwhile is noticed
                purges = context.purges
                async with asyncio.timeout(_READ_TIMEOUT_S):
                    exchanges = await self._read(context, marks)
                is_current = purges == context.purges and context.name in self.conversations.index
                if is_current and bookmarks.get(context.name) is marks:
                    bookmarks.delete(context.name)
                    context.put(exchanges)
        except (WakefulError, TimeoutError) as error:
            _log.warning("A topic goes on without its last exchanges. %s", str(error) or "Memory is slow.")

    async def _read(self, context: Context, marks: list[Bookmark]) -> dict[str, Exchange | None]:
        scope = scope_in(context.name)
        unarchived = {each.id: each for row in context.leaving for each in row.exchange.documents(scope)}
        unfinished = await self.long_term.unfinished([scope])

        async def read(mark: Bookmark, part: str) -> Document | None:
            address = Address(scope, f"{Exchange(mark.message_id, mark.at, []).id}/{part}")
            if address in unfinished.documents:
                return unfinished.corrected.get(address)
            return unarchived.get(address.id) or await self.long_term.in_use.read(address)

        # Under a key just after its own, where the original may still be waiting to be archived.
        return {f"{mark.key}+": _rebuilt(mark, await read(mark, "input"), await read(mark, "reply")) for mark in marks}

    def _used_at(self, name: str) -> float:
        topic = self.topics.find(audience_in(name), topic_in(name) or "")
        return topic.used_at if topic else 0


def _rebuilt(mark: Bookmark, said: Document | None, reply: Document | None) -> Exchange | None:
    """It has the id of the original, so it is forgotten with that. It is never archived, since memory has it."""
    if (either := said or reply) is None:
        return None
    speaker = said.speaker if said else None
    opening = f"{speaker}: {_text_of(said)}" if speaker else _text_of(said)
    messages = [ChatMessage(role="user", text=opening), ChatMessage(role="assistant", text=_text_of(reply))]
    return Exchange(
        mark.message_id,
        mark.at,
        messages,
        MemoryPolicy(no_memory=True),
        speaker=speaker,
        scene=either.scene,
        sources=[Source("memory", either.id)] * mark.was_exposed,
    )


def _text_of(document: Document | None) -> str:
    """Outside text stays out of a context, as it did before."""
    return document.text if document and OUTSIDE not in (document.source or "") else _NOT_KEPT
