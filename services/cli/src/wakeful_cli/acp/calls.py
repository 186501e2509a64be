"""A message's tool calls, as the editor shows them.

The feed only says that some tool has started. The history has each call, and what the person may see of it.
"""

import asyncio
from typing import Literal

import msgspec
from acp import schema

from wakeful_cli.acp.session import Session
from wakeful_common.errors import WakefulError
from wakeful_common.messages import PastCall


class ToolCallView:
    """Tracks one message's tool calls, and keeps the editor's display of them up to date."""

    def __init__(self, session: Session, message_id: str) -> None:
        self._session, self._message_id = session, message_id
        self._shown: list[PastCall] = []
        self._open: set[int] = set()
        self._awaiting_start: set[int] = set()
        self._lock = asyncio.Lock()

    async def note_start(self) -> None:
        await self.refresh(is_round_over=False)
        while self._awaiting_start:
            if (place := self._awaiting_start.pop()) in self._open:
                await self._session.show(schema.ToolCallProgress(tool_call_id=self._id(place), status="in_progress"))

    async def id_for(self, tool: str) -> str | None:
        """Of the call that waits for approval."""
        await self.refresh(is_round_over=False)
        for place in sorted(self._open - self._awaiting_start):
            if self._shown[place].name == tool:
                self._awaiting_start.add(place)
                return self._id(place)
        return None

    async def refresh(self, is_round_over: bool) -> None:
        """A guest sees no results, so their calls end when the model speaks again."""
        async with self._lock:
            earlier = set(self._open)
            for place, call in enumerate(await self._from_history()):
                if place == len(self._shown):
                    await self._start(call)
                if call.result is not None and place in self._open:
                    await self._end(place, "completed" if call.outcome == "ran" else "failed", call.result)
            if is_round_over and self._session.user is not None:
                for place in sorted(earlier & self._open):
                    await self._end(place, "completed")

    async def finish(self, has_reply: bool) -> None:
        await self.refresh(is_round_over=False)
        await self.end_all("completed" if has_reply else "failed")

    async def end_all(self, status: Literal["completed", "failed"]) -> None:
        for place in sorted(self._open):
            await self._end(place, status)

    async def _from_history(self) -> list[PastCall]:
        try:
            entries = await self._session.client.history(self._session.user)
        except WakefulError:  # the reply matters, and this does not
            return []
        calls: object = next((entry["tools"] for entry in entries if entry["id"] == self._message_id), [])
        return msgspec.convert(calls, list[PastCall])

    async def _start(self, call: PastCall) -> None:
        self._open.add(place := len(self._shown))
        self._shown.append(call)
        await self._session.show(
            schema.ToolCallStart(
                tool_call_id=self._id(place), title=call.name, status="in_progress", raw_input=call.arguments or None
            )
        )

    async def _end(self, place: int, status: Literal["completed", "failed"], result: str = "") -> None:
        update = schema.ToolCallProgress(tool_call_id=self._id(place), status=status)
        if result:
            update.content = [schema.ContentToolCallContent(content=schema.TextContentBlock(text=result))]
        await self._session.show(update)
        self._open.discard(place)

    def _id(self, place: int) -> str:
        return f"{self._message_id}-{place}"
