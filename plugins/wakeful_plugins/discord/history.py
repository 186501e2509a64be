"""What was said while there was no session. The gateway does not deliver that."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from wakeful_sdk import ToolError, UndeliverableError
from wakeful_sdk.chat import Chat

from .messages import Message, message_of
from .rest import Rest

_DISORDER = 10_000 << 22  # ten seconds of snowflakes: messages need not arrive in the order of their ids
_SAVED_EVERY_S = 60
_PAGE, _PAGES = 100, 10
_HOLD_MESSAGES = (0, 2, 5, 10, 11, 12, 13)  # not a category or a forum


class Bookmark:
    """How far a channel has been read.

    All up to the snowflake `floor` is done with, and so are the few later ones in `_seen`.
    """

    def __init__(self, chat: Chat, me: int, first_floor: int) -> None:
        self._chat, self._name, self._saved_at = chat, f"read by {me}", 0.0
        saved = chat.marks.get(self._name)
        self.is_new = saved is None
        self.floor: int = saved["floor"] if saved else first_floor
        self._seen: set[int] = set(saved["seen"] if saved else ())

    def __contains__(self, snowflake: int) -> bool:
        return snowflake in self._seen

    def note(self, *snowflakes: int, complete_to: int, matters: bool = True) -> None:
        """Chatter that is not for the agent is not worth a write each."""
        self.floor = max(self.floor, complete_to - _DISORDER)
        self._seen = {each for each in (*self._seen, *snowflakes) if each > self.floor}
        if matters or time.monotonic() - self._saved_at > _SAVED_EVERY_S:
            self._chat.marks.set(self._name, {"floor": self.floor, "seen": sorted(self._seen)})
            self._saved_at = time.monotonic()


class History:
    """Fetches the messages that were missed.

    With `skips_failures`, a part that cannot be read is reported and left out, so that it holds up no other.
    """

    def __init__(self, rest: Rest, chat: Chat, floor: int, *, skips_failures: bool) -> None:
        self._rest, self._chat, self._floor, self._skips_failures = rest, chat, floor, skips_failures

    async def missed(self, guilds: list[int]) -> list[Message]:
        """Oldest first."""
        messages: list[Message] = []
        for account in await self._chat.accounts():
            with self._trying():
                messages += await self._read(await self._rest.open_dm(account), None)
        for guild in guilds:
            channels = []
            with self._trying():
                channels += await self._rest.call("GET", "/guilds/{guild_id}/channels", guild_id=guild)
                active = await self._rest.call("GET", "/guilds/{guild_id}/threads/active", guild_id=guild)
                channels += active["threads"]
            for channel in channels:
                with self._trying():
                    messages += await self._read(channel, guild) if channel["type"] in _HOLD_MESSAGES else []
        return sorted(messages, key=lambda each: each.id)

    async def _read(self, channel: dict[str, Any], guild: int | None) -> list[Message]:
        """From the newest backwards, so that it is the oldest that are lost if there are too many."""
        if int(channel.get("last_message_id") or 0) <= self._floor:
            return []
        messages, query, path = [], {"limit": _PAGE}, "/channels/{channel_id}/messages"
        for _ in range(_PAGES):
            page = await self._rest.call("GET", path, {"params": query}, channel_id=channel["id"])
            ids = []
            for raw in page:
                with self._chat.reading():
                    ids.append(int(raw["id"]))
                    if ids[-1] > self._floor:
                        messages.append(message_of(raw | {"guild_id": guild}))
            if len(page) < _PAGE or min(ids) <= self._floor:
                return messages
            query = {"limit": _PAGE, "before": min(ids)}
        self._chat.report("history", f"only the last {_PAGE * _PAGES} messages missed in {channel['id']} were read")
        return messages

    @contextmanager
    def _trying(self) -> Iterator[None]:
        try:
            with self._chat.reading():
                yield
        except UndeliverableError:  # the bot may not read there
            pass
        except ToolError as error:
            if not self._skips_failures:
                raise
            self._chat.report("history", f"some missed messages could not be read: {error}")
