"""Where a snapshot waits to be compressed and sent, so that a slow reader keeps nobody waiting."""

import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, NamedTuple

import msgspec

from wakeful_backup.records import Content
from wakeful_common.errors import WakefulError
from wakeful_common.limits import MIB

_SPARE_BYTES = 256 * MIB  # twice what memory needs to go on taking writes
_LENGTH_BYTES = 4
_decoder: msgspec.msgpack.Decoder[Content] = msgspec.msgpack.Decoder(Content)


class Extent(NamedTuple):
    start: int
    end: int


class Spool:
    """Records in a file that has no name, and so goes with the process. One thread at a time may use it."""

    def __init__(self, file: IO[bytes], folder: Path) -> None:
        self._file, self._folder = file, folder
        self._end = self._room_ends = 0

    def add(self, records: Iterable[Content]) -> Extent:
        start = self._file.seek(self._end)
        for record in records:
            data = msgspec.msgpack.encode(record)
            if self._end + len(data) > self._room_ends:
                require_room(self._folder, len(data) + MIB)
                self._room_ends = self._end + len(data) + MIB
            self._end += self._file.write(len(data).to_bytes(_LENGTH_BYTES) + data)
        return Extent(start, self._end)

    def read(self, extents: Iterable[Extent]) -> Iterator[Content]:
        for start, end in extents:
            self._file.seek(start)
            while self._file.tell() < end:
                yield _decoder.decode(self._file.read(int.from_bytes(self._file.read(_LENGTH_BYTES))))


@contextmanager
def open_spool(folder: Path) -> Iterator[Spool]:
    with tempfile.TemporaryFile(dir=folder) as file:
        yield Spool(file, folder)


def require_room(folder: Path, size: int) -> None:
    if shutil.disk_usage(folder).free - size < _SPARE_BYTES:
        raise WakefulError(
            f"The backup would leave under {_SPARE_BYTES // MIB} MiB free at {folder}, which Wakeful needs. "
            "Free some space there."
        )
