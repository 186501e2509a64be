"""Reads a running Wakeful as it was at one moment: what a power cut would have left, which every part recovers from.

Files and media are copied first, with nothing held. Then the kernel holds back writes to memory, which is read while
conversations go on. Last it holds the journal too, for as long as it takes to read that and the files that changed.
"""

import asyncio
import io
import logging
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator
from contextlib import asynccontextmanager, closing, suppress

from msgspec.structs import replace

from wakeful_backup.live.file_copy import FileCopy
from wakeful_backup.live.spool import Extent, Spool, open_spool
from wakeful_backup.records import Blob, Content
from wakeful_backup.saving import Saver
from wakeful_backup.storage import Storage, documents_and_facts
from wakeful_common import messages
from wakeful_common.bus import Bus
from wakeful_common.errors import UnavailableError, WakefulError
from wakeful_common.limits import MIB
from wakeful_common.messages import ArchiveRequest, HeldWrites, Hold, Saved
from wakeful_common.store.layout import Service
from wakeful_common.tasks import Worker, background

_log = logging.getLogger(__name__)

_HOLD_LIMITS_S: dict[HeldWrites, float] = {"memory": 900, "journal": 120}
_RENEW_EVERY_S = 1
_TAKE_LIMIT_S = 70  # a write that is under way may wait a minute for the embedder
_ATTEMPTS = 4
_RETRY_AFTER_S = 5


async def save_running(
    storage: Storage, bus: Bus, request: ArchiveRequest, send: Callable[[bytes], Awaitable[None]]
) -> Saved:
    with open_spool(storage.home) as spool, closing(Worker("backup")) as worker:
        extents, unsettled = await _Snapshot(storage, bus, spool, worker).take()
        records, buffer = spool.read(extents), io.BytesIO()
        saver, saved = await worker.run(Saver, storage, buffer, request), None
        while not saved:
            saved = await worker.run(_save_some, saver, records, buffer)
            buffer.seek(0)
            while data := buffer.read(MIB):
                await send(data)
            buffer.truncate(buffer.seek(0))
        return replace(saved, unsettled=unsettled)


def _save_some(saver: Saver, records: Iterator[Content], buffer: io.BytesIO) -> Saved | None:
    for record in records:
        saver.add(record)
        if buffer.tell() >= MIB:
            return None
    return saver.finish()


class _Snapshot:
    """Fills a spool. A second attempt keeps the files and media that the first has copied."""

    def __init__(self, storage: Storage, bus: Bus, spool: Spool, worker: Worker) -> None:
        self._storage, self._bus, self._spool, self._worker = storage, bus, spool, worker
        self._files = FileCopy(storage.home, spool)
        self._blobs: dict[str, Extent] = {}

    async def take(self) -> tuple[list[Extent], list[str]]:
        for _ in range(_ATTEMPTS - 1):
            try:
                return await self._attempt()
            except UnavailableError as error:
                _log.info("The backup starts again. %s", error)
                await asyncio.sleep(_RETRY_AFTER_S)
        return await self._attempt()

    async def _attempt(self) -> tuple[list[Extent], list[str]]:
        storage, files = self._storage, self._files
        await self._worker.run(files.refresh)
        await self._copy_blobs()
        async with _holding(self._bus, "memory"):
            # Memory's upkeep is not held. It works from records that let it repeat each job, and adds facts before
            # it marks their documents. So records come first here, and documents before facts.
            memory = await self._rows("memory")
            memory += [await self._add(page) async for page in documents_and_facts(storage)]
            memory += await self._copy_blobs()
            await self._worker.run(files.refresh)
            async with _holding(self._bus, "journal"):
                rows = await self._rows("kernel") + await self._rows("gateway")
                unsettled = await self._worker.run(files.settle)
        return [*rows, *memory, *files.extents], unsettled

    async def _rows(self, service: Service) -> list[Extent]:
        return [await self._add(page) async for page in self._storage.rows(service)]

    async def _copy_blobs(self) -> list[Extent]:
        """A key always names the same bytes."""
        keys = await self._storage.blobs.keys()
        for key in keys:
            if key not in self._blobs and (data := await self._storage.blobs.get(key)) is not None:
                self._blobs[key] = await self._add([Blob(key, data)])
        return [self._blobs[key] for key in keys if key in self._blobs]

    async def _add(self, records: Iterable[Content]) -> Extent:
        return await self._worker.run(self._spool.add, records)


@asynccontextmanager
async def _holding(bus: Bus, writes: HeldWrites) -> AsyncIterator[None]:
    """Raises UnavailableError unless the hold lasted for the whole block."""
    hold, limit_s = Hold(uuid.uuid4().hex, writes), _HOLD_LIMITS_S[writes]

    async def keep() -> None:
        for _ in range(int(limit_s / _RENEW_EVERY_S)):
            await asyncio.sleep(_RENEW_EVERY_S)
            await bus.call(messages.RENEW_HOLD, hold)
        raise WakefulError(f"Reading the {writes} took over {limit_s:g} s. Stop Wakeful, and run `wakeful backup`.")

    await bus.call(messages.TAKE_HOLD, hold, _TAKE_LIMIT_S)
    try:
        async with background() as tasks:
            tasks.spawn(keep())
            yield
    except BaseException:
        with suppress(WakefulError):
            await bus.call(messages.RELEASE_HOLD, hold, timeout_s=1)
        raise
    await bus.call(messages.RELEASE_HOLD, hold)
