"""One prompt, as one message.

The protocol cannot take a message chunk back, and Wakeful may void or replace a preview. So previews go out as
thoughts, and the one message chunk is the final reply.
"""

import asyncio
import uuid
from contextlib import suppress
from typing import Any

from acp import schema

from wakeful_cli.acp.approvals import ApprovalRelay
from wakeful_cli.acp.calls import ToolCallView
from wakeful_cli.acp.content import Message, fenced
from wakeful_cli.acp.session import Session
from wakeful_cli.approvals import is_question
from wakeful_cli.changes import changes_in
from wakeful_common.errors import WakefulError
from wakeful_common.messages import MessageState
from wakeful_common.tasks import Background, background

_LAST_STOP_S, _RECONNECT_S = 5, 1


class PromptRun:
    """Sends one prompt as a message, and relays its progress to the editor until it ends."""

    def __init__(self, session: Session) -> None:
        self.session, self._client, self._id = session, session.client, uuid.uuid4().hex
        self._is_cancelled = asyncio.Event()
        self._calls = ToolCallView(session, self._id)
        self._approvals = ApprovalRelay(session, self._id, self._calls, self.cancel)
        self._is_previewing = self._has_thought = False

    def cancel(self) -> None:
        self._is_cancelled.set()

    async def run(self, message: Message) -> str | None:
        """Gives the reply, or None if the task was stopped."""
        if self._is_cancelled.is_set():
            return None
        try:
            async with background() as tasks:
                state = await self._converse(message, tasks)
        except asyncio.CancelledError:  # the editor has left, or has withdrawn the request
            with suppress(WakefulError, TimeoutError):
                async with asyncio.timeout(_LAST_STOP_S):
                    await self._client.stop(self._id)
            raise
        except WakefulError:
            await self._calls.end_all("failed")
            raise
        await self._calls.finish(has_reply=state.reply is not None)
        if text := "\n\n".join(filter(None, [state.reply, fenced(changes_in(state)) if state.changes else ""])):
            await self.session.show(schema.AgentMessageChunk(content=schema.TextContentBlock(text=text)))
        if self._is_cancelled.is_set():  # the protocol wants that answer, even if the stop came too late
            return None
        if state.status == "failed":
            raise WakefulError(state.error or "The task failed.")
        return state.reply

    async def _converse(self, message: Message, tasks: Background) -> MessageState:
        tasks.spawn(self._watch(is_listening := asyncio.Event()))
        await is_listening.wait()
        await self._client.send(self._id, message.words, self.session.user, level=0, quoted=message.quoted)
        tasks.spawn(self._stop_when_cancelled())
        tasks.spawn(self._approvals.relay(tasks))
        return await self._client.outcome(self._id)

    async def _stop_when_cancelled(self) -> None:
        await self._is_cancelled.wait()
        try:
            await self._client.stop(self._id)
        except WakefulError as error:
            raise WakefulError(f"The task could not be stopped. {error}") from None

    async def _watch(self, is_listening: asyncio.Event) -> None:
        while True:
            async for name, event in self._client.events(is_listening):
                # A guest's call raises a notice for the owner under the same id, which the guest must not read.
                if (event["id"], event["user"]) == (self._id, self.session.user):
                    await self._show(name, event)
            await asyncio.sleep(_RECONNECT_S)

    async def _show(self, name: str, event: dict[str, Any]) -> None:
        match name:
            case "delta":
                if not self._is_previewing:
                    await self._calls.refresh(is_round_over=True)
                await self._think(event["text"], is_new=not self._is_previewing)
            case "tool":
                await self._calls.note_start()
            case "notice" if is_question(event["text"]):
                self._approvals.questions.look()
            case "notice":
                await self._think(event["text"], is_new=True)
        if name in ("delta", "reset", "tool", "notice") or event.get("status") == "suspended":
            self._is_previewing = name == "delta"

    async def _think(self, text: str, is_new: bool) -> None:
        gap, self._has_thought = "\n\n" * (is_new and self._has_thought), True
        await self.session.show(schema.AgentThoughtChunk(content=schema.TextContentBlock(text=gap + text)))
