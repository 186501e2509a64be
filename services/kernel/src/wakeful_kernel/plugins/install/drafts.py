"""Moves plugins' files so that a kill leaves the old state or the new. The next start clears up what was half done.

An update is unpacked in a hidden draft, and the old version waits in that draft until the new one has taken its place.
A removal is one rename. If the settings and data are to go too, a note says so until they have.
"""

import asyncio
import os
import time
from contextlib import suppress
from pathlib import Path

from wakeful_common.disk import sync
from wakeful_common.errors import ConflictError
from wakeful_kernel.plugins.install.configuration import Configurations
from wakeful_kernel.plugins.install.discovery import Source
from wakeful_kernel.plugins.runtime.folders import Folders, delete_tree

_DRAFT, _OLD, _REMOVED, _PURGE = ".draft-", "old-", "_removed-", ".purge-"


def new_draft(installed: Path) -> Path:
    return installed / f"{_DRAFT}{os.urandom(4).hex()}"


def swap(new: Path, place: Path) -> None:
    """`new` is in a draft, which `drop_draft` must then be given, whatever happens."""
    with suppress(FileNotFoundError):
        place.rename(new.with_name(f"{_OLD}{place.name}"))
    try:
        new.rename(place)
    except OSError:
        _put_back(new.parent)
        raise
    with suppress(OSError):  # it is installed all the same
        sync(place.parent)


def drop_draft(draft: Path) -> None:
    with suppress(OSError):  # then it holds the only copy, and stays
        _put_back(draft)
        delete_tree(draft)


def put_away(source: Source, folders: Folders, purged: str | None) -> None:
    """A dropped plugin may be its author's only copy, so it is only renamed to a name that is skipped."""
    path = source.path
    spare = path.with_name(f"{_REMOVED}{time.strftime('%Y%m%d-%H%M%S')}-{path.name}")
    try:
        if purged:
            folders.installed.mkdir(exist_ok=True)
            _note_of(folders, purged).write_bytes(os.fsencode(path.relative_to(folders.home)))
            sync(_note_of(folders, purged), folders.installed)
        with suppress(FileNotFoundError):  # deleted by hand a moment ago
            path.rename(spare)
    except OSError as error:
        if purged:
            _note_of(folders, purged).unlink(missing_ok=True)
        raise ConflictError(f"{path.name} could not be removed: {error.strerror}.") from None
    with suppress(OSError):
        sync(path.parent)
    if source.origin == "installed":
        delete_tree(spare)


async def finish_purge(folders: Folders, configurations: Configurations, name: str) -> None:
    await configurations.erase(name)
    await asyncio.to_thread(delete_tree, folders.data(name))
    await asyncio.to_thread(_note_of(folders, name).unlink, missing_ok=True)


def clear_drafts(folders: Folders) -> list[str]:
    """Returns the plugins whose purge has yet to be finished."""
    purges = []
    with suppress(OSError):  # the host's scan says what is wrong with the folder
        for path in list(folders.installed.iterdir()):
            if path.name.startswith(_DRAFT):
                drop_draft(path)
            elif path.name.startswith(_REMOVED):
                delete_tree(path)
            elif path.name.startswith(_PURGE):
                if os.path.lexists(folders.home / os.fsdecode(path.read_bytes())):  # it was never moved
                    path.unlink()
                else:
                    purges.append(path.name.removeprefix(_PURGE))
    return purges


def _put_back(draft: Path) -> None:
    for old in draft.glob(f"{_OLD}*"):
        if not os.path.lexists(place := draft.parent / old.name.removeprefix(_OLD)):
            old.rename(place)
            sync(place.parent)


def _note_of(folders: Folders, name: str) -> Path:
    return folders.installed / f"{_PURGE}{name}"
