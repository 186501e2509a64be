"""Folders that last only as long as the work in them."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_PREFIX = ".wakeful-check-"


@contextmanager
def scratch_in(folder: Path) -> Iterator[Path]:
    """A private folder. If this process is killed, the next start or check deletes it."""
    clear_scratch(folder)
    scratch = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=folder))
    with locked(scratch, fcntl.LOCK_EX):
        try:
            yield scratch
        finally:
            remove(scratch)


def clear_scratch(folder: Path) -> None:
    for scratch in folder.glob(f"{_PREFIX}*"):
        with suppress(OSError), locked(scratch, fcntl.LOCK_EX | fcntl.LOCK_NB):
            remove(scratch)


@contextmanager
def locked(folder: Path, how: int) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, how)
        yield
    finally:
        os.close(descriptor)


def remove(path: Path) -> None:
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    for parent, folders, _ in os.walk(path):
        for name in folders:
            open_up(Path(parent, name))
    shutil.rmtree(path)


def open_up(path: Path) -> None:
    """A read-only folder can be neither moved nor emptied."""
    if not path.is_symlink() and path.is_dir() and (mode := path.stat().st_mode) & 0o700 != 0o700:
        path.chmod(mode | 0o700)
