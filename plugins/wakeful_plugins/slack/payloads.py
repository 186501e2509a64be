"""Reads a message, a slash command or the press of a button out of what Slack sends."""

import re
from typing import Annotated, Any

from msgspec import Meta, Struct, convert
from msgspec.structs import replace

from wakeful_sdk.chat import Attachment, Incoming, Place, Thread

from .mrkdwn import plain

Timestamp = Annotated[str, Meta(pattern=r"^[0-9]{1,12}\.[0-9]{1,6}$")]
_Id = Annotated[str, Meta(pattern=r"^\w{1,64}$")]

_SPOKEN_SUBTYPES = (None, "file_share", "thread_broadcast", "me_message")  # the rest are edits, joins and the like
_SLACKBOT = "USLACKBOT"


class _File(Struct):
    id: _Id
    name: str | None = None
    mimetype: str | None = None
    subtype: str | None = None
    size: int = 0
    url_private_download: str | None = None
    url_private: str | None = None


class _Shared(Struct):
    """A forwarded message or a link's preview, which Slack calls an attachment."""

    author_name: str | None = None
    title: str | None = None
    text: str | None = None
    fallback: str | None = None
    from_url: str | None = None
    files: list[_File] = []

    @property
    def quoted(self) -> str:
        lines = [self.title, self.text or self.fallback, self.from_url]
        source = f"(shared from {self.author_name})" if self.author_name else "(shared)"
        return plain(source + " " + "\n".join(filter(None, lines)))


class _Post(Struct, kw_only=True):
    text: str | None = None
    files: list[_File] = []
    attachments: list[_Shared] = []


class _Message(_Post, kw_only=True):
    user: _Id
    channel: _Id
    ts: Timestamp
    thread_ts: Timestamp | None = None
    parent_user_id: str | None = None


def incoming_of(kind: str, payload: dict[str, Any], me: str) -> Incoming | None:
    if kind == "events_api" and payload["event"]["type"] in ("message", "app_mention"):
        return message_of(payload["event"], me)
    if kind == "slash_commands":
        command = plain(payload.get("text", "")).strip().removeprefix("/") or "help"
        place = _place_of(payload["user_id"], payload["channel_id"])
        return Incoming(id=f"command-{payload['trigger_id']}", place=place, text=f"/{command}", is_addressed=True)
    if kind == "interactive" and payload["type"] == "block_actions":
        place = _place_of(payload["user"]["id"], payload["channel"]["id"], payload["message"].get("thread_ts"))
        command = convert(payload["actions"][0]["value"], str)
        return Incoming(
            id=f"press-{payload['trigger_id']}",
            place=place,
            text=command,
            is_addressed=True,
            thread=Thread() if place.thread else None,
        )
    return None


def pressed_in(kind: str, payload: dict[str, Any]) -> tuple[str, str] | None:
    """The channel and timestamp of the message whose button was pressed."""
    if kind == "interactive" and payload["type"] == "block_actions":
        return payload["channel"]["id"], payload["message"]["ts"]
    return None


def message_of(event: dict[str, Any], me: str) -> Incoming | None:
    """It is the same whether it comes as `message`, as `app_mention` or from the history, and so is served once."""
    if event.get("subtype") not in _SPOKEN_SUBTYPES or event.get("bot_id") or event.get("user") in (me, _SLACKBOT):
        return None
    message = convert(event, _Message)
    text, mentions = _mention_of(me).subn("", message.text or "")
    thread = None if message.thread_ts == message.ts else message.thread_ts  # it has that once it is answered
    # A voice note that is passed on is not the sender's word.
    shared = [replace(_attachment_of(file), is_voice=False) for each in message.attachments for file in each.files]
    return Incoming(
        id=f"{message.channel}/{message.ts}",
        place=_place_of(message.user, message.channel, thread),
        text=plain(text).strip(),
        attachments=[_attachment_of(file) for file in message.files] + shared,
        is_addressed=bool(mentions) or message.parent_user_id == me,
        quoted="\n".join(each.quoted for each in message.attachments),
        thread=Thread() if thread else None,
    )


def thread_under(event: dict[str, Any], sender: str, me: str) -> Thread:
    """Anyone's message can begin a thread, also a bot's."""
    post = convert(event, _Post)
    others = [*(each.quoted for each in post.attachments), *(f"(file: {each.name})" for each in post.files)]
    opening = "\n".join([plain(_mention_of(me).sub("", post.text or "")), *others]).strip()
    return Thread(opening=opening, is_senders=event.get("user") == sender and not (others or event.get("bot_id")))


def origin_of(message: Incoming) -> tuple[str, str] | None:
    """Its channel and timestamp. A command or a press has none."""
    channel, _, timestamp = message.id.partition("/")
    return (channel, timestamp) if timestamp else None


def _mention_of(me: str) -> re.Pattern[str]:
    return re.compile(rf"<@{me}(?:\|[^<>]*)?>[,:]? ?")


def _place_of(account: object, channel: object, thread: object = None) -> Place:
    group = None if convert(channel, _Id).startswith("D") else channel
    return convert({"account": convert(account, _Id), "group": group, "thread": thread}, Place)


def _attachment_of(file: _File) -> Attachment:
    mime, is_voice = file.mimetype or "application/octet-stream", file.subtype == "slack_audio"
    return Attachment(
        source=file.url_private_download or file.url_private or file.id,  # Slack Connect gives only the id
        name=file.name or "file",
        mime=mime.replace("video/", "audio/") if is_voice else mime,  # a clip may be labelled as video
        size_bytes=file.size,
        is_voice=is_voice,
    )
