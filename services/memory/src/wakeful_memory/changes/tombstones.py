"""The record of what was forgotten, which holds ids and no text.

tombstones:SCOPE    a forgetting's key and first id -> what it has found, for its next try
forgotten:SCOPE     stamp -> the ids that went under it, for writers with a lower stamp
"""

import msgspec

from wakeful_common.messages import ForgetRequest, Forgotten
from wakeful_common.store import Change, Store

_PAGE = 20


class _Try(msgspec.Struct):
    stamp: int = 0


class Tombstones:
    """Records forgotten ids, so that a slow writer cannot bring a document back."""

    def __init__(self, records: Store) -> None:
        self._records = records

    async def find(self, request: ForgetRequest) -> Forgotten:
        """What an earlier try at the same request had found."""
        row = await self._records.get(*_place_of(request))
        return msgspec.json.decode(row, type=Forgotten) if row else Forgotten(frozenset(request.ids))

    async def put(self, request: ForgetRequest, forgotten: Forgotten) -> None:
        """It takes the place of an earlier try's, so a forgetting that is stuck does not fill the store."""
        place, by_stamp = _place_of(request), f"forgotten:{request.scope}"
        earlier = msgspec.json.decode(await self._records.get(*place) or b"{}", type=_Try).stamp
        changes = [Change(by_stamp, f"{request.stamp:020}", msgspec.json.encode(forgotten.ids))]
        if earlier <= request.stamp:
            row = msgspec.json.encode(msgspec.structs.asdict(forgotten) | {"stamp": request.stamp})
            changes = [Change(by_stamp, f"{earlier:020}", None), *changes, Change(*place, row)]
        await self._records.commit(changes)

    async def after(self, scope: str, stamp: int) -> set[str]:
        """The ids that were forgotten under a higher stamp."""
        ids: set[str] = set()
        below, limit = None, 1  # most often there are none, and a row may be large
        while rows := await self._records.scan(f"forgotten:{scope}", below=below, limit=limit, reverse=True):
            for below, row in rows:
                if int(below) <= stamp:
                    return ids
                ids |= msgspec.json.decode(row, type=set[str])
            limit = _PAGE
        return ids


def _place_of(request: ForgetRequest) -> tuple[str, str]:
    return f"tombstones:{request.scope}", f"{request.key} {request.ids[0]}"
