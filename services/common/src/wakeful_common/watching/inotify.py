"""Linux's file events. On any other system, no watch can be added."""

import ctypes
import os
import select
import struct
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

NO_WATCH = -1
ANY_CHANGE = 0xFCE  # all events but for opening, reading and closing after that
EVENT = struct.Struct("iIII")
READ_BYTES = 1 << 19  # twice what a full queue of events without names takes, by default
FOLDER_LIMIT = 2000  # a user has only so many watches, and their other programs need some
# ext, XFS, Btrfs, ZFS, F2FS, tmpfs and overlayfs. On a shared file system, another machine's change raises no event.
_LOCAL = (0xEF53, 0x5846_5342, 0x9123_683E, 0x2FC1_2FC1, 0xF2F5_2010, 0x0102_1994, 0x794C_7630)


class Inotify:
    """An inotify instance, which is made for its first watch."""

    descriptor = -1

    def close(self) -> None:
        descriptor, self.descriptor = self.descriptor, -1
        if descriptor >= 0:
            os.close(descriptor)

    def add(self, path: Path, mask: int) -> int:
        if sys.platform != "linux":
            return NO_WATCH
        if self.descriptor < 0:
            self._libc = ctypes.CDLL(None)
            self.descriptor = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        return int(self._libc.inotify_add_watch(self.descriptor, os.fsencode(path), mask))

    def remove(self, watch: int) -> None:
        self._libc.inotify_rm_watch(self.descriptor, watch)

    def add_if_local(self, path: Path, mask: int) -> bool:
        """Whether every change to it will now raise an event."""
        status = (ctypes.c_ulong * 32)()  # room for a `struct statfs`, which starts with the type
        is_watched = self.add(path, mask) != NO_WATCH
        return is_watched and self._libc.statfs(os.fsencode(path), status) == 0 and status[0] in _LOCAL

    def events(self) -> Iterator[tuple[int, int]]:
        """The watch and the mask of each that waits, as far as one read goes: a busy program may never let up."""
        with suppress(BlockingIOError):
            data, start = os.read(self.descriptor, READ_BYTES) if self.descriptor >= 0 else b"", 0
            while start < len(data):
                watch, mask, _, name_bytes = EVENT.unpack_from(data, start)
                start += EVENT.size + name_bytes
                yield watch, mask

    def has_events(self) -> bool:
        if self.descriptor < 0:
            return False
        (waiting := select.poll()).register(self.descriptor, select.POLLIN)
        return bool(waiting.poll(0))
