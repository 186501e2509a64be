"""The kernel as it really runs: with plugin processes, the wall clock and random ids."""

import time
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from wakeful_common.bus import Bus
from wakeful_common.settings import Settings
from wakeful_common.store import Store
from wakeful_common.tasks import background
from wakeful_common.vault import Vault
from wakeful_kernel.api.core import Core
from wakeful_kernel.api.enrolment import enrol_earlier_guests
from wakeful_kernel.assembly import Problems, assemble
from wakeful_kernel.plugins.platform import run_plugins
from wakeful_kernel.state.holds import serving_holds
from wakeful_kernel.state.records import load_records


@asynccontextmanager
async def run_kernel(settings: Settings, bus: Bus, store: Store, vault: Vault) -> AsyncIterator[None]:
    async with serving_holds(bus, store) as (bus, store):
        plugins = partial(_from_home, store, vault)
        async with assemble(settings, bus, store, vault, plugins, time.time, lambda: uuid.uuid4().hex):
            yield


@asynccontextmanager
async def _from_home(store: Store, vault: Vault, core: Core) -> AsyncIterator[Problems]:
    """What the owner keeps in the data folder: the persona and the plugins."""
    await core.persona.refresh()
    async with background() as tasks, run_plugins(store, vault, core) as problems:
        tasks.spawn(core.persona.follow())
        migrations = await load_records(store, core.writer, "people_migrations", bool)
        tasks.spawn(enrol_earlier_guests(core.people, core.journal, core.bus, migrations))
        yield problems
