"""The servers' part of a restore.

No transaction spans the servers, and they have no place for a second state. So each store in Redis is marked, which
keeps every service from starting, and all that the servers hold is copied to a file. They are then erased and filled in
place. A restore that does not reach its commit point puts that copy back.
"""

import asyncio
from collections import deque
from collections.abc import AsyncIterator
from pathlib import Path
from typing import IO

from msgspec.structs import replace

from wakeful_backup.archive import ArchiveWriter, read_archive
from wakeful_backup.filling import fill
from wakeful_backup.layouts import LAYOUTS
from wakeful_backup.records import Blob, Content, End, Row
from wakeful_backup.scratch import scratch_in
from wakeful_backup.storage import Storage, documents_and_facts, open_as_it_is
from wakeful_common.backends import RESTORING, open_store_as_it_is
from wakeful_common.disk import sync, writing_privately
from wakeful_common.errors import UnavailableError
from wakeful_common.settings import Settings
from wakeful_common.store import Change
from wakeful_memory.vectors import Where


async def empty_servers(settings: Settings, storage: Storage, way_back: Path, mark: bytes) -> None:
    """The storage's embedded stores are new, so all that it holds is on servers."""
    for store in storage.stores.values() if settings.redis_url else ():
        if await store.get(*RESTORING) is None:  # or else the state is partial already, and must stay marked
            await store.commit([Change(*RESTORING, mark)])
    with writing_privately(way_back) as file:
        archive = ArchiveWriter(file)
        async for record in _everything(storage):
            archive.write(record)
        archive.write(End(archive.checksum, []))
    with way_back.open("rb") as file:
        await asyncio.to_thread(deque, read_archive(file), 0)  # nothing is erased until the copy reads back
    await _erase(storage)


def settle_servers(settings: Settings, way_back: Path, mark: bytes, is_committed: bool) -> None:
    """The marks go last, so that the way back is never taken once a service may have written."""
    if way_back.exists() and not is_committed and asyncio.run(_has_mark(settings, mark)):
        with scratch_in(way_back.parent) as scratch, way_back.open("rb") as file:
            asyncio.run(_refill(replace(settings, home=scratch), file))
    way_back.unlink(missing_ok=True)
    sync(way_back.parent)
    if settings.redis_url:
        asyncio.run(_unmark(settings, mark, is_committed))


async def _refill(settings: Settings, file: IO[bytes]) -> None:
    async with open_as_it_is(settings) as storage:
        await _erase(storage)
        await fill(storage, read_archive(file), lambda _: None)


async def _unmark(settings: Settings, mark: bytes, is_committed: bool) -> None:
    for layout in LAYOUTS:
        async with open_store_as_it_is(settings, layout) as store:
            if is_committed or await store.get(*RESTORING) == mark:
                await store.commit([Change(*RESTORING, None)])


async def _has_mark(settings: Settings, mark: bytes) -> bool:
    """It has gone if a restore from another data folder has filled the servers since."""
    if not settings.redis_url:
        return True
    async with open_store_as_it_is(settings, LAYOUTS[0]) as store:
        return await store.get(*RESTORING) == mark


async def _everything(storage: Storage) -> AsyncIterator[Content]:
    """As it is stored: secrets stay sealed."""
    for service in storage.stores:
        async for rows in storage.rows(service):
            for row in filter(_is_data, rows):
                yield row
    async for page in documents_and_facts(storage):
        for record in page:
            yield record
    for key in await storage.blobs.keys():
        if (data := await _blob_unless_damaged(storage, key)) is not None:
            yield Blob(key, data)


async def _blob_unless_damaged(storage: Storage, key: str) -> bytes | None:
    try:
        return await storage.blobs.get(key)
    except UnavailableError as error:
        if f"{key} is damaged" not in str(error):
            raise
        return None


async def _erase(storage: Storage) -> None:
    for service, store in storage.stores.items():
        async for rows in storage.rows(service):
            await store.commit([Change(row.table, row.key, None) for row in filter(_is_data, rows)])
    await storage.vectors.delete(Where(None))
    for scope in {scope async for edges in storage.graph.everything() for scope, _ in edges}:
        await storage.graph.erase(scope)
    for key in await storage.blobs.keys():
        await storage.blobs.delete(key)


def _is_data(row: Row) -> bool:
    return (row.table, row.key) != RESTORING
