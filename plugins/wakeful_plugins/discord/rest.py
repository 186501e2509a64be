"""The REST API, through discord.py, which keeps to its rate limits."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from email.utils import mktime_tz, parsedate_tz
from http import HTTPStatus
from typing import Any

import aiohttp
import discord
from discord.http import Route
from discord.utils import time_snowflake

from wakeful_sdk import ToolError, UndeliverableError
from wakeful_sdk.chat import Chat, RateLimitedError

REFUSED_TOKEN = "Discord refuses the token; reset it on the Bot page of the Developer Portal"
_TIMEOUT_S = 110
_OPENING_DMS_TOO_FAST = 40003


class Rest:
    """The bot's client of the REST API."""

    def __init__(self, chat: Chat, token: str, url: str, intents: discord.Intents) -> None:
        Route.BASE = url.rstrip("/")
        discord.VoiceClient.warn_nacl = discord.VoiceClient.warn_dave = False  # those are for calls
        self._chat, self._token, self._intents = chat, token, intents
        self._client: discord.Client | None = None
        self._logging_in = asyncio.Lock()
        self._date = discord.utils.utcnow()

    @property
    def latest_snowflake(self) -> int:
        """When the last answer was sent, by Discord's clock, since ours may be wrong."""
        return time_snowflake(self._date)

    async def client(self) -> discord.Client:
        async with self._logging_in:
            if not self._client:
                trace = aiohttp.TraceConfig()
                trace.on_request_end.append(self._observe)
                client = discord.Client(intents=self._intents, http_trace=trace, max_ratelimit_timeout=30)
                try:
                    with explained():
                        await asyncio.wait_for(client.login(self._token), _TIMEOUT_S)
                except BaseException:
                    await client.close()
                    raise
                self._client = client
        return self._client

    async def call(self, method: str, path: str, options: dict[str, Any] | None = None, **parameters: Any) -> Any:
        request = (await self.client()).http.request(Route(method, path, **parameters), **options or {})
        with explained():
            # Cancelled while it waits out a global limit, discord.py would hold every later request for ever.
            return await asyncio.wait_for(asyncio.shield(request), _TIMEOUT_S)

    async def open_dm(self, account: str) -> Any:
        return await self.call("POST", "/users/@me/channels", {"json": {"recipient_id": checked_id(account)}})

    async def _observe(self, _session: object, _context: object, end: aiohttp.TraceRequestEndParams) -> None:
        if date := parsedate_tz(end.response.headers.get("Date")):
            self._date = datetime.fromtimestamp(mktime_tz(date), UTC)
        if end.response.status == HTTPStatus.TOO_MANY_REQUESTS:  # discord.py waits it out, and tells only its log
            self._chat.report("rate", str(RateLimitedError(_pause_of(end.response))))


def checked_id(text: str) -> str:
    if not (text.isascii() and text.isdigit()):
        raise UndeliverableError(f"{text[:50]!r} is not a Discord id, which is a number")
    return text


@contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except discord.RateLimited as error:
        raise RateLimitedError(error.retry_after) from None
    except discord.LoginFailure:
        raise ToolError(REFUSED_TOKEN) from None
    except discord.HTTPException as error:
        raise _meaning_of(error) from None
    except (aiohttp.ClientError, OSError) as error:  # whose words may hold a signed address
        raise ToolError(f"Discord cannot be reached ({type(error).__name__})") from None


def _meaning_of(error: discord.HTTPException) -> Exception:
    if error.status == HTTPStatus.UNAUTHORIZED:
        return ToolError(REFUSED_TOKEN)
    if error.status == HTTPStatus.TOO_MANY_REQUESTS:
        return RateLimitedError(_pause_of(error.response))
    # With no code of Discord's, it is the word of a proxy on the way, and may pass.
    if error.status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE or (
        error.status < HTTPStatus.INTERNAL_SERVER_ERROR and error.code not in (0, _OPENING_DMS_TOO_FAST)
    ):
        return UndeliverableError(f"Discord refused: {error.text[:200]}")
    return ToolError(f"Discord is not available (HTTP {error.status})")


def _pause_of(response: Any) -> float:
    try:
        return float(response.headers["Retry-After"])
    except (KeyError, ValueError):
        return 60
