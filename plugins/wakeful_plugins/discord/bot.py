"""The platform, and its sending."""

import io
import re
from collections.abc import Sequence
from typing import Any

import discord
from discord.http import handle_message_parameters

from wakeful_sdk import Media
from wakeful_sdk.chat import Attachment, Chat, Incoming, Passage, Place, Platform, Thread

from . import cdn
from .interactions import buttons_of
from .listener import Listener
from .messages import thread_of
from .rest import Rest, checked_id

_MESSAGES = "/channels/{channel_id}/messages"
_MARKUP = re.compile(r"[\\*_~|`\[<:]|(?<!\S)[#>-]|(?<=\d)\.(?=\s)")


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
        body = (_message(key, content=text).payload or {}) | {"components": buttons_of(choices)}
        await self._rest.call("POST", _MESSAGES, {"json": body}, channel_id=await self._channel_of(to))

    async def send_question(self, to: Place, part: Sequence[Passage], choices: Sequence[str], key: str) -> None:
        await self.send_text(to, "".join(map(_literal, part)), choices, key)

    def measure_passage(self, passage: Passage) -> int:
        return self.measure(_literal(passage))

    async def send_file(self, to: Place, media: Media, key: str) -> None:
        name = re.sub(r'[\x00-\x1f\x7f"\\/]', "_", media.name or "file")  # it goes into a header unquoted
        with _message(key, file=discord.File(io.BytesIO(media.data), name)) as message:
            options = {"files": message.files, "form": message.multipart}
            await self._rest.call("POST", _MESSAGES, options, channel_id=await self._channel_of(to))

    async def download(self, attachment: Attachment) -> bytes:
        return await cdn.download(self._rest, attachment.source, self.download_limit_bytes)

    async def read_thread(self, message: Incoming) -> Thread:
        return await thread_of(self._rest, message)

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


def _literal(passage: Passage) -> str:
    """Any three backticks end a block, and nothing escapes them there. So code that has them goes without a block."""
    if passage.style in ("code", "block") and "```" not in passage.text:
        return passage.plain
    escaped = _MARKUP.sub(r"\\\g<0>", passage.text)
    return f"**{escaped}**" if passage.style == "bold" else escaped
