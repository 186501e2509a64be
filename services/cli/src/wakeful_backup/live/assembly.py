"""The two places where the backups service runs: in the process that has the stores open, or in one of its own."""

from contextlib import AbstractAsyncContextManager, nullcontext

from wakeful_backup.live.beside import open_beside, open_journal
from wakeful_backup.live.schedule import ScheduleStore
from wakeful_backup.live.service import run_backups
from wakeful_backup.storage import Storage
from wakeful_common.bus import Bus
from wakeful_common.errors import InvalidError
from wakeful_common.settings import Settings
from wakeful_common.store import Store
from wakeful_common.store.layout import Service
from wakeful_common.vault import Vault
from wakeful_memory.stores import Stores


def run_backups_within(
    settings: Settings, bus: Bus, vault: Vault, journal: Store, gateway: Store, memory: Stores
) -> AbstractAsyncContextManager[None]:
    stores: dict[Service, Store] = {"kernel": journal, "gateway": gateway, "memory": memory.records}
    vaults = dict.fromkeys(stores, vault)
    storage = Storage(settings.home, stores, vaults, memory.vectors, memory.graph, memory.blobs, settings)
    schedules = ScheduleStore(lambda: nullcontext(journal), vault)
    return run_backups(settings.home, bus, schedules, lambda: nullcontext(storage))


def run_backups_beside(settings: Settings, bus: Bus, vault: Vault) -> AbstractAsyncContextManager[None]:
    if not settings.qdrant_url:
        raise InvalidError("This service needs WAKEFUL_QDRANT_URL, since only memory can read embedded vectors.")
    schedules = ScheduleStore(lambda: open_journal(settings), vault)
    return run_backups(settings.home, bus, schedules, lambda: open_beside(settings, bus))
