"""The model's tools for memory. It works in the scope of the conversation that calls it."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated

from msgspec import Meta

from wakeful_common.errors import ForbiddenError, InvalidError, NotFoundError
from wakeful_common.messages import Address, Correction, Search, Source, StoreRequest
from wakeful_common.notes import excerpt
from wakeful_common.scopes import HOUSEHOLD, NOT_YOURS, NOTE_PREFIX, OWNER, may_change
from wakeful_common.terms import telling_terms
from wakeful_kernel.agents.agents import Agents
from wakeful_kernel.agents.task import Task
from wakeful_kernel.conversation.long_term import LongTerm
from wakeful_kernel.conversation.media import MediaCache
from wakeful_kernel.conversation.prompt import described
from wakeful_kernel.extensions.registry import Registry
from wakeful_kernel.household.local_time import LocalTime
from wakeful_kernel.memory.memories import Memories
from wakeful_kernel.recall.outside import as_written_in, expose_to
from wakeful_kernel.state.frame import Noted
from wakeful_kernel.state.journal import Journal
from wakeful_protocol.references import digests_in, has_attachment
from wakeful_sdk import Document, ToolContext

_RESULTS = 8
_SHARE_OF_BEST_SCORE = 1 / 3  # by meaning everything matches a little, and a small model answers from that too

_Fact = Annotated[str, Meta(description="The whole fact, as a sentence that stands alone")]
_IsShared = Annotated[bool, Meta(description="Only if asked to share it with the whole household")]
_IsForPictures = Annotated[bool, Meta(description="Find pictures instead, by a description or a reference")]


@dataclass(frozen=True)
class MemoryTools:
    """The tools for remembering, searching and forgetting. The model reads each method's docstring."""

    memories: Memories
    agents: Agents
    registry: Registry
    long_term: LongTerm
    media: MediaCache
    journal: Journal
    local_time: LocalTime
    clock: Callable[[], float]
    new_id: Callable[[], str]

    async def memory_remember(self, text: _Fact, context: ToolContext, shared: _IsShared = False) -> str:
        """Make a note, or remember a fact that the user tells you."""
        task = self.agents.caller(context)
        address = Address(HOUSEHOLD if shared else task.scope, f"{NOTE_PREFIX}{self.new_id()[:12]}")
        self._check_writable(task, address.scope)
        note = Document(
            id=address.id,
            text=_not_blank(text),
            speaker=(task.sender.user or OWNER) if shared else task.frame.input.speaker,
            at=datetime.fromtimestamp(self.clock(), UTC),
            source="a note",
            scene=task.frame.input.scene,
        )
        digests = digests_in(text) if self.long_term.in_use.keeps_media else []
        for digest in digests:  # first, or the model would be told that a stored note had failed
            await self.media.find(task.frame.audience, digest)
        self.journal.sync(task.frame, Noted(made=frozenset([address])))
        await self.memories.remember(StoreRequest(address.scope, [as_written_in(task.frame, note)]))
        for digest in digests:
            media = await self.media.find(task.frame.audience, digest)
            await self.long_term.in_use.store(StoreRequest(address.scope, [], [media], is_archive=True))
        return f"Remembered as {note.id}."

    async def memory_search(self, query: str, context: ToolContext, pictures: _IsForPictures = False) -> str:
        """Find the answer to a question in the notes, past conversations and documents."""
        task, like = self.agents.caller(context), digests_in(query) if pictures else []
        picture = (await self.media.get(context.sender, like[0])).data if like else None
        request = Search(
            self.long_term.readable_from(task.scope),
            _not_blank(query),
            _RESULTS,
            task.frame.input.scene,
            pictures,
            picture,
            task.frame.input.speaker,
        )
        found, terms = await self.memories.search(request), telling_terms(query[:2000])
        least = max((each.score for each in found), default=0) * _SHARE_OF_BEST_SCORE
        found = [each for each in found if least <= 0 or each.score >= least or each.tier == "context"]
        expose_to(task.frame, found, self.registry)
        if any(has_attachment(each.text) for each in found):  # the model is shown those pictures
            task.frame.expose(Source("attachment"))
        self.journal.sync(task.frame, Noted(found=frozenset(Address(each.scope, each.id) for each in found)))
        lines = await asyncio.to_thread(
            lambda: [
                f"{each.id}{described(each, excerpt(each.text, terms), self.local_time.now().tzinfo)}" for each in found
            ]
        )
        return "\n".join(" ".join(line.split()) for line in lines) or "Nothing matches."

    async def memory_correct(self, id: str, text: str, context: ToolContext) -> str:
        """Replace the text of a memory that is wrong, by its id from memory_search. For a change, remember the news."""
        address = await self._to_change(id, context)
        await self.memories.correct(Correction(address.scope, id, _not_blank(text)))
        return "Corrected."

    async def memory_forget(self, id: str, context: ToolContext) -> str:
        """Forget a memory for good, by its id from memory_search."""
        await self.memories.forget(await self._to_change(id, context))
        return "Forgotten."

    async def _to_change(self, memory_id: str, context: ToolContext) -> Address:
        task = self.agents.caller(context)
        for scope in self.long_term.readable_from(task.scope):
            try:
                found = await self.memories.read(address := Address(scope, memory_id))
            except NotFoundError:
                continue
            self._check_writable(task, scope)
            if scope == HOUSEHOLD and not may_change(task.sender.user, found):
                raise ForbiddenError(NOT_YOURS)
            await self.journal.sync(task.frame, Noted(has_forgotten=True))
            return address
        raise NotFoundError(f"there is no memory with the id {memory_id[:200]!r}. memory_search gives ids.")

    def _check_writable(self, task: Task, scope: str) -> None:
        if scope != task.scope and task.resident:
            raise ForbiddenError("a resident may change only its own memory")
        if scope not in self.long_term.readable_from(task.scope):
            raise ForbiddenError("this group has only its own memory, until the owner marks it as the household's")


def _not_blank(text: str) -> str:
    if not text.strip():
        raise InvalidError("the text is blank")
    return text
