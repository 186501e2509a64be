"""Making an archive, and reading a stopped Wakeful into one."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator
from functools import partial
from typing import IO

from wakeful_backup.archive import ArchiveWriter
from wakeful_backup.damage import all_embedded_stores, refuse_damage, refuse_empty_server
from wakeful_backup.files import read_files
from wakeful_backup.records import Blob, Content, End, Keys, Row
from wakeful_backup.sealed import opened, secret_names, without_secrets
from wakeful_backup.storage import Storage, documents_and_facts, open_storage
from wakeful_common.backends import refuse_half_restored
from wakeful_common.home import saved_token
from wakeful_common.messages import ArchiveRequest, Saved
from wakeful_common.settings import Settings


class Saver:
    """Writes records to an archive without their secrets, which go in at its end if they may."""

    def __init__(self, storage: Storage, output: IO[bytes], request: ArchiveRequest) -> None:
        self._storage, self._has_keys = storage, bool(request.passphrase and request.with_keys)
        self._archive = ArchiveWriter(output, request.passphrase)
        self._counts, self._with_secrets = Counter[str](), list[Row]()

    def add(self, record: Content) -> None:
        if isinstance(record, Row):
            self._with_secrets += filter(secret_names, [record])
            if (rest := without_secrets(record)) is None:
                return
            record = rest
        self._archive.write(record)
        self._counts[type(record).__name__] += 1

    def finish(self) -> Saved:
        archive, storage, names = self._archive, self._storage, _names_in(self._with_secrets)
        if not self._has_keys:
            archive.write(End(archive.checksum, names))
            return Saved(self._counts, names)
        rows = [clear for row in self._with_secrets if (clear := opened(row, storage.vaults[row.service]))]
        archive.write(End(archive.checksum, names, clear_keys=Keys(saved_token(storage.webui), rows)))
        return Saved(self._counts, sorted({*names} - {*_names_in(rows)}))


async def save_stopped(settings: Settings, output: IO[bytes], request: ArchiveRequest) -> Saved:
    """Raises ConflictError, with nothing written, if Wakeful runs."""
    for embedded in all_embedded_stores(settings):
        embedded.examine()  # or an archive of what is left might replace a good one
    refuse_damage(settings)
    async with open_storage(settings, partial(refuse_empty_server, settings)) as storage:
        for store in storage.stores.values():
            await refuse_half_restored(store)
        saver = Saver(storage, output, request)
        async for record in _everything(storage):
            saver.add(record)
        return saver.finish()


def _names_in(rows: list[Row]) -> list[str]:
    return sorted({name for row in rows for name in secret_names(row)})


async def _everything(storage: Storage) -> AsyncIterator[Content]:
    for pages in (*map(storage.rows, storage.stores), documents_and_facts(storage)):
        async for page in pages:
            for record in page:
                yield record
    for key in await storage.blobs.keys():
        if (data := await storage.blobs.get(key)) is not None:
            yield Blob(key, data)
    for member in read_files(storage.home):
        yield member
        await asyncio.sleep(0)  # the leases are renewed on this loop
