"""Gives a kernel the numbers by which it orders its changes to memory."""

from wakeful_common.messages import Stamps
from wakeful_common.store import Change
from wakeful_memory.stores import Stores
from wakeful_memory.vectors import Where, blocks_in

_TABLE = "stamps"
_RANGE = 10**9  # Qdrant compares stamps as floats, which are exact for millions of such ranges


async def reserve_stamps(stores: Stores) -> Stamps:
    """Each range has a row of its own, so that a commit which arrives late cannot lower the highest."""
    rows = await stores.records.scan(_TABLE, reverse=True)
    start = int(rows[0][0]) if rows else 1
    # The blocks may be ahead of the records: format 1 ordered them by time, and the records may have been lost.
    ahead = await blocks_in(stores.vectors, Where(None, between=("order", start, None)), 1, "-order")
    while ahead:
        start = max(ahead[0].order, ahead[0].stamp) + _RANGE
        ahead = await blocks_in(stores.vectors, Where(None, between=("stamp", start - _RANGE // 2, None)), 1)
    changes = [Change(_TABLE, f"{start + _RANGE:020}", b""), *(Change(_TABLE, key, None) for key, _ in rows)]
    await stores.records.commit(changes)
    return Stamps(start, start + _RANGE)
