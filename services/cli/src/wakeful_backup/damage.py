"""The embedded stores of all services, for those who look for damage."""

from wakeful_backup.layouts import LAYOUTS
from wakeful_common.backends import sqlite_store
from wakeful_common.settings import Settings
from wakeful_common.store.damage import EmbeddedStore
from wakeful_memory.stores import embedded_stores


def all_embedded_stores(settings: Settings) -> list[EmbeddedStore]:
    return [
        *(sqlite_store(settings, layout) for layout in LAYOUTS if not settings.redis_url),
        *embedded_stores(settings),
    ]
