"""A passphrase over a stream: scrypt, then Cobblestone, which notices any change, reordering or cut."""

import io
import unicodedata
from typing import IO, TYPE_CHECKING

import msgspec
from cryptography.cobblestone import Cobblestone256Decryptor, Cobblestone256Encryptor
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

from wakeful_backup.records import Keys, Locked
from wakeful_common.errors import InvalidError

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

_CONTEXT = b"Wakeful backup, format 2"
_HEADER_BYTES = 56  # Cobblestone's salt and its commitment to the key
_READ_BYTES = 1 << 16
_WRONG = "The passphrase is wrong, or the archive was altered."


def encryptor(passphrase: str, salt: bytes) -> Cobblestone256Encryptor:
    return Cobblestone256Encryptor(_key(passphrase, salt), _CONTEXT)


class Decrypted(io.RawIOBase):
    """Reads the rest of a file in the clear. Raises InvalidTag where it was changed or cut."""

    def __init__(self, file: IO[bytes], passphrase: str, salt: bytes) -> None:
        self._file, self._cipher = file, Cobblestone256Decryptor(_key(passphrase, salt), _CONTEXT)
        self._has_ended = False
        try:
            self._ready = io.BytesIO(self._cipher.update(file.read(_HEADER_BYTES)))
        except InvalidTag:
            raise InvalidError(_WRONG) from None

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        while not (count := self._ready.readinto(buffer)) and not self._has_ended:
            self._has_ended = not (data := self._file.read(_READ_BYTES))
            self._ready = io.BytesIO(self._cipher.update(data) if data else self._cipher.finalize())
        return count


def unlock(locked: Locked, passphrase: str, checksum: bytes) -> Keys:
    """Format 1 encrypted the keys alone, with the archive's checksum bound in."""
    try:
        data = AESGCM(_key(passphrase, locked.salt)).decrypt(locked.nonce, locked.data, checksum)
    except InvalidTag:
        raise InvalidError(_WRONG) from None
    return msgspec.msgpack.decode(data, type=Keys)


def _key(passphrase: str, salt: bytes) -> bytes:
    typed = unicodedata.normalize("NFKC", passphrase).encode(errors="surrogateescape")  # keyboards differ
    return Scrypt(salt, length=32, n=2**17, r=8, p=1).derive(typed)
