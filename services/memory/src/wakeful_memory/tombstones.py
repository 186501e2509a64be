"""The record of what was forgotten and when, which holds ids and no text."""

import msgspec

from wakeful_common.messages import ForgetRequest, Forgotten
from wakeful_common.store import Change, Store

_PAGE = 50


class Tombstones:
    """Records forgotten ids, so that a late write cannot bring a document back."""

    def __init__(self, records: Store) -> None:
        self._records = records

    async def find(self, request: ForgetRequest) -> Forgotten:
        """What an earlier try at the same request had found."""
        row = await self._records.get(_table(request.scope), _key(request))
        return msgspec.json.decode(row, type=Forgotten) if row else Forgotten(frozenset([request.id]))

    async def put(self, request: ForgetRequest, forgotten: Forgotten) -> None:
        await self._records.commit([Change(_table(request.scope), _key(request), msgspec.json.encode(forgotten))])

    async def since(self, scope: str, as_of: float) -> dict[str, float]:
        """When each id was last forgotten, if that was later."""
        times: dict[str, float] = {}
        below = None
        while rows := await self._records.scan(_table(scope), below=below, limit=_PAGE, reverse=True):
            for below, row in rows:
                if (at := float(below.partition(" ")[0])) <= round(as_of, 6):
                    return times
                for each in msgspec.json.decode(row, type=Forgotten).ids:
                    times.setdefault(each, at)
        return times


def _table(scope: str) -> str:
    return f"tombstones:{scope}"


def _key(request: ForgetRequest) -> str:
    return f"{request.at:020.6f} {request.id}"
