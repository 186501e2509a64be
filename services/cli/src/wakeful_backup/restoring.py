"""Putting a checked archive back, in place of all that Wakeful holds. `switching` makes that one step."""

import fcntl
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import IO

import uvloop
from msgspec.structs import replace

from wakeful_backup.checking import Checked, put_back
from wakeful_backup.damage import all_embedded_stores, refuse_empty_server
from wakeful_backup.files import FOLDERS, PERSONA, paths_under
from wakeful_backup.layouts import LAYOUTS
from wakeful_backup.placing import ASIDE, FileRestorer, read_only_roots
from wakeful_backup.records import Blob, Fact, Point, Row
from wakeful_backup.room import require_room
from wakeful_backup.scratch import clear_scratch, locked
from wakeful_backup.storage import open_as_it_is, open_storage, still_running, webui_of
from wakeful_backup.switching import DRAFT, Draft, Place, is_unsettled, servers_of, settle
from wakeful_backup.way_back import empty_servers
from wakeful_common.backups import BACKUPS_FOLDER
from wakeful_common.errors import ConflictError
from wakeful_common.home import prepare_home, saved_encryption_key, write_file
from wakeful_common.settings import Settings
from wakeful_common.store.damage import DamageError
from wakeful_memory.vectors import Where

_TOKEN, _KEY = "token", "encryption-key"
_SQLITE_ENDINGS = ("", "-wal", "-shm", "-journal")
_ADD_REPLACE = "To erase that and restore, add --replace."


def restore(settings: Settings, file: IO[bytes], checked: Checked, may_replace: bool) -> list[Path]:
    """Returns the folders whose files had to be set aside."""
    prepare_home(home := settings.home)
    with ExitStack() as held:
        _keep_stopped(home, held)
        clear_scratch(home)
        settle(settings)
        require_room(home, _needs(settings, checked))
        if not may_replace:
            uvloop.run(_refuse_data(settings))
        _refuse_links(settings)
        draft = Draft.of(settings, _places(settings, checked))
        try:
            draft.begin()
            set_aside = uvloop.run(_build(settings, draft, file, checked))
            draft.commit()
        finally:
            settle(settings, is_cut_off=False)
        return set_aside


def _replaced_names(settings: Settings) -> list[str]:
    """What a restore replaces in the data folder, apart from the keys."""
    stores = [store.path for store in all_embedded_stores(settings)]
    names = [path.name + ending for path in stores for ending in (_SQLITE_ENDINGS if path.suffix else ("",))]
    return [*_writable_roots(settings.home), PERSONA, ASIDE, *names]


def _keep_stopped(home: Path, held: ExitStack) -> None:
    """The embedded stores' leases are taken as the file locks that they are, since the stores may not open."""
    try:
        held.enter_context(_alone_in(home))
        for path in (home / f"{layout.lease}.lock" for layout in LAYOUTS if layout.lease):
            if path.exists():
                held.enter_context(locked(path, fcntl.LOCK_EX | fcntl.LOCK_NB))
    except BlockingIOError:
        raise still_running(str(home)) from None


@contextmanager
def _alone_in(home: Path) -> Iterator[None]:
    """Waits for whoever is ending an earlier restore."""
    with ExitStack() as held:
        while True:
            try:
                held.enter_context(locked(home, fcntl.LOCK_EX | fcntl.LOCK_NB))
                break
            except BlockingIOError:
                if not is_unsettled(home):
                    raise
                time.sleep(0.2)
        yield


def _writable_roots(home: Path) -> list[str]:
    return [root for root in FOLDERS if root not in read_only_roots(home)]


def _needs(settings: Settings, checked: Checked) -> dict[str, int]:
    sizes = checked.store_bytes
    embedded = {
        ".": sizes[Row] * (not settings.redis_url) + sizes[Fact] * (not settings.neo4j_url),
        "vectors": sizes[Point] * (not settings.qdrant_url),
        "media": sizes[Blob] * (not settings.nats_url),
    }
    return {**checked.file_bytes, **embedded}


def _places(settings: Settings, checked: Checked) -> list[Place]:
    home, names, elsewhere = settings.home, _replaced_names(settings), list[Place]()
    folders = [name for name in names if (home / name).is_dir() and name != ASIDE and not Path(name).suffix]
    if not saved_encryption_key(settings):
        names.append(_KEY)
    if checked.keys.token:
        prepare_home(webui := webui_of(settings).home)
        if webui.samefile(home):
            names.append(_TOKEN)
        else:
            elsewhere.append(Place(str(webui.absolute()), [_TOKEN]))
    return [Place(".", [name for name in names if name not in folders]), *map(Place, folders), *elsewhere]


async def _build(settings: Settings, draft: Draft, file: IO[bytes], checked: Checked) -> list[Path]:
    staged = replace(settings, home=draft.new_home, encryption_key=saved_encryption_key(settings))
    async with open_storage(staged) as storage:
        if draft.plan.servers:
            draft.begin_on_servers()
            await empty_servers(settings, storage, draft.way_back, draft.plan.mark)
        set_aside = await put_back(file, checked, storage, FileRestorer(draft.new_home, settings.home))
    if checked.keys.token:
        write_file(webui_of(settings).home / DRAFT / "new" / _TOKEN, checked.keys.token)
    return set_aside


def _refuse_links(settings: Settings) -> None:
    home = settings.home
    for root in (home / name for name in _writable_roots(home)):
        if root.is_symlink() and any(paths_under(root)):
            raise ConflictError(f"{root} links to a folder that a restore would erase. Remove the link first.")
        if (home / BACKUPS_FOLDER).resolve().is_relative_to(root.resolve()):
            raise ConflictError(f"{home / BACKUPS_FOLDER} links into {root}, which a restore erases. Move it first.")


async def _refuse_data(settings: Settings) -> None:
    try:
        holds_data = _holds_files(settings.home) or await _stores_hold_data(settings)
    except DamageError as error:
        raise ConflictError(f"{error.cause} {_ADD_REPLACE}") from None
    if holds_data:
        raise ConflictError(f"This Wakeful already holds data. {_ADD_REPLACE}")


def _holds_files(home: Path) -> bool:
    paths = (path for root in _writable_roots(home) for path in paths_under(home / root))
    return (home / PERSONA).exists() or any(path.is_symlink() or not path.is_dir() for path in paths)


async def _stores_hold_data(settings: Settings) -> bool:
    formats = [store.examine() for store in all_embedded_stores(settings)]  # opening one would hide its damage
    if not (servers_of(settings) or any(formats)):
        return False  # and opening them would make them
    async with open_as_it_is(settings, partial(refuse_empty_server, settings)) as storage:
        for layout in LAYOUTS:
            if {*await storage.stores[layout.service].tables()} - {*layout.startup_tables}:
                return True
        if await storage.vectors.count(Where(None)) or await storage.blobs.keys():
            return True
        return any([bool(edges) async for edges in storage.graph.everything()])
