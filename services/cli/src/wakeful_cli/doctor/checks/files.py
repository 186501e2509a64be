"""Checks the data folder and the embedded stores by reading. Opening them as Wakeful does would change them."""

import asyncio
import os
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path

from wakeful_backup.damage import all_embedded_stores
from wakeful_backup.switching import is_unsettled
from wakeful_cli.doctor.findings import Finding, fault, ok, warning
from wakeful_common.errors import UnavailableError
from wakeful_common.limits import MIB
from wakeful_common.settings import Settings
from wakeful_common.store.damage import DamageError, EmbeddedStore, way_back
from wakeful_common.store.embedded import peek_table
from wakeful_common.store.layout import StoreLayout
from wakeful_common.tasks import in_daemon_thread
from wakeful_memory.blobs.embedded import lost_in

_PEEK_LIMIT_S = 2
_FOLDER = "data folder"
_FULL_BELOW_MIB, _LOW_BELOW_MIB = 50, 1024


def examine_folder(home: Path) -> list[Finding]:
    nearest = next(path for path in (home, *home.parents) if os.path.lexists(path))
    if not nearest.is_dir():
        return [fault(_FOLDER, f"{nearest} is not a folder.", "Move it away, or set WAKEFUL_HOME to a folder.")]
    if not os.access(nearest, os.R_OK | os.W_OK | os.X_OK):
        fix = f"Make it writable for the user with id {os.getuid()}, or set WAKEFUL_HOME to another folder."
        return [fault(_FOLDER, f"{nearest} cannot be written.", fix)]
    if is_unsettled(home):
        fix = "If none is running, start Wakeful, which goes on with the old data or the new, whole."
        return [fault(_FOLDER, "A restore has not ended.", fix)]
    free_mib = shutil.disk_usage(nearest).free // MIB
    if free_mib < _LOW_BELOW_MIB:
        kind = fault if free_mib < _FULL_BELOW_MIB else warning
        fix = "Free some space: on a full disk, messages are refused."
        return [kind(_FOLDER, f"The disk of {home} has {free_mib:,} MiB free.", fix)]
    made = "" if nearest == home else ", made at the first start"
    return [ok(_FOLDER, f"{home}{made}, with {free_mib / 1024:,.1f} GiB free")]


def embedded_checks(settings: Settings) -> dict[str, Callable[[], list[Finding]]]:
    """By subject, for the stores that no server replaces."""
    if is_unsettled(settings.home):  # they may have been moved aside
        return {}
    return {
        f"store {store.title}": partial(_examine, store) for store in all_embedded_stores(settings, is_thorough=True)
    }


async def peek_rows(settings: Settings, layout: StoreLayout, table: str) -> list[tuple[str, bytes]]:
    try:
        async with asyncio.timeout(_PEEK_LIMIT_S):
            if settings.redis_url:
                from wakeful_common.store import server

                return await server.peek_table(settings.redis_url, layout.redis_prefix, table)
            return await in_daemon_thread(lambda: peek_table(layout.sqlite_path(settings.home), table))
    except Exception:  # there are none yet, or else the store's own check says what is wrong
        return []


def format_finding(subject: str, place: str, found: int, known: int) -> Finding:
    if found > known:
        cause = f"{place} was written by a newer Wakeful (format {found}; this one reads up to {known})."
        return fault(subject, cause, "Upgrade Wakeful.")
    return ok(subject, f"{place}, format {found}" if found else f"{place}, empty")


def _examine(store: EmbeddedStore) -> list[Finding]:
    subject, path = f"store {store.title}", store.path
    if os.path.lexists(path) and not os.access(path, os.R_OK | os.W_OK):
        return [fault(subject, f"{path} cannot be written.", f"Make it writable for the user with id {os.getuid()}.")]
    try:
        found = store.examine()
    except DamageError as error:
        return [fault(subject, error.cause, error.fix)]
    except UnavailableError as error:  # no sign of damage, so no reason to restore
        return [fault(subject, str(error), "Check its disk and permissions, and try again.")]
    if store.title == "media" and (lost := lost_in(path)):
        return [fault(subject, f"{path} has lost {len(lost):,} of its files.", way_back(path.parent, "media"))]
    return [format_finding(subject, path.name, found, store.known_format)] if os.path.lexists(path) else []
