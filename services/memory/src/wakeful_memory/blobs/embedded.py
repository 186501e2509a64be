"""Media bytes in a folder, one file each. An empty file of the same name in `held/` says that it should be there."""

import asyncio
import fcntl
import os
import tempfile
from collections.abc import AsyncIterator, Callable, Collection, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from wakeful_common.disk import sync, writing_privately
from wakeful_common.errors import UnavailableError, require_format
from wakeful_memory.blobs import BlobStore, is_key, require_key

FORMAT_VERSION = 1
_HELD = "held"

_Result = TypeVar("_Result")


class _FolderBlobs:
    """A blob store that keeps each blob as a file."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._drafts, self._marker = folder, folder / "drafts", folder / "format"

    async def open(self) -> None:
        await self._off_loop(self._prepare)

    async def put(self, key: str, data: bytes) -> None:
        await self._off_loop(lambda: self._put(self._path_of(key), data))

    async def get(self, key: str) -> bytes | None:
        return await self._off_loop(lambda: self._read(self._path_of(key)))

    async def delete(self, key: str) -> None:
        await self._off_loop(lambda: self._remove(self._path_of(key)))

    async def keys(self) -> list[str]:
        return await self._off_loop(lambda: sorted(filter(is_key, (path.name for path in self._folder.iterdir()))))

    async def lost(self, expected: Collection[str] = ()) -> list[str]:
        def find() -> list[str]:
            return sorted({*lost_in(self._folder), *(key for key in expected if not self._path_of(key).exists())})

        return await self._off_loop(find)

    async def check(self) -> None:
        await self._off_loop(lambda: tempfile.TemporaryFile(dir=self._drafts).close())

    def _path_of(self, key: str) -> Path:
        require_key(key)
        return self._folder / key

    def _prepare(self) -> None:
        with suppress(FileNotFoundError):
            require_format(f"The media folder {self._folder}", int(self._marker.read_text()), FORMAT_VERSION)
        self._folder.mkdir(0o700, parents=True, exist_ok=True)
        self._drafts.mkdir(exist_ok=True)
        if not self._marker.exists():
            self._write(self._marker, str(FORMAT_VERSION).encode())
            sync(self._folder.parent)
        with _opened(self._drafts) as drafts:
            fcntl.flock(drafts, fcntl.LOCK_EX)  # waits out another replica's writes, so only a crash's drafts are left
            for draft in self._drafts.iterdir():
                draft.unlink()
            (held := self._folder / _HELD).mkdir(exist_ok=True)
            for key in _keys_in(self._folder) - _keys_in(held):
                (held / key).touch()

    def _put(self, path: Path, data: bytes) -> None:
        with _opened(self._drafts) as drafts:
            fcntl.flock(drafts, fcntl.LOCK_SH)  # so that no delete comes between the two
            self._write(path, data)
            (self._folder / _HELD / path.name).touch()

    def _write(self, path: Path, data: bytes) -> None:
        with _opened(self._drafts) as drafts:
            fcntl.flock(drafts, fcntl.LOCK_SH)
            with writing_privately(path, self._drafts) as file:
                file.write(data)

    def _read(self, path: Path) -> bytes | None:
        with suppress(FileNotFoundError):
            return path.read_bytes()
        self._marker.stat()  # a folder that has gone is not an empty one
        return None

    def _remove(self, path: Path) -> None:
        with _opened(self._drafts) as drafts:
            fcntl.flock(drafts, fcntl.LOCK_EX)
            (self._folder / _HELD / path.name).unlink(missing_ok=True)
            sync(self._folder / _HELD)
            path.unlink(missing_ok=True)
        sync(self._folder)

    async def _off_loop(self, work: Callable[[], _Result]) -> _Result:
        try:
            return await asyncio.to_thread(work)
        except (OSError, ValueError) as error:
            cause = error.strerror if isinstance(error, OSError) else "its format file is damaged"
            raise UnavailableError(f"The media folder {self._folder} cannot be used: {cause}.") from None


def lost_in(folder: Path) -> list[str]:
    """Changes nothing, and may run beside a writer."""
    gone = _keys_in(folder / _HELD) - _keys_in(folder)
    return [key for key in gone if not (folder / key).exists() and (folder / _HELD / key).exists()]


def _keys_in(folder: Path) -> set[str]:
    with suppress(FileNotFoundError):
        return set(filter(is_key, os.listdir(folder)))  # noqa: PTH208
    return set()


@contextmanager
def _opened(folder: Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


@asynccontextmanager
async def open_folder_blobs(folder: Path) -> AsyncIterator[BlobStore]:
    blobs = _FolderBlobs(folder)
    await blobs.open()
    yield blobs
