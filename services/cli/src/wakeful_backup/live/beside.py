"""Reaches a running Wakeful's stores from another process, which takes NATS, and vectors that are on a server."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager

from wakeful_backup.storage import Storage, open_as_it_is, vaults_of, webui_of
from wakeful_backup.switching import settled
from wakeful_common import messages
from wakeful_common.backends import open_store_as_it_is
from wakeful_common.bus import Bus
from wakeful_common.errors import UnavailableError
from wakeful_common.settings import Settings
from wakeful_common.store import Store
from wakeful_kernel.state.layout import KERNEL_STORE

_HEALTH_LIMIT_S = 30


@asynccontextmanager
async def open_beside(settings: Settings, bus: Bus) -> AsyncIterator[Storage]:
    """A service refuses a store that has lost its data. Opening that here would hide the loss, and save nothing."""
    for endpoint in (messages.KERNEL_HEALTH, messages.MEMORY_HEALTH):
        await bus.call(endpoint, messages.Empty(), _HEALTH_LIMIT_S)
    with settled(settings):
        async with open_as_it_is(settings) as storage:
            yield storage._replace(vaults=vaults_of(settings), webui=webui_of(settings))


def open_journal(settings: Settings) -> AbstractAsyncContextManager[Store]:
    """Never sets it up, for the same reason."""

    def refuse() -> None:
        raise UnavailableError("The kernel has not set its store up.")

    return open_store_as_it_is(settings, KERNEL_STORE, refuse)


async def is_any_running(bus: Bus) -> bool:
    """Asked before a lease is tried for, since that would take it from a kernel that is only slow."""
    endpoints = (messages.KERNEL_HEALTH, messages.GATEWAY_HEALTH, messages.MEMORY_HEALTH)
    answers = await asyncio.gather(*(bus.call(each, messages.Empty()) for each in endpoints), return_exceptions=True)
    return not all(isinstance(each, UnavailableError) for each in answers)
