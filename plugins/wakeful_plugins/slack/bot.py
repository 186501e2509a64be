"""Listening and sending, through slack-sdk."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress
from email.utils import parsedate_to_datetime
from itertools import groupby
from typing import Any

import msgspec

from wakeful_sdk import Media, ToolError
from wakeful_sdk.chat import Attachment, Chat, Incoming, Passage, Place, Platform, Thread, label_of, render

from . import transfers
from .backlog import Backlog
from .mrkdwn import MRKDWN, escape
from .payloads import incoming_of, origin_of, pressed_in, thread_under
from .reactions import Reactions
from .socket_mode import Connection, connected
from .web_api import WebApi, explained

_HELLO_TIMEOUT_S = 30
_HEAD_START_S = 2  # missed messages go first, but Slack wants each new envelope acknowledged within 3 s


class _Frame(msgspec.Struct):
    type: str = ""
    envelope_id: str = ""
    reason: str = ""
    payload: Any = None


class Slack(Platform):
    """Slack as a chat platform."""

    text_limit = 3000  # that of a block, which a question is
    answered_by = "buttons apart"  # a press edits their message, and an edit has no way to keep links from unfurling

    def __init__(self, bot_token: str, app_token: str, url: str) -> None:
        self._api, self._app_token = WebApi(bot_token, url), app_token
        self._reactions: Reactions | None = None
        self._me = ""

    async def listen(self, chat: Chat) -> None:
        self._reactions = self._reactions or Reactions(self._api, chat.marks)
        with explained():
            identity = await self._api.auth_test()
        if not identity["bot_id"]:
            raise ToolError("the bot_token is not a bot's; use the one that begins with xoxb-")
        me, date = identity["user_id"], identity.headers.get("Date")
        self._me = me
        backlog = Backlog(self._api, chat, me, int(parsedate_to_datetime(date).timestamp() if date else time.time()))
        async with connected(self._api, self._app_token) as connection:
            if (hello := await asyncio.wait_for(_next_frame(connection, chat), _HELLO_TIMEOUT_S)).type != "hello":
                raise ToolError(f"Slack refused the connection ({hello.reason or 'it did not say hello'})")
            chat.connected()
            chores = [asyncio.create_task(backlog.catch_up()), asyncio.create_task(self._reactions.sweep())]
            try:
                await asyncio.wait(chores[:1], timeout=_HEAD_START_S)
                await _read(self._api, connection, chat, backlog, me)
            finally:
                for chore in chores:
                    chore.cancel()

    async def send_text(self, to: Place, text: str, choices: Sequence[str], key: str) -> None:
        await self._post(to, text=render(text, MRKDWN))

    async def send_question(self, to: Place, part: Sequence[Passage], choices: Sequence[str], key: str) -> None:
        notification = escape("".join(each.text for each in part)) or "What is your answer?"
        await self._post(to, text=notification, blocks=[_buttons(choices) if choices else _literal(part)], mrkdwn=False)

    async def send_file(self, to: Place, media: Media, key: str) -> None:
        with explained():
            await transfers.upload(self._api, media, await self._channel_of(to), to.thread)

    async def download(self, attachment: Attachment) -> bytes:
        with explained():
            return await transfers.download(self._api, attachment, self.download_limit_bytes)

    async def read_thread(self, message: Incoming) -> Thread:
        place = message.place
        with explained():
            channel = await self._channel_of(place)
            page = await self._api.conversations_replies(channel=channel, ts=place.thread or "", limit=1)
        return thread_under(page["messages"][0], place.account, self._me) if page["messages"] else Thread()

    async def show_typing(self, message: Incoming, is_on: bool) -> None:
        if self._reactions and (origin := origin_of(message)):
            await (self._reactions.add if is_on else self._reactions.remove)(*origin)

    def measure(self, text: str) -> int:
        return super().measure(escape(text))

    async def _post(self, to: Place, **content: Any) -> None:
        with explained():
            await self._api.chat_postMessage(
                channel=await self._channel_of(to),
                thread_ts=to.thread,
                link_names=False,
                unfurl_links=False,
                unfurl_media=False,
                **content,
            )

    async def _channel_of(self, place: Place) -> str:
        return place.group or await self._api.direct_channel(place.account)


async def _read(api: WebApi, connection: Connection, chat: Chat, backlog: Backlog, me: str) -> None:
    """Until Slack asks for a new connection, as it does every few hours."""
    while (frame := await _next_frame(connection, chat)).type != "disconnect":
        message = buttons = None
        with chat.reading():
            message = incoming_of(frame.type, frame.payload, me)
            buttons = pressed_in(frame.type, frame.payload)
        if message:
            await chat.receive(message)
        if frame.envelope_id:
            await connection.acknowledge(frame.envelope_id)
        if message:
            backlog.note(message)
        if message and buttons:
            with suppress(ToolError), explained():  # a second press is only told that nothing waits
                mark = escape(f"You chose: {label_of(message.text)}")
                await api.chat_update(channel=buttons[0], ts=buttons[1], text=mark, blocks=[])
    if frame.reason == "link_disabled":
        raise ToolError("Socket Mode has been turned off in the app's settings")


async def _next_frame(connection: Connection, chat: Chat) -> _Frame:
    while True:
        text = await connection.next_frame()
        with chat.reading():
            return msgspec.json.decode(text, type=_Frame)


def _literal(part: Sequence[Passage]) -> dict[str, Any]:
    """Rich text has no markup or escapes: a link or a mention would be an element of its own."""
    elements = [
        {"type": "rich_text_preformatted" if is_block else "rich_text_section", "elements": list(map(_styled, run))}
        for is_block, run in groupby(part, lambda each: each.style == "block")
    ]
    return {"type": "rich_text", "elements": elements}


def _styled(passage: Passage) -> dict[str, Any]:
    style = {"style": {passage.style: True}} if passage.style in ("bold", "code") else {}
    return {"type": "text", "text": passage.text, **style}


def _buttons(choices: Sequence[str]) -> dict[str, Any]:
    buttons = [
        {"type": "button", "action_id": each, "text": {"type": "plain_text", "text": label_of(each)}, "value": each}
        for each in choices
    ]
    return {"type": "actions", "elements": buttons}
