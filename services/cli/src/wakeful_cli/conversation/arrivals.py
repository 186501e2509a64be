"""Replies that come without a message from the person: reminders, others' messages, and reports of handed-over work."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from wakeful_cli.client import Client
from wakeful_common.errors import WakefulError
from wakeful_common.tasks import background

_FINAL = ("done", "stopped", "failed")
_RECONNECT_S = 1


class Arrivals:
    """Shows each of them once. They are read from the history, since the feed misses what comes during a restart."""

    def __init__(self, client: Client, user: str | None, show: Callable[[str | None, str], None]) -> None:
        self._client, self._user, self._show = client, user, show
        self._topics: set[str | None] = set()  # those that this chat has been in
        self._seen: set[str] = set()

    async def enter(self, topic: str | None, shows_missed: bool) -> None:
        """What was missed is what came after the person's last message. Raises for a name that no topic can have."""
        entries = await self._client.history(self._user, topic)
        if topic not in self._topics:
            self._topics.add(topic)
            last = max((place for place, each in enumerate(entries) if _is_persons(each)), default=0)
            past = entries[:last] if shows_missed else entries
            self._seen.update(each["id"] for each in past if each["status"] in _FINAL)
        self._show_new(topic, entries)

    async def watch(self) -> None:
        while True:
            async with background() as tasks:
                tasks.spawn(self._catch_up(is_listening := asyncio.Event()))
                async for name, event in self._client.events(is_listening):
                    if name == "message":
                        await self._hear(event)
            await asyncio.sleep(_RECONNECT_S)

    async def _hear(self, event: dict[str, Any]) -> None:
        if event["status"] in _FINAL and event["user"] == self._user and not (event.get("group") or event.get("aside")):
            with suppress(WakefulError):
                entries = await self._client.history(self._user, topic := event.get("topic"))
                self._show_new(topic, [each for each in entries if each["id"] == event["id"]])

    async def _catch_up(self, is_listening: asyncio.Event) -> None:
        await is_listening.wait()
        while True:
            with suppress(WakefulError):  # the web server may be back before the kernel is
                for topic in list(self._topics):
                    self._show_new(topic, await self._client.history(self._user, topic))
                return
            await asyncio.sleep(_RECONNECT_S)

    def _show_new(self, topic: str | None, entries: list[dict[str, Any]]) -> None:
        for entry in entries:
            if entry["status"] in _FINAL and not _is_persons(entry) and entry["id"] not in self._seen:
                self._seen.add(entry["id"])
                if text := entry["reply"] or (entry["status"] == "failed" and f"[{entry['error']}]"):
                    self._show(topic, text)


def _is_persons(entry: dict[str, Any]) -> bool:
    return entry["kind"] in ("message", "command", "steer")
