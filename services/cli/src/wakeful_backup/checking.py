"""Reading an archive to its end, and proving that it restores. Neither touches what Wakeful holds."""

import asyncio
import os
import struct
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import IO, NamedTuple

import msgspec

from wakeful_backup.archive import DamagedError, is_encrypted, read_archive
from wakeful_backup.encryption import unlock
from wakeful_backup.files import PathCheck
from wakeful_backup.filling import fill
from wakeful_backup.layouts import LAYOUTS
from wakeful_backup.placing import FileRestorer
from wakeful_backup.records import Blob, Chunk, End, Fact, Keys, Point, Row
from wakeful_backup.room import require_room, room_for
from wakeful_backup.scratch import scratch_in
from wakeful_backup.sealed import sealed_again, secret_names
from wakeful_backup.storage import Storage, open_as_it_is
from wakeful_common.backends import open_store
from wakeful_common.errors import WakefulError
from wakeful_common.settings import Settings
from wakeful_memory.stores import open_memory_stores
from wakeful_memory.vectors import Where


class Checked(NamedTuple):
    counts: Counter[type]
    keys: Keys
    missing: list[str]  # the names of the keys to enter again
    passphrase: str | None  # of an archive that is encrypted whole
    store_bytes: Counter[type]  # the room that each kind of record takes in an embedded store
    file_bytes: Counter[str]  # and the files of each saved folder


def check(file: IO[bytes], ask_passphrase: Callable[[], str], with_keys: bool = True) -> Checked:
    """Writes nothing."""
    passphrase = ask_passphrase() if is_encrypted(file) else None
    paths, root = PathCheck(), ""
    counts, store_bytes, file_bytes = Counter[type](), Counter[type](), Counter[str]()
    for record in read_archive(file, passphrase):
        if isinstance(record, End):
            end = record
            continue
        paths.see(record)
        counts[type(record)] += 1
        if isinstance(record, Row | Point | Fact | Blob):
            store_bytes[type(record)] += room_for(record)
        else:
            root = root if isinstance(record, Chunk) else os.fsdecode(record.path.partition(b"/")[0])
            file_bytes[root] += room_for(record)
        if isinstance(record, Point):
            try:
                record.entry()
            except (msgspec.DecodeError, struct.error):
                raise DamagedError("a memory in it cannot be read") from None
    keys = Keys(None, [])
    if with_keys:
        keys = unlock(end.keys, ask_passphrase(), end.checksum) if end.keys else end.clear_keys or keys
    present = {name for row in keys.rows for name in secret_names(row)}
    missing = [name for name in end.key_names if name not in present]
    return Checked(counts, keys, missing, passphrase, store_bytes, file_bytes)


async def put_back(file: IO[bytes], checked: Checked, storage: Storage, files: FileRestorer) -> list[Path]:
    """Into empty stores. Returns the folders whose files had to be set aside."""
    await fill(storage, read_archive(file, checked.passphrase), files.place)
    await fill(storage, (sealed_again(row, storage.vaults[row.service]) for row in checked.keys.rows), files.place)
    return await asyncio.to_thread(files.finish)


async def prove(file: IO[bytes], ask_passphrase: Callable[[], str], folder: Path, with_keys: bool = True) -> Checked:
    """Restores onto embedded stores in a scratch folder inside `folder`, opens those as a start does, and deletes them.

    Raises WakefulError or OSError unless the archive restores. It reaches no server, and Wakeful may be running.
    It holds up its event loop, so a process that serves should give it a thread or a process of its own.
    """
    checked = check(file, ask_passphrase, with_keys)
    require_room(folder, {".": checked.store_bytes.total() + checked.file_bytes.total()})
    with scratch_in(folder) as scratch:
        settings = Settings(home=scratch)
        async with open_as_it_is(settings) as storage:
            await put_back(file, checked, storage, FileRestorer(scratch, scratch))
        await _open_as_at_start(settings, checked.counts)
    return checked


async def _open_as_at_start(settings: Settings, counts: Counter[type]) -> None:
    for layout in LAYOUTS:
        async with open_store(settings, layout) as store:
            await store.tables()
    async with open_memory_stores(settings) as memory:
        blocks, media = await memory.vectors.count(Where(None)), len(await memory.blobs.keys())
    for noun, found, saved in (("memory blocks", blocks, counts[Point]), ("media files", media, counts[Blob])):
        if found != saved:
            raise WakefulError(f"The archive does not restore whole: {found:,} of its {saved:,} {noun} came back.")
