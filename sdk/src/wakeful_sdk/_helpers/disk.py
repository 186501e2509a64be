"""Writing that outlives a crash or a power cut."""

import errno
import os
import stat
from contextlib import suppress
from pathlib import Path


def write_whole(path: Path, data: bytes) -> None:
    """Write a file whole or not at all, and return once it is on the disk. One that was there keeps its mode.

    Its folder must exist. A crash may leave a file named `.draft-*` in it.
    """
    draft = path.with_name(f".draft-{os.urandom(6).hex()}")
    try:
        with draft.open("xb") as file:
            with suppress(FileNotFoundError):
                draft.chmod(stat.S_IMODE(path.stat().st_mode))
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    sync_folder(path.parent)


def sync_folder(folder: Path) -> None:
    """Call this after making, renaming or deleting a file in a folder. Until then, a power cut may undo that."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # some shared file systems cannot
            raise
    finally:
        os.close(descriptor)
