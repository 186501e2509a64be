"""Forgets in every tier. The request is journalled first, and tried until it is done."""

import asyncio
from collections.abc import Collection
from dataclasses import dataclass

from msgspec.structs import replace

from wakeful_common.messages import Address, ForgetRequest, Forgotten, StoreRequest, audience_of
from wakeful_common.scopes import audience_in, readable_from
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
from wakeful_kernel.state.records import Records
from wakeful_protocol.references import digests_in
from wakeful_sdk import Recollection

_LEAST_TERMS = 2


@dataclass(frozen=True)
class Forgetter:
    """Removes a memory, and what was made of it, wherever it is kept."""

    forgettings: Records[PendingForgetting]
    conversations: Conversations
    long_term: LongTerm
    outputs: OutputStore
    journal: Journal
    outbox: Outbox
    agents: Agents
    archiver: Archiver

    async def begin(self, request: PendingForgetting) -> None:
        """The context is purged at once, whether or not the other tiers can be reached."""
        await self.forgettings.put(f"{request.at:020.6f}", request)
        if request.id:
            for agent in self.agents:
                agent.preemptions.clear()  # they quote inputs
            await self._purge(request.scope, Forgotten(frozenset([request.id])))

    async def finish(self, scopes: Collection[str]) -> None:
        """Those that are in the journal, oldest first."""
        unfinished = self.forgettings
        for key in sorted(key for key, each in unfinished.items() if each.scope in scopes):
            async with self.archiver.one_at_a_time:
                if request := unfinished.get(key):
                    await self._carry_out(request)
                    await unfinished.delete(key)

    async def _carry_out(self, request: PendingForgetting) -> None:
        long_term, scope, replacement = self.long_term.in_use, request.scope, request.replacement
        if request.id is None:
            await long_term.erase(scope)
            return
        stored = await long_term.read(Address(scope, request.id))
        await self._purge(scope, Forgotten(frozenset([request.id])), stored.text if stored else "")
        spares = frozenset(digests_in(replacement.text) if replacement else ())
        await self._purge(scope, await long_term.forget(ForgetRequest(scope, request.id, request.at, spares)))
        if replacement:
            await long_term.store(StoreRequest(scope, [replacement], as_of=request.at))

    async def _purge(self, scope: str, forgotten: Forgotten, text: str = "") -> None:
        conversations = self.conversations
        recent = (
            in_context(scope, (await conversations.get(scope)).rows.values()) if scope in conversations.index else []
        )
        ids = _with_heirs(forgotten.ids, recent)
        texts = [text, *(each.text for each in recent if each.id in forgotten.ids)]
        copies = await asyncio.to_thread(
            lambda: [each for each in map(telling_terms, texts) if len(each) >= _LEAST_TERMS]
        )
        self._tell_open_tasks(Forgot(scope, ids), copies)
        for name in [name for name in conversations.index if scope in readable_from(name)]:
            context = await conversations.get(name)
            old = [context.rows[key].exchange for key in _purged(context, scope, ids, copies)]
            # Messages first: after a crash, only the exchanges would tell which they were.
            await self._blank_messages(name, [each.message_id for each in old])
            context.purges += 1
            if old or forgotten.message_ids:
                self.outputs.forget(name)
            await context.put(_purged(context, scope, ids, copies))
            await self.archiver.release(audience_in(name), digests_of(old) | forgotten.digests)
        await self._blank_messages(scope, forgotten.message_ids)

    def _tell_open_tasks(self, step: Forgot, copies: list[set[str]]) -> None:
        gone = {Address(step.scope, each) for each in step.ids}
        for task in [task for agent in self.agents for task in agent.tasks.values()]:
            if (frame := task.frame).began and step.scope in readable_from(task.conversation):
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
        left = None if key == SUMMARY_KEY else row.exchange.without(context.name, scope, ids)
        left = left and left.without_copies([terms for terms in copies if terms & row.terms])
        if left != row.exchange:
            changes[key] = left
    return changes
