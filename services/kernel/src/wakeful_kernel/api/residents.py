"""What the parent can do with its residents. Routes and tools both come here."""

import asyncio
import hashlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from msgspec.structs import replace

from wakeful_common import messages
from wakeful_common.errors import ConflictError, InvalidError, UnavailableError
from wakeful_common.limits import PASSAGE_LIMIT_CHARS, RESIDENTS_LIST_LIMIT
from wakeful_common.messages import (
    Assignment,
    Channel,
    Empty,
    NewResident,
    ReclaimRequest,
    Resident,
    ResidentQuery,
    ResidentReport,
    Source,
    StoreRequest,
    audience_of,
)
from wakeful_common.scopes import RESIDENT_PREFIX, scope_in, with_topic
from wakeful_common.tasks import Background
from wakeful_kernel.agents.agents import Agents
from wakeful_kernel.agents.task import ResidentSpec, scope_at
from wakeful_kernel.conversation.context import SUMMARY_KEY, Context, Conversations, Row
from wakeful_kernel.conversation.prompt import SUMMARISE
from wakeful_kernel.household.outbox import Outbox
from wakeful_kernel.household.people import Directory
from wakeful_kernel.household.secret_filter import SecretFilter
from wakeful_kernel.memory.memories import Memories
from wakeful_kernel.turn.gateway import Gateway
from wakeful_sdk import ChatMessage, Document, Sender

RESIDENT_LIMIT = 16
_RECENT_EXCHANGES = 5


