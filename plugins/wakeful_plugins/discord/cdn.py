"""Fetches attachments, from Discord's own hosts only, and without the token."""

from http import HTTPStatus

import aiohttp
from discord.http import Route
from yarl import URL

from wakeful_sdk import ToolError, UndeliverableError

from .messages import message_of
from .rest import Rest, explained

_HOSTS = ("cdn.discordapp.com", "media.discordapp.net")


async def download(rest: Rest, source: str, limit_bytes: int) -> bytes:
    channel, message, file, url = source.split(" ", 3)
    if (data := await _fetch(url, limit_bytes)) is not None:
        return data
    # An address is signed, and expires. The message, read again, has a fresh one.
    raw = await rest.call("GET", "/channels/{channel_id}/messages/{id}", channel_id=channel, id=message)
    fresh = {str(each.id): each.url for body in message_of(raw).bodies for each in body.attachments}
    if file not in fresh or (data := await _fetch(fresh[file], limit_bytes)) is None:
        raise UndeliverableError("Discord no longer has it")
    return data


async def _fetch(address: str, limit_bytes: int) -> bytes | None:
    url, api = URL(address, encoded=True), URL(Route.BASE)  # `Rest` has set that to the setting url
    origins = [(api.scheme, api.host, api.port), *(("https", host, 443) for host in _HOSTS)]
    if (url.scheme, url.host, url.port) not in origins:
        raise UndeliverableError("it is not on one of Discord's hosts")
    with explained():
        async with aiohttp.ClientSession() as session, session.get(url, allow_redirects=False) as response:
            if response.status in (HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND):
                return None
            if response.status != HTTPStatus.OK:
                may_pass = response.status >= HTTPStatus.TOO_MANY_REQUESTS
                raise (ToolError if may_pass else UndeliverableError)(f"Discord answered HTTP {response.status}")
            data = bytearray()
            while len(data) <= limit_bytes and (chunk := await response.content.readany()):
                data += chunk
            return bytes(data)
