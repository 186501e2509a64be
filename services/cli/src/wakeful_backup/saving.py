"""Making an archive."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator
from typing import IO, NamedTuple

from wakeful_backup.archive import ArchiveWriter
from wakeful_backup.files import read_files
from wakeful_backup.records import Blob, Content, End, Fact, Keys, Point, Row
from wakeful_backup.sealed import opened, secret_names, without_secrets
from wakeful_backup.storage import Storage, open_storage
from wakeful_common.backends import refuse_half_restored
from wakeful_common.home import saved_token
from wakeful_common.settings import Settings


class Saved(NamedTuple):
    counts: Counter[type]
    left_out: list[str]  # the names of keys


async def save(settings: Settings, output: IO[bytes], passphrase: str | None, with_keys: bool) -> Saved:
    async with open_storage(settings) as storage:
        for store in storage.stores.values():
            await refuse_half_restored(store)
        archive, counts, with_secrets = ArchiveWriter(output, passphrase), Counter[type](), list[Row]()
        for part in (_rows(storage, with_secrets), _memory(storage), _files(storage)):
            async for record in part:
                archive.write(record)
                counts[type(record)] += 1
        names = _names_in(with_secrets)
        if not (passphrase and with_keys):
            archive.write(End(archive.checksum, names))
            return Saved(counts, names)
        rows = [clear for row in with_secrets if (clear := opened(row, storage.vaults[row.service]))]
        archive.write(End(archive.checksum, names, clear_keys=Keys(saved_token(storage.webui), rows)))
        return Saved(counts, sorted({*names} - {*_names_in(rows)}))


def _names_in(rows: list[Row]) -> list[str]:
    return sorted({name for row in rows for name in secret_names(row)})


async def _rows(storage: Storage, with_secrets: list[Row]) -> AsyncIterator[Content]:
    """Without any secret. The rows that have one are added to `with_secrets`."""
    for service in storage.stores:
        async for rows in storage.rows(service):
            with_secrets += filter(secret_names, rows)
            for row in filter(None, map(without_secrets, rows)):
                yield row


async def _memory(storage: Storage) -> AsyncIterator[Content]:
    async for entries in storage.vectors.everything():
        for entry in entries:
            yield Point.of(entry)
    async for edges in storage.graph.everything():
        for scope, edge in edges:
            yield Fact(scope, edge)
    for key in await storage.blobs.keys():
        if (data := await storage.blobs.get(key)) is not None:
            yield Blob(key, data)


async def _files(storage: Storage) -> AsyncIterator[Content]:
    for member in read_files(storage.home):
        yield member
        await asyncio.sleep(0)  # the leases are renewed on this loop
