"""The archive's bytes: two lines of heading, then one gzip stream of MessagePack records, each after its length.

With a passphrase, that whole stream is encrypted.
"""

import gzip
import hashlib
import io
import os
import re
import zlib
from collections.abc import Iterator
from typing import IO

import msgspec
from cryptography.exceptions import InvalidTag

from wakeful_backup.encryption import Decrypted, encryptor
from wakeful_backup.records import Content, End
from wakeful_common.errors import InvalidError, require_format

FORMAT_VERSION = 2

_HEADING = re.compile(rb"Wakeful backup, format (\d{1,9})\n")
_CODING = re.compile(rb"gzip(?:, encrypted with salt ([0-9a-f]{32}))?\n")
_LENGTH_BYTES = 4
_RECORD_LIMIT_BYTES = 1 << 30
_decoder: msgspec.msgpack.Decoder[Content | End] = msgspec.msgpack.Decoder(Content | End)


class DamagedError(InvalidError):
    def __init__(self, cause: str) -> None:
        super().__init__(f"The archive is damaged: {cause}.")


class ArchiveWriter:
    """Compresses records into an archive, encrypts it if there is a passphrase, and keeps their running checksum."""

    def __init__(self, output: IO[bytes], passphrase: str | None = None) -> None:
        salt = os.urandom(16)
        self._cipher = encryptor(passphrase, salt) if passphrase else None
        locked = b", encrypted with salt " + salt.hex().encode() if passphrase else b""
        output.write(b"Wakeful backup, format %d\n%b\n" % (FORMAT_VERSION, b"gzip" + locked))
        self._output, self._hash = output, hashlib.sha256()
        self._gzip = zlib.compressobj(1, wbits=31)

    @property
    def checksum(self) -> bytes:
        return self._hash.digest()

    def write(self, record: Content | End) -> None:
        data = msgspec.msgpack.encode(record)
        self._hash.update(data)
        self._put(self._gzip.compress(len(data).to_bytes(_LENGTH_BYTES) + data))
        if isinstance(record, End):
            self._put(self._gzip.flush())
            self._output.write(self._cipher.finalize() if self._cipher else b"")
            self._output.flush()

    def _put(self, data: bytes) -> None:
        self._output.write(self._cipher.update(data) if self._cipher else data)


def is_encrypted(file: IO[bytes]) -> bool:
    """Whether nothing of it can be read without the passphrase."""
    return _read_heading(file) is not None


def read_archive(file: IO[bytes], passphrase: str | None = None) -> Iterator[Content | End]:
    """From its start. `End` comes last, and only if all was sound."""
    if salt := _read_heading(file):
        if not passphrase:
            raise InvalidError("The archive is encrypted. Give its passphrase in WAKEFUL_BACKUP_PASSPHRASE.")
        file = io.BufferedReader(Decrypted(file, passphrase, salt))
    try:
        with gzip.GzipFile(fileobj=file, mode="rb") as stream:
            yield from _records_in(stream)
    except EOFError:
        raise DamagedError("it is cut short") from None
    except InvalidTag:
        raise DamagedError("it is cut short, or was altered") from None
    except (gzip.BadGzipFile, zlib.error, msgspec.DecodeError, UnicodeDecodeError):
        raise DamagedError("part of it cannot be read") from None


def _read_heading(file: IO[bytes]) -> bytes | None:
    """Returns the passphrase's salt, if there is one."""
    file.seek(0)
    if not (heading := _HEADING.fullmatch(file.readline(64))):
        raise InvalidError("That is not an archive from `wakeful backup`.")
    require_format("The archive", version := int(heading[1]), FORMAT_VERSION)
    if version < 2:
        return None
    if not (coding := _CODING.fullmatch(file.readline(128))):
        raise DamagedError("its heading cannot be read")
    return bytes.fromhex(coding[1].decode()) if coding[1] else None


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
