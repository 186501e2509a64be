"""The embedded engine's files, and the building of their indexes.

The engine builds indexes only when asked, and holds Python's lock while it does, for minutes at 100,000 points. So a
child process indexes a copy, which then catches up on the writes made meanwhile and takes over.
"""

import asyncio
import fcntl
import logging
import os
import shutil
import subprocess
import sys
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TypeVar

import qdrant_edge as edge

from wakeful_common.disk import sync, sync_tree
from wakeful_common.errors import UnavailableError, require_format
from wakeful_common.limits import MIB
from wakeful_common.tasks import Worker
from wakeful_memory.vectors import FORMAT_VERSION, INDEXES, WORDS
from wakeful_memory.vectors.paging import release_unneeded
from wakeful_memory.vectors.sizes import changing, read_current

_log = logging.getLogger(__name__)

_Result = TypeVar("_Result")

_INDEX_AFTER_POINTS = 7000  # the engine scans fewer than this anyway
_QUIET_S = 5
_RESERVE_BYTES, _LAST_RESERVE_BYTES = 128 * MIB, 16 * MIB  # to add points; to change or delete them
_CREATE_BYTES, _LOAD_BYTES = 96 * MIB, 48 * MIB  # the engine claims room for its log, 32 MiB at a time
# Operations and points that a start after a crash reads from the log. Only on Linux does a sync take in mapped pages.
_REPLAY_LIMIT = 500 if sys.platform == "linux" else 0
_INDEXER = """
import os, sys, qdrant_edge
os.nice(10)
shard = qdrant_edge.EdgeShard.load(sys.argv[1])
shard.optimize()
shard.close()
"""
_ON_DISK = edge.Memory.Cold  # or else each start reads all of it into the heap: 1.5 s at 200,000 points
_SCHEMAS: "dict[str, edge.PayloadSchemaParams]" = {
    "keyword": edge.KeywordIndexParams(memory=_ON_DISK),
    "integer": edge.IntegerIndexParams(memory=_ON_DISK),
    "float": edge.FloatIndexParams(memory=_ON_DISK),
}


