"""Writing records into the back ends."""

import asyncio
from collections.abc import Callable, Iterable, Iterator

from wakeful_backup.records import Blob, Chunk, Content, End, Fact, Member, Point, Row
from wakeful_backup.storage import Storage
from wakeful_common.store import Change

_BATCH_RECORDS = 500
_BATCH_BYTES = 4 << 20


async def fill(storage: Storage, records: Iterable[Content | End], place: Callable[[Member], None]) -> None:
    for batch in _batches(record for record in records if not isinstance(record, End)):
        rows, facts = [r for r in batch if isinstance(r, Row)], [r for r in batch if isinstance(r, Fact)]
        for service in {row.service for row in rows}:
            changes = [Change(row.table, row.key, row.value) for row in rows if row.service == service]
            await storage.stores[service].commit(changes)
        if entries := [each.entry() for each in batch if isinstance(each, Point)]:
            await storage.vectors.upsert(entries)
        for scope in {fact.scope for fact in facts}:
            await storage.graph.add(scope, [fact.edge for fact in facts if fact.scope == scope])
        for record in batch:
            if isinstance(record, Blob):
                await storage.blobs.put(record.key, record.data)
            elif not isinstance(record, Row | Point | Fact):
                place(record)
        await asyncio.sleep(0)  # the leases are renewed on this loop


def _batches(records: Iterable[Content]) -> Iterator[list[Content]]:
    batch: list[Content] = []
    size = 0
    for record in records:
        batch.append(record)
        match record:
            case Row(value=data) | Point(block=data) | Blob(data=data) | Chunk(data=data):
                size += len(data)
        if len(batch) == _BATCH_RECORDS or size >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    yield batch
