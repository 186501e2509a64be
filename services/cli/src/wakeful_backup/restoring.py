"""Putting a checked archive back.

No transaction spans the back ends. So each store is marked first: no service starts on a marked store, and a second
restore may erase it unasked.
"""

import asyncio
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

from wakeful_backup.archive import read_archive
from wakeful_backup.encryption import Keys
from wakeful_backup.placing import Placer
from wakeful_backup.records import Blob, Chunk, Content, End, Fact, Point, Row
from wakeful_backup.sealed import sealed_again
from wakeful_backup.storage import Site, open_site
from wakeful_common.backends import RESTORING
from wakeful_common.errors import ConflictError
from wakeful_common.home import prepare_home, write_file
from wakeful_common.settings import Settings
from wakeful_common.store import Change
from wakeful_memory.vectors import Where

_BATCH_RECORDS = 500
_BATCH_BYTES = 4 << 20
_WRITTEN_BY_STARTING = {"embedders", "plugins"}  # tables that a Wakeful has before anyone has used it


async def restore(settings: Settings, file: IO[bytes], keys: Keys, may_replace: bool) -> list[Path]:
    """Returns the folders whose files had to be set aside."""
    async with open_site(settings) as site:
        placer, stores = Placer(site.home), list(site.stores.values())
        was_cut_off = any([await store.get(*RESTORING) is not None for store in stores])
        if not (may_replace or was_cut_off) and (placer.holds_files() or await _holds_data(site)):
            raise ConflictError("This Wakeful already holds data. To erase that and restore, add --replace.")
        if not was_cut_off and (linked := placer.linked_roots()):
            raise ConflictError(f"{linked[0]} links to a folder that a restore would erase. Remove the link first.")
        secrets = [sealed_again(row, site.vaults[row.service]) for row in keys.rows]
        for store in stores:
            await store.commit([Change(*RESTORING, b"")])
        await _erase(site)
        await asyncio.to_thread(placer.erase)
        for batch in _batches(record for record in read_archive(file) if not isinstance(record, End)):
            await _write(site, placer, batch)
        await _write(site, placer, list(secrets))
        if keys.token:
            prepare_home(site.webui.home)
            write_file(site.webui.home / "token", keys.token)
        set_aside = await asyncio.to_thread(placer.finish)
        for store in reversed(stores):  # the kernel's is the first to be marked, and the last to be freed
            await store.commit([Change(*RESTORING, None)])
        return set_aside


async def _holds_data(site: Site) -> bool:
    tables = {table for store in site.stores.values() for table in await store.tables()}
    return bool(
        tables - _WRITTEN_BY_STARTING
        or await site.vectors.count(Where(None))
        or await site.blobs.keys()
        or await _scopes_in_graph(site)
    )


async def _scopes_in_graph(site: Site) -> set[str]:
    return {scope async for edges in site.graph.everything() for scope, _ in edges}


async def _erase(site: Site) -> None:
    for service, store in site.stores.items():
        async for rows in site.rows(service):
            await store.commit([Change(row.table, row.key, None) for row in rows if (row.table, row.key) != RESTORING])
    await site.vectors.delete(Where(None))
    for scope in await _scopes_in_graph(site):
        await site.graph.erase(scope)
    for key in await site.blobs.keys():
        await site.blobs.delete(key)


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


async def _write(site: Site, placer: Placer, batch: list[Content]) -> None:
    rows, facts = [each for each in batch if isinstance(each, Row)], [each for each in batch if isinstance(each, Fact)]
    for service in {row.service for row in rows}:
        changes = [Change(row.table, row.key, row.value) for row in rows if row.service == service]
        await site.stores[service].commit(changes)
    if entries := [each.entry() for each in batch if isinstance(each, Point)]:
        await site.vectors.upsert(entries)
    for scope in {fact.scope for fact in facts}:
        await site.graph.add(scope, [fact.edge for fact in facts if fact.scope == scope])
    for record in batch:
        if isinstance(record, Blob):
            await site.blobs.put(record.key, record.data)
        elif not isinstance(record, Row | Point | Fact):
            placer.place(record)
    await asyncio.sleep(0)  # the leases are renewed on this loop