class Shard:
    """Owns the embedded engine and its folder.

    The file `current` names the folder in use, and how many points that had when it was indexed.
    """

    _engine: edge.EdgeShard

    def __init__(self, folder: Path) -> None:
        self._folder, self._worker = folder, Worker("vectors")
        self._missed: list[edge.UpdateOperation] | None = None  # by the copy, while there is one
        self._retired: edge.EdgeShard | None = None  # a search may be in it until the event loop has had a turn
        self._writing, self._has_written = asyncio.Lock(), asyncio.Event()
        self._unindexed = self._unflushed = 0

    async def open(self) -> None:
        await self._run(self._open)

    async def close(self) -> None:
        try:
            await self._run(self._close)
        finally:
            self._lock.close()
            self._worker.close()

    async def read(self, work: Callable[[edge.EdgeShard], _Result]) -> _Result:
        """On the event loop, which would wait for Python's lock anyway. A thread only adds its waking."""
        await asyncio.sleep(0)
        with self._explained():
            return work(self._engine)

    async def write(self, operations: list[edge.UpdateOperation], points: int = 0, are_drafts: bool = False) -> None:
        async with self._writing:
            self._require_room(_RESERVE_BYTES if points else _LAST_RESERVE_BYTES)
            for operation in operations:  # one by one, so that searches get their turns
                await self._run(partial(self._apply, operation))
            self._unflushed += len(operations) + points
            await self._run(self._flush if self._unflushed > _REPLAY_LIMIT else self._sync_log)
        self._unindexed += 0 if are_drafts else points
        self._has_written.set()

    async def reshape(self, operation: edge.UpdateOperation) -> None:
        """Adds or drops a kind of vector. The engine loses points if it replays its log across such a change."""
        async with self._writing:
            self._require_room(_RESERVE_BYTES)
            for step in (self._flush, partial(self._flush, operation)):
                await self._run(step)

    def refusal(self) -> str | None:
        try:
            self._require_room(_RESERVE_BYTES)
        except UnavailableError as error:
            return str(error)
        return None

    async def keep_tidy(self) -> None:
        """Does in quiet moments what would hold up a write."""
        released = None
        while True:
            self._has_written.clear()
            await asyncio.sleep(_QUIET_S)
            if self._has_written.is_set():
                continue
            try:
                await self._tidy()
            except (UnavailableError, OSError) as error:
                _log.warning("Searches may be slow, because %s could not be indexed: %s", self._folder, error)
            if released != self._path:
                await asyncio.to_thread(release_unneeded, released := self._path)
            await self._has_written.wait()

    async def _tidy(self) -> None:
        if self._unflushed:
            self._require_room(_LAST_RESERVE_BYTES)
            await self._run(self._flush)
        if self._unindexed >= _INDEX_AFTER_POINTS:
            self._unindexed = 0
            try:
                await self._index(self._folder / f"shard-{uuid.uuid4().hex[:8]}")
            except Exception:  # not a cancellation: the next start clears up, once it is certain which copy is in use
                await self._run(self._clear_up)
                raise
            await self._run(self._clear_up)

    async def _index(self, copy: Path) -> None:
        async with self._writing:
            await self._run(self._flush)
            size_bytes = await self._run(lambda: sum(each.stat().st_blocks * 512 for each in self._path.rglob("*")))
            self._require_room(2 * size_bytes + _RESERVE_BYTES)  # the copy, and the indexer's copy of that
            points = await self.read(lambda engine: engine.info().points_count)
            await _run_child("cp", "-R", str(self._path), str(copy))  # which keeps sparse files sparse
            self._missed = []
        await _run_child(sys.executable, "-P", "-c", _INDEXER, str(copy))
        await asyncio.to_thread(sync_tree, copy)
        async with self._writing:
            await self._run(partial(self._take_over, copy, points))

    def _require_room(self, needed_bytes: int) -> None:
        """The engine writes through sparse mapped files, so on a full disk it would end the process with SIGBUS."""
        with self._explained():
            if shutil.disk_usage(self._folder).free < needed_bytes:
                raise OSError(f"its disk has less than {needed_bytes // MIB} MiB free")

    def _apply(self, operation: edge.UpdateOperation) -> None:
        self._engine.update(operation)
        if self._missed is not None:
            self._missed.append(operation)

    def _sync_log(self) -> None:
        """A flush holds Python's lock through dozens of syncs. The log is enough to outlast a power cut."""
        log = self._path / "wal"
        sync(*log.glob("open-*"), *log.glob("closed-*"), log)

    def _flush(self, first: edge.UpdateOperation | None = None) -> None:
        with changing(self._path):
            if first:
                self._apply(first)
            self._engine.flush()
        self._unflushed = 0

    def _close(self) -> None:
        with changing(self._path):
            self._engine.close()

    def _take_over(self, copy: Path, points: int) -> None:
        engine = edge.EdgeShard.load(str(copy))
        for operation in self._missed or ():
            engine.update(operation)
        engine.flush()
        self._missed = None
        self._make_current(copy, points)
        self._retired, self._engine = self._engine, engine
        self._flush()

    def _clear_up(self) -> None:
        retired, self._retired, self._missed = self._retired, None, None
        if retired is not None:
            retired.close()
        self._delete_others()

    def _open(self) -> None:
        for marker in self._folder.glob("format-[0-9]*"):
            require_format(str(self._folder), int(marker.name.removeprefix("format-")), FORMAT_VERSION)
        self._folder.mkdir(exist_ok=True)
        self._lock = (self._folder / f"format-{FORMAT_VERSION}").open("a")
        fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if not (self._folder / "current").exists():
            self._require_room(_CREATE_BYTES)
            oldest = min(self._folder.glob("shard-*"), key=os.path.getmtime, default=None)
            self._make_current(oldest or _create(self._folder / "shard-first"), 0)
            sync(self._folder)
        try:
            self._path, indexed = read_current(self._folder)
        except ValueError as error:
            raise OSError(error) from None
        self._delete_others()  # first, since loading needs room on the disk
        self._require_room(_LOAD_BYTES)
        with changing(self._path):
            self._engine = edge.EdgeShard.load(str(self._path))
        self._unindexed = self._engine.info().points_count - indexed

    def _make_current(self, path: Path, points: int) -> None:
        (draft := self._folder / "current.new").write_text(f"{path.name} {points}")
        sync(draft)
        draft.replace(self._folder / "current")
        self._path = path

    def _delete_others(self) -> None:
        for path in self._folder.glob("shard-*"):
            if path != self._path:
                sync(self._folder)  # or a power cut could leave `current` naming it
                shutil.rmtree(path, ignore_errors=True)

    async def _run(self, work: Callable[[], _Result]) -> _Result:
        with self._explained():
            return await self._worker.run(work)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if type(error) is not Exception and not isinstance(error, OSError):  # the engine raises the base class
                raise
            cause = "another Wakeful is using it" if isinstance(error, BlockingIOError) else error
            raise UnavailableError(f"{self._folder} cannot be used: {cause}") from None


def _create(path: Path) -> Path:
    """Made aside and then renamed, so that a crash leaves no half-made shard behind."""
    shutil.rmtree(draft := path.with_name("draft"), ignore_errors=True)
    draft.mkdir()
    words = edge.EdgeSparseVectorParams(modifier=edge.Modifier.Idf, memory=_ON_DISK)
    config = edge.EdgeConfig({}, {WORDS: words}, payload_memory=_ON_DISK)
    engine = edge.EdgeShard.create(str(draft), config)
    for field, kind in INDEXES.items():
        engine.update(edge.UpdateOperation.create_field_index(field, _SCHEMAS[kind]))
    engine.flush()
    engine.close()
    return draft.rename(path)


async def _run_child(*command: str) -> None:
    child = await asyncio.create_subprocess_exec(*command, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE)
    try:
        _, said = await child.communicate()
    finally:
        if child.returncode is None:
            child.kill()
    if child.returncode:
        raise OSError(said.decode(errors="replace").strip().rpartition("\n")[2] or f"exit code {child.returncode}")
