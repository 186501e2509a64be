"""Forgets in every tier. The request is journalled first, and tried until it is done."""

import asyncio
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from wakeful_common.errors import WakefulError
from wakeful_common.messages import Address, Forgotten, StoreRequest, audience_of
from wakeful_common.scopes import HOUSEHOLD, audience_in, readable_from, scope_in
from wakeful_common.terms import telling_terms
from wakeful_kernel.agents.agents import Agents
from wakeful_kernel.conversation.context import SUMMARY_KEY, Context, Conversations, digests_of
from wakeful_kernel.conversation.long_term import LongTerm, PendingForgetting
from wakeful_kernel.conversation.output_store import OutputStore, scope_of
from wakeful_kernel.household.outbox import Outbox
from wakeful_kernel.memory.archiving import Archiver
from wakeful_kernel.recall.matching import in_context
from wakeful_kernel.state.exchange import FORGOTTEN, Exchange
from wakeful_kernel.state.frame import Forgot, Noted
from wakeful_kernel.state.journal import Journal
from wakeful_kernel.transcript.transcript import Transcript
from wakeful_sdk import Recollection

_LEAST_TERMS = 2


@dataclass(frozen=True)
class Forgetter:
    """Removes a memory, and what was made of it, wherever it is kept."""

    conversations: Conversations
    transcript: Transcript
    long_term: LongTerm
    outputs: OutputStore
    journal: Journal
    outbox: Outbox
    agents: Agents
    archiver: Archiver
    _failures: dict[str, str] = field(default_factory=dict)  # why the last try failed, by key

    @property
    def problem(self) -> str | None:
        if not (causes := list(self._failures.values())):
            return None
        return (
            f"Unfinished forgettings and corrections: {len(causes)}. "
            f"The old text stays hidden, and they are tried again. {causes[-1]}"
        )

    async def begin(self, request: PendingForgetting) -> None:
        """The context is purged at once, whether or not the other tiers can be reached."""
        forgettings, earlier = self.long_term.forgettings, self._covering(request.scope, request.ids)
        if earlier and forgettings[earlier[-1]] == request and earlier[-1] in self._failures:
            return  # it is asked for again, and its next try serves both
        await forgettings.put(f"n{self.journal.new_key()}", request)  # after the keys of format 1, which are times
        if request.ids:
            self.agents.preemptions.clear()  # they quote inputs
            await self._purge(request, Forgotten(frozenset(request.ids)))

    async def finish_those_of(self, scope: str, ids: Collection[str]) -> None:
        """A try removes all that has these ids by then, so whatever writes one of them anew calls this first."""
        for key in self._covering(scope, ids):
            await self.finish(key)

    async def finish(self, key: str) -> None:
        """It waits only for earlier ones that name the same memory."""
        forgettings = self.long_term.forgettings
        if not (request := forgettings.get(key)):
            return
        try:
            for earlier in [each for each in self._covering(request.scope, request.ids) if each < key]:
                await self.finish(earlier)
            async with self.archiver.one_at_a_time:
                if key in forgettings:
                    await self._carry_out(key, request)
                    self._failures.pop(key, None)
                    await forgettings.delete(key)
        except WakefulError as error:
            if key in forgettings:
                self._failures[key] = str(error)
            raise

    def _covering(self, scope: str, ids: Collection[str]) -> list[str]:
        return sorted(key for key, each in self.long_term.forgettings.items() if each.covers(scope, ids))

    async def _carry_out(self, key: str, request: PendingForgetting) -> None:
        long_term, scope = self.long_term.in_use, request.scope
        if request.id is None:
            await long_term.erase(scope)
            return
        lineage = await long_term.trace(request.request(key))
        await self._purge(request, lineage.forgotten, lineage.texts)
        await self._purge(request, await long_term.forget(request.request(key)))
        # One that has been overtaken is not stored, or a full disk would keep it from being forgotten.
        if request.replacement and self._covering(scope, request.ids)[-1] == key:
            digests = request.kept_digests if long_term.keeps_media else ()
            cached = [await self.archiver.media.at_hand(audience_in(scope), each) for each in digests]
            await long_term.store(StoreRequest(scope, [request.replacement], [*filter(None, cached)], is_archive=True))

    async def _purge(self, request: PendingForgetting, forgotten: Forgotten, stored_texts: Sequence[str] = ()) -> None:
        scope, conversations = request.scope, self.conversations
        recent = in_context(scope, await conversations.rows_in(scope))
        ids = _with_heirs(forgotten.ids, recent)
        texts = [*stored_texts, *(each.text for each in recent if each.id in forgotten.ids)]
        if scope == HOUSEHOLD:  # anyone can write a note there, and its words must not erase other people's replies
            texts = []
        copies = await asyncio.to_thread(
            lambda: [each for each in map(telling_terms, texts) if len(each) >= _LEAST_TERMS]
        )
        self._tell_open_tasks(Forgot(scope, ids), copies)
        # Any group may have been the household's when it quoted this.
        names = [name for name in conversations.index if scope in readable_from(name, in_household=True)]
        await self._purge_transcript(request, names, ids, copies)
        for name in names:
            context = await conversations.get(name)
            old = [context.rows[key].exchange for key in _purged(context, scope, ids, copies)]
            # Messages first: after a crash, only the exchanges would tell which they were.
            await self._blank_messages(name, [each.message_id for each in old])
            context.purges += 1
            if old or forgotten.message_ids:
                self.outputs.forget(name)
            await context.put(_purged(context, scope, ids, copies))
            await self.archiver.release(audience_in(name), (digests_of(old) | forgotten.digests) - request.kept_digests)
        await self._blank_messages(scope, forgotten.message_ids)

    async def _purge_transcript(
        self, request: PendingForgetting, names: list[str], ids: frozenset[str], copies: list[set[str]]
    ) -> None:
        """Before the contexts, since only they tell which recent replies repeat the text."""
        if new := request.replacement:
            await self.transcript.correct(Address(request.scope, new.id), new.text)
            return
        gone = {Address(request.scope, each) for each in ids}
        for name in names:
            context = await self.conversations.get(name)
            changed = [context.rows[key].exchange for key in _purged(context, request.scope, ids, copies)]
            gone.update(Address(scope_in(name), f"{each.id}/reply") for each in changed)
        await self.transcript.forget(gone)

    def _tell_open_tasks(self, step: Forgot, copies: list[set[str]]) -> None:
        gone = {Address(step.scope, each) for each in step.ids}
        for task in self.agents.tasks.values():
            if (frame := task.frame).began and step.scope in readable_from(task.scope, in_household=True):
                frame.forgotten_terms += copies
                if any(gone & noted.found for noted in frame.all(Noted)):
                    self.outputs.forget(scope_of(frame))
                if step not in frame.steps:
                    self.journal.sync(frame, step)

    async def _blank_messages(self, scope: str, message_ids: Collection[str]) -> None:
        for message_id in filter(None, message_ids):
            outcome = await self.journal.outcome(message_id)
            if outcome and outcome.state.reply and audience_of(outcome.sender) == audience_in(scope):
                self.outbox.reword(message_id, FORGOTTEN)
                await self.journal.put_outcome(replace(outcome, state=replace(outcome.state, reply=FORGOTTEN)), None)


def _with_heirs(ids: frozenset[str], oldest_first: list[Recollection]) -> frozenset[str]:
    """As in the other tiers, what was made of a document goes with it."""
    gone = set(ids)
    for document in oldest_first:
        if not gone.isdisjoint(document.parents):
            gone.add(document.id)
    return frozenset(gone)


def _purged(context: Context, scope: str, ids: frozenset[str], copies: list[set[str]]) -> dict[str, Exchange | None]:
    """The changes. Nobody can tell what a summary rests on, so it goes with anything."""
    changes: dict[str, Exchange | None] = {}
    for key, row in context.rows.items():
        left = None if key == SUMMARY_KEY else row.exchange.without(scope_in(context.name), scope, ids)
        left = left and left.without_copies([terms for terms in copies if terms & row.terms])
        if left != row.exchange:
            changes[key] = left
    return changes
