"""Writing that outlives a crash or a power cut."""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def write_whole(path: Path, data: bytes) -> None:
    """Write a file whole or not at all, and return once it is on the disk. One that was there keeps its mode.

    Its folder must exist. A crash may leave a file named `.draft-*` in it.
    """
    with _opened(path.parent) as folder:
        write_whole_in(folder, path.name, data)


def write_whole_in(folder: int, name: str, data: bytes) -> None:
    draft = f".draft-{os.urandom(6).hex()}"
    try:
        with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666, dir_fd=folder), "wb") as file:
            with suppress(FileNotFoundError):
                os.fchmod(file.fileno(), stat.S_IMODE(os.stat(name, dir_fd=folder).st_mode))
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(draft, dir_fd=folder)
    _sync(folder)


def sync_folder(folder: Path) -> None:
    """Call this after making, renaming or deleting a file in a folder. Until then, a power cut may undo that."""
    with _opened(folder) as descriptor:
        _sync(descriptor)


def _sync(folder: int) -> None:
    try:
        os.fsync(folder)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # some shared file systems cannot
            raise


@contextmanager
def _opened(folder: Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
