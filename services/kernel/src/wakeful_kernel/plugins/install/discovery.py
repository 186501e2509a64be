"""Finds plugins in folders, without running them."""

import os
import stat
from collections.abc import Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from wakeful_common.errors import InvalidError
from wakeful_common.messages import PluginOrigin
from wakeful_kernel.plugins.runtime.folders import walk
from wakeful_protocol.manifest import ENTRIES, FILE_LIMIT, MANIFEST, read_manifest
from wakeful_protocol.spawning import SCRIPT_SUFFIXES


class Source(NamedTuple):
    path: Path  # a file or a folder
    origin: PluginOrigin
    shadows: PluginOrigin | None
    stamp: frozenset[tuple[str, int, int]]  # differs whenever its files do


def find_bundled(folder: Path, setting: str) -> dict[str, Source]:
    """Those that WAKEFUL_BUNDLED_PLUGINS asks for. A manifest may name one, as a Python package can have no hyphen."""
    found = {read_manifest(each.path).name or name: each for name, each in discover({"bundled": folder}).items()}
    wanted = {name.strip().lower() for name in setting.split(",")} - {""}
    if wanted in ({"all"}, {"none"}):
        return found if "all" in wanted else {}
    if unknown := wanted - found.keys():
        raise InvalidError(
            f"WAKEFUL_BUNDLED_PLUGINS names {min(unknown)[:70]!r}, which is not a bundled plugin. "
            f"It takes all, none, or some of: {', '.join(sorted(found))}."
        )
    return {name: found[name] for name in sorted(wanted)}


def discover(folders: Mapping[PluginOrigin, Path], bundled: Mapping[str, Source] | None = None) -> dict[str, Source]:
    """By name. A later folder wins a clash. Raises OSError if a folder is there and cannot be listed."""
    found = dict(bundled or {})
    for origin, folder in folders.items():
        for path in sorted(folder.iterdir()) if folder.exists() else ():
            if path.name.startswith(("_", ".")) or not path.name.isprintable():
                continue
            name = path.stem if path.suffix in SCRIPT_SUFFIXES else path.name
            if (stamp := _stamp_of(path)) is not None:
                found[name] = Source(path, origin, found[name].origin if name in found else None, stamp)
    return found


def _stamp_of(path: Path) -> frozenset[tuple[str, int, int]] | None:
    """None if it is no plugin. ctime also moves on chmod, and on a copy that keeps the old mtime."""
    try:
        status = path.stat()
        if not stat.S_ISDIR(status.st_mode):
            return frozenset([("", status.st_ctime_ns, status.st_size)]) if path.suffix in SCRIPT_SUFFIXES else None
        if not any(os.path.lexists(path / name) for name in (MANIFEST, *ENTRIES)) and os.access(path, os.X_OK):
            return None
        stamp = set()
        for entry in islice(walk(path), FILE_LIMIT + 1):
            with suppress(FileNotFoundError):
                status = entry.stat(follow_symlinks=False)
                stamp.add((entry.path, 0 if stat.S_ISDIR(status.st_mode) else status.st_ctime_ns, status.st_ino))
        return frozenset(stamp)
    except (OSError, RecursionError):  # unreadable, or a broken link: loading it will say what is wrong
        return frozenset() if os.path.lexists(path) else None
