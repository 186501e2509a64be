"""Every place that keeps something by person, and how a removed guest is erased from it."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial

from wakeful_common.bus import Bus
from wakeful_common.errors import WakefulError
from wakeful_common.messages import ERASE_SPENDER, Address, StoreRequest, audience_of
from wakeful_common.scopes import HOUSEHOLD, audience_in, residents_scope, scope_in
from wakeful_kernel.agents.agents import Agents
from wakeful_kernel.conversation.topics import Topics
from wakeful_kernel.extensions.person_hooks import PersonHooks
from wakeful_kernel.household.keyring import Keyring
from wakeful_kernel.household.outbox import Outbox
from wakeful_kernel.memory.memories import Memories
from wakeful_kernel.state.journal import Journal
from wakeful_kernel.transcript.transcript import Transcript
from wakeful_kernel.trust.approvals import Approvals
from wakeful_kernel.workspace.workspaces import Workspaces
from wakeful_sdk import Document, Sender


@dataclass(frozen=True)
class Eraser:
    """Erases a guest who has no open task. Each step can be repeated."""

    bus: Bus
    agents: Agents
    journal: Journal
    transcript: Transcript
    outbox: Outbox
    topics: Topics
    keyring: Keyring
    approvals: Approvals
    memories: Memories
    hooks: PersonHooks
    workspaces: Workspaces

    async def erase(self, user: str) -> None:
        """Raises the first failure, once every other place is done."""
        await self._from_journal(user)
        steps: list[Callable[[str], Awaitable[object]]] = [
            self._from_memory,
            self._from_household_notes,
            partial(self.bus.call, ERASE_SPENDER),
            partial(self.hooks.tell, "removed"),
            self.workspaces.erase,  # after the plugins, which end the jobs that write there
        ]
        failures = []
        for step in steps:
            try:
                await step(user)
            except WakefulError as error:
                failures.append(error)
        if failures:
            raise failures[0]

    async def _from_journal(self, user: str) -> None:
        audience = audience_of(Sender(user))
        self.agents.preemptions.clear()  # they quote inputs
        self.topics.erase(audience)
        self.keyring.erase(audience)
        self.approvals.erase(user)
        self.memories.media_cache.erase(audience)
        ids = {each.state.id async for each in self.journal.outcomes() if each.sender.user == user}
        self.outbox.drop_those(lambda delivery: delivery.message_id in ids)
        self.memories.outputs.forget_those(
            lambda name: audience_in(name) == audience or name.removeprefix("message:") in ids
        )
        await self.journal.drop_outcomes(ids)
        await self.transcript.erase_person(user)
        await self.journal.audit.erase(user)

    async def _from_household_notes(self, user: str) -> None:
        """The notes were given to the household and stay, but the next holder of the name must not own them."""
        async for page in self.memories.pages(HOUSEHOLD):
            for note in [each for each in page if each.speaker == user]:
                whole = await self.memories.read(Address(HOUSEHOLD, note.id))
                kept = {name: getattr(whole, name) for name in Document.__struct_fields__ if name != "speaker"}
                await self.memories.remember(StoreRequest(HOUSEHOLD, [Document(**kept)]))

    async def _from_memory(self, user: str) -> None:
        """Their own, and each resident's conversation with them."""
        audience, memories = audience_of(Sender(user)), self.memories
        known = [*memories.conversations.index, *(each.scope for each in memories.long_term.forgettings.values())]
        scopes = {audience, *(residents_scope(each, audience) for each in self.agents.residents)}
        scopes |= {scope_in(name) for name in known if audience_in(name) == audience}
        for scope in sorted(scopes):
            await memories.erase(scope)
        for key, pending in sorted(memories.long_term.forgettings.items()):  # a correction would store its text
            if pending.scope in scopes:
                await memories.forgetter.finish(key)
        for scope in sorted(scopes):
            await memories.long_term.erase_unused(scope)
            for name in memories.conversations.names_in(scope):  # archiving that was under way has listed it again
                memories.conversations.erase(await memories.conversations.get(name))