@dataclass(frozen=True)
class Residents:
    """Creates, inspects, compresses and ends residents, and assigns channels to them."""

    agents: Agents
    memories: Memories
    conversations: Conversations
    gateway: Gateway
    people: Directory
    outbox: Outbox
    secrets: SecretFilter
    background: Background
    new_id: Callable[[], str]

    async def create(self, new: NewResident) -> Resident:
        _check_name(new.name)
        _check_sizes([new.instructions], new.tools or [])
        new = NewResident(new.name, self.secrets.masked(Sender(), new.instructions), new.tools)
        if any(each.name == new.name for each in await self.listing(Empty())):
            raise ConflictError(f"There is already a resident named {new.name!r}.")
        if len(self.agents.residents) >= RESIDENT_LIMIT:
            raise ConflictError(f"There are {RESIDENT_LIMIT} residents, which is the limit. End one first.")
        spec = ResidentSpec(self.new_id(), new.name, new.instructions, new.tools)
        await self.agents.residents.put(spec.id, spec)
        return Resident(new.name, new.instructions, new.tools, [], 0)

    async def listing(self, _: Empty) -> list[Resident]:
        return list(map(self._described, self.agents.residents.values()))

    async def inspect(self, query: ResidentQuery) -> ResidentReport:
        """The words shown are those of one conversation: the asker's own with that resident."""
        spec = self.agents.named(query.name)
        context = await self.conversations.get(self._conversation(query))
        exchanges = [row.exchange for row in context.rows.values() if not row.exchange.is_leaving]
        recent = [(each.messages[0].text, each.reply) for each in exchanges[-_RECENT_EXCHANGES:]]
        progress = [
            messages.Progress(task.id, task.state.status, task.frame.started_tools)
            for task in self.agents.tasks.values()
            if task.lane == context.name
        ]
        return ResidentReport(self._described(spec), progress, [messages.PastTurn(*pair) for pair in recent])

    async def sources_of(self, query: ResidentQuery) -> list[Source]:
        """Of the outside text behind what `inspect` shows."""
        rows = (await self.conversations.get(self._conversation(query))).staying
        return [source for row in rows[-_RECENT_EXCHANGES:] for source in row.exchange.sources]

    async def compress(self, name: str) -> Empty:
        """Each of its conversations becomes a summary. Turns that end meanwhile follow that summary."""
        prefix = scope_at(self.agents.named(name), "")
        for conversation in [each for each in self.conversations.index if each.startswith(prefix)]:
            await self._summarise(await self.conversations.get(conversation))
        await self.erase_ended()  # it may have ended meanwhile
        return Empty()

    async def reclaim(self, request: ReclaimRequest) -> Empty:
        """The facts go into the asker's memory. If they cannot, the resident stays."""
        self.agents.named(request.name)
        _check_sizes(request.facts, request.facts)
        source = f"resident {request.name}"
        facts = [
            Document(id=f"{request.name}/{hashlib.sha256(text.encode()).hexdigest()[:12]}", text=text, source=source)
            for text in request.facts
            if text.strip()
        ]
        if facts:
            await self.memories.remember(StoreRequest(audience_of(request.sender), facts))
        return await self.destroy(request.name)

    async def destroy(self, name: str) -> Empty:
        spec = self.agents.named(name)

        async def end() -> None:
            await self.agents.remove(spec)
            await self.erase_ended()

        await asyncio.shield(self.background.spawn(end()))  # not left half done if the caller is stopped
        return Empty()

    async def assign(self, assignment: Assignment) -> Empty:
        """Inputs that have already arrived stay where they are."""
        _check_name(assignment.channel)
        if assignment.resident is None:
            await self.agents.channels.delete(assignment.channel)
        else:
            await self.agents.channels.put(assignment.channel, self.agents.named(assignment.resident).id)
        return Empty()

    async def channels(self, _: Empty) -> list[Channel]:
        backlog, people = self.outbox.backlog(), await self.people.listing(Empty())
        accounts = [*people.strangers, *(account for person in people.people for account in person.accounts)]
        owners = {name: self.agents.residents[owner].name for name, owner in self.agents.channels.items()}
        names = sorted({*backlog, *owners, *(account.channel for account in accounts)})
        return [Channel(name, owners.get(name), backlog.get(name, 0)) for name in names]

    async def erase_ended(self) -> None:
        """The conversations of residents that are gone. Whatever an outage or a crash leaves goes at the next start."""
        with suppress(UnavailableError):
            for name in sorted(
                {scope_in(each) for each in self.conversations.index if each.startswith(RESIDENT_PREFIX)}
            ):
                if name.split(":")[1] not in self.agents.residents:
                    await self.memories.erase(name)

    async def _summarise(self, context: Context) -> None:
        async with context.compacting:
            if len(keys := [row.key for row in context.staying]) + bool(context.summary) < 2:
                return
            context.resize(await self.gateway.budget.history_budget("distil"))
            context.hide_overflow()
            purges = context.purges
            history = [
                message for row in context.rows.values() if row.is_shown for message in _to_summarise(context, row)
            ]
            request = [*history, ChatMessage(role="user", text=SUMMARISE)]
            if not (summary := await self.gateway.ask_aside(SUMMARISE, request, "distil")).strip():
                raise UnavailableError("The model gave no summary, so nothing was compressed.")
            await context.let_go(keys, summary if purges == context.purges else None)

    def _conversation(self, query: ResidentQuery) -> str:
        return with_topic(scope_at(self.agents.named(query.name), audience_of(query.sender)), query.topic)

    def _described(self, spec: ResidentSpec) -> Resident:
        open_count = sum(len(lane.tasks) for lane in self.agents.lanes.values() if lane.resident == spec)
        channels = sorted(name for name, owner in self.agents.channels.items() if owner == spec.id)
        return Resident(spec.name, spec.instructions, spec.allowed_tools, channels, open_count)


def _to_summarise(context: Context, row: Row) -> list[ChatMessage]:
    """`no_memory` text must not live on in a summary, and reasoning is of no use to one."""
    if row.key == SUMMARY_KEY:
        return context.shown_to(None, row)
    return [
        replace(each, text="(Left out.)" if row.exchange.policy_for(each).no_memory else each.text, reasoning=None)
        for each in ([] if row.exchange.memory.no_memory else context.shown_to(None, row))
    ]


def _check_name(name: str) -> None:
    if not messages.SLUG.fullmatch(name):
        raise InvalidError(f"The name {name[:70]!r} must be 1 to 64 letters, digits, _ or -.")


def _check_sizes(passages: list[str], items: list[str]) -> None:
    if len(items) > RESIDENTS_LIST_LIMIT:
        raise InvalidError(f"The list has {len(items):,} items, and the limit is {RESIDENTS_LIST_LIMIT:,}.")
    if (longest := max(map(len, passages), default=0)) > PASSAGE_LIMIT_CHARS:
        raise InvalidError(f"A text has {longest:,} characters, and the limit is {PASSAGE_LIMIT_CHARS:,}.")
