"""A reaction stands in for the typing sign, which Slack does not give to bots."""

from contextlib import suppress

from wakeful_sdk import ToolError, UndeliverableError
from wakeful_sdk.chat import Marks

from .web_api import WebApi, explained

_EMOJI, _MARK = "eyes", "reactions"


class Reactions:
    """The reactions that show that Wakeful is working.

    Unlike a typing sign, one stays until it is removed, so each is noted on the disk.
    """

    def __init__(self, api: WebApi, marks: Marks) -> None:
        self._api, self._marks = api, marks
        self._shown: set[tuple[str, str]] = set()

    async def add(self, channel: str, timestamp: str) -> None:
        if (channel, timestamp) not in self._shown:
            self._shown.add((channel, timestamp))
            self._marks.set(_MARK, self._marks.get(_MARK, {}) | {f"{channel}/{timestamp}": True})
            with explained():
                await self._api.reactions_add(channel=channel, timestamp=timestamp, name=_EMOJI)

    async def remove(self, channel: str, timestamp: str) -> None:
        self._shown.discard((channel, timestamp))
        with suppress(UndeliverableError), explained():  # it is not there, or its message is not
            await self._api.reactions_remove(channel=channel, timestamp=timestamp, name=_EMOJI)
        noted = self._marks.get(_MARK, {})
        noted.pop(f"{channel}/{timestamp}", None)
        self._marks.set(_MARK, noted or None)

    async def sweep(self) -> None:
        """Removes those that a crash or an outage left."""
        with suppress(ToolError):
            for noted in self._marks.get(_MARK, {}):
                channel, timestamp = noted.split("/")
                if (channel, timestamp) not in self._shown:
                    await self.remove(channel, timestamp)
