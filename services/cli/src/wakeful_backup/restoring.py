"""Reading an archive to its end before anything is changed, and then putting it back.

No transaction spans the back ends. So each store is marked first: no service starts on a marked store, and a second
restore may erase it unasked.
"""

import asyncio
import struct
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO, NamedTuple

import msgspec

from wakeful_backup.archive import DamagedError, is_encrypted, read_archive
from wakeful_backup.encryption import unlock
from wakeful_backup.files import PathCheck
from wakeful_backup.layouts import LAYOUTS
from wakeful_backup.placing import FileRestorer
from wakeful_backup.records import Blob, Chunk, Content, End, Fact, Keys, Point, Row
from wakeful_backup.sealed import sealed_again, secret_names
from wakeful_backup.storage import Storage, open_storage
from wakeful_common.backends import RESTORING
from wakeful_common.errors import ConflictError
from wakeful_common.home import prepare_home, write_file
from wakeful_common.settings import Settings
from wakeful_common.store import Change
from wakeful_memory.vectors import Where

_BATCH_RECORDS = 500
_BATCH_BYTES = 4 << 20


class Checked(NamedTuple):
    counts: Counter[type]
    keys: Keys
    missing: list[str]  # the names of the keys to enter again
    passphrase: str | None  # of an archive that is encrypted whole


def check(file: IO[bytes], ask_passphrase: Callable[[], str], with_keys: bool = True) -> Checked:
    passphrase = ask_passphrase() if is_encrypted(file) else None
    paths, counts = PathCheck(), Counter[type]()
    for record in read_archive(file, passphrase):
        if isinstance(record, End):
            end = record
            continue
        paths.see(record)
        counts[type(record)] += 1
        if isinstance(record, Point):
            try:
                record.entry()
            except (msgspec.DecodeError, struct.error):
                raise DamagedError("a memory in it cannot be read") from None
    keys = Keys(None, [])
    if with_keys:
        keys = unlock(end.keys, ask_passphrase(), end.checksum) if end.keys else end.clear_keys or keys
    present = {name for row in keys.rows for name in secret_names(row)}
    return Checked(counts, keys, [name for name in end.key_names if name not in present], passphrase)


async def restore(settings: Settings, file: IO[bytes], checked: Checked, may_replace: bool) -> list[Path]:
    """Returns the folders whose files had to be set aside."""
    keys, records = checked.keys, read_archive(file, checked.passphrase)
    async with open_storage(settings) as storage:
        files, stores = FileRestorer(storage.home), list(storage.stores.values())
        was_cut_off = any([await store.get(*RESTORING) is not None for store in stores])
        if not (may_replace or was_cut_off) and (files.holds_files() or await _holds_data(storage)):
            raise ConflictError("This Wakeful already holds data. To erase that and restore, add --replace.")
        if not was_cut_off and (linked := files.linked_roots()):
            raise ConflictError(f"{linked[0]} links to a folder that a restore would erase. Remove the link first.")
        secrets = [sealed_again(row, storage.vaults[row.service]) for row in keys.rows]
        for store in stores:
            await store.commit([Change(*RESTORING, b"")])
        await _erase(storage)
        await asyncio.to_thread(files.erase)
        for batch in _batches(record for record in records if not isinstance(record, End)):
            await _write(storage, files, batch)
        await _write(storage, files, list(secrets))
        if keys.token:
            prepare_home(storage.webui.home)
            write_file(storage.webui.home / "token", keys.token)
        set_aside = await asyncio.to_thread(files.finish)
        for store in reversed(stores):  # the kernel's is the first to be marked, and the last to be freed
            await store.commit([Change(*RESTORING, None)])
        return set_aside


async def _holds_data(storage: Storage) -> bool:
    for layout in LAYOUTS:
        if {*await storage.stores[layout.service].tables()} - {*layout.startup_tables}:
            return True
    return bool(
        await storage.vectors.count(Where(None)) or await storage.blobs.keys() or await _scopes_in_graph(storage)
    )


async def _scopes_in_graph(storage: Storage) -> set[str]:
    return {scope async for edges in storage.graph.everything() for scope, _ in edges}


async def _erase(storage: Storage) -> None:
    for service, store in storage.stores.items():
        async for rows in storage.rows(service):
            await store.commit([Change(row.table, row.key, None) for row in rows if (row.table, row.key) != RESTORING])
    await storage.vectors.delete(Where(None))
    for scope in await _scopes_in_graph(storage):
        await storage.graph.erase(scope)
    for key in await storage.blobs.keys():
        await storage.blobs.delete(key)


def _batches(records: Iterable[Content]) -> Iterator[list[Content]]:
    batch: list[Content] = []
    size = 0
    for record in records:
        batch.append(record)
        match record:
            case Row(value=data) | Point(block=data) | Blob(data=data) | Chunk(data=data):
                size += len(data)
        if len(batch) == _BATCH_RECORDS or size >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    yield batch


async def _write(storage: Storage, files: FileRestorer, batch: list[Content]) -> None:
    rows, facts = [each for each in batch if isinstance(each, Row)], [each for each in batch if isinstance(each, Fact)]
    for service in {row.service for row in rows}:
        changes = [Change(row.table, row.key, row.value) for row in rows if row.service == service]
        await storage.stores[service].commit(changes)
    if entries := [each.entry() for each in batch if isinstance(each, Point)]:
        await storage.vectors.upsert(entries)
    for scope in {fact.scope for fact in facts}:
        await storage.graph.add(scope, [fact.edge for fact in facts if fact.scope == scope])
    for record in batch:
        if isinstance(record, Blob):
            await storage.blobs.put(record.key, record.data)
        elif not isinstance(record, Row | Point | Fact):
            files.place(record)
    await asyncio.sleep(0)  # the leases are renewed on this loop
