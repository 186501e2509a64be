"""What may be typed into Minecraft's chat, and how fast."""

import asyncio
import re
import time

from wakeful_sdk.chat import Markup, render

_PLAIN = Markup(escape=str, bold="{text}", code="{text}", block="{text}", link="{text} ({url})")
_ILLEGAL = re.compile("[\x00-\x1f\x7f-\x9f§\ud800-\udfff]")  # a server kicks for these
_SELECTOR = re.compile("@(?=[aenprs])")  # an operator's /tell expands these, even at the start of a word
_BURST, _GAP_S = 5, 1.2  # vanilla kicks whoever gets ten lines ahead of one a second


def chat_line(markdown: str) -> str:
    """One line that is no command."""
    line = " ".join(_ILLEGAL.sub("", " ".join(render(markdown, _PLAIN).split())).split())
    return re.sub("^/", "\N{DIVISION SLASH}", _SELECTOR.sub("\N{FULLWIDTH COMMERCIAL AT}", line))


class RateLimiter:
    """A token bucket for all that the bot says, since the server counts whispers and chat together."""

    def __init__(self) -> None:
        self._drained_at = 0.0

    async def wait(self) -> None:
        now = time.monotonic()
        self._drained_at = max(self._drained_at, now) + _GAP_S
        await asyncio.sleep(self._drained_at - now - _BURST * _GAP_S)
