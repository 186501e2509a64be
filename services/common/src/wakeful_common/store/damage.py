"""Noticing that a store is damaged, before a service opens it and makes that worse.

An empty store looks like a new one. So once a service has set a store up, it leaves a witness: a file in `in-use/` in
its data folder, which says where that store is. A store that has a witness must never be found empty. Backup and
restore open the stores without these checks, and whatever they have set up satisfies the witness.
"""

import asyncio
import os
import shlex
import sqlite3
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from pathlib import Path
from typing import NamedTuple, TypeVar

from wakeful_common.backups import kept_backups
from wakeful_common.errors import UnavailableError
from wakeful_common.home import has_served, read_file, write_file

_Store = TypeVar("_Store")

_FOLDER = "in-use"
_COMPOSE = "docker compose run --rm -T backup"
LOSSES = {  # what a repair gives up, by the store's title
    "journal": "open messages, the chat, people, residents, and plugins' settings and grants",
    "gateway": "saved keys, the choice of models, the daily cap, prices and the record of spending",
    "memory": "memory's bookkeeping, but no document or fact",
    "vectors": "the documents that cannot be read",
    "graph": "the facts that were distilled from documents",
    "media": "the missing pictures and files",
}


class DamageError(UnavailableError):
    def __init__(self, cause: str, home: Path, title: str = "") -> None:
        self.cause, self.fix = cause, way_back(home, title)
        super().__init__(f"{cause} {self.fix}")


def restore_advice(newest: Path | None) -> str:
    if newest:
        return f"`wakeful restore --replace {shlex.quote(str(newest))}`, which puts back the newest backup"
    return "`wakeful restore --replace FILE`, if you have a backup"


def has_witnesses(home: Path) -> bool:
    return (home / _FOLDER).is_dir()


def way_back(home: Path, title: str) -> str:
    restore = restore_advice(next(iter(kept_backups(home)), None))
    return (
        f"Stop Wakeful. `wakeful repair` gives up {LOSSES.get(title, 'what was lost')}, and keeps the rest. "
        f"Or run {restore}. That erases all that is newer than the backup, the workspace's files included. "
        f"Under compose, write `{_COMPOSE}` for `wakeful`."
    )


class Witness(NamedTuple):
    """Remembers that one store has been set up. If the settings name another place for it, that may be empty."""

    home: Path
    title: str
    place: str

    def refuse_empty(self, shown: Path | None = None) -> None:
        """For a store that was found empty. Raises DamageError unless it is new."""
        if self._has_seen_it():
            cause = f"{shown or self.place} has lost its data: the {self.title} store is empty."
            raise DamageError(cause, self.home, self.title)

    def record(self) -> None:
        if not self._has_seen_it():
            (self.home / _FOLDER).mkdir(parents=True, exist_ok=True)
            write_file(self.home / _FOLDER / self.title, self.place)

    def _has_seen_it(self) -> bool:
        return read_file(self.home / _FOLDER / self.title) == self.place


class EmbeddedStore(NamedTuple):
    """A store in the data folder.

    `inspect` changes nothing. It returns the format, or 0 if the store is empty, and raises ValueError for damage.
    """

    title: str
    path: Path
    inspect: Callable[[Path], int]
    known_format: int

    @property
    def witness(self) -> Witness:
        return Witness(self.path.parent, self.title, self.path.name)

    def examine(self) -> int:
        """Returns its format, or 0 if it is new. Raises DamageError, or UnavailableError if it cannot be read."""
        home, is_there = self.path.parent, os.path.lexists(self.path)
        try:
            found = self.inspect(self.path) if is_there else 0
            if is_there and not found and has_served(home):  # which needs no witness
                raise ValueError("it has been emptied")
        except (sqlite3.OperationalError, OSError) as error:
            raise UnavailableError(f"{self.path} cannot be read: {error}.") from None
        except (sqlite3.DatabaseError, ValueError) as error:
            raise DamageError(f"{self.path} is damaged: {error}.", home, self.title) from None
        if not found:
            self.witness.refuse_empty(self.path)
        return found

    @asynccontextmanager
    async def guarding(self, opening: AbstractAsyncContextManager[_Store]) -> AsyncIterator[_Store]:
        await asyncio.to_thread(self.examine)
        async with witnessed(self.witness, opening) as store:
            yield store


@asynccontextmanager
async def witnessed(witness: Witness, opening: AbstractAsyncContextManager[_Store]) -> AsyncIterator[_Store]:
    async with opening as store:
        await asyncio.to_thread(witness.record)
        yield store
