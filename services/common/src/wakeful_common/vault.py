"""Encrypts secrets for a store. The key is kept apart from it, so a copy of the store gives none away."""

import base64
import hashlib
import hmac
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

from wakeful_common.errors import WakefulError

if TYPE_CHECKING:
    from cryptography.fernet import Fernet


class Vault:
    """Encrypts, decrypts and digests with one key, which it fetches on first use."""

    def __init__(self, get_key: Callable[[], str]) -> None:
        self._get_key = get_key

    def seal(self, secret: bytes) -> str:
        return self._cipher.encrypt(secret).decode()

    def open(self, sealed: str) -> bytes:
        from cryptography.fernet import InvalidToken

        try:
            return self._cipher.decrypt(sealed)
        except InvalidToken:
            raise WakefulError("it was stored under another encryption key") from None

    def can_open(self, sealed: str) -> bool:
        try:
            self.open(sealed)
        except WakefulError:
            return False
        return True

    def digest(self, data: bytes) -> str:
        """The same for the same data, and of no use to one who lacks the key."""
        return hmac.new(self._digest_key, data, hashlib.sha256).hexdigest()

    @cached_property
    def _digest_key(self) -> bytes:
        return hmac.digest(self._get_key().encode(), b"digest", "sha256")

    @cached_property
    def _cipher(self) -> "Fernet":
        from cryptography.fernet import Fernet  # only those who have secrets pay for the import

        return Fernet(base64.urlsafe_b64encode(hashlib.sha256(self._get_key().encode()).digest()))
