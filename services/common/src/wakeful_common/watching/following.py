"""Looks at files again when they change. They are polled only where the system cannot tell, as on a shared mount."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Collection
from contextlib import closing, suppress
from pathlib import Path

from wakeful_common.watching.inotify import ANY_CHANGE, FOLDER_LIMIT, Inotify

_APPEARS = 0x180  # an entry is created, or moved in
_MASK_ADD = 0x2000_0000
_SETTLE_S = 0.05  # a save is often several steps
_LOOK_ANYWAY_S = 300  # a new mount raises no event, nor does a write through a hard link


async def follow(
    paths: Collection[Path], look: Callable[[], Awaitable[bool | None]], every_s: float, skipped: Collection[str] = ()
) -> None:
    """Call `look` after each change under `paths`, at most every `every_s`. It returns True to be called again anyway.

    Subfolders that are hidden, or named in `skipped`, are not watched.
    """
    clock = asyncio.get_running_loop().time
    with closing(Inotify()) as inotify:
        while True:
            is_watched = await asyncio.to_thread(_watch, inotify, paths, skipped)
            renew_at = clock() + _LOOK_ANYWAY_S
            while True:
                is_unsettled = await look()
                await asyncio.sleep(every_s)
                if is_watched or clock() > renew_at:
                    break
            if is_watched and not is_unsettled:
                await _until_event(inotify)


async def _until_event(inotify: Inotify) -> None:
    loop, has_event = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(inotify.descriptor, has_event.set)
    try:
        with suppress(TimeoutError):
            await asyncio.wait_for(has_event.wait(), _LOOK_ANYWAY_S)
    finally:
        loop.remove_reader(inotify.descriptor)
    await asyncio.sleep(_SETTLE_S)


def _watch(inotify: Inotify, paths: Collection[Path], skipped: Collection[str]) -> bool:
    """Whether any change from now on will raise an event. A folder is listed only once it is watched."""
    list(inotify.events())
    if not all(inotify.add_if_local(path.parent, _APPEARS | _MASK_ADD) for path in paths):
        return False
    found = [path for path in paths if os.path.lexists(path)]
    for count, path in enumerate(found):
        if count == FOLDER_LIMIT or not inotify.add_if_local(path, ANY_CHANGE):
            return False
        with suppress(OSError), os.scandir(path) as entries:
            found += [
                Path(each)
                for each in entries
                if (each.is_dir(follow_symlinks=False) or (each.is_symlink() and path in paths))
                and not (each.name.startswith(".") or each.name in skipped)
            ]
    return True
