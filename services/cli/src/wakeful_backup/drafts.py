"""Writing an archive so that it appears whole or not at all, and a process that is killed leaves nothing for long."""

import fcntl
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from wakeful_common.disk import sync

_PREFIX = ".wakeful-backup-"


@contextmanager
def writing_archive(path: Path) -> Iterator[IO[bytes]]:
    """The file is private. It has no name until the end, where the file system can do that."""
    clear_drafts(path.parent)
    draft = path.with_name(f"{_PREFIX}{uuid.uuid4().hex}")
    try:
        descriptor = os.open(path.parent, os.O_RDWR | getattr(os, "O_TMPFILE", 0), 0o600)
    except OSError:
        descriptor = os.open(draft, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600)
    try:
        with os.fdopen(descriptor, "w+b") as file:
            with suppress(OSError):
                fcntl.flock(file, fcntl.LOCK_EX)
            yield file
            file.flush()
            os.fsync(descriptor)
            if not draft.exists():  # any `src_dir_fd` makes Python follow the link
                os.link(f"/proc/self/fd/{descriptor}", draft, src_dir_fd=descriptor)
            draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    sync(path.parent)


def clear_drafts(folder: Path) -> None:
    for draft in folder.glob(f"{_PREFIX}*"):
        with suppress(OSError), draft.open("r+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)  # its writer holds that for as long as it lives
            draft.unlink()
