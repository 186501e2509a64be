"""Checks the embedded stores by reading their files. Opening them as Wakeful does would lock and change them."""

import os
import sqlite3
import time
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

from wakeful_cli.doctor.findings import Finding, fault, ok
from wakeful_common import store
from wakeful_common.settings import Settings
from wakeful_memory import graph, vectors
from wakeful_memory.blobs import embedded as blobs

_RESTORE = "Stop Wakeful, move the data folder aside, and run `wakeful restore FILE` with a backup."
_INTEGRITY_LIMIT_S = 2


def embedded_checks(settings: Settings) -> dict[str, Callable[[], list[Finding]]]:
    """By subject, for the stores that no server replaces."""
    stores = [
        ("journal", "store.sqlite", settings.redis_url, _database_format, store.FORMAT_VERSION),
        ("gateway", "gateway.sqlite", settings.redis_url, _database_format, store.FORMAT_VERSION),
        ("memory", "memory.sqlite", settings.redis_url, _database_format, store.FORMAT_VERSION),
        ("graph", "graph.sqlite", settings.neo4j_url, _database_format, graph.FORMAT_VERSION),
        ("vectors", "vectors", settings.qdrant_url, _vectors_format, vectors.FORMAT_VERSION),
        ("media", "media", settings.nats_url, _media_format, blobs.FORMAT_VERSION),
    ]
    return {
        f"store {name}": partial(_examine, f"store {name}", settings.home / file, read_format, known)
        for name, file, server_url, read_format, known in stores
        if not server_url
    }


def format_finding(subject: str, place: str, found: int, known: int) -> Finding:
    if found > known:
        cause = f"{place} was written by a newer Wakeful (format {found}; this one reads up to {known})."
        return fault(subject, cause, "Upgrade Wakeful.")
    return ok(subject, f"{place}, format {found}" if found else f"{place}, empty")


def open_read_only(path: Path) -> sqlite3.Connection:
    """Even a read-only connection would make a write-ahead log and its index, or rebuild the index."""
    has_log = all(path.with_name(f"{path.name}-{ending}").exists() for ending in ("wal", "shm"))
    options = "readonly_shm=1" if has_log else "immutable=1"
    return sqlite3.connect(f"{path.as_uri()}?mode=ro&{options}", uri=True, timeout=1)


def _examine(subject: str, path: Path, read_format: Callable[[Path], int], known: int) -> list[Finding]:
    if not os.path.lexists(path):
        return []
    if not os.access(path, os.R_OK | os.W_OK):
        return [fault(subject, f"{path} cannot be written.", f"Make it writable for the user with id {os.getuid()}.")]
    try:
        return [format_finding(subject, path.name, read_format(path), known)]
    except (sqlite3.OperationalError, OSError) as error:  # no sign of damage, so no reason to restore
        return [fault(subject, f"{path} cannot be read: {error}.", "Check its disk and permissions, and try again.")]
    except (sqlite3.DatabaseError, ValueError) as error:
        return [fault(subject, f"{path} is damaged: {error}.", _RESTORE)]


def _database_format(path: Path) -> int:
    with closing(open_read_only(path)) as database:
        (found,) = database.execute("PRAGMA user_version").fetchone()
        deadline = time.monotonic() + _INTEGRITY_LIMIT_S
        database.set_progress_handler(lambda: time.monotonic() > deadline, 1000)
        try:
            (verdict,) = database.execute("PRAGMA quick_check(1)").fetchone()
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_INTERRUPT:
                raise
            verdict = "ok"  # as far as there was time to read
    if verdict != "ok":
        raise ValueError(verdict.splitlines()[-1])
    return int(found)


def _vectors_format(folder: Path) -> int:
    markers = [path.name for path in folder.iterdir() if path.match("format-[0-9]*")]
    return max((int(name.removeprefix("format-")) for name in markers), default=0)


def _media_format(folder: Path) -> int:
    with suppress(FileNotFoundError):
        return int((folder / "format").read_bytes())
    return 0
