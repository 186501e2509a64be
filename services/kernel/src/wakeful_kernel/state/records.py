"""A small table that is read from memory, and written through the journal's writer."""

import asyncio
from collections.abc import AsyncIterator, Iterator, Mapping
from typing import TypeVar

import msgspec

from wakeful_common.store import Change, Store
from wakeful_kernel.state.journal_writer import JournalWriter

_Record = TypeVar("_Record")

_PAGE = 500


class Records(Mapping[str, _Record]):
    """One table's rows. A change shows at once. Await what it returns before telling anyone that it is made."""

    def __init__(self, table: str, rows: dict[str, _Record], writer: JournalWriter) -> None:
        self._table, self._rows, self._writer = table, rows, writer

    def put(self, key: str, record: _Record) -> asyncio.Future[None]:
        self._rows[key] = record
        return self._writer.write([Change(self._table, key, msgspec.json.encode(record))])

    def delete(self, key: str) -> asyncio.Future[None]:
        self._rows.pop(key, None)
        return self._writer.write([Change(self._table, key, None)])

    def __getitem__(self, key: str) -> _Record:
        return self._rows[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._rows)

    def __len__(self) -> int:
        return len(self._rows)


async def load_records(store: Store, writer: JournalWriter, table: str, kind: type[_Record]) -> Records[_Record]:
    return Records(table, {key: msgspec.json.decode(row, type=kind) for key, row in await store.scan(table)}, writer)


async def every_row(store: Store, table: str) -> AsyncIterator[tuple[str, bytes]]:
    """Of a table that is too large to load, from its last key."""
    below = None
    while rows := await store.scan(table, below=below, limit=_PAGE, reverse=True):
        for row in rows:
            yield row
        below = rows[-1][0]
