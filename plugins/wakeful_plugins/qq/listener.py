"""Hands the chat what was missed, and then what comes, for as long as one connection lasts."""

import time
from contextlib import suppress
from typing import Any

from msgspec import convert
from msgspec.structs import replace

from wakeful_sdk import ToolError, UndeliverableError
from wakeful_sdk.chat import Chat, Incoming, RepliedTo

from .actions import Actions, FailedError, Json
from .connection import Events
from .friend_requests import FriendRequests
from .history import CATCH_UP_LIMIT, Bookmark, read_since
from .segments import Message, described, incoming_of, message_of

SIGNED_OUT = "QQ is signed out; sign in again in NapCat"
_UNREADABLE = (FailedError, UndeliverableError, ValueError, LookupError, TypeError)


class Listener:
    """Turns one connection's events into the chat's incoming messages."""

    def __init__(self, chat: Chat, actions: Actions, requests: FriendRequests, groups: str, me: int) -> None:
        self._chat, self._actions, self._requests, self._groups, self._me = chat, actions, requests, groups, me
        self._bookmark = Bookmark(chat.marks, me)

    async def run(self, events: Events) -> None:
        began_at = time.time()
        if not self._bookmark.is_new:
            await self._catch_up()
        self._bookmark.advance(began_at)
        self._chat.connected()
        while True:
            event = await events.next()
            with self._chat.reading():
                await self._handle(event)

    async def _handle(self, event: Json) -> None:
        match event:
            case {"post_type": "message"}:
                if await self._take(message := message_of(event)) or self._bookmark.is_due(message.time):
                    self._bookmark.advance(message.time)
            case {"meta_event_type": "heartbeat", "status": {"online": False}} | {"notice_type": "bot_offline"}:
                raise ToolError(SIGNED_OUT)  # and so the bookmark stays where it is
            case {"meta_event_type": "heartbeat"}:
                self._bookmark.advance(event["time"])
            case {"post_type": "request", "request_type": "friend"}:
                self._requests.add(event)

    async def _catch_up(self) -> None:
        chats = [{"user_id": int(each)} for each in await self._chat.accounts() if each.isdecimal()]
        if chats and self._groups != "off":
            chats += [{"group_id": each["group_id"]} for each in await self._actions.call("get_group_list")]
        for chat in chats:
            for raw in await self._missed_in(chat):
                with self._chat.reading():
                    await self._take(message_of(raw))

    async def _missed_in(self, chat: Json) -> list[Any]:
        """One conversation that cannot be read does not keep the channel down."""
        [number] = chat.values()
        try:
            with self._chat.reading():
                missed, is_all = await read_since(self._actions, chat, self._bookmark.since)
                if not is_all:
                    self._chat.report(
                        "history", f"only the last {CATCH_UP_LIMIT} missed messages of {number} were read"
                    )
                return missed
        except (FailedError, UndeliverableError) as error:
            self._chat.report("history", f"messages of {number} may have been missed: {error}")
        return []

    async def _take(self, message: Message) -> bool:
        """Whether it was for the agent. The chatter of groups is not worth a write each."""
        if message in self._bookmark or not (incoming := incoming_of(message, self._me)):
            return False
        if (message.answered_id or incoming.quoted) and str(message.user_id) in await self._chat.accounts():
            incoming = await self._with_quotes(incoming, message)
        await self._chat.receive(incoming)
        self._bookmark.add(message)
        return not message.group or incoming.is_addressed or self._groups == "all"

    async def _with_quotes(self, incoming: Incoming, message: Message) -> Incoming:
        """An event has only the ids of the message that it answers, and of those that it forwards."""
        if message.answered_id:
            reply_to = RepliedTo(id=str(message.answered_id))
            with suppress(*_UNREADABLE):
                earlier = message_of(await self._actions.call("get_msg", message_id=message.answered_id, timeout_s=10))
                is_own = earlier.user_id == self._me
                reply_to = replace(reply_to, text=described(earlier), author=earlier.author, is_own=is_own)
            incoming = replace(incoming, reply_to=reply_to, is_addressed=incoming.is_addressed or reply_to.is_own)
        if any(each.type == "forward" for each in message.segments):
            with suppress(*_UNREADABLE):
                found = await self._actions.call("get_forward_msg", message_id=str(message.message_id), timeout_s=10)
                lines = [
                    f"{each.author}: {described(each)}"
                    for each in convert(found["messages"], list[Message], strict=False)
                ]
                incoming = replace(incoming, quoted="\n".join([incoming.quoted, *lines]))
        return incoming
