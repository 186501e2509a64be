"""Keys under a passphrase: scrypt, then AES-GCM. The archive's checksum is bound in, so they vouch for all of it."""

import os
import unicodedata

import msgspec
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt
from msgspec import Struct

from wakeful_backup.records import Locked, Row
from wakeful_common.errors import InvalidError


class Keys(Struct):
    token: str | None
    rows: list[Row]  # with their secrets in the clear


def lock(keys: Keys, passphrase: str, checksum: bytes) -> Locked:
    salt, nonce = os.urandom(16), os.urandom(12)
    return Locked(salt, nonce, _cipher(passphrase, salt).encrypt(nonce, msgspec.msgpack.encode(keys), checksum))


def unlock(locked: Locked, passphrase: str, checksum: bytes) -> Keys:
    try:
        data = _cipher(passphrase, locked.salt).decrypt(locked.nonce, locked.data, checksum)
    except InvalidTag:
        raise InvalidError("The passphrase is wrong, or the archive was altered.") from None
    return msgspec.msgpack.decode(data, type=Keys)


def _cipher(passphrase: str, salt: bytes) -> AESGCM:
    typed = unicodedata.normalize("NFKC", passphrase).encode(errors="surrogateescape")  # keyboards differ
    return AESGCM(Scrypt(salt, length=32, n=2**17, r=8, p=1).derive(typed))
