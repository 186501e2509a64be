"""Tools for messages."""

from contextlib import suppress
from datetime import datetime
from typing import Annotated, Any

from msgspec import Meta

from wakeful_sdk import Plugin, ToolContext

from .access import Access, Number, chat_of, outside
from .actions import Json
from .history import page_of
from .segments import described, message_of, segment
from .transfers import send_segments


def offer(plugin: Plugin, access: Access) -> None:
    @plugin.tool(title="Send a QQ message", effect="sends", destinations=["user", "group"])
    async def qq_send(
        context: ToolContext,
        text: Annotated[str, Meta(min_length=1, max_length=3000)],
        user: Number | None = None,
        group: Number | None = None,
        reply_to: int | None = None,
        mention: Annotated[tuple[Number, ...], Meta(max_length=20)] = (),
    ) -> str:
        """Send a QQ message, as plain text, to a user or a group. It can quote a message, and @ members of a group."""
        segments = [segment("reply", id=str(reply_to))] if reply_to else []
        for member in mention if group else ():
            segments += [segment("at", qq=str(member)), segment("text", text=" ")]
        segments.append(segment("text", text=text))
        return f"Sent as message {await send_segments(access.as_owner(context), chat_of(user, group), segments)}."

    @plugin.tool(title="Withdraw a QQ message", effect="destroys")
    async def qq_recall(context: ToolContext, message_id: int) -> str:
        """Recall (withdraw, delete) a QQ message. For someone else's, the account must be an admin of the group."""
        await access.as_owner(context).call("delete_msg", message_id=message_id)
        return "Recalled."

    @plugin.tool(title="Read a QQ chat's history", read_only=True, effect="reads")
    async def qq_history(
        context: ToolContext,
        user: Number | None = None,
        group: Number | None = None,
        count: Annotated[int, Meta(ge=1, le=100)] = 20,
        before: int | None = None,
    ) -> str:
        """Read the chat history of a QQ group or friend, oldest first. `before` a message id reads further back."""
        shown = []
        for raw in await page_of(access.as_owner(context), chat_of(user, group), count + bool(before), before):
            with suppress(ValueError):
                shown.append(_shown(raw, 500))
        return outside([each for each in shown if each["message_id"] != before][-count:])

    @plugin.tool(title="Read a QQ message", read_only=True, effect="reads")
    async def qq_message(context: ToolContext, message_id: int) -> str:
        """Read one QQ message in full."""
        return outside(_shown(await access.as_owner(context).call("get_msg", message_id=message_id), 10_000))


def _shown(raw: Any, limit: int) -> Json:
    message = message_of(raw)
    text = described(message)
    return {
        "message_id": message.message_id,
        "time": datetime.fromtimestamp(message.time).astimezone().isoformat(timespec="minutes"),
        "user": message.user_id,
        "name": message.author,
        "text": text if len(text) <= limit else f"{text[:limit]}…",
    } | ({"reply_to": message.answered_id} if message.answered_id else {})
