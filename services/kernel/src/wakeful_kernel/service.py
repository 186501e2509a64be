"""The kernel as it really runs: with plugin processes, the wall clock and random ids."""

import time
import uuid
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import partial

from wakeful_common.bus import Bus
from wakeful_common.settings import Settings
from wakeful_common.store import Store
from wakeful_common.tasks import background
from wakeful_common.vault import Vault
from wakeful_kernel.api.core import Core
from wakeful_kernel.assembly import assemble
from wakeful_kernel.plugins.platform import run_plugins


def run_kernel(settings: Settings, bus: Bus, store: Store, vault: Vault) -> AbstractAsyncContextManager[None]:
    plugins = partial(_from_home, store, vault)
    return assemble(settings, bus, store, vault, plugins, time.time, lambda: uuid.uuid4().hex)


@asynccontextmanager
async def _from_home(store: Store, vault: Vault, core: Core) -> AsyncIterator[str | None]:
    """What the owner keeps in the data folder: the persona and the plugins."""
    await core.persona.refresh()
    async with background() as tasks, run_plugins(store, vault, core) as problem:
        tasks.spawn(core.persona.follow())
        yield problem
