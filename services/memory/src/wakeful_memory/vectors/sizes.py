"""Notices files of the embedded engine that are gone or cut short, which it would load without a word.

Between two flushes its files only grow. So `sizes.json` lists their sizes after each, and is absent during one.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from wakeful_common.disk import sync
from wakeful_memory.vectors import FORMAT_VERSION

_FILE = "sizes.json"


def checked_format(folder: Path) -> int:
    """Changes nothing, and may run beside the engine. Raises ValueError for damage."""
    markers = [int(path.name.removeprefix("format-")) for path in folder.glob("format-[0-9]*")]
    if (found := max(markers, default=0)) > FORMAT_VERSION:
        return found
    if not any(folder.glob("shard-*")) and not (folder / "current").exists():
        return 0
    try:
        _check(folder)
    except ValueError:
        _check(folder)  # the engine may have flushed, or changed its folder, meanwhile
    return FORMAT_VERSION


def read_current(folder: Path) -> tuple[Path, int]:
    """The engine's folder, and how many points that had when it was indexed."""
    name, _, indexed = (folder / "current").read_text(errors="replace").strip().partition(" ")
    if not (name.startswith("shard-") and indexed.isdecimal() and (folder / name).is_dir()):
        raise ValueError("its file `current` names no folder that is there")
    return folder / name, int(indexed)


def forget_damage(folder: Path) -> None:
    """Lets the engine load what is left, in a copy that is made to be read once."""
    (folder / _FILE).unlink(missing_ok=True)
    try:
        read_current(folder)
    except (ValueError, OSError):
        (folder / "current").unlink(missing_ok=True)


@contextmanager
def changing(shard: Path) -> Iterator[None]:
    """For a step in which the engine may shorten or delete files. Damage that came before it stays on record."""
    record = shard.with_name(_FILE)
    if loss := _loss_in(shard):
        raise OSError(loss)
    record.unlink(missing_ok=True)
    sync(record.parent)
    yield
    with suppress(OSError):  # on a full disk there is no list, and so no check
        record.write_bytes(msgspec.json.encode({shard.name: _sizes_in(shard)}))


def _check(folder: Path) -> None:
    shards = [read_current(folder)[0]] if (folder / "current").exists() else folder.glob("shard-*")
    if loss := next(filter(None, map(_loss_in, shards)), None):
        raise ValueError(loss)


def _loss_in(shard: Path) -> str | None:
    try:
        then = msgspec.json.decode(shard.with_name(_FILE).read_bytes(), type=dict[str, dict[str, int]])[shard.name]
    except (FileNotFoundError, KeyError, msgspec.DecodeError):  # a crash came while it was absent, or being written
        return None
    now = _sizes_in(shard)
    for name, size in then.items():
        if name not in now:
            return f"{Path(name).name} is missing"
        if now[name] < size:
            return f"{Path(name).name} has {now[name]:,} of its {size:,} bytes"
    return None


def _sizes_in(shard: Path) -> dict[str, int]:
    """Journals come and go, so they are left out. The log's parts are renamed as they fill, so they count as one."""
    sizes: dict[str, int] = {}
    for parent, _, names in os.walk(shard):
        inside = parent[len(str(shard)) + 1 :]
        for name in names:
            if "journal" not in name and (inside != "wal" or name.startswith(("open-", "closed-"))):
                key = inside if inside == "wal" else f"{inside}/{name}"
                with suppress(FileNotFoundError):
                    sizes[key] = sizes.get(key, 0) + Path(parent, name).stat().st_size
    return sizes
