"""Copies of files' contents, each named by its SHA-256, in a folder that no plugin can reach."""

import errno
import hashlib
import os
import shutil
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from wakeful_common.disk import sync
from wakeful_common.limits import MIB

LEFT_FREE_BYTES = 256 * MIB  # the journal must not run out of room for the sake of a copy
_SYNCED_ONE_BY_ONE = 100


def digest_of(file: BinaryIO, limit_bytes: int, copy: BinaryIO | None = None) -> str:
    """The limit is for a file that grows as fast as it is read."""
    digest = hashlib.sha256()
    while data := file.read(min(MIB, limit_bytes)):
        limit_bytes -= len(data)
        digest.update(data)
        if copy:
            copy.write(data)
    return digest.hexdigest()


class Copies:
    """Knows which contents are kept. Every method but `in` blocks."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._names: set[str] = set()
        self._drafts: dict[str, Path] = {}

    def __contains__(self, content: str) -> bool:
        return content in self._names

    def load(self) -> None:
        """A draft that a crash has left is a name that nobody wants, so it goes with the next `keep_only`."""
        with suppress(OSError):
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._names = {path.name for path in self._folder.iterdir()}

    def free_bytes(self) -> int:
        try:
            return shutil.disk_usage(self._folder).free - LEFT_FREE_BYTES
        except OSError:
            return 0

    def add(self, file: BinaryIO, size_bytes: int) -> str:
        """Gives its content's name. It is kept after the next `commit`, unless the disk has refused it."""
        content = digest_of(file, size_bytes)
        if content not in self._names and content not in self._drafts:
            draft = self._folder / f"draft-{os.urandom(6).hex()}"
            try:
                with draft.open("xb") as copy:
                    file.seek(0)
                    content = digest_of(file, size_bytes, copy)  # it may have changed meanwhile
                self._drafts[content] = draft
            except OSError:
                with suppress(OSError):
                    draft.unlink()
        return content

    def commit(self) -> None:
        """A copy gets its name only once it would outlast a power cut."""
        drafts, self._drafts = self._drafts, {}
        if not drafts:
            return
        try:
            os.sync() if len(drafts) > _SYNCED_ONE_BY_ONE else sync(*drafts.values())
            for content, draft in drafts.items():
                draft.replace(self._folder / content)
                self._names.add(content)
            sync(self._folder)
        except OSError:
            self._names.update(draft.name for draft in drafts.values())  # for `keep_only` to delete

    def open(self, content: str) -> BinaryIO:
        return (self._folder / content).open("rb")

    def fill(self, content: str, file: BinaryIO) -> None:
        with self.open(content) as copy:
            if digest_of(copy, os.fstat(copy.fileno()).st_size, file) != content:
                raise OSError(errno.EIO, "Its copy is damaged")

    def keep_only(self, wanted: Collection[str]) -> None:
        for name in self._names.difference(wanted):
            self._names.remove(name)
            with suppress(OSError):
                (self._folder / name).unlink()
