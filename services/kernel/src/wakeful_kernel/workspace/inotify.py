"""What Linux can tell of the workspace without a look at it. Where it cannot tell, the answer is the safe one."""

from collections.abc import Collection, Mapping
from pathlib import Path

from wakeful_common.watching.inotify import ANY_CHANGE, EVENT, FOLDER_LIMIT, NO_WATCH, READ_BYTES, Inotify
from wakeful_kernel.workspace.nodes import to_disk

_OPEN, _OVERFLOW, _DONT_FOLLOW = 0x20, 0x4000, 0x0200_0000
_FOLDERS_CHANGED = 0x4000_0000 | 0xC00 | 0x8000 | _OVERFLOW  # of a subfolder, or of a watched one, or a watch has gone


class Opens(Inotify):
    """Which of some files have been opened, by any program. It watches inodes, so it sees that under any name."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._watches: dict[str, tuple[object, int]] = {}  # by path: its stamp and its watch

    def watch(self, stamps: Mapping[str, object]) -> None:
        """These files, and no others. One whose stamp is None or has changed may be another inode now."""
        old, self._watches = self._watches, {}
        for path, stamp in stamps.items():
            known, watch = old.get(path, (None, NO_WATCH))
            is_current = stamp and stamp == known and watch != NO_WATCH
            self._watches[path] = (
                stamp,
                watch if is_current else self.add(self._root / to_disk(path), _OPEN | _DONT_FOLLOW),
            )
        for watch in {each for _, each in old.values()} - {NO_WATCH, *(each for _, each in self._watches.values())}:
            self.remove(watch)

    def take(self) -> set[str]:
        """The paths that were opened since this was last called, or may have been."""
        events = list(self.events())
        if any(mask & _OVERFLOW for _, mask in events) or len(events) * EVENT.size >= READ_BYTES:
            return set(self._watches)
        opened = {NO_WATCH, *(watch for watch, mask in events if mask & _OPEN)}
        return {path for path, (_, watch) in self._watches.items() if watch in opened}


class Stillness(Inotify):
    """Whether nothing has changed since the last look began.

    It misses a write through a hard link from elsewhere. So it may spare the look before a call, never the one after.
    """

    def __init__(self, root: Path, is_used: bool) -> None:
        self._root, self._is_used = root, is_used
        self._is_complete = self._are_all_watched = False

    @property
    def holds(self) -> bool:
        return self._is_complete and not self.has_events()

    def before_look(self) -> None:
        masks = {mask for _, mask in self.events()}
        if self.has_events() or any(mask & _FOLDERS_CHANGED for mask in masks):
            self._are_all_watched = False
        self._is_complete = self._are_all_watched

    def after_look(self, folders: Collection[str]) -> None:
        """A new watch is trusted from the next look on, since its folder may have changed just before it."""
        if self._is_used and not self._are_all_watched and len(folders) <= FOLDER_LIMIT:
            self._are_all_watched = all(
                self.add_if_local(self._root / to_disk(path), ANY_CHANGE | _DONT_FOLLOW) for path in folders
            )
