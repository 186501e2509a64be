"""Tells which of some files have been opened, by any program. Only Linux can, by inotify."""

import ctypes
import os
import struct
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from wakeful_kernel.workspace.nodes import to_disk

_IN_OPEN, _IN_Q_OVERFLOW, _IN_DONT_FOLLOW = 0x20, 0x4000, 0x0200_0000
_EVENT = struct.Struct("iIII")  # the event of a watch on a file has no name after it


class Opens:
    """Watches inodes, so that a read is seen under any name. Where it cannot tell, a file counts as opened."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._queue: int | None = None
        self._watches: dict[str, tuple[object, int]] = {}  # by path: its stamp, and its watch or else -1

    def watch(self, stamps: Mapping[str, object]) -> None:
        """These files, and no others. One whose stamp is None or has changed may be another inode now."""
        if stamps and self._queue is None and sys.platform == "linux":
            self._libc = ctypes.CDLL(None)
            queue = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
            self._queue = queue if queue >= 0 else None
        old, self._watches = self._watches, {}
        for path, stamp in stamps.items():
            known, watch = old.get(path, (None, -1))
            self._watches[path] = stamp, watch if stamp and stamp == known and watch >= 0 else self._add(path)
        for watch in {each for _, each in old.values()} - {-1, *(each for _, each in self._watches.values())}:
            self._libc.inotify_rm_watch(self._queue, watch)

    def take(self) -> set[str]:
        """The paths that were opened since this was last called."""
        opened = {-1}
        with suppress(BlockingIOError):
            while self._queue is not None:
                for watch, mask, _, _ in _EVENT.iter_unpack(os.read(self._queue, 4096 * _EVENT.size)):
                    if mask & _IN_Q_OVERFLOW:
                        opened.update(each for _, each in self._watches.values())
                    elif mask & _IN_OPEN:
                        opened.add(watch)
        return {path for path, (_, watch) in self._watches.items() if watch in opened}

    def close(self) -> None:
        queue, self._queue = self._queue, None
        if queue is not None:
            os.close(queue)

    def _add(self, path: str) -> int:
        if self._queue is None:
            return -1
        name = os.fsencode(self._root / to_disk(path))
        watch: int = self._libc.inotify_add_watch(self._queue, name, _IN_OPEN | _IN_DONT_FOLLOW)
        return watch
