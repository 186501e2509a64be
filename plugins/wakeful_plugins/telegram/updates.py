"""Reads a message, or the press of a button, out of an update."""

import re
from typing import Any

from aiogram import types

from wakeful_sdk.chat import Attachment, Incoming, Place, RepliedTo, Thread

from .rich import files_in, text_in

_COMMAND = re.compile(r"/\w+(?:@(\w+))?")
_BLOCKS = "rich_blocks"
_UNREAD = ("story", "game", "invoice", "paid_media", "live_photo", "giveaway", "giveaway_winners")


def update_of(raw: dict[str, Any]) -> types.Update:
    """aiogram would refuse a whole message for one block that it does not know, so the blocks pass it unparsed."""
    message = raw.get("message") or {}
    for each in (message, message.get("reply_to_message") or {}):
        if rich := each.pop("rich_message", None):
            each[_BLOCKS] = rich["blocks"]
    return types.Update.model_validate(raw)


def incoming_of(update: types.Update, me: types.User) -> Incoming | None:
    if (press := update.callback_query) and isinstance(press.message, types.Message):
        place = _place_of(press.message, press.from_user)
        return Incoming(
            id=f"press-{press.id}",
            place=place,
            text=press.data or "",
            is_addressed=True,
            thread=Thread() if place.thread else None,
        )
    # An anonymous admin, or a channel, has a stand-in sender that they all share.
    if not (message := update.message) or not message.from_user or message.from_user.is_bot or message.sender_chat:
        return None
    text, quoted, mentions = f"{_text_of(message)} {_label_of(message)}".strip(), "", 0
    if message.forward_origin:
        text, quoted = "", f"(forwarded from {_name_of(message.forward_origin)}) {text}"
    elif message.via_bot or message.contact or message.venue:  # picked, and not written
        text, quoted = "", text
    if command := _COMMAND.match(text):
        if command[1] and command[1].lower() != (me.username or "").lower():
            return None
    else:
        text, mentions = re.subn(rf"(?<!\w)@{me.username}\b[,:]? ?", "", text, flags=re.IGNORECASE)
    reply_to = _replied_to(message, me)
    return Incoming(
        id=f"{me.id}/{message.chat.id}/{message.message_id}",
        place=_place_of(message, message.from_user),
        text=text,
        attachments=_attachments_of(message),
        is_addressed=bool(command or mentions or (reply_to and reply_to.is_own)),
        quoted=quoted,
        reply_to=reply_to,
        thread=_thread_of(message) if message.is_topic_message else None,
        album=message.media_group_id or "",
    )


def _thread_of(message: types.Message) -> Thread:
    """A message in a forum topic that answers no other comes as an answer to the topic's creation."""
    start = message.reply_to_message
    if not (start and start.forum_topic_created) or start.forum_topic_created.is_name_implicit:
        return Thread()
    creator, sender = (each.from_user and each.from_user.id for each in (start, message))
    return Thread(title=start.forum_topic_created.name, is_senders=creator == sender)


def _replied_to(message: types.Message, me: types.User) -> RepliedTo | None:
    """`quote` is the part that the sender picked, or all that is given of a message in another chat."""
    part = message.quote.text if message.quote else ""
    if message.external_reply:
        return RepliedTo(text=part, author=_name_of(message.external_reply.origin))
    if not (earlier := message.reply_to_message) or earlier.forum_topic_created:
        return None
    files = "".join(f" (file: {each.name})" for each in _attachments_of(earlier))
    author = earlier.from_user
    return RepliedTo(
        text=part or (_text_of(earlier) + files).strip(),
        author=_name_of(earlier.forward_origin) if earlier.forward_origin else author.full_name if author else "",
        is_own=bool(author and author.id == me.id),
    )


def _name_of(origin: types.MessageOriginUnion) -> str:
    if isinstance(origin, types.MessageOriginHiddenUser):
        return origin.sender_user_name
    if isinstance(origin, types.MessageOriginUser):
        return origin.sender_user.full_name
    return (origin.chat if isinstance(origin, types.MessageOriginChannel) else origin.sender_chat).full_name


def _place_of(message: types.Message, sender: types.User) -> Place:
    group = None if message.chat.type == "private" else str(message.chat.id)
    return Place(str(sender.id), group, str(message.message_thread_id) if message.is_topic_message else None)


def _text_of(message: types.Message) -> str:
    if venue := message.venue:
        return f"(a place: {venue.title}, {venue.address}, at {venue.location.latitude}, {venue.location.longitude})"
    if message.location:
        return f"(a location: {message.location.latitude}, {message.location.longitude})"
    if message.contact:
        return f"(a contact: {message.contact.first_name}, {message.contact.phone_number})"
    if message.sticker:
        return f"(a sticker: {message.sticker.emoji or 'no emoji'})"
    if checklist := message.checklist:
        tasks = (f"- [{'x' if each.completion_date else ' '}] {each.text}" for each in checklist.tasks)
        return "\n".join([f"(a checklist) {checklist.title}", *tasks])
    if poll := message.poll:
        return "\n".join([f"(a poll) {poll.question}", *(f"- {each.text}" for each in poll.options)])
    if message.dice:
        return f"(a throw of {message.dice.emoji}: {message.dice.value})"
    if blocks := getattr(message, _BLOCKS, None):
        return text_in(blocks)
    links = [each.url for each in message.entities or message.caption_entities or () if each.url]
    return " ".join([message.text or message.caption or "", *links])


def _label_of(message: types.Message) -> str:
    """For what cannot be read. Telegram's own notices, such as that someone has joined, get none."""
    if message.content_type == "unknown" and not hasattr(message, _BLOCKS):
        kind = ", ".join(message.model_extra or ()) or "unknown"
    elif message.content_type in _UNREAD and not message.photo:
        kind = next(each for each in _UNREAD if each == message.content_type)
    else:
        return ""
    return f"(a kind of message that cannot be read: {kind})"


def _attachments_of(message: types.Message) -> list[Attachment]:
    if message.photo:
        largest = message.photo[-1]
        return [
            Attachment(source=largest.file_id, name="photo.jpg", mime="image/jpeg", size_bytes=largest.file_size or 0)
        ]
    if file := message.voice or message.document or message.audio or message.video or message.video_note:
        usual_mime = "audio/ogg" if message.voice else "video/mp4" if message.video_note else "application/octet-stream"
        attachment = Attachment(
            source=file.file_id,
            name=getattr(file, "file_name", None) or "file",
            mime=getattr(file, "mime_type", None) or usual_mime,
            size_bytes=file.file_size or 0,
            is_voice=bool(message.voice and not message.forward_origin),
        )
        return [attachment]
    return [
        Attachment(
            source=about["file_id"],
            name=about.get("file_name") or ("photo.jpg" if kind == "photo" else "file"),
            mime=about.get("mime_type") or ("image/jpeg" if kind == "photo" else "application/octet-stream"),
            size_bytes=about.get("file_size", 0),
        )
        for kind, about in files_in(getattr(message, _BLOCKS, []))
    ]
