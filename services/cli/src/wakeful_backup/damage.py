"""Damaged stores: keeping a backup from hiding the damage, and going on without a backup."""

import fcntl
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import uvloop

from wakeful_backup.layouts import LAYOUTS
from wakeful_backup.scratch import locked, scratch_in
from wakeful_backup.storage import open_storage, still_running
from wakeful_backup.switching import settle
from wakeful_common.backends import sqlite_store
from wakeful_common.settings import Settings
from wakeful_common.store.damage import LOSSES, DamageError, EmbeddedStore, has_witnesses
from wakeful_common.store.sqlite import checked_format, checked_throughout
from wakeful_memory.missing_media import give_up_missing_media
from wakeful_memory.stores import embedded_stores
from wakeful_memory.vectors import Where


def all_embedded_stores(settings: Settings, is_thorough: bool = False) -> list[EmbeddedStore]:
    """A thorough check also reads the large files, which a start has no time for."""
    stores = [
        *(sqlite_store(settings, layout) for layout in LAYOUTS if not settings.redis_url),
        *embedded_stores(settings),
    ]
    return [
        each._replace(inspect=checked_throughout) if is_thorough and each.inspect is checked_format else each
        for each in stores
    ]


def refuse_damage(settings: Settings) -> None:
    """Opening an emptied store would set it up, and then no service would notice."""
    for store in all_embedded_stores(settings):
        store.examine()


def refuse_empty_server(settings: Settings) -> None:
    """Any witness counts, since under compose memory's own are in another container."""
    if has_witnesses(settings.home):
        raise DamageError("One of Redis, Qdrant and Neo4j is empty, though Wakeful has been used.", settings.home)


def repair(settings: Settings) -> list[str]:
    """Sets each damaged store aside, and sets up an empty one in its place. Returns what to tell the owner."""
    home, said, is_salvaged = settings.home, [], False
    with ExitStack() as held:
        try:
            held.enter_context(locked(home, fcntl.LOCK_EX | fcntl.LOCK_NB))
        except BlockingIOError:
            raise still_running(str(home)) from None
        settle(settings)
        for store in all_embedded_stores(settings, is_thorough=True):
            try:
                store.examine()
            except DamageError as error:
                said.append(f"{error.cause} You have lost {LOSSES[store.title]}.")
                if store.title == "media":  # whose files are each of use alone
                    (store.path / "format").unlink(missing_ok=True)
                elif aside := _set_aside(store):
                    said.append(f"What was left of the {store.title} store is kept in {aside.parent}.")
                    if store.title == "vectors":
                        _salvage(aside, store.path)
                        is_salvaged = True
        return said + uvloop.run(_set_up(settings, is_salvaged))


def _set_aside(store: EmbeddedStore) -> Path | None:
    """With SQLite's log and its index, which go first: without the file, the log would be deleted."""
    home, name = store.path.parent, store.path.name
    if not (paths := [*home.glob(f"{name}-*"), *home.glob(name)]):
        return None
    folder = Path(tempfile.mkdtemp(prefix=f"damaged-{store.title}-{time.strftime('%Y%m%d')}-", dir=home))
    for path in paths:
        path.rename(folder / path.name)
    return folder / name


def _salvage(damaged: Path, new: Path) -> None:
    with scratch_in(new.parent) as scratch:
        program = [sys.executable, "-P", "-m", "wakeful_memory.vectors.salvage", str(scratch / "copy"), str(new)]
        if subprocess.run(["cp", "-RH", damaged, scratch / "copy"], capture_output=True).returncode == 0:
            subprocess.run(program, capture_output=True)  # what it wrote before any crash stays


async def _set_up(settings: Settings, is_salvaged: bool) -> list[str]:
    empty: list[None] = []
    async with open_storage(settings, lambda: empty.append(None)) as storage:
        said = ["The servers that were empty have been set up anew."] * bool(empty)
        if is_salvaged:
            said.append(
                f"{await storage.vectors.count(Where(None)):,} memory blocks could be read, and are in use again."
            )
        if lost := await give_up_missing_media(storage.vectors, storage.blobs):
            said.append(f"Missing pictures and files that were given up: {lost:,}.")
    return said
