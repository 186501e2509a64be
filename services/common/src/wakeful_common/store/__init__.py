"""The durable store behind the journal: ordered tables of bytes, atomic commits, and fenced leases."""

from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from typing import NamedTuple, Protocol

from wakeful_common.errors import WakefulError

FORMAT_VERSION = 2  # with the transcript, which an earlier kernel would neither add to nor forget in


class Change(NamedTuple):
    table: str
    key: str
    value: bytes | None  # None deletes the key


class Lease(NamedTuple):
    name: str
    epoch: int


class LeaseLostError(WakefulError):
    def __init__(self, name: str) -> None:
        super().__init__(f"Another {name} has taken over this store, so this one stops.")


class Store(Protocol):
    """Every method raises UnavailableError while the store cannot be reached or written."""

    async def get(self, table: str, key: str) -> bytes | None: ...

    async def scan(
        self, table: str, *, below: str | None = None, limit: int | None = None, reverse: bool = False
    ) -> list[tuple[str, bytes]]:
        """Rows in the order of their keys' UTF-8 bytes."""

    async def tables(self) -> list[str]:
        """Those that have a row, sorted."""

    async def commit(self, changes: Sequence[Change], lease: Lease | None = None) -> None:
        """Apply all of the changes in order, durably, or none. Raises LeaseLostError if `lease` has passed on.

        One that fails or is cancelled may take effect all the same, but never after a later one.
        """

    def lease(self, name: str) -> AbstractAsyncContextManager[Lease]:
        """Be the only holder of `name`. Raises ConflictError if another lives, and LeaseLostError once displaced."""
