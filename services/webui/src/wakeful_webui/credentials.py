"""The owner's token, and the expiring passes signed with it. Changing the token revokes every pass."""

import hashlib
import hmac
import time
from typing import Literal

from wakeful_common.errors import InvalidError

COOKIE = "wakeful_session"
_TOKEN_MIN_CHARS, _TOKEN_MIN_DIFFERENT_CHARS = 16, 6

Purpose = Literal["link", "session"]
LIFETIME_S: dict[Purpose, int] = {"link": 24 * 3600, "session": 30 * 24 * 3600}


def require_unguessable(token: str) -> None:
    """Wrong tries are not counted: behind a proxy all share one address, so anyone could lock the owner out."""
    if len(token) < _TOKEN_MIN_CHARS or len(set(token)) < _TOKEN_MIN_DIFFERENT_CHARS:
        raise InvalidError(
            f"The owner's token could be guessed. Set WAKEFUL_TOKEN to at least {_TOKEN_MIN_CHARS} random "
            "characters, or leave it out and Wakeful makes one."
        )


class Credentials:
    """Checks the owner's token, and issues and checks passes."""

    def __init__(self, token: str) -> None:
        self._token = token.encode()

    def is_token(self, candidate: str) -> bool:
        return hmac.compare_digest(candidate.encode(), self._token)

    def issue(self, purpose: Purpose) -> str:
        """A link is printed to logs and a cookie sits in a browser, so neither holds the token itself."""
        return self._signed(purpose, str(int(time.time()) + LIFETIME_S[purpose]))

    def is_valid(self, purpose: Purpose, candidate: str) -> bool:
        expiry = candidate.partition(".")[0]
        return (
            hmac.compare_digest(candidate.encode(), self._signed(purpose, expiry).encode())
            and int(expiry) > time.time()
        )

    def _signed(self, purpose: Purpose, expiry: str) -> str:
        return f"{expiry}.{hmac.new(self._token, f'{purpose}.{expiry}'.encode(), hashlib.sha256).hexdigest()[:32]}"
