"""Checks the data folder and the embedded stores by reading. Opening them as Wakeful does would change them."""

import os
import shutil
import sqlite3
from collections.abc import Callable
from functools import partial
from pathlib import Path

from wakeful_backup.layouts import LAYOUTS
from wakeful_cli.doctor.findings import Finding, fault, ok, warning
from wakeful_common.limits import MIB
from wakeful_common.settings import Settings
from wakeful_common.store import FORMAT_VERSION
from wakeful_common.store.layout import EmbeddedStore
from wakeful_common.store.sqlite import checked_format
from wakeful_memory.stores import embedded_stores

_RESTORE = "Stop Wakeful, move the data folder aside, and run `wakeful restore FILE` with a backup."
_FOLDER = "data folder"
_FULL_BELOW_MIB, _LOW_BELOW_MIB = 50, 1024


def examine_folder(home: Path) -> list[Finding]:
    nearest = next(path for path in (home, *home.parents) if os.path.lexists(path))
    if not nearest.is_dir():
        return [fault(_FOLDER, f"{nearest} is not a folder.", "Move it away, or set WAKEFUL_HOME to a folder.")]
    if not os.access(nearest, os.R_OK | os.W_OK | os.X_OK):
        fix = f"Make it writable for the user with id {os.getuid()}, or set WAKEFUL_HOME to another folder."
        return [fault(_FOLDER, f"{nearest} cannot be written.", fix)]
    free_mib = shutil.disk_usage(nearest).free // MIB
    if free_mib < _LOW_BELOW_MIB:
        kind = fault if free_mib < _FULL_BELOW_MIB else warning
        fix = "Free some space: on a full disk, messages are refused."
        return [kind(_FOLDER, f"The disk of {home} has {free_mib:,} MiB free.", fix)]
    made = "" if nearest == home else ", made at the first start"
    return [ok(_FOLDER, f"{home}{made}, with {free_mib / 1024:,.1f} GiB free")]


def embedded_checks(settings: Settings) -> dict[str, Callable[[], list[Finding]]]:
    """By subject, for the stores that no server replaces."""
    stores = [
        EmbeddedStore(layout.title, layout.sqlite_path(settings.home), checked_format, FORMAT_VERSION)
        for layout in (() if settings.redis_url else LAYOUTS)
    ]
    return {f"store {store.title}": partial(_examine, store) for store in (*stores, *embedded_stores(settings))}


def format_finding(subject: str, place: str, found: int, known: int) -> Finding:
    if found > known:
        cause = f"{place} was written by a newer Wakeful (format {found}; this one reads up to {known})."
        return fault(subject, cause, "Upgrade Wakeful.")
    return ok(subject, f"{place}, format {found}" if found else f"{place}, empty")


def _examine(store: EmbeddedStore) -> list[Finding]:
    subject, path = f"store {store.title}", store.path
    if not os.path.lexists(path):
        return []
    if not os.access(path, os.R_OK | os.W_OK):
        return [fault(subject, f"{path} cannot be written.", f"Make it writable for the user with id {os.getuid()}.")]
    try:
        return [format_finding(subject, path.name, store.read_format(path), store.known_format)]
    except (sqlite3.OperationalError, OSError) as error:  # no sign of damage, so no reason to restore
        return [fault(subject, f"{path} cannot be read: {error}.", "Check its disk and permissions, and try again.")]
    except (sqlite3.DatabaseError, ValueError) as error:
        return [fault(subject, f"{path} is damaged: {error}.", _RESTORE)]
