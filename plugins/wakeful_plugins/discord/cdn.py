"""Fetches attachments, from Discord's own hosts only, and without the token."""

from http import HTTPStatus

import aiohttp
from yarl import URL

from wakeful_sdk import ToolError, UndeliverableError

from .messages import message_of
from .rest import Rest, explained

_HOSTS = ("cdn.discordapp.com", "media.discordapp.net")


class Cdn:
    """Downloads attachments from Discord's hosts."""

    def __init__(self, rest: Rest, api_url: str, limit_bytes: int) -> None:
        self._rest, self._limit_bytes = rest, limit_bytes
        self._origins = {_origin_of(URL(api_url)), *(("https", host, 443) for host in _HOSTS)}

    async def download(self, source: str) -> bytes:
        channel, message, file, url = source.split(" ", 3)
        if (data := await self._fetch(url)) is not None:
            return data
        # An address is signed, and expires. The message, read again, has a fresh one.
        raw = await self._rest.call("GET", "/channels/{channel_id}/messages/{id}", channel_id=channel, id=message)
        fresh = {str(each.id): each.url for body in message_of(raw).bodies for each in body.attachments}
        if file not in fresh or (data := await self._fetch(fresh[file])) is None:
            raise UndeliverableError("Discord no longer has it")
        return data

    async def _fetch(self, address: str) -> bytes | None:
        if _origin_of(url := URL(address, encoded=True)) not in self._origins:
            raise UndeliverableError("it is not on one of Discord's hosts")
        with explained():
            async with aiohttp.ClientSession() as session, session.get(url, allow_redirects=False) as response:
                if response.status in (HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND):
                    return None
                if response.status != HTTPStatus.OK:
                    may_pass = response.status >= HTTPStatus.TOO_MANY_REQUESTS
                    raise (ToolError if may_pass else UndeliverableError)(f"Discord answered HTTP {response.status}")
                data = bytearray()
                while len(data) <= self._limit_bytes and (chunk := await response.content.readany()):
                    data += chunk
                return bytes(data)


def _origin_of(url: URL) -> tuple[str, str | None, int | None]:
    return url.scheme, url.host, url.port
