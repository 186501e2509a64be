"""The platform, and its sending."""

import io
import re
from collections.abc import Sequence
from typing import Any

import discord
from discord.http import handle_message_parameters

from wakeful_sdk import Media
from wakeful_sdk.chat import Attachment, Chat, Incoming, Place, Platform, split_text

from . import cdn
from .interactions import buttons_of
from .listener import Listener
from .rest import Rest, checked_id

_MESSAGES = "/channels/{channel_id}/messages"
_MARKUP = re.compile(r"[\\*_~|`\[<]|:(?=//)|(?<!\S)[#>-]")


class Discord(Platform):
    """Discord as a chat platform."""

    text_limit = 2000
    upload_limit_bytes = discord.utils.DEFAULT_FILE_SIZE_LIMIT_BYTES
    typing_every_s = 8  # the sign lasts for ten

    def __init__(self, chat: Chat, token: str, url: str, groups: str) -> None:
        has_groups = groups != "off"
        intents = discord.Intents(guilds=True, dm_messages=True, guild_messages=has_groups, message_content=has_groups)
        self._rest = Rest(chat, token, url, intents)
        self._listener = Listener(self._rest, chat, groups)
        self._dms: dict[str, str] = {}

    async def listen(self, chat: Chat) -> None:
        await self._listener.listen()

    async def send_text(self, to: Place, text: str, choices: Sequence[str], key: str) -> None:
        pieces = [text]
        if choices:  # a question shows its arguments exactly, and the escapes for that take room
            pieces = [
                _escaped(each) for each in split_text(text, self.text_limit, lambda it: self.measure(_escaped(it)))
            ]
        for number, piece in enumerate(pieces, 1):
            body = _message(f"{key}-{number}", content=piece).payload or {}
            body["components"] = buttons_of(choices if number == len(pieces) else [])
            await self._rest.call("POST", _MESSAGES, {"json": body}, channel_id=await self._channel_of(to))

    async def send_file(self, to: Place, media: Media, key: str) -> None:
        name = re.sub(r'[\x00-\x1f\x7f"\\/]', "_", media.name or "file")  # it goes into a header unquoted
        with _message(key, file=discord.File(io.BytesIO(media.data), name)) as message:
            options = {"files": message.files, "form": message.multipart}
            await self._rest.call("POST", _MESSAGES, options, channel_id=await self._channel_of(to))

    async def download(self, attachment: Attachment) -> bytes:
        return await cdn.download(self._rest, attachment.source, self.download_limit_bytes)

    async def show_typing(self, message: Incoming, is_on: bool) -> None:
        if is_on:
            channel = await self._channel_of(message.place)
            await self._rest.call("POST", "/channels/{channel_id}/typing", channel_id=channel)

    async def _channel_of(self, place: Place) -> str:
        if place.group:
            return checked_id(place.thread or place.group)
        if place.account not in self._dms:
            self._dms[place.account] = (await self._rest.open_dm(place.account))["id"]
        return self._dms[place.account]


def _message(nonce: str, **parts: Any) -> discord.http.MultipartParameters:
    """Discord drops a message whose nonce it has seen in the last few minutes."""
    flags, mentions = discord.MessageFlags(suppress_embeds=True), discord.AllowedMentions.none()
    return handle_message_parameters(nonce=nonce, flags=flags, allowed_mentions=mentions, **parts)


def _escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", text)
