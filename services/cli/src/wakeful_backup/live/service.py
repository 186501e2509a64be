"""Serves backups on the bus, and makes the scheduled ones. The archive's modules load only when one is made."""

import asyncio
import logging
import os
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path

from wakeful_backup.drafts import clear_drafts, writing_archive
from wakeful_backup.live import kept
from wakeful_backup.live.schedule import ScheduleStore
from wakeful_backup.live.spool import require_room
from wakeful_backup.storage import Storage
from wakeful_common import messages
from wakeful_common.backups import BACKUPS_FOLDER, last_failure
from wakeful_common.bus import Bus
from wakeful_common.errors import UnavailableError, WakefulError
from wakeful_common.messages import ArchiveRequest, BackupFailure, Backups, Empty, Health, Saved, ScheduleChange
from wakeful_common.tasks import background

_log = logging.getLogger(__name__)

_LOOK_EVERY_S = 600  # the first look too, so that no start is slowed
_RETRY_AFTER_S = 3600

OpenStorage = Callable[[], AbstractAsyncContextManager[Storage]]


class _Backups:
    """Makes one kept backup at a time, and remembers how the last attempt ended."""

    def __init__(self, home: Path, bus: Bus, schedules: ScheduleStore, open_storage: OpenStorage) -> None:
        self._home, self._bus, self._schedules, self._open_storage = home, bus, schedules, open_storage
        self._failure = last_failure(home)
        self._is_wanted = False
        self._not_before = 0.0  # on the loop's clock
        self._wake = asyncio.Event()

    async def state(self, _: Empty) -> Backups:
        schedule, passphrase = await self._schedules.schedule(), await self._schedules.passphrase_source()
        is_running, failure = self._is_wanted, self._failure  # before the folder, which then has what they tell of
        return Backups(schedule, passphrase, is_running, failure, await asyncio.to_thread(kept.describe, self._home))

    async def health(self, _: Empty) -> Health:
        return Health("", f"The last backup failed. {self._failure.cause}" if self._failure else None)

    async def change(self, change: ScheduleChange) -> Backups:
        await self._schedules.change(change)
        if change.every_hours == 0:
            await self._note(None)
        self._not_before = 0
        return await (self.begin if await self._is_due() else self.state)(Empty())

    async def begin(self, _: Empty) -> Backups:
        self._is_wanted = True
        self._wake.set()
        return await self.state(Empty())

    async def stream(self, request: ArchiveRequest, send: Callable[[bytes], Awaitable[None]]) -> Saved:
        from wakeful_backup.live.snapshot import save_running

        try:
            async with self._open_storage() as storage:
                return await save_running(storage, self._bus, request, send)
        except OSError as error:
            raise WakefulError(_cause_of(error)) from None

    async def run(self) -> None:
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(_LOOK_EVERY_S):
                    await self._wake.wait()
            if self._is_wanted or await self._is_due():
                self._is_wanted = True
                await self._attempt()
                self._is_wanted = False
            self._wake.clear()

    async def _is_due(self) -> bool:
        """Never while the kernel is stopped, as it is for a restore."""
        with suppress(UnavailableError):
            hours = (await self._schedules.schedule()).every_hours
            age_s = await asyncio.to_thread(kept.newest_age_s, self._home)
            if (
                hours
                and age_s >= hours * 3600 - _LOOK_EVERY_S
                and asyncio.get_running_loop().time() >= self._not_before
            ):
                await self._bus.call(messages.KERNEL_HEALTH, Empty())
                return True
        return False

    async def _attempt(self) -> None:
        try:
            await self._make()
        except Exception as error:  # a bug here must not end Wakeful
            _log.warning("The backup failed. %s", error, exc_info=not isinstance(error, WakefulError | OSError))
            self._not_before = asyncio.get_running_loop().time() + _RETRY_AFTER_S
            await self._note(BackupFailure(time.time(), _cause_of(error)))
        else:
            await self._note(None)

    async def _make(self) -> None:
        """An old one is deleted only once the new one has been restored for a trial."""
        from wakeful_backup.live.proof import require_restorable

        passphrase, path = await self._schedules.passphrase(), await asyncio.to_thread(kept.next_path, self._home)
        with writing_archive(path) as file:

            def write(data: bytes) -> None:
                require_room(path.parent, len(data))
                file.write(data)

            saved = await self.stream(ArchiveRequest(passphrase, True), lambda data: asyncio.to_thread(write, data))
            await require_restorable(file, passphrase, self._home)
            await asyncio.to_thread(os.fsync, file.fileno())  # or the loop would wait for it
        await asyncio.to_thread(kept.rotate, self._home, (await self._schedules.schedule()).keep)
        _log.info("Made the backup %s.", path.name)
        if saved.unsettled:
            _log.warning("It may hold unfinished copies of files that kept changing: %s", ", ".join(saved.unsettled))

    async def _note(self, failure: BackupFailure | None) -> None:
        self._failure = failure
        await asyncio.to_thread(kept.record_failure, self._home, failure)


def _cause_of(error: Exception) -> str:
    if isinstance(error, OSError):
        return f"{error.filename or 'The disk'} cannot be used: {error.strerror or error}."
    return str(error) if isinstance(error, WakefulError) else "It hit a bug. The log has details."


@asynccontextmanager
async def run_backups(home: Path, bus: Bus, schedules: ScheduleStore, open_storage: OpenStorage) -> AsyncIterator[None]:
    clear_drafts(home / BACKUPS_FOLDER)
    backups = _Backups(home, bus, schedules, open_storage)
    async with AsyncExitStack() as running:
        (await running.enter_async_context(background())).spawn(backups.run())
        for endpoint in (
            bus.serve(messages.GET_BACKUPS, backups.state),
            bus.serve(messages.SCHEDULE_BACKUPS, backups.change),
            bus.serve(messages.BEGIN_BACKUP, backups.begin),
            bus.serve(messages.READ_BACKUP, lambda request: asyncio.to_thread(kept.read_piece, home, request)),
            bus.serve(messages.BACKUPS_HEALTH, backups.health),
            bus.serve_stream(messages.STREAM_ARCHIVE, backups.stream),
        ):
            await running.enter_async_context(endpoint)
        yield
