"""How much disk an archive takes once it is restored."""

import os
import shutil
from collections import Counter
from collections.abc import Mapping
from math import ceil
from pathlib import Path

from wakeful_backup.records import Blob, Chunk, Content, Fact, Point, Row
from wakeful_common.errors import UnavailableError
from wakeful_common.limits import MIB

_BLOCK_BYTES = 4096
_RESERVE_BYTES = 160 * MIB  # memory takes no write with under 128 MiB free, and empty stores have a size too


def room_for(record: Content) -> int:
    """In bytes, on the generous side: a store keeps a log and indexes beside what it is given."""
    match record:
        case Row():
            return len(record.value) + min(len(record.value), _BLOCK_BYTES) + 2 * len(record.table + record.key) + 64
        case Point():
            return 2 * (len(record.block) + len(record.meaning)) + 32 * len(record.words) + 1024
        case Fact():
            return 1024
        case Blob():
            return len(record.data) + _BLOCK_BYTES
        case Chunk():
            return len(record.data)
    return _BLOCK_BYTES


def require_room(home: Path, needs: Mapping[str, int]) -> None:
    """`needs` has the bytes for each name in the data folder. A folder there may be on a disk of its own."""
    folders, totals = {home.stat().st_dev: home}, Counter({home.stat().st_dev: _RESERVE_BYTES})
    for name, size_bytes in needs.items():
        folder = home / name if (home / name).is_dir() and os.access(home / name, os.W_OK) else home
        folders.setdefault(disk := folder.stat().st_dev, folder)
        totals[disk] += size_bytes
    for disk, needed in totals.items():
        if (free := shutil.disk_usage(folders[disk]).free) < needed:
            raise UnavailableError(
                f"The archive needs {ceil(needed / MIB):,} MiB of room at {folders[disk]}, and {free // MIB:,} MiB "
                f"are free. Nothing was changed. Free {ceil((needed - free) / MIB):,} MiB there, and try again."
            )
