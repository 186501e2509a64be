"""The archive's bytes: a line with the format, then one gzip stream of MessagePack records, each after its length."""

import gzip
import hashlib
import re
import zlib
from collections.abc import Iterator
from typing import IO

import msgspec

from wakeful_backup.records import Content, End
from wakeful_common.errors import InvalidError, require_format

FORMAT_VERSION = 1

_HEADING = re.compile(rb"Wakeful backup, format (\d{1,9})\n")
_LENGTH_BYTES = 4
_RECORD_LIMIT_BYTES = 1 << 30
_decoder: msgspec.msgpack.Decoder[Content | End] = msgspec.msgpack.Decoder(Content | End)


class DamagedError(InvalidError):
    def __init__(self, cause: str) -> None:
        super().__init__(f"The archive is damaged: {cause}.")


class ArchiveWriter:
    """Compresses records into an archive, and keeps their running checksum."""

    def __init__(self, output: IO[bytes]) -> None:
        output.write(b"Wakeful backup, format %d\n" % FORMAT_VERSION)
        self._output, self._hash = output, hashlib.sha256()
        self._gzip = zlib.compressobj(1, wbits=31)

    @property
    def checksum(self) -> bytes:
        return self._hash.digest()

    def write(self, record: Content | End) -> None:
        data = msgspec.msgpack.encode(record)
        self._hash.update(data)
        self._output.write(self._gzip.compress(len(data).to_bytes(_LENGTH_BYTES) + data))
        if isinstance(record, End):
            self._output.write(self._gzip.flush())
            self._output.flush()


def read_archive(file: IO[bytes]) -> Iterator[Content | End]:
    """From its start. `End` comes last, and only if all was sound."""
    file.seek(0)
    if not (heading := _HEADING.fullmatch(file.readline(64))):
        raise InvalidError("That is not an archive from `wakeful backup`.")
    require_format("The archive", int(heading[1]), FORMAT_VERSION)
    try:
        with gzip.GzipFile(fileobj=file, mode="rb") as stream:
            yield from _records_in(stream)
    except EOFError:
        raise DamagedError("it is cut short") from None
    except (gzip.BadGzipFile, zlib.error, msgspec.DecodeError, UnicodeDecodeError):
        raise DamagedError("part of it cannot be read") from None


def _records_in(stream: gzip.GzipFile) -> Iterator[Content | End]:
    so_far = hashlib.sha256()
    while True:
        if (size := int.from_bytes(_exactly(stream, _LENGTH_BYTES))) > _RECORD_LIMIT_BYTES:
            raise DamagedError("part of it cannot be read")
        record = _decoder.decode(data := _exactly(stream, size))
        if isinstance(record, End):
            if stream.read(1) or record.checksum != so_far.digest():  # that read has gzip check its own sum
                raise DamagedError("its checksum does not match")
            yield record
            return
        so_far.update(data)
        yield record


def _exactly(stream: gzip.GzipFile, size: int) -> bytes:
    if len(data := stream.read(size)) < size:
        raise EOFError
    return data
