"""What Linux can tell of the workspace without a look at it. Where it cannot tell, the answer is the safe one."""

import ctypes
import os
import select
import struct
import sys
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from wakeful_kernel.workspace.nodes import to_disk

_OPEN, _OVERFLOW, _DONT_FOLLOW = 0x20, 0x4000, 0x0200_0000
_ANY_CHANGE = 0xFCE  # all events but for opening, reading and closing after that
_FOLDERS_CHANGED = 0x4000_0000 | 0xC00 | 0x8000 | _OVERFLOW  # of a subfolder, or of a watched one, or a watch has gone
_EVENT = struct.Struct("iIII")
_READ_BYTES = 1 << 19  # twice what a full queue of events without names takes, by default
_NO_WATCH = -1

_FOLDER_LIMIT = 2000  # a user has only so many watches, and their other programs need some
# ext, XFS, Btrfs, ZFS, F2FS, tmpfs and overlayfs. On a shared file system, another machine's change raises no event.
_LOCAL = (0xEF53, 0x5846_5342, 0x9123_683E, 0x2FC1_2FC1, 0xF2F5_2010, 0x0102_1994, 0x794C_7630)


class _Queue:
    """An inotify instance, which is made for its first watch."""

    def __init__(self, root: Path) -> None:
        self._root, self._descriptor = root, -1

    def close(self) -> None:
        descriptor, self._descriptor = self._descriptor, -1
        if descriptor >= 0:
            os.close(descriptor)

    def _add(self, path: str, mask: int) -> int:
        if sys.platform != "linux":
            return _NO_WATCH
        if self._descriptor < 0:
            self._libc = ctypes.CDLL(None)
            self._descriptor = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        return int(self._libc.inotify_add_watch(self._descriptor, self._name_of(path), mask | _DONT_FOLLOW))

    def _name_of(self, path: str) -> bytes:
        return os.fsencode(self._root / to_disk(path))

    def _events(self) -> Iterator[tuple[int, int]]:
        """The watch and the mask of each that waits, as far as one read goes: a busy program may never let up."""
        with suppress(BlockingIOError):
            data, start = os.read(self._descriptor, _READ_BYTES) if self._descriptor >= 0 else b"", 0
            while start < len(data):
                watch, mask, _, name_bytes = _EVENT.unpack_from(data, start)
                start += _EVENT.size + name_bytes
                yield watch, mask

    def _has_events(self) -> bool:
        if self._descriptor < 0:
            return False
        (waiting := select.poll()).register(self._descriptor, select.POLLIN)
        return bool(waiting.poll(0))


class Opens(_Queue):
    """Which of some files have been opened, by any program. It watches inodes, so it sees that under any name."""

    def __init__(self, root: Path) -> None:
        super().__init__(root)
        self._watches: dict[str, tuple[object, int]] = {}  # by path: its stamp and its watch

    def watch(self, stamps: Mapping[str, object]) -> None:
        """These files, and no others. One whose stamp is None or has changed may be another inode now."""
        old, self._watches = self._watches, {}
        for path, stamp in stamps.items():
            known, watch = old.get(path, (None, _NO_WATCH))
            is_current = stamp and stamp == known and watch != _NO_WATCH
            self._watches[path] = stamp, watch if is_current else self._add(path, _OPEN)
        for watch in {each for _, each in old.values()} - {_NO_WATCH, *(each for _, each in self._watches.values())}:
            self._libc.inotify_rm_watch(self._descriptor, watch)

    def take(self) -> set[str]:
        """The paths that were opened since this was last called, or may have been."""
        events = list(self._events())
        if any(mask & _OVERFLOW for _, mask in events) or len(events) * _EVENT.size >= _READ_BYTES:
            return set(self._watches)
        opened = {_NO_WATCH, *(watch for watch, mask in events if mask & _OPEN)}
        return {path for path, (_, watch) in self._watches.items() if watch in opened}


class Stillness(_Queue):
    """Whether nothing has changed since the last look began.

    It misses a write through a hard link from elsewhere. So it may spare the look before a call, never the one after.
    """

    _is_complete = _are_all_watched = False

    @property
    def holds(self) -> bool:
        return self._is_complete and not self._has_events()

    def before_look(self) -> None:
        masks = {mask for _, mask in self._events()}
        if self._has_events() or any(mask & _FOLDERS_CHANGED for mask in masks):
            self._are_all_watched = False
        self._is_complete = self._are_all_watched

    def after_look(self, folders: Collection[str]) -> None:
        """A new watch is trusted from the next look on, since its folder may have changed just before it."""
        if not self._are_all_watched and len(folders) <= _FOLDER_LIMIT:
            self._are_all_watched = all(
                self._add(path, _ANY_CHANGE) != _NO_WATCH and self._is_local(path) for path in folders
            )

    def _is_local(self, path: str) -> bool:
        status = (ctypes.c_ulong * 32)()  # room for a `struct statfs`, which starts with the type
        return self._libc.statfs(self._name_of(path), status) == 0 and status[0] in _LOCAL
