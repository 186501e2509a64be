"""Where the bytes of media are kept, by key: lower-case hex of up to 64 characters."""

import re
from collections.abc import Collection
from typing import Protocol

from wakeful_common.errors import InvalidError


class BlobStore(Protocol):
    """A key always names the same bytes. Every method raises UnavailableError when the store cannot be used."""

    async def put(self, key: str, data: bytes) -> None:
        """Durable on return. It may be repeated, also by two replicas at once."""

    async def get(self, key: str) -> bytes | None: ...

    async def delete(self, key: str) -> None:
        """A key that is not there is no error."""

    async def keys(self) -> list[str]:
        """Sorted."""

    async def lost(self, expected: Collection[str] = ()) -> list[str]:
        """Those of `expected` that are not there, and any others that the store knows to have gone missing."""

    async def check(self) -> None: ...


def is_key(text: str) -> bool:
    return bool(re.fullmatch("[0-9a-f]{1,64}", text))


def require_key(key: str) -> None:
    if not is_key(key):
        raise InvalidError("A media key is lower-case hex of up to 64 characters.")
