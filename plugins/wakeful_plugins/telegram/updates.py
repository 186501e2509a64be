"""Reads a message, or the press of a button, out of an update."""

import re

from aiogram import types

from wakeful_sdk.chat import Attachment, Incoming, Place, RepliedTo

_COMMAND = re.compile(r"/\w+(?:@(\w+))?")


def incoming_of(update: types.Update, me: types.User) -> Incoming | None:
    if (press := update.callback_query) and isinstance(press.message, types.Message):
        place = _place_of(press.message, press.from_user)
        return Incoming(id=f"press-{press.id}", place=place, text=press.data or "", is_addressed=True)
    # An anonymous admin, or a channel, has a stand-in sender that they all share.
    if not (message := update.message) or not message.from_user or message.from_user.is_bot or message.sender_chat:
        return None
    text, quoted, mentions = _text_of(message), "", 0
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
    )


def _replied_to(message: types.Message, me: types.User) -> RepliedTo | None:
    """`quote` is the part that the sender picked, or all that is given of a message in another chat."""
    part = message.quote.text if message.quote else ""
    if message.external_reply:
        return RepliedTo(text=part, author=_name_of(message.external_reply.origin))
    if not (earlier := message.reply_to_message):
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
    links = [each.url for each in message.entities or message.caption_entities or () if each.url]
    return " ".join([message.text or message.caption or "", *links])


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
    return []
