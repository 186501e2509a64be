"""Reads Discord's messages, which look the same from the gateway as from history."""

import re
from contextlib import suppress
from pathlib import PurePosixPath
from typing import Any

import msgspec
from msgspec import Struct

from wakeful_sdk import UndeliverableError
from wakeful_sdk.chat import Attachment, Incoming, Place, RepliedTo, Thread

from .rest import Rest

_PLAIN, _REPLY = 0, 19
_IS_VOICE = 1 << 13
_PUBLIC_THREADS = (10, 11)


class User(Struct):
    id: int
    username: str = ""
    bot: bool = False


class File(Struct):
    id: int
    filename: str
    url: str
    size: int = 0
    title: str | None = None  # the name's stem, if Discord had to change it
    content_type: str | None = None


class Sticker(Struct):
    name: str


class EmbedField(Struct):
    name: str = ""
    value: str = ""


class Embed(Struct):
    title: str = ""
    url: str = ""
    description: str = ""
    fields: list[EmbedField] = []

    @property
    def text(self) -> str:
        lines = [self.title, self.url, self.description, *(f"{each.name}: {each.value}" for each in self.fields)]
        return "\n".join(filter(None, lines))


class Body(Struct, kw_only=True):
    content: str = ""
    attachments: list[File] = []
    sticker_items: list[Sticker] = []
    embeds: list[Embed] = []
    flags: int = 0

    @property
    def extras(self) -> list[str]:
        """What it shows that its author did not write."""
        previews = [f"(a preview) {each.text}" for each in self.embeds if each.text]
        return previews + [f"(a sticker: {each.name})" for each in self.sticker_items]


class Forward(Struct):
    message: Body


class Post(Body, kw_only=True):
    author: User
    message_snapshots: list[Forward] = []

    @property
    def quoted(self) -> str:
        forwarded = (each.message for each in self.message_snapshots)
        return "\n".join(
            [*(line for it in forwarded for line in (f"(forwarded) {it.content}", *it.extras)), *self.extras]
        )

    @property
    def shown(self) -> str:
        lines = [self.content, self.quoted, *(f"(file: {each.filename})" for each in self.attachments)]
        return "\n".join(filter(None, lines))


class Message(Post, kw_only=True):
    id: int
    channel_id: int
    guild_id: int | None = None
    webhook_id: int | None = None
    type: int = _PLAIN
    mentions: list[User] = []
    mention_roles: list[int] = []
    referenced_message: Post | None = None

    @property
    def bodies(self) -> list[Body]:
        return [self, *(each.message for each in self.message_snapshots)]


def message_of(raw: Any) -> Message:
    return msgspec.convert(raw, Message, strict=False)


class MessageReader:
    """Turns Discord's messages into the chat's incoming messages."""

    def __init__(self, rest: Rest, groups: str) -> None:
        self._rest, self._groups = rest, groups
        self._parents: dict[int, str | None] = {}
        self._roles: dict[int, set[int]] = {}

    async def incoming_of(self, message: Message, me: int) -> Incoming | None:
        """None if it is not for the agent."""
        if message.author.bot or message.webhook_id or message.type not in (_PLAIN, _REPLY):
            return None
        roles = await self._roles_of(message.guild_id, me) if message.guild_id and message.mention_roles else set()
        own = "|".join([f"!?{me}", *(f"&{role}" for role in roles)])
        text, mentions = re.subn(rf"<@(?:{own})>[,:]? ?", "", message.content)
        reply_to = _replied_to(message.referenced_message, me) if message.referenced_message else None
        is_addressed = bool(mentions or (reply_to and reply_to.is_own))
        if message.guild_id and not is_addressed and self._groups != "all":
            return None
        names = {str(user.id): f"@{user.username}" for user in message.mentions}
        place = await self.place_of(message.author.id, message.guild_id, message.channel_id)
        return Incoming(
            id=str(message.id),
            place=place,
            text=re.sub(r"<@!?(\d+)>", lambda found: names.get(found[1], found[0]), text).strip(),
            attachments=[_attachment_of(message, body, file) for body in message.bodies for file in body.attachments],
            is_addressed=is_addressed,
            quoted=message.quoted,
            reply_to=reply_to,
            thread=Thread() if place.thread else None,
        )

    async def place_of(self, user: int, guild: int | None, channel: int) -> Place:
        """A private thread is a group of its own, or what is said in it would be known in its channel."""
        if not guild:
            return Place(str(user))
        if channel not in self._parents:
            with suppress(UndeliverableError):
                about = await self._rest.call("GET", "/channels/{channel_id}", channel_id=channel)
                self._parents[channel] = about.get("parent_id") if about.get("type") in _PUBLIC_THREADS else None
        parent = self._parents.get(channel)
        return Place(str(user), parent, str(channel)) if parent else Place(str(user), str(channel))

    async def _roles_of(self, guild: int, me: int) -> set[int]:
        """Discord gives a bot a role of the same name, and people often pick that by mistake."""
        if guild not in self._roles:
            with suppress(UndeliverableError):
                roles = await self._rest.call("GET", "/guilds/{guild_id}/roles", guild_id=guild)
                self._roles[guild] = {
                    int(each["id"]) for each in roles if (each.get("tags") or {}).get("bot_id") == str(me)
                }
        return self._roles.get(guild, set())


async def thread_of(rest: Rest, message: Incoming) -> Thread:
    """A thread has the id of its first message. That is in its channel, or for a forum's post in the thread."""
    thread = message.place.thread
    title = (await rest.call("GET", "/channels/{channel_id}", channel_id=thread)).get("name") or ""
    for channel in (message.place.group, thread) if message.id != thread else ():
        with suppress(UndeliverableError):
            raw = await rest.call("GET", "/channels/{channel_id}/messages/{id}", channel_id=channel, id=thread)
            return Thread(title=title, opening=msgspec.convert(raw, Post, strict=False).shown)
    return Thread(title=title)


def _replied_to(post: Post, me: int) -> RepliedTo:
    return RepliedTo(text=post.shown, author=post.author.username, is_own=post.author.id == me)


def _attachment_of(message: Message, body: Body, file: File) -> Attachment:
    return Attachment(
        source=f"{message.channel_id} {message.id} {file.id} {file.url}",
        name=file.title + PurePosixPath(file.filename).suffix if file.title else file.filename,
        mime=file.content_type or "application/octet-stream",
        size_bytes=file.size,
        is_voice=bool(message.flags & _IS_VOICE) and body is message,  # a forwarded one is not the sender's word
    )
