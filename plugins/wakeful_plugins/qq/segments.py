"""Reads OneBot's messages, which come as arrays of segments or as CQ strings."""

import mimetypes
import re
from contextlib import suppress
from typing import Any

import msgspec

from wakeful_sdk.chat import Attachment, Incoming, Place

from .actions import Json

_CODE = re.compile(r"\[CQ:([\w.-]++)((?:,[^,\[\]]*+)*+)\]")
_FILES = {"image": "image/jpeg", "record": "audio/mpeg", "video": "video/mp4", "file": "application/octet-stream"}
_LABELS = {"face": "an emoticon", "mface": "a sticker", "forward": "forwarded messages", "json": "a card"}
_PASSED_ON = ("forward", "json", "xml", "share")


class Segment(msgspec.Struct):
    type: str
    data: Json | None = None

    def __getitem__(self, name: str) -> str:
        value = (self.data or {}).get(name)
        return "" if value is None else str(value)


class Message(msgspec.Struct, kw_only=True):
    message_id: int
    message_type: str
    time: int
    user_id: int
    message: list[Segment] | str
    group_id: int | None = None
    sub_type: str = ""
    anonymous: Json | None = None
    sender: Json = {}

    @property
    def segments(self) -> list[Segment]:
        return _parsed(self.message) if isinstance(self.message, str) else self.message

    @property
    def group(self) -> str | None:
        """A temporary session names the group that it began in, but is private."""
        return str(self.group_id) if self.message_type == "group" else None

    @property
    def author(self) -> str:
        return str(self.sender.get("card") or self.sender.get("nickname") or self.user_id)

    @property
    def key(self) -> str:
        """NapCat's id is a hash of only 31 bits."""
        return f"{self.group or self.user_id}/{self.time}/{self.message_id}"

    @property
    def answered_id(self) -> int | None:
        return next((int(each["id"]) for each in self.segments if each.type == "reply"), None)


def message_of(raw: Any) -> Message:
    message = msgspec.convert(raw, Message, strict=False)
    if message.message_type != "private" and not (message.message_type == "group" and message.group_id):
        raise ValueError("it is neither private nor of a group")
    return message


def incoming_of(message: Message, me: int) -> Incoming | None:
    # Anonymous members, and a group's system notices, have a stand-in sender.
    if message.user_id == me or message.anonymous or message.sub_type in ("anonymous", "notice"):
        return None
    segments = message.segments
    others = [each for each in segments if not (each.type == "at" and each["qq"] == str(me))]
    return Incoming(
        id=f"{me}/{message.key}",
        place=Place(str(message.user_id), message.group),
        text="".join(_words_of(each) for each in others if each.type not in (*_FILES, *_PASSED_ON)).strip(),
        attachments=[_attachment_of(each, message) for each in others if each.type in _FILES],
        is_addressed=len(others) < len(segments),
        quoted="\n".join(_words_of(each) for each in others if each.type in _PASSED_ON),
    )


def described(message: Message) -> str:
    """With the ids that tools take."""
    return "".join(
        f"({each.type} {each['file'][:200]}, file_id {_file_id_of(each)})" if each.type in _FILES else _words_of(each)
        for each in message.segments
    )


def segment(kind: str, **data: str) -> Json:
    return {"type": kind, "data": data}


def _words_of(part: Segment) -> str:
    match part.type:
        case "text":
            return part["text"]
        case "at":
            return f"@{part['qq']}"
        case "reply":
            return ""
        case "location":
            return f"(a location: {part['lat']}, {part['lon']})"
        case "share":
            return f"{part['title']} {part['url']}"
        case "json":
            with suppress(ValueError, LookupError, TypeError):
                return f"(a card: {msgspec.json.decode(part['data'])['prompt']})"
    return f"({_LABELS.get(part.type) or part.type[:30]})"


def _file_id_of(part: Segment) -> str:
    """Never its `url` or `path`, either of which may be a file on NapCat's machine, or on this one."""
    return part["file_id"] or part["file"]


def _attachment_of(part: Segment, message: Message) -> Attachment:
    name = "voice.mp3" if part.type == "record" else re.split(r"[/\\]", part["name"] or part["file"])[-1] or part.type
    guess = mimetypes.guess_type(name)[0] or ""
    is_likely = guess.startswith(f"{part.type}/") or (guess and part.type == "file")
    return Attachment(
        source=f"{message.message_id} {_file_id_of(part)}",
        name=name,
        mime=guess if is_likely else _FILES[part.type],
        size_bytes=int(part["file_size"]) if part["file_size"].isdecimal() else 0,
        is_voice=part.type == "record",
    )


def _parsed(string: str) -> list[Segment]:
    segments, done = [], 0
    for code in _CODE.finditer(string):
        fields = (each.partition("=") for each in code[2].split(",")[1:])
        segments += [
            Segment("text", {"text": _unescaped(string[done : code.start()])}),
            Segment(code[1], {name: _unescaped(value.replace("&#44;", ",")) for name, _, value in fields}),
        ]
        done = code.end()
    return [*segments, Segment("text", {"text": _unescaped(string[done:])})]


def _unescaped(text: str) -> str:
    return text.replace("&#91;", "[").replace("&#93;", "]").replace("&amp;", "&")
