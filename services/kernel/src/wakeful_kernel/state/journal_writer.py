"""The journal's one writer. Writes land in the order asked, and those that queue up share a commit.

So writes that are asked for with no await between them land together, or not at all.
"""

import asyncio
import logging
from collections.abc import Callable
from typing import NamedTuple

from wakeful_common.errors import UnavailableError
from wakeful_common.store import Change, Lease, Store

_log = logging.getLogger(__name__)

_RETRY_S = 0.25


class _Write(NamedTuple):
    changes: list[Change]
    undo: list[Change] | None
    on_written: Callable[[], None]
    done: asyncio.Future[None]


class JournalWriter:
    """Queues changes, and commits them to the store through any outage."""

    def __init__(self, store: Store, lease: Lease) -> None:
        self._store, self._lease = store, lease
        self._queue: list[_Write] = []
        self._wake = asyncio.Event()
        self.outage: str | None = None

    def write(
        self,
        changes: list[Change],
        *,
        undo: list[Change] | None = None,
        on_written: Callable[[], None] = lambda: None,
    ) -> asyncio.Future[None]:
        """The write goes ahead even if its caller is cancelled, and waits out an outage of the store.

        One with an `undo` fails in an outage instead. A failed commit may still have landed, so the undo is written.
        """
        if undo is not None and self.outage:
            raise UnavailableError(self.outage)
        write = _Write(changes, undo, on_written, asyncio.get_running_loop().create_future())
        self._queue.append(write)
        self._wake.set()
        return write.done

    def has_queued(self, table: str) -> bool:
        return any(change.table == table for write in self._queue for change in write.changes)

    async def run(self) -> None:
        while True:
            await self._wake.wait()
            self._wake.clear()
            while self._queue:
                await self._commit_queue()

    async def _commit_queue(self) -> None:
        batch = self._queue.copy()
        try:
            await self._store.commit([change for write in batch for change in write.changes], self._lease)
        except UnavailableError as error:
            if not self.outage:
                _log.warning("The journal cannot be written, so work waits and new messages are refused. %s", error)
            self.outage = str(error)
            self._queue = [_given_up(write, error) for write in self._queue]
            await asyncio.sleep(_RETRY_S)
            return
        if self.outage:
            _log.info("The journal can be written again.")
            self.outage = None
        del self._queue[: len(batch)]
        for write in batch:
            write.on_written()
            if not write.done.done():
                write.done.set_result(None)


def _given_up(write: _Write, error: UnavailableError) -> _Write:
    if write.undo is None:
        return write
    if not write.done.done():
        write.done.set_exception(error)
    return _Write(write.undo, None, lambda: None, write.done)
