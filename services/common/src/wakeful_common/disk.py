"""Making files last through a power cut."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from wakeful_sdk import sync_folder


def sync(*paths: Path) -> None:
    """Files, and folders' lists of names. The system takes one call for both."""
    for path in paths:
        sync_folder(path)


def sync_tree(folder: Path) -> None:
    sync(*folder.rglob("*"), folder)


@contextmanager
def writing_privately(path: Path, drafts: Path | None = None) -> Iterator[IO[bytes]]:
    """The file appears when the block ends well, and then lasts through a power cut."""
    descriptor, draft = tempfile.mkstemp(prefix=".wakeful-draft-", dir=drafts or path.parent)
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
            file.flush()
            os.fsync(descriptor)
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)
    sync(path.parent)
