"""Puts the kernel together, all but its plugins, and serves it on the bus. Time and ids are passed in."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, suppress
from functools import partial

from msgspec.structs import replace

from wakeful_common import messages
from wakeful_common.bus import Bus
from wakeful_common.errors import UnavailableError
from wakeful_common.messages import (
    Delivery,
    Empty,
    Health,
    MessageQuery,
    MessageState,
    Pairing,
    StandingApproval,
    StopRequest,
    audience_of,
)
from wakeful_common.scopes import guest_in
from wakeful_common.settings import Settings
from wakeful_common.store import Store
from wakeful_common.tasks import background
from wakeful_common.vault import Vault
from wakeful_kernel.agents.agents import Agents
from wakeful_kernel.agents.runner import TaskRunner
from wakeful_kernel.agents.task import ResidentSpec
from wakeful_kernel.agents.triage import run_triage
from wakeful_kernel.api.commands import Commands
from wakeful_kernel.api.core import Core
from wakeful_kernel.api.core_tools import CoreTools
from wakeful_kernel.api.erasing import Eraser
from wakeful_kernel.api.export import Exporter
from wakeful_kernel.api.history import History
from wakeful_kernel.api.intake import Intake
from wakeful_kernel.api.jobs import Jobs
from wakeful_kernel.api.pairing import Pairer
from wakeful_kernel.api.removal import Removals
from wakeful_kernel.api.residents import Residents
from wakeful_kernel.api.telling import Teller
from wakeful_kernel.api.topics import TopicActions
from wakeful_kernel.api.views import scheduler_view
from wakeful_kernel.conversation.context import Bookmark, Conversations
from wakeful_kernel.conversation.long_term import LongTerm, PendingForgetting
from wakeful_kernel.conversation.media import MediaCache, MediaLabel
from wakeful_kernel.conversation.memory_plugin import MemoryPlugin
from wakeful_kernel.conversation.memory_service import MemoryService
from wakeful_kernel.conversation.output_store import OutputLabel, OutputStore
from wakeful_kernel.conversation.persona import Persona
from wakeful_kernel.conversation.resting import RestingTopics
from wakeful_kernel.conversation.topics import Topic, Topics
from wakeful_kernel.extensions.backends import Backends, Trial
from wakeful_kernel.extensions.events import Events
from wakeful_kernel.extensions.person_hooks import PersonHooks
from wakeful_kernel.extensions.registry import Registry
from wakeful_kernel.extensions.stages import StageHandlers
from wakeful_kernel.household.groups import Groups
from wakeful_kernel.household.keyring import HeldSecret, Keyring
from wakeful_kernel.household.local_time import LocalTime
from wakeful_kernel.household.outbox import Outbox
from wakeful_kernel.household.people import Directory, Guest, Stranger
from wakeful_kernel.household.secret_filter import SecretFilter
from wakeful_kernel.memory.archiving import Archiver
from wakeful_kernel.memory.commands import MemoryCommands
from wakeful_kernel.memory.forgetting import Forgetter
from wakeful_kernel.memory.memories import Memories
from wakeful_kernel.memory.tools import MemoryTools
from wakeful_kernel.recall.cleaners import Cleaners
from wakeful_kernel.recall.pruning import Pruner
from wakeful_kernel.recall.recaller import Recaller
from wakeful_kernel.scheduling.slots import ModelSlots, RecallSlots
from wakeful_kernel.scheduling.tool_lock import ToolLock
from wakeful_kernel.state.frame import Paused
from wakeful_kernel.state.journal import Journal
from wakeful_kernel.state.journal_writer import JournalWriter
from wakeful_kernel.state.records import load_records
from wakeful_kernel.state.steady_clock import SteadyClock
from wakeful_kernel.state.token_budget import TokenBudget
from wakeful_kernel.tools.meanings import ToolMeanings
from wakeful_kernel.tools.usage import ToolUsage, Uses
from wakeful_kernel.transcript.migration import Migration
from wakeful_kernel.transcript.recorder import Recorder
from wakeful_kernel.transcript.transcript import Backlog, Transcript
from wakeful_kernel.trust.approvals import Approvals
from wakeful_kernel.trust.gate import Gate
from wakeful_kernel.trust.places import PlaceFinder
from wakeful_kernel.turn.dispatch import Dispatcher
from wakeful_kernel.turn.factory import TurnFactory
from wakeful_kernel.turn.gateway import Gateway
from wakeful_kernel.turn.outage import Outage
from wakeful_kernel.turn.outputs import LongOutputs
from wakeful_kernel.workspace.skills import SkillRecord
from wakeful_kernel.workspace.undo import Undo
from wakeful_kernel.workspace.watches import StoredWatch
from wakeful_kernel.workspace.workspaces import Workspaces

_SWEEP_EVERY_S = 3600
_LAST_WRITE_TIMEOUT_S = 2


Problems = Callable[[], Awaitable[list[str | None]]]
PluginSource = Callable[[Core], AbstractAsyncContextManager[Problems | None]]  # gives a way to ask what is wrong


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
        journal, load = Journal(store, writer), partial(load_records, store, writer)
        steady = SteadyClock(clock, await journal.latest_time())
        budget = TokenBudget(bus, settings.window_tokens)

        registry = Registry()
        events, handlers = Events(bus, registry), StageHandlers(registry, settings.handler_timeout_s)
        backends = Backends(registry, await load("backends", str), await load("backend_trials", Trial))

        pairings, sign_ins = await load("pairings", Pairing), await load("sign_ins", str)
        guests, strangers = await load("guests", Guest), await load("strangers", Stranger)
        people = Directory(guests, pairings, strangers, sign_ins, await load("withheld_tools", list[str]), registry)
        outbox = Outbox(await load("outbox", Delivery), journal, events, steady)
        approvals = Approvals(
            await load("standing", StandingApproval), journal, outbox, people, settings.approval_timeout_s, clock
        )
        keyring = Keyring(await load("secrets", HeldSecret), vault, steady)
        secrets = SecretFilter(keyring, vault, settings.secrets())
        local_time = LocalTime(await load("preferences", str), settings.system_time_zone, clock)

        conversations = Conversations(
            journal, await load("conversations", bool), await load("bookmarks", list[Bookmark])
        )
        topics, persona = Topics(await load("topics", Topic)), Persona(settings)
        people.note_data_of(map(guest_in, conversations.index))
        groups = Groups(await load("groups", messages.Group), clock)
        groups.note_stored(conversations.index)
        registry.is_in_household = groups.is_in_household
        service = MemoryService(bus, local_time)
        forgettings = await load("forgettings", PendingForgetting)
        long_term = LongTerm(service, MemoryPlugin(backends, service), forgettings, groups)
        media = MediaCache(await load("media_labels", MediaLabel), store, writer, steady, long_term)
        outputs = OutputStore(await load("output_labels", OutputLabel), store, writer, steady)
        transcript = Transcript(
            store, writer, await load("transcripts", bool), await load("transcript_backlog", Backlog)
        )
        resting = RestingTopics(conversations, topics, long_term, outputs)
        recorder = Recorder(transcript, media, registry)

        cleaners = Cleaners(registry, settings.handler_timeout_s)
        pruner = Pruner(budget, backends, cleaners, secrets, settings.tool_timeout_s)
        gateway = Gateway(bus, budget, events, registry, ModelSlots(settings.parallel), settings.retry_s)
        long_outputs = LongOutputs(outputs, conversations, secrets, settings)
        finder = PlaceFinder(conversations, people, registry)
        gate = Gate(finder, approvals, secrets, clock, new_id)
        watches, skills = await load("workspace_watches", StoredWatch), await load("skills", SkillRecord)
        workspace = Workspaces(watches, skills, store, writer, settings, clock, steady)
        recall_slots = RecallSlots(settings.parallel)
        turns = TurnFactory(
            handlers=handlers,
            conversations=conversations,
            resting=resting,
            pruner=pruner,
            gateway=gateway,
            outage=Outage(settings.outage_wait_s, outbox),
            outbox=outbox,
            media=media,
            tool_usage=ToolUsage(await load("tool_usage", Uses), registry),
            persona=persona,
            local_time=local_time,
            settings=settings,
            new_id=new_id,
            new_recaller=partial(
                Recaller,
                recall_slots.held_for,
                conversations,
                long_term,
                registry,
                cleaners,
                secrets,
                budget,
                settings,
            ),
            new_dispatcher=partial(
                Dispatcher,
                registry,
                handlers,
                gate,
                secrets,
                journal,
                events,
                long_outputs,
                workspace,
                ToolLock(),
                settings,
                clock,
            ),
        )

        # Entered before the tasks, so that plugins end after them and no task takes a shutdown for a plugin's crash.
        plugin_life = await running.enter_async_context(AsyncExitStack())
        tasks = await running.enter_async_context(background())
        runner = TaskRunner(turns, handlers, journal, conversations, recorder, outputs, outbox, workspace, clock)
        triage = partial(run_triage, settings, turns.outage) if settings.triage else None
        agents = Agents(
            runner, events, tasks, await load("residents", ResidentSpec), await load("channels", str), triage
        )

        migration = Migration(recorder, conversations, long_term, journal)
        archiver = Archiver(conversations, long_term, media, agents, migration)
        forgetter = Forgetter(conversations, transcript, long_term, outputs, journal, outbox, agents, archiver)
        memories = Memories(conversations, long_term, media, outputs, secrets, archiver, forgetter, people, resting)
        memory_commands = MemoryCommands(conversations, pruner, archiver, tasks)
        memory_tools = MemoryTools(memories, agents, registry, long_term, media, journal, local_time, clock, new_id)

        undo = Undo(workspace, lambda message_id: agents.task(message_id) is not None)
        commands = Commands(agents, memory_commands, approvals, undo, registry, bus)
        intake = Intake(
            agents,
            commands,
            people,
            groups,
            topics,
            secrets,
            media,
            journal,
            recorder,
            outbox,
            tasks,
            settings.queue_limit,
            clock,
        )
        residents = Residents(agents, memories, conversations, gateway, people, outbox, secrets, tasks, new_id)
        meanings, limit_chars = ToolMeanings(long_term.service.embed, registry), settings.tool_preview_chars
        CoreTools(registry, agents, residents, intake, long_outputs, meanings, limit_chars, new_id).register(
            memory_tools, Teller(people, agents, journal, outbox, clock, steady, new_id)
        )
        hooks = PersonHooks(registry, settings.tool_timeout_s)
        eraser = Eraser(
            bus, agents, journal, transcript, outbox, topics, keyring, approvals, memories, hooks, workspace
        )
        removals = Removals(people, intake, agents, journal, outbox, eraser, hooks, tasks, clock)
        exporter = Exporter(people, approvals, transcript, memories, hooks, workspace)
        core = Core(
            settings,
            bus,
            new_id,
            writer,
            journal,
            registry,
            backends,
            events,
            people,
            outbox,
            secrets,
            local_time,
            media,
            persona,
            gateway,
            agents,
            memories,
            intake,
            undo,
            asyncio.Event(),
        )
        problems = await plugin_life.enter_async_context(plugins(core))

        migrated = await migration.begin()
        for frame in await journal.recover():
            people.note_data_of([frame.input.sender.user])
            agents.admit(frame)
        removals.resume()
        tasks.spawn(writer.run())
        if migrated:
            await migrated
        tasks.spawn(memories.run())
        tasks.spawn(workspace.run())
        tasks.spawn(_tidy_for_ever(core, residents, steady))
        running.push_async_callback(_note_shutdown, journal, agents)
        core.is_open.set()
        running.callback(core.is_open.clear)
        topic_actions = TopicActions(topics, agents, memories, transcript, tasks)
        await running.enter_async_context(bus.serve(messages.LIST_TOPICS, topic_actions.listing))
        await running.enter_async_context(bus.serve(messages.DELETE_TOPIC, topic_actions.delete))
        for endpoint in _endpoints(core, residents, approvals, removals, exporter, problems):
            await running.enter_async_context(endpoint)
        yield


def _endpoints(
    core: Core,
    residents: Residents,
    approvals: Approvals,
    removals: Removals,
    exporter: Exporter,
    problems: Problems | None,
) -> list[AbstractAsyncContextManager[None]]:
    agents, intake, memories = core.agents, core.intake, core.memories

    async def health(_: Empty) -> Health:
        await core.journal.check()
        found = await problems() if problems else []
        found.insert(1, memories.forgetter.problem)  # doctor finds the first and the last by their places
        found.insert(1, removals.problem)
        return Health(f"{len(agents.tasks)} open messages", " ".join(filter(None, found)) or None)

    async def message(query: MessageQuery) -> MessageState:
        return await core.undo.up_to_date(await intake.message(query))

    async def attach(upload: messages.Upload) -> str:
        return await core.media.attach(replace(upload, sender=core.people.admit(upload.sender)))

    async def stop(request: StopRequest) -> list[str]:
        return await agents.stop(
            replace(request, topic=intake.topics.spelled(audience_of(request.sender), request.topic))
        )

    jobs = Jobs(core.registry, core.backends)
    serve, pairer = core.bus.serve, Pairer(core.people, core.outbox, agents)
    history = History(intake.recorder, agents, intake.topics, core.events, core.undo)
    return [
        core.bus.subscribe(messages.MODELS_CHANGED, core.gateway.budget.recheck_windows),
        serve(messages.SUBMIT, intake.submit),
        serve(messages.GET_MESSAGE, message),
        serve(messages.STOP, stop),
        serve(messages.HISTORY, history.page),
        serve(messages.HELP, intake.commands.help),
        serve(messages.SCHEDULER, partial(scheduler_view, agents)),
        serve(messages.UNDO, core.undo.undo),
        serve(messages.LIST_VERSIONS, core.undo.versions),
        serve(messages.RESTORE_VERSION, core.undo.restore),
        serve(messages.ATTACH, attach),
        serve(messages.PREFERENCES, core.local_time.describe),
        serve(messages.SET_TIME_ZONE, core.local_time.choose),
        serve(messages.DUE_DELIVERIES, core.outbox.due),
        serve(messages.SETTLE_DELIVERY, core.outbox.settle),
        serve(messages.LIST_APPROVALS, approvals.listing),
        serve(messages.ANSWER_APPROVAL, approvals.answer),
        serve(messages.REVOKE_STANDING, approvals.revoke),
        serve(messages.LIST_PEOPLE, core.people.listing),
        serve(messages.LIST_GROUPS, intake.groups.listing),
        serve(messages.MARK_GROUP, intake.groups.mark),
        serve(messages.PAIR, pairer.pair),
        serve(messages.UNPAIR, pairer.unpair),
        serve(messages.WITHHOLD_TOOLS, core.people.withhold),
        serve(messages.GRANT_TOOLS, core.people.grant),
        serve(messages.BLOCK, pairer.block),
        serve(messages.SPELL_NAME, core.people.spelling),
        serve(messages.ISSUE_SIGN_IN, core.people.issue_sign_in),
        serve(messages.REVOKE_SIGN_IN, removals.revoke),
        serve(messages.REMOVE_PERSON, removals.remove),
        core.bus.serve_stream(messages.EXPORT_PERSON, exporter.export),
        serve(messages.LIST_JOBS, jobs.listing),
        serve(messages.CANCEL_JOB, jobs.cancel),
        serve(messages.RESUME_JOB, jobs.resume),
        serve(messages.SIGN_IN_HOLDER, core.people.holder_of),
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
        serve(messages.FORGET_MANY, memories.forget_many),
        serve(messages.READ_MEDIA, memories.media),
        serve(messages.KERNEL_HEALTH, health),  # last, so that healthy means all of the above
    ]


async def _tidy_for_ever(core: Core, residents: Residents, clock: Callable[[], float]) -> None:
    while True:
        await residents.erase_ended()
        core.secrets.sweep()
        core.memories.outputs.sweep()
        with suppress(UnavailableError):
            for audience, digests in core.media.aged().items():
                await core.memories.archiver.release(audience, digests)
            await core.journal.sweep(clock())
        await asyncio.sleep(_SWEEP_EVERY_S)


async def _note_shutdown(journal: Journal, agents: Agents) -> None:
    """If a bug or a lost lease is ending the kernel, the writer is gone too, and the open tasks count a crash."""
    for task in agents.tasks.values():
        if task.is_marked_started:
            journal.sync(task.frame, Paused())
    with suppress(TimeoutError, UnavailableError):
        async with asyncio.timeout(_LAST_WRITE_TIMEOUT_S):
            await journal.fence()
