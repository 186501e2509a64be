"""What the agent has done, for plugins that keep an audit log. An entry lands in one write with what it tells of."""

import asyncio
from collections.abc import Callable
from typing import Any

import msgspec

from wakeful_common.store import Change, Store
from wakeful_kernel.state.frame import Input
from wakeful_kernel.state.journal_writer import JournalWriter
from wakeful_kernel.state.records import every_row
from wakeful_sdk import AuditEntry

_TABLE = "audit"
_BATCH = 500
_ARGUMENTS_LIMIT_CHARS = 2000

_decode = msgspec.json.Decoder(AuditEntry).decode


class AuditTrail:
    """Numbers the entries, and keeps them until the plugins that want them have them."""

    def __init__(self, store: Store, writer: JournalWriter, new_key: Callable[[], str]) -> None:
        self._store, self._writer, self._new_key = store, writer, new_key
        self.is_wanted: Callable[[], bool] = lambda: False
        self.has_grown = asyncio.Event()
        self.handing_over = asyncio.Lock()  # held while entries are on their way to a plugin

    def note(self, kind: Any, item: Input, at: float, **details: object) -> None:
        """Call this with no await between it and the write that it tells of."""
        if self.is_wanted():
            if "arguments" in details:
                details["arguments"] = msgspec.json.encode(details["arguments"]).decode()[:_ARGUMENTS_LIMIT_CHARS]
            key = self._new_key()
            entry = AuditEntry(
                number=int(key), at=at, type=kind, message_id=item.id, sender=item.sender, details=details
            )
            self._writer.write([Change(_TABLE, key, msgspec.json.encode(entry))], on_written=self.has_grown.set)

    async def oldest(self) -> dict[str, AuditEntry]:
        rows = await self._store.scan(_TABLE, limit=_BATCH)
        return {key: _decode(value) for key, value in rows}

    async def drop(self, keys: list[str]) -> None:
        await self._writer.write([Change(_TABLE, key, None) for key in keys])

    async def erase(self, user: str) -> None:
        """Afterwards no entry of theirs reaches a plugin."""
        async with self.handing_over:
            rows = every_row(self._store, _TABLE)
            await self.drop([key async for key, row in rows if _decode(row).sender.user == user])
