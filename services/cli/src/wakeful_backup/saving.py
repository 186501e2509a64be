"""Making an archive."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator
from typing import IO, NamedTuple

from wakeful_backup.archive import ArchiveWriter
from wakeful_backup.encryption import Keys, lock
from wakeful_backup.files import read_files
from wakeful_backup.records import Blob, Content, End, Fact, Point, Row
from wakeful_backup.sealed import opened, secret_names, without_secrets
from wakeful_backup.storage import Site, open_site
from wakeful_common.backends import refuse_half_restored
from wakeful_common.home import saved_token
from wakeful_common.settings import Settings


class Saved(NamedTuple):
    counts: Counter[type]
    left_out: list[str]  # the names of keys


async def save(settings: Settings, output: IO[bytes], passphrase: str | None) -> Saved:
    async with open_site(settings) as site:
        for store in site.stores.values():
            await refuse_half_restored(store)
        archive, counts, with_secrets = ArchiveWriter(output), Counter[type](), list[Row]()
        for part in (_rows(site, with_secrets), _memory(site), _files(site)):
            async for record in part:
                archive.write(record)
                counts[type(record)] += 1
        names = _names_in(with_secrets)
        if not passphrase:
            archive.write(End(archive.checksum, names, None))
            return Saved(counts, names)
        rows = [clear for row in with_secrets if (clear := opened(row, site.vaults[row.service]))]
        locked = await asyncio.to_thread(lock, Keys(saved_token(site.webui), rows), passphrase, archive.checksum)
        archive.write(End(archive.checksum, names, locked))
        return Saved(counts, sorted({*names} - {*_names_in(rows)}))


def _names_in(rows: list[Row]) -> list[str]:
    return sorted({name for row in rows for name in secret_names(row)})


async def _rows(site: Site, with_secrets: list[Row]) -> AsyncIterator[Content]:
    """Without any secret. The rows that have one are added to `with_secrets`."""
    for service in site.stores:
        async for rows in site.rows(service):
            with_secrets += filter(secret_names, rows)
            for row in filter(None, map(without_secrets, rows)):
                yield row


async def _memory(site: Site) -> AsyncIterator[Content]:
    async for entries in site.vectors.everything():
        for entry in entries:
            yield Point.of(entry)
    async for edges in site.graph.everything():
        for scope, edge in edges:
            yield Fact(scope, edge)
    for key in await site.blobs.keys():
        if (data := await site.blobs.get(key)) is not None:
            yield Blob(key, data)


async def _files(site: Site) -> AsyncIterator[Content]:
    for member in read_files(site.home):
        yield member
        await asyncio.sleep(0)  # the leases are renewed on this loop
