"""Puts the kernel together, all but its plugins, and serves it on the bus. Time and ids are passed in."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from typing import NamedTuple

from wakeful_common import messages
from wakeful_common.bus import Bus
from wakeful_common.errors import UnavailableError
from wakeful_common.messages import Delivery, Empty, Health, Pairing, Standing
from wakeful_common.settings import Settings
from wakeful_common.store import Store
from wakeful_common.tasks import background
from wakeful_common.vault import Vault
from wakeful_kernel.agents.agent import Charter
from wakeful_kernel.agents.agents import Agents
from wakeful_kernel.agents.triage import run_triage
from wakeful_kernel.api.commands import Commands
from wakeful_kernel.api.core_tools import CoreTools
from wakeful_kernel.api.intake import Intake
from wakeful_kernel.api.pairing import Pairer
from wakeful_kernel.api.residents import Residents
from wakeful_kernel.api.views import Views
from wakeful_kernel.conversation.context import Conversations
from wakeful_kernel.conversation.long_term import LongTerm, Unfinished
from wakeful_kernel.conversation.media import Label, Shelf
from wakeful_kernel.conversation.output_store import Kept, OutputStore
from wakeful_kernel.conversation.persona import Persona
from wakeful_kernel.extensions.backends import Backends
from wakeful_kernel.extensions.events import Events
from wakeful_kernel.extensions.registry import Registry
from wakeful_kernel.extensions.stages import Stages
from wakeful_kernel.household.approvals import Approvals
from wakeful_kernel.household.keyring import Held, Keyring
from wakeful_kernel.household.local_time import LocalTime
from wakeful_kernel.household.outbox import Outbox
from wakeful_kernel.household.people import Directory
from wakeful_kernel.household.secret_filter import SecretFilter
from wakeful_kernel.memory.commands import MemoryCommands
from wakeful_kernel.memory.memories import Memories
from wakeful_kernel.memory.tools import MemoryTools
from wakeful_kernel.parts import Parts
from wakeful_kernel.state.journal import Journal
from wakeful_kernel.state.journal_writer import JournalWriter
from wakeful_kernel.state.records import load_records
from wakeful_kernel.state.token_budget import Gauge
from wakeful_kernel.tools.usage import ToolUsage, Uses
from wakeful_kernel.turn.outage import Outage

_SWEEP_EVERY_S = 3600
_LAST_WRITE_TIMEOUT_S = 2


class Core(NamedTuple):
    """What plugins are attached to."""

    parts: Parts
    agents: Agents
    intake: Intake
    memories: Memories
    writer: JournalWriter
    is_open: asyncio.Event  # set while inputs can be accepted


PluginSource = Callable[[Core], AbstractAsyncContextManager[str | None]]  # gives what is wrong with the sandbox


@asynccontextmanager
async def assemble(
    settings: Settings,
    bus: Bus,
    store: Store,
    vault: Vault,
    plugins: PluginSource,
    clock: Callable[[], float],
    new_id: Callable[[], str],
) -> AsyncIterator[None]:
    """Leaving the block gives open tasks no status: they stay in the journal, and resume at the next start."""
    async with AsyncExitStack() as running:
        writer = JournalWriter(store, await running.enter_async_context(store.lease("kernel")))
        journal, registry, load = Journal(store, writer), Registry(), partial(load_records, store, writer)
        people = Directory(
            await load("pairings", Pairing),
            await load("sign_ins", str),
            await load("withheld_tools", list[str]),
            registry,
        )
        events = Events(bus, registry)
        outbox = Outbox(await load("outbox", Delivery), journal, events)
        backends = Backends(registry, await load("backends", str))
        local_time = LocalTime(await load("preferences", str), settings.system_time_zone, clock)
        long_term = LongTerm(bus, backends, local_time)
        parts = Parts(
            settings=settings,
            clock=clock,
            local_time=local_time,
            new_id=new_id,
            bus=bus,
            events=events,
            journal=journal,
            backends=backends,
            long_term=long_term,
            forgettings=await load("forgettings", Unfinished),
            media=Shelf(await load("media_labels", Label), store, writer, clock, long_term),
            outputs=OutputStore(await load("output_labels", Kept), store, writer, clock),
            gauge=Gauge(bus, settings.window_tokens),
            persona=Persona(settings),
            conversations=Conversations(journal, await load("conversations", bool)),
            registry=registry,
            tool_usage=ToolUsage(await load("tool_usage", Uses), registry),
            stages=Stages(registry, settings.handler_timeout_s),
            people=people,
            outbox=outbox,
            outage=Outage(settings.outage_wait_s, outbox, clock),
            approvals=Approvals(await load("standing", Standing), journal, outbox, people, clock),
            secrets=SecretFilter(Keyring(await load("secrets", Held), vault, clock), vault, settings.secrets()),
        )
        # Entered before the tasks, so that plugins end after them and no task takes a shutdown for a plugin's crash.
        plugin_life = await running.enter_async_context(AsyncExitStack())
        tasks = await running.enter_async_context(background())
        agents = Agents(parts, tasks, await load("residents", Charter), await load("channels", str))
        memories = Memories(parts, agents)
        intake = Intake(parts, agents, Commands(agents, parts, MemoryCommands(parts, memories, tasks)), tasks)
        residents = Residents(parts, agents, memories, tasks)
        CoreTools(parts, agents, residents, intake).register(MemoryTools(parts, agents, memories))
        core = Core(parts, agents, intake, memories, writer, asyncio.Event())
        problem = await plugin_life.enter_async_context(plugins(core))

        for frame in await journal.recover():
            agents.admit(frame)
        tasks.spawn(writer.run())
        tasks.spawn(memories.run())
        tasks.spawn(_tidy_for_ever(parts, residents, memories))
        if settings.triage:
            tasks.spawn(run_triage(agents.main, settings, parts.outage))
        running.push_async_callback(_note_shutdown, journal, agents)
        core.is_open.set()
        running.callback(core.is_open.clear)
        for endpoint in _endpoints(core, residents, problem):
            await running.enter_async_context(endpoint)
        yield


def _endpoints(core: Core, residents: Residents, problem: str | None) -> list[AbstractAsyncContextManager[None]]:
    parts, agents, intake, memories = core.parts, core.agents, core.intake, core.memories

    async def health(_: Empty) -> Health:
        await parts.journal.check()
        return Health(
            f"{agents.open_count} open messages", " ".join(filter(None, [problem, parts.persona.problem])) or None
        )

    serve, pairer, views = parts.bus.serve, Pairer(parts, agents), Views(parts, agents, memories)
    return [
        parts.bus.subscribe(messages.MODELS_CHANGED, parts.gauge.doubt_windows),
        serve(messages.SUBMIT, intake.submit),
        serve(messages.GET_MESSAGE, intake.message),
        serve(messages.STOP, agents.stop),
        serve(messages.HISTORY, views.history),
        serve(messages.EARLIER, views.earlier),
        serve(messages.SCHEDULER, views.scheduler),
        serve(messages.ATTACH, parts.media.attach),
        serve(messages.PREFERENCES, parts.local_time.describe),
        serve(messages.SET_TIME_ZONE, parts.local_time.choose),
        serve(messages.DUE_DELIVERIES, parts.outbox.due),
        serve(messages.SETTLE_DELIVERY, parts.outbox.settle),
        serve(messages.LIST_APPROVALS, parts.approvals.listing),
        serve(messages.ANSWER_APPROVAL, parts.approvals.answer),
        serve(messages.REVOKE_STANDING, parts.approvals.revoke),
        serve(messages.LIST_PEOPLE, parts.people.listing),
        serve(messages.PAIR, pairer.pair),
        serve(messages.UNPAIR, pairer.unpair),
        serve(messages.WITHHOLD_TOOLS, parts.people.withhold),
        serve(messages.ISSUE_SIGN_IN, parts.people.issue_sign_in),
        serve(messages.REVOKE_SIGN_IN, parts.people.revoke_sign_in),
        serve(messages.SIGN_IN_HOLDER, parts.people.holder_of),
        serve(messages.CREATE_RESIDENT, residents.create),
        serve(messages.LIST_RESIDENTS, residents.listing),
        serve(messages.INSPECT_RESIDENT, residents.inspect),
        serve(messages.COMPRESS_RESIDENT, residents.compress),
        serve(messages.RECLAIM_RESIDENT, residents.reclaim),
        serve(messages.DESTROY_RESIDENT, residents.destroy),
        serve(messages.ASSIGN_CHANNEL, residents.assign),
        serve(messages.LIST_CHANNELS, residents.channels),
        serve(messages.REMEMBER, memories.remember),
        serve(messages.FIND_MEMORIES, memories.search),
        serve(messages.LIST_MEMORIES, memories.page),
        serve(messages.READ_MEMORY, memories.read),
        serve(messages.CORRECT, memories.correct),
        serve(messages.FORGET, memories.forget),
        serve(messages.READ_MEDIA, memories.media),
        serve(messages.KERNEL_HEALTH, health),  # last, so that healthy means all of the above
    ]


async def _tidy_for_ever(parts: Parts, residents: Residents, memories: Memories) -> None:
    while True:
        await residents.erase_ended()
        parts.secrets.sweep()
        parts.outputs.sweep()
        with suppress(UnavailableError):
            for audience, digests in parts.media.aged().items():
                await memories.archiver.release(audience, digests)
            await parts.journal.sweep(parts.clock())
        await asyncio.sleep(_SWEEP_EVERY_S)


async def _note_shutdown(journal: Journal, agents: Agents) -> None:
    """If a bug or a lost lease is ending the kernel, the writer is gone too, and the open tasks count a crash."""
    for agent in agents:
        for task in agent.tasks.values():
            task.note_shutdown()
    with suppress(TimeoutError, UnavailableError):
        async with asyncio.timeout(_LAST_WRITE_TIMEOUT_S):
            await journal.fence()
