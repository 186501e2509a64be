"""Copies files that others are writing. They are copied again until one pass finds that none has changed."""

import errno
import os
import sqlite3
import stat
import time
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from wakeful_backup.files import CHUNK_BYTES, read_path, saved_paths
from wakeful_backup.live.spool import Extent, Spool
from wakeful_backup.records import Chunk
from wakeful_common.errors import UnavailableError

_SETTLE_LIMIT_S = 1
_TICK_S = 0.02  # within one tick of the system's clock, a second write leaves a file's times as they are
_LOCK_WAIT_S = 5
_SQLITE_HEADER = b"SQLite format 3\0"
_SQLITE_ENDINGS = ("-wal", "-shm", "-journal")
_REPLACED = (errno.ENOENT, errno.ENOTDIR, errno.EISDIR, errno.EINVAL, errno.ELOOP)


class _Copy(NamedTuple):
    stamp: tuple[int, ...] | None  # None if it tells nothing
    extent: Extent


class FileCopy:
    """The newest copy of each saved path, in the spool."""

    def __init__(self, home: Path, spool: Spool) -> None:
        self._home, self._spool = home, spool
        self._copies: dict[Path, _Copy] = {}

    @property
    def extents(self) -> list[Extent]:
        return [copy.extent for copy in self._copies.values()]

    def refresh(self) -> set[Path]:
        """Returns the paths that have changed since the last pass."""
        earlier, copies, changed = self._copies, dict[Path, _Copy](), set[Path]()
        for path, status in saved_paths(self._home):
            stamp = _stamp_of(status)
            if stamp and path in earlier and earlier[path].stamp == stamp:
                copies[path] = earlier[path]
                continue
            changed.add(path)
            if copy := self._copy(path, status):
                copies[path] = copy
        self._copies = copies
        return changed | (earlier.keys() - copies.keys())

    def settle(self) -> list[str]:
        """Returns the files that never came to rest. A database among them is read through SQLite instead."""
        deadline, changed = time.monotonic() + _SETTLE_LIMIT_S, self.refresh()
        while changed:
            time.sleep(5 * _TICK_S)
            changed = self.refresh()
            if time.monotonic() > deadline:
                break
        busy = {_database_of(path) for path in changed} & self._copies.keys()
        return sorted(_printable(path.relative_to(self._home)) for path in busy if not self._copy_database(path))

    def _copy(self, path: Path, status: os.stat_result) -> _Copy | None:
        """A file that is replaced all the time is tried until one version has been opened."""
        while True:
            try:
                return _Copy(_stamp_of(status), self._spool.add(read_path(self._home, path, status)))
            except OSError as error:
                if error.errno not in (None, *_REPLACED):
                    raise
            try:
                kind, status = stat.S_IFMT(status.st_mode), path.lstat()
            except OSError:
                return None
            if stat.S_IFMT(status.st_mode) != kind or not path.exists():
                return None

    def _copy_database(self, path: Path) -> bool:
        records = self._spool.read([self._copies[path].extent])
        file, first = next(records), next(records, None)
        if not (isinstance(first, Chunk) and first.data.startswith(_SQLITE_HEADER)):
            return False
        try:
            with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True, timeout=_LOCK_WAIT_S)) as database:
                database.execute("BEGIN")
                database.execute("SELECT count(*) FROM sqlite_schema").fetchone()  # takes the lock, or says why not
                opened = database.execute("PRAGMA database_list").fetchone()[2]
                root = self._home / path.relative_to(self._home).parts[0]
                if Path(opened) != root.resolve() / path.relative_to(root):
                    raise sqlite3.OperationalError("a link has taken its place")
                data = database.serialize()
        except (sqlite3.Error, MemoryError) as error:
            raise UnavailableError(f"The database {path} is being written, and cannot be read: {error}.") from None
        chunks = (Chunk(data[start : start + CHUNK_BYTES]) for start in range(0, len(data), CHUNK_BYTES))
        self._copies[path] = _Copy(None, Extent(self._spool.add([file]).start, self._spool.add(chunks).end))
        for ending in _SQLITE_ENDINGS:
            self._copies.pop(path.with_name(path.name + ending), None)
        return True


def _stamp_of(status: os.stat_result) -> tuple[int, ...] | None:
    if stat.S_ISDIR(status.st_mode):
        return (stat.S_IFDIR,)
    if abs(time.time() - status.st_ctime) < _TICK_S:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _database_of(path: Path) -> Path:
    name, dash, ending = path.name.rpartition("-")
    return path.with_name(name) if name and dash + ending in _SQLITE_ENDINGS else path


def _printable(path: Path) -> str:
    return os.fsencode(path).decode(errors="replace")
