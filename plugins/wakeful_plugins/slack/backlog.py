"""Reads the direct messages that came while there was no connection, which Slack offers again for only minutes."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from decimal import Decimal
from typing import Any

from msgspec import convert
from slack_sdk.web.async_slack_response import AsyncSlackResponse

from wakeful_sdk import ToolError, UndeliverableError
from wakeful_sdk.chat import Chat, Incoming, RateLimitedError

from .payloads import Timestamp, message_of, origin_of
from .web_api import WebApi, explained

_REACH_S = 7 * 86_400
_PAGE_SIZE, _PAGE_LIMIT = 200, 25
_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 1, 60

_Method = Callable[..., Awaitable[AsyncSlackResponse]]


class Backlog:
    """Catches up on direct messages for one connection.

    Its mark is a time, by Slack's clock, up to which all direct messages have been taken.
    """

    def __init__(self, api: WebApi, chat: Chat, me: str, now: int) -> None:
        self._api, self._chat, self._me, self._mark = api, chat, me, f"read by {me}"
        if chat.marks.get(self._mark) is None:
            chat.marks.set(self._mark, str(now))
        self._since = max(Decimal(chat.marks.get(self._mark)), Decimal(now - _REACH_S))
        self._newest, self._is_read = max(self._since, Decimal(now)), False

    def note(self, message: Incoming) -> None:
        """A stranger's counts too, or it would be served once they are paired."""
        if not message.place.group and (origin := origin_of(message)):
            self._newest = max(self._newest, Decimal(origin[1]))
            if self._is_read:  # until then, the mark would pass what is still to be read
                self._chat.marks.set(self._mark, str(self._newest))

    async def catch_up(self) -> None:
        pause_s, done = _FIRST_PAUSE_S, set[str]()
        while not self._is_read:
            try:
                for account in sorted((await self._chat.accounts()).keys() - done):
                    await self._catch_up_on(account)
                    done.add(account)
                self._chat.marks.set(self._mark, str(self._newest))
                self._is_read = True
            except Exception as error:
                reason = error if isinstance(error, ToolError) else type(error).__name__
                self._chat.report("history", f"catching up on missed messages is delayed: {reason}")
                await asyncio.sleep(max(pause_s, error.retry_after_s if isinstance(error, RateLimitedError) else 0))
                pause_s = min(2 * pause_s, _LONGEST_PAUSE_S)

    async def _catch_up_on(self, account: str) -> None:
        try:
            with explained():
                channel = await self._api.direct_channel(account)
            events = await self._missed_in(channel)
        except UndeliverableError as error:
            self._chat.report("history", f"what {account} wrote meanwhile cannot be read: {error}")
            return
        missed: dict[Decimal, Incoming] = {}
        for event in events:
            with self._chat.reading():
                if self._is_new(event["ts"]) and (message := message_of(event | {"channel": channel}, self._me)):
                    missed[Decimal(event["ts"])] = message
        for timestamp in sorted(missed):
            await self._chat.receive(missed[timestamp])

    async def _missed_in(self, channel: str) -> list[dict[str, Any]]:
        """The history leaves out what is said in threads, and one may hang from a message before the mark."""
        history, since = self._api.conversations_history, str(self._since)
        events = await self._all(history, channel=channel, oldest=since)
        earlier = await self._page(history, channel=channel, latest=since, inclusive=True)
        threads = []
        for parent in [*events, *earlier["messages"]]:
            with self._chat.reading():
                if "latest_reply" in parent and self._is_new(parent["latest_reply"]):
                    threads.append(parent["ts"])
        for thread in threads:
            with suppress(UndeliverableError):  # it has been deleted since
                events += await self._all(self._api.conversations_replies, channel=channel, ts=thread, oldest=since)
        return events

    async def _all(self, method: _Method, **arguments: object) -> list[dict[str, Any]]:
        events, cursor = [], None
        for _ in range(_PAGE_LIMIT):
            page = await self._page(method, **arguments, cursor=cursor)
            events += page["messages"]
            if not (cursor := (page["response_metadata"] or {}).get("next_cursor")):
                return events
        self._chat.report("history", f"too many messages were missed, and only {len(events)} of them were read")
        return events

    async def _page(self, method: _Method, **arguments: object) -> AsyncSlackResponse:
        while True:  # to start again at the first page could meet the same limit for ever
            try:
                with explained():
                    return await method(**arguments, limit=_PAGE_SIZE)
            except RateLimitedError as error:
                self._chat.report("history", f"catching up on missed messages is delayed: {error}")
                await asyncio.sleep(max(_FIRST_PAUSE_S, error.retry_after_s))

    def _is_new(self, timestamp: object) -> bool:
        return Decimal(convert(timestamp, Timestamp)) > self._since
