"""The owner's approvals for one message, as permission requests. They can still be answered anywhere else."""

import asyncio
import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import msgspec
from acp import RequestError, schema

from wakeful_cli.acp.calls import ToolCallView
from wakeful_cli.acp.session import Session
from wakeful_common.errors import NotFoundError, WakefulError
from wakeful_common.tasks import Background

_LOOK_EVERY_S = 2  # the feed may miss a question, and never tells of an answer
_OPTIONS = [
    schema.PermissionOption(option_id="once", name="Allow", kind="allow_once"),
    schema.PermissionOption(option_id="always", name="Always allow", kind="allow_always"),
    schema.PermissionOption(option_id="deny", name="Deny", kind="reject_once"),
]


class _Approval(msgspec.Struct):
    id: str
    tool: str
    arguments: dict[str, Any]
    reason: str


class ApprovalRelay:
    """Shows one message's pending approvals as permission requests, and passes the answers to Wakeful."""

    def __init__(self, session: Session, message_id: str, calls: ToolCallView, cancel: Callable[[], None]) -> None:
        self._session, self._message_id, self._calls, self._cancel = session, message_id, calls, cancel
        self._needs_look = asyncio.Event()

    def look(self) -> None:
        self._needs_look.set()

    async def relay(self, tasks: Background) -> None:
        questions: dict[str, asyncio.Task[None]] = {}
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(_LOOK_EVERY_S):
                    await self._needs_look.wait()
            self._needs_look.clear()
            try:
                listing = await self._session.client.request("GET", "approvals")
            except WakefulError:
                continue
            own = [each for each in listing["pending"] if each["message_id"] == self._message_id]
            pending = {each["id"]: msgspec.convert(each, _Approval) for each in own}
            for answered in questions.keys() - pending.keys():
                questions.pop(answered).cancel()
            for new in pending.keys() - questions.keys():
                questions[new] = tasks.spawn(self._ask(pending[new]))

    async def _ask(self, approval: _Approval) -> None:
        # Not every editor shows the raw input, and the owner must see what they allow.
        arguments = json.dumps(approval.arguments, indent=2, ensure_ascii=False)
        call = schema.ToolCallUpdate(
            tool_call_id=await self._calls.id_for(approval.tool) or approval.id,
            title=approval.tool,
            status="pending",
            raw_input=approval.arguments,
            content=[
                schema.ContentToolCallContent(
                    content=schema.TextContentBlock(text=f"{approval.reason}\n\n```json\n{arguments}\n```".lstrip())
                )
            ],
        )
        gets_secret = "[secret." in approval.reason  # which is never allowed for good
        options = [option for option in _OPTIONS if not (gets_secret and option.kind == "allow_always")]
        try:
            response = await self._session.editor.request_permission(
                session_id=self._session.id, tool_call=call, options=options
            )
        except (RequestError, ConnectionError, ValueError):  # it goes on waiting for an answer from elsewhere
            return
        if isinstance(response.outcome, schema.AllowedOutcome):
            chosen = response.outcome.option_id
            await self._answer(approval, chosen if chosen in ("once", "always") else "deny")
        else:
            self._cancel()

    async def _answer(self, approval: _Approval, answer: str) -> None:
        """Through a restart, which the question outlives."""
        while True:
            with suppress(WakefulError):
                with suppress(NotFoundError):  # it was answered elsewhere first
                    await self._session.client.request("POST", f"approvals/{approval.id}", {"answer": answer})
                return
            await asyncio.sleep(_LOOK_EVERY_S)
