"""Puts the plugin host together, and serves it on the bus."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, closing
from functools import partial

from wakeful_common import messages
from wakeful_common.store import Store
from wakeful_common.store.lost_key import KeyCheck
from wakeful_common.tasks import Worker, background
from wakeful_common.vault import Vault
from wakeful_kernel.api.core import Core
from wakeful_kernel.plugins.bridge.auditors import Auditors
from wakeful_kernel.plugins.bridge.channels import ChannelManager
from wakeful_kernel.plugins.bridge.entries import EntryMaker
from wakeful_kernel.plugins.bridge.injection import Injector
from wakeful_kernel.plugins.bridge.proxy import PluginProxy
from wakeful_kernel.plugins.bridge.requests import RequestHandler
from wakeful_kernel.plugins.bridge.skills import offer_skills
from wakeful_kernel.plugins.bridge.spending import SpendingBridge
from wakeful_kernel.plugins.bridge.workspace import WorkspaceBridge
from wakeful_kernel.plugins.install.configuration import Configuration, Configurations
from wakeful_kernel.plugins.install.drafts import clear_drafts, finish_purge
from wakeful_kernel.plugins.install.host import PluginHost
from wakeful_kernel.plugins.install.installer import Installer
from wakeful_kernel.plugins.install.management import PluginManager
from wakeful_kernel.plugins.install.supervisor import SupervisorContext
from wakeful_kernel.plugins.install.toolchain import PackageRequests
from wakeful_kernel.plugins.install.versions import PluginRecord
from wakeful_kernel.plugins.runtime.folders import Folders, delete_tree
from wakeful_kernel.plugins.runtime.launch import Launcher
from wakeful_kernel.plugins.runtime.resource_monitor import ResourceMonitor
from wakeful_kernel.plugins.runtime.sandbox import Sandbox, shortcoming
from wakeful_kernel.state.layout import CONFIGURATIONS_TABLE, EARLIER_SETTINGS_TABLE, KERNEL_STORE
from wakeful_kernel.state.records import load_records
from wakeful_protocol.wire import (
    ACCEPT_SKILL,
    CHECK_SPENDING,
    INSTALL_PACKAGE,
    NOTE_CHANGES,
    RECORD_SPENDING,
    REVIEW_SKILLS,
    TEST_PACKAGE,
    ChangedPaths,
    ChargeRequest,
    Nothing,
    PackageRequest,
    SkillAcceptance,
)

_log = logging.getLogger(__name__)


@asynccontextmanager
async def run_plugins(
    store: Store, vault: Vault, core: Core
) -> AsyncIterator[Callable[[], Awaitable[list[str | None]]]]:
    """Gives a way to ask for the kernel's problems."""
    load = partial(load_records, store, core.writer)
    folders, sandbox = Folders(core.settings.home), Sandbox(core.settings)
    stored, earlier = await load(CONFIGURATIONS_TABLE, Configuration), await load(EARLIER_SETTINGS_TABLE, Configuration)
    configurations = Configurations(stored, earlier, vault, core.secrets.add_configured)
    records = await load("plugins", PluginRecord)
    owners, timeout_s = await load("channel_holders", str), core.settings.tool_timeout_s
    backends, monitor = core.backends, ResourceMonitor(folders.temporary)
    await asyncio.to_thread(delete_tree, folders.temporary)
    purges = await asyncio.to_thread(clear_drafts, folders)
    if sandbox_lack := shortcoming():
        _log.warning(sandbox_lack)

    async with AsyncExitStack() as running:
        running.push_async_callback(monitor.end_all)
        files = running.enter_context(closing(Worker("plugin-files")))
        tasks = await running.enter_async_context(background())
        channels = ChannelManager(
            core.registry, core.people, core.outbox, core.journal, core.media, owners, tasks, timeout_s
        )
        requests = RequestHandler(
            injector=Injector(
                core.agents, core.intake, core.registry, core.people, core.secrets, core.journal, core.new_id
            ),
            agents=core.agents,
            memories=core.memories,
            backends=backends,
            bus=core.bus,
            events=core.events,
            journal=core.journal,
            local_time=core.local_time,
            media=core.media,
            secrets=core.secrets,
            gateway=core.gateway,
            new_id=core.new_id,
            is_open=core.is_open,
            timeout_s=timeout_s,
        )
        make_proxy = partial(
            PluginProxy,
            registry=core.registry,
            backends=backends,
            maker=EntryMaker(core.media, core.new_id, sandbox.reaches_workspace),
            launcher=Launcher(folders, sandbox, monitor),
            requests=requests,
        )
        spending = SpendingBridge(core.bus, core.agents, tasks)
        requests.add(CHECK_SPENDING, ChargeRequest, spending.check)
        requests.add(RECORD_SPENDING, ChargeRequest, spending.record)
        workspace = WorkspaceBridge(core.undo, core.registry, core.agents, core.local_time)
        requests.add(NOTE_CHANGES, ChangedPaths, workspace.note_changes)
        requests.add(REVIEW_SKILLS, Nothing, workspace.review_skills)
        requests.add(ACCEPT_SKILL, SkillAcceptance, workspace.accept_skill)
        for work in (monitor.run(), channels.run(), offer_skills(core.registry), workspace.offer_tools()):
            tasks.spawn(work)
        shared = SupervisorContext(
            core.settings, folders, sandbox, Installer(sandbox), configurations, records, tasks, files
        )
        host = PluginHost(shared, make_proxy)
        manager = PluginManager(host, shared, core.registry, backends)
        packages = PackageRequests(shared, manager, monitor)
        requests.add(TEST_PACKAGE, PackageRequest, packages.test)
        requests.add(INSTALL_PACKAGE, PackageRequest, packages.install)
        for name in purges:  # not awaited, since the journal is not written until the kernel is open
            tasks.spawn(finish_purge(folders, configurations, name))
        await host.start()
        running.push_async_callback(host.stop)
        key_check = KeyCheck(
            KERNEL_STORE,
            store.scan,
            vault,
            lambda table, key: table != CONFIGURATIONS_TABLE or bool(manager.origin_of(key)),
        )
        if lost_key := await key_check.problem():
            _log.warning(lost_key)

        async def problems() -> list[str | None]:
            """Doctor finds the first and the last by their places."""
            return [sandbox_lack, core.persona.problem, *manager.fall_backs(), await key_check.problem()]

        tasks.spawn(Auditors(core.journal.audit, core.registry, timeout_s).run())

        serve = core.bus.serve
        for endpoint in (
            serve(messages.LIST_PLUGINS, manager.listing),
            serve(messages.PLUGIN_LOG, manager.log),
            serve(messages.PLUGIN_SETTINGS, manager.settings),
            serve(messages.CONFIGURE_PLUGIN, manager.configure),
            serve(messages.GRANT_PLUGIN, manager.grant),
            serve(messages.RESTART_PLUGIN, manager.restart),
            serve(messages.INSTALL_PLUGIN, manager.install),
            serve(messages.REMOVE_PLUGIN, manager.remove),
            serve(messages.CALL_ROUTE, manager.call_route),
            serve(messages.LIST_BACKENDS, backends.listing),
            serve(messages.PROVIDER_PROFILES, backends.profiles),
            serve(messages.CHOOSE_BACKEND, manager.choose_backend),
        ):
            await running.enter_async_context(endpoint)
        yield problems
