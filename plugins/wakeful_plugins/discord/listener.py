"""Hands events to the chat in order. They wait in a line, so that the gateway is read however long one takes."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

import msgspec

from wakeful_sdk import ToolError
from wakeful_sdk.chat import Chat, Incoming, Thread

from .gateway import Gateway
from .history import Bookmark, History
from .interactions import COMMAND, PRESS, Interaction, acknowledge, register_commands
from .messages import Message, MessageReader, message_of
from .rest import Rest

_CATCH_UP_TRIES = 8


class Listener:
    """Queues the gateway's events, and passes them to the chat in order."""

    _me = 0
    _bookmark: Bookmark

    def __init__(self, rest: Rest, chat: Chat, groups: str) -> None:
        self._rest, self._chat, self._has_groups = rest, chat, groups != "off"
        self._gateway, self._reader = Gateway(rest, chat.marks, self._line_up), MessageReader(rest, groups)
        # It outlives a connection, since a resumed session does not repeat what it has delivered.
        self._line: deque[Callable[[], Awaitable[None]]] = deque()
        self._has_work = asyncio.Event()
        self._acknowledgements: set[asyncio.Task[None]] = set()
        self._are_commands_registered, self._failed_catch_ups = False, 0

    async def listen(self) -> None:
        tasks = [asyncio.create_task(self._gateway.run()), asyncio.create_task(self._work())]
        try:
            await next(asyncio.as_completed(tasks))
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    def _line_up(self, name: str, data: Any) -> None:
        with self._chat.reading():
            match name:
                case "READY":
                    guilds = [int(each["id"]) for each in data["guilds"] if self._has_groups]
                    self._line.append(
                        partial(self._begin, int(data["user"]["id"]), guilds, self._rest.latest_snowflake)
                    )
                case "MESSAGE_CREATE":
                    message = message_of(data)
                    self._line.append(partial(self._take, message, message.id))
                case "INTERACTION_CREATE" if data["type"] in (COMMAND, PRESS):
                    interaction, is_taken = msgspec.convert(data, Interaction, strict=False), asyncio.Event()
                    self._line.append(partial(self._obey, interaction, is_taken))
                    task = asyncio.create_task(acknowledge(self._rest, self._chat, interaction, is_taken))
                    self._acknowledgements.add(task)
                    task.add_done_callback(self._acknowledgements.discard)
        self._has_work.set()

    async def _work(self) -> None:
        is_announced = False
        self._has_work.clear()
        while await self._has_work.wait():
            while self._line:
                with self._chat.reading():
                    await self._line[0]()
                self._line.popleft()
            self._has_work.clear()
            if not is_announced:
                is_announced = True
                self._chat.connected()

    async def _begin(self, me: int, guilds: list[int], began: int) -> None:
        """History is whole only up to `began`, since channels are read in turn. What is later comes in the line."""
        if self._me != me:
            self._me, self._bookmark = me, Bookmark(self._chat, me, began)
        if not self._bookmark.is_new:
            skips_failures = self._failed_catch_ups >= _CATCH_UP_TRIES
            history = History(self._rest, self._chat, self._bookmark.floor, skips_failures=skips_failures)
            try:
                missed = await history.missed(guilds)
            except ToolError:
                self._failed_catch_ups += 1
                raise
            for message in missed:
                with self._chat.reading():
                    await self._take(message, min(message.id, began))
        self._bookmark.note(complete_to=began)
        self._bookmark.is_new, self._failed_catch_ups = False, 0
        if not self._are_commands_registered:
            self._are_commands_registered = await register_commands(self._rest, self._chat, in_servers=self._has_groups)

    async def _take(self, message: Message, complete_to: int) -> None:
        if message.id not in self._bookmark:
            if incoming := await self._reader.incoming_of(message, self._me):
                await self._chat.receive(incoming)
            self._bookmark.note(message.id, complete_to=complete_to, matters=bool(incoming))

    async def _obey(self, interaction: Interaction, is_taken: asyncio.Event) -> None:
        if interaction.user:
            place = await self._reader.place_of(interaction.user.id, interaction.guild_id, interaction.channel_id)
            thread = Thread() if place.thread else None
            await self._chat.receive(
                Incoming(id=str(interaction.id), place=place, text=interaction.line, is_addressed=True, thread=thread)
            )
        is_taken.set()
