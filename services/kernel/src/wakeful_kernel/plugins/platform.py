"""Puts the plugin host together, and serves it on the bus."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, closing
from functools import partial

from wakeful_common import messages
from wakeful_common.store import Store
from wakeful_common.tasks import Worker, background
from wakeful_common.vault import Vault
from wakeful_kernel.api.core import Core
from wakeful_kernel.plugins.bridge.auditors import Auditors
from wakeful_kernel.plugins.bridge.channels import Channels
from wakeful_kernel.plugins.bridge.entries import EntryMaker
from wakeful_kernel.plugins.bridge.injection import Injector
from wakeful_kernel.plugins.bridge.proxy import Front
from wakeful_kernel.plugins.bridge.requests import Requests
from wakeful_kernel.plugins.bridge.skills import offer_skills
from wakeful_kernel.plugins.install.configuration import Configuration, Configurations
from wakeful_kernel.plugins.install.host import PluginHost
from wakeful_kernel.plugins.install.installer import Helper
from wakeful_kernel.plugins.install.management import Management
from wakeful_kernel.plugins.install.supervisor import Memo, Workshop
from wakeful_kernel.plugins.install.toolchain import Toolchain
from wakeful_kernel.plugins.runtime.folders import Folders, delete_tree
from wakeful_kernel.plugins.runtime.launch import Launcher
from wakeful_kernel.plugins.runtime.resource_monitor import Census
from wakeful_kernel.plugins.runtime.sandbox import Sandbox, shortcoming
from wakeful_kernel.state.records import load_records
from wakeful_protocol.wire import INSTALL_PACKAGE, TEST_PACKAGE, PackageRequest

_log = logging.getLogger(__name__)


@asynccontextmanager
async def run_plugins(store: Store, vault: Vault, core: Core) -> AsyncIterator[str | None]:
    load = partial(load_records, store, core.writer)
    folders, sandbox = Folders(core.settings.home), Sandbox(core.settings)
    records = await load("plugin_configurations", Configuration)
    configurations = Configurations(records, vault, core.secrets.add_configured)
    memos = await load("plugins", Memo)
    holders, timeout_s = await load("channel_holders", str), core.settings.tool_timeout_s
    backends, census = core.backends, Census(folders.temporary)
    await asyncio.to_thread(delete_tree, folders.temporary)
    if problem := shortcoming():
        _log.warning(problem)

    async with AsyncExitStack() as running:
        running.push_async_callback(census.end_all)
        files = running.enter_context(closing(Worker("plugin-files")))
        tasks = await running.enter_async_context(background())
        channels = Channels(
            core.registry, core.people, core.outbox, core.journal, core.media, holders, tasks, timeout_s
        )
        requests = Requests(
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
            ask_model=core.gateway.ask_aside,
            new_id=core.new_id,
            is_open=core.is_open,
            timeout_s=timeout_s,
        )
        make_front = partial(
            Front,
            registry=core.registry,
            backends=backends,
            maker=EntryMaker(core.media, core.new_id),
            launcher=Launcher(folders, sandbox, census),
            requests=requests,
        )
        for work in (census.run(), channels.run(), offer_skills(core.registry)):
            tasks.spawn(work)
        shop = Workshop(core.settings, folders, sandbox, Helper(sandbox), configurations, memos, tasks, files)
        host = PluginHost(shop, make_front)
        owner = Management(host, shop, core.registry, backends)
        toolchain = Toolchain(shop, owner, census)
        requests.add(TEST_PACKAGE, PackageRequest, toolchain.test, "plugins")
        requests.add(INSTALL_PACKAGE, PackageRequest, toolchain.install, "plugins")
        await host.start()
        running.push_async_callback(host.stop)
        tasks.spawn(Auditors(core.journal.audit, core.registry, timeout_s).run())

        serve = core.bus.serve
        for endpoint in (
            serve(messages.LIST_PLUGINS, owner.listing),
            serve(messages.PLUGIN_LOG, owner.log),
            serve(messages.PLUGIN_SETTINGS, owner.settings),
            serve(messages.CONFIGURE_PLUGIN, owner.configure),
            serve(messages.GRANT_PLUGIN, owner.grant),
            serve(messages.RESTART_PLUGIN, owner.restart),
            serve(messages.INSTALL_PLUGIN, owner.install),
            serve(messages.REMOVE_PLUGIN, owner.remove),
            serve(messages.CALL_ROUTE, owner.call_route),
            serve(messages.LIST_BACKENDS, backends.listing),
            serve(messages.PROVIDER_PROFILES, backends.profiles),
            serve(messages.CHOOSE_BACKEND, owner.choose_backend),
        ):
            await running.enter_async_context(endpoint)
        yield problem
